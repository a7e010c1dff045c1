/* The host: the ledger, the hub and the plugins, put together to serve, or to run on a virtual clock. */
#pragma once

#include "bus/client/client.h"
#include "formats/input/input.h"

typedef struct {
    input *input;                 /* finished; the host may add to it */
    bool isolate;                 /* run every plugin in a child process */
    bool local_node;              /* this machine is a node even if queues or nodes are given */
    bool ignore_image;            /* as if every submission said so */
    berth_simulated_cloud *cloud; /* the world of a simulation, or NULL */
    bool takes_one_cycle;         /* in each round */
    const char *config;           /* where the input came from, for a reload; each may be NULL */
    char **files;
    const char *executor; /* overrides that of the files */
} host_options;

/* Fails as host_serve would on an empty state directory, as far as that shows without starting a plugin. Warnings are
 * added to the input's. */
int host_check(const host_options *options, berth_error *err);
/* Copies the state directory, which may be in use, to a new folder that a host can start on. `address` is that of
 * the database that has its journal, or NULL. */
int host_backup(const char *state_dir, const char *address, const char *folder, berth_error *err);
/* Moves the journal from the state directory to the database, or back. */
int host_migrate(const char *state_dir, const char *address, bool to_database, berth_error *err);

/* Serves until SIGINT or SIGTERM, and reloads at SIGHUP. A failure to start leaves the stored state as it was. */
int host_serve(const host_options *options, const char *state_dir, berth_error *err);

/* Runs one plugin in this process, joined to the client's host, until SIGINT or SIGTERM. The host starts its
 * children as `berth plugin run FILE --connect ADDRESS`. */
int host_run_plugin(const char *path, client *to, berth_error *err);

/* virtual.c: a host that keeps nothing, and whose ledger's clock its caller sets */
struct host;
struct ledger;

/* Starts the plugins that cannot act on the real world. With a `cloud`, a simulated executor runs every job; without,
 * none does. */
struct host *virtual_open(const host_options *options, berth_time now, berth_error *err);
void virtual_close(struct host *self);
struct ledger *virtual_ledger(const struct host *self);
/* Applies the input. Fails unless every stage has a plugin. */
int virtual_load(struct host *self, berth_error *err);
/* Lets the hooks change a submission, which is in the arena, or give it a `refusal`. */
int virtual_review(struct host *self, berth_submission *job, const char *user, berth_arena *arena, berth_error *err);
/* Does what has become due, commits, and lets the plugins hear of it. Returns 1 if a round is due then, else 0 or -1.
 */
int virtual_advance(struct host *self, berth_error *err);
/* Runs one round to its end. */
int virtual_round(struct host *self, berth_error *err);
/* When the ledger or a plugin next has something to do, or BERTH_NEVER. */
berth_time virtual_next_timer(const struct host *self);
berth_plugin_view_list virtual_plugins(const struct host *self, berth_arena *arena);

/* fleet-manager compares the state with what the providers list, and closes the gap.
 * docs/operators/fleet.md has the rules.
 *
 * It launches and terminates only what the state says, and the state holds only what is durable. All that is kept
 * here is timers and calls under way, so losing it costs time and never a machine. */
#pragma once

#include <berth/fleet.h>
#include <berth/provider.h>
#include <glib.h>

typedef struct {
    berth_time poll_interval, capacity_pause, error_pause, gang_timeout, orphan_grace, missing_grace, backoff,
        request_timeout, drain_timeout;
} settings;

typedef struct manager manager;

/* A provider, and what is kept about its machines. */
typedef struct {
    manager *self;
    berth_provider *provider;       /* NULL if it could not be opened */
    char *problem;                  /* why that is, or why its machines cannot be listed */
    char *end_problem;              /* why they cannot be terminated */
    GHashTable *machines, *orphans; /* by id */
    berth_time polled;
    int polling; /* calls under way */
} source;

typedef struct {
    source *last_source;
    char *types;          /* those whose shape has been reported */
    char *problem;        /* with its shape */
    char *launch_problem; /* why a launch is still open */
    bool asking, reporting;
    berth_time ask_at, launch_at;
    int plans; /* sent to the ledger and not yet answered */
    int shape_failures, launch_failures, boot_failures;
} pool_memo;

typedef struct {
    bool is_fresh; /* planned by this process, and never sent */
    bool busy;
    int failures, throttles;
    berth_time send_at;
} launch_memo;

typedef struct {
    berth_time known_since, missing_since, draining_since, terminate_at;
    const char *zone; /* interned; NULL until it has been listed */
    int refusals;     /* of its termination */
    bool failed;      /* it is counted among its pool's boot failures */
    bool terminating; /* a call is under way */
    bool told_to_end; /* its provider has answered a termination */
} machine_memo;

struct manager {
    berth_plugin *plugin;
    berth_state *state;
    settings settings;
    char *owner;
    GHashTable *sources;  /* by key */
    GHashTable *pools;    /* by name */
    GHashTable *launches; /* by token */
    GHashTable *gangs;    /* by job id */
    berth_time started, due;
    uint32_t simulated_launches;
    bool has_polled, stopping;
};

/* The context of a call, which may outlive what it is about. */
typedef struct {
    manager *self;
    char *key, *detail;
} errand;

typedef struct {
    source *from;
    GHashTable *ids;
} id_errand;

/* plugin.c */
/* Asks for a pass no later than this. Each pass forgets earlier wishes. */
void manager_wake(manager *self, berth_time time);
/* Whether the time has come. If not, there will be a pass when it does. */
bool manager_is_due(manager *self, berth_time time);
/* When to try again after this many failures in a row. */
berth_time manager_retry_time(const manager *self, int failures);

/* held.c */
berth_pool_spec_list held_pools(const manager *self);
berth_instance_list held_instances(const manager *self);
berth_launch_list held_launches(const manager *self);

/* memory.c */
/* The table's entry, made of zeroes if there was none. */
void *memo_of(GHashTable *table, const char *key, size_t size);
errand *errand_new(manager *self, const char *key, const char *detail);
void errand_free(errand *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(errand, errand_free)
id_errand *id_errand_new(source *from, const berth_strings *ids);
void id_errand_free(id_errand *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(id_errand, id_errand_free)

/* sources.c */
/* A provider is opened when it is first needed, and kept, so that its orphans are collected after its pools are gone.
 */
source *source_of_pool(manager *self, const berth_pool_spec *pool);
/* The one that the machine was launched by. */
source *source_of(manager *self, const berth_instance *instance);
source *source_of_launch(manager *self, const berth_launch *launch);
void source_free(void *memo);
/* The held machines that have an id and are of this source. */
berth_instance_list source_machines(source *from);
/* Opens those of all pools and machines, held or not, since any may have orphans that are this replica's. */
void sources_open(manager *self);

/* settings.c */
int settings_read(const berth_plugin *plugin, settings *read, berth_error *err);

/* owner.c */
/* The id of this journal, for g_free. */
char *owner_load(const berth_plugin *plugin, berth_error *err);
/* Puts it into the state, ahead of any launch. */
void owner_keep(const manager *self);

/* pools.c */
pool_memo *pool_memo_of(manager *self, const char *pool);
void pool_memo_free(void *memo);
/* Sets `problem` after a failure, unless it is set already, and clears it after a success. */
void problem_note(manager *self, char **problem, const char *doing, const berth_provider_result *result);
void pools_describe(manager *self);
/* Sends the pool's waiting jobs to their next flavor, and launches nothing for that long. */
void pool_pause(manager *self, const char *pool, berth_time span, const char *cause);

/* demand.c */
void demand_plan(manager *self);

/* launches.c */
void launches_send(manager *self);

/* gangs.c */
/* The names of the job's nodes, each once, if it waits for more than one. */
berth_strings gang_nodes(const berth_job *job, berth_arena *arena);
/* Notes that the node's next machine is for this gang. */
void gangs_note(manager *self, const berth_job *job, const char *node);
void gang_free(void *memo);
void gangs_tend(manager *self);

/* watch.c */
void watch_poll(source *from);

/* release.c */
machine_memo *machine_memo_of(manager *self, const berth_instance *instance);
berth_instance *report_add(manager *self, berth_instance_list *reports, const berth_instance *known,
                           berth_instance_phase phase, const char *reason);
void reports_send(manager *self, const berth_instance_list *reports, bool if_idle);
/* Whether it has a machine that is not on its way out. */
bool instance_is_alive(const berth_instance *instance);
/* Whether the node is among its pool's minimum, or prepaid. */
bool node_is_kept(const manager *self, const berth_node *node);
/* Slows the pool down, and from the second time pauses it ever longer, so that a broken image holds no job for ever
 * and costs little. */
void boot_failed(manager *self, const berth_instance *instance);
typedef BERTH_LIST(berth_strings) id_groups;
/* Their ids. Those whose zone is not known make one group, or each its own if `lone`. */
id_groups machines_by_zone(manager *self, const berth_instance_list *machines, bool lone);
void release_unwanted(manager *self);
void release_terminate(source *from);

/* orphans.c */
void orphans_collect(source *from, const berth_provider_result *listing);

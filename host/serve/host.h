/* The running host: one thread that takes messages, drives rounds and commits their results. */
#pragma once

#include "base/clock.h"
#include "base/log.h"
#include "host/ledger/ledger.h"
#include "host/plugins/plugins.h"
#include "host/rounds/rounds.h"
#include "host/serve/compaction.h"
#include "host/serve/keys.h"
#include "host/serve/serve.h"

typedef struct host {
    const host_options *options;
    const char *state_dir;    /* NULL if nothing is kept */
    bool virtual_time;        /* the ledger's clock is set by the caller, */
    berth_time virtual_start; /* at first to this; */
    char *socket_dir;         /* and its sockets, if any, are here */
    int signal_fd;            /* or -1 */
    char **hung;              /* plugins that have hung inside it before; may be NULL */
    char *password;           /* the database's, if that came in the environment */
    store *store;             /* NULL if nothing is kept. It stays the caller's. */

    ledger *ledger;
    hub *hub;
    listeners listeners;
    key_keeper *keys; /* NULL if it does not listen */
    char *dashboard;  /* its address, */
    channel *offerer; /* as this plugin has given it */
    plugins *plugins;
    struct hooks *hooks;
    rounds rounds;
    compaction compaction;
    GMainContext *loop;
    GPtrArray *tasks;

    bool follows;       /* it has no plugins, and its state follows what another host commits */
    bool resigns;       /* it has been asked to hand over, and takes no more changes */
    bool started;       /* until then, a plugin's fault is the host's, and clients wait, */
    bool awaits_room;   /* unless this is why: they are then answered, and changes are refused */
    berth_events notes; /* of plugins, which wait to be recorded */
    berth_arena *notes_arena;
    struct watchdog *watchdog;
    GQueue waiting; /* requests that came at the wrong moment */
    size_t waiting_bytes;
    steady_clock clock;
    berth_time clock_watched_at;
    bool clock_is_wrong;
    char *told_awaited; /* why nothing is admitted after the journal has gone back in time, as last logged */
    berth_time upkeep_at, heartbeat_at;
    berth_time flush_at; /* the latest at which the store is handed what has gathered, or 0 if nothing has */
    bool is_awaited;     /* someone waits for an answer that may depend on that */
    bool stopping, reload_wanted;
    berth_error failure; /* ends the host, if it has a code */
} host;

#define HOST_NOT_LEADER "not-leader"
#define HOST_NO_ROOM "the host's disk is full, so it takes no changes and starts no job until there is room"

static inline bool host_has_room(const host *self) { return !self->store || self->store->room == STORE_HAS_ROOM; }

/* hooks/roster.c: whether a hook that works has yet to rule on nodes that are new to it. */
bool host_awaits_hooks(const host *self);

static inline bool host_has_round_due(const host *self) {
    return self->started && !self->resigns && host_has_room(self) && rounds_due(&self->rounds) &&
           !host_awaits_hooks(self) && !self->ledger->state->memos.reconciling;
}

/* host.c */
/* The caller has filled in the fields up to `store`. Loads the state, and listens in `socket_dir` if there is one.
 * Whatever happens, host_close follows. */
int host_listen(host *self, const char *socket_dir, berth_error *err);
/* Starts the plugins, and returns once all of them have caught up. */
int host_lead(host *self, const char *socket_dir, berth_error *err);
static inline int host_open(host *self, const char *socket_dir, berth_error *err) {
    return host_listen(self, socket_dir, err) ? -1 : host_lead(self, socket_dir, err);
}
void host_close(host *self);
/* The store of a state directory. The password may be NULL. */
store *host_open_store(const host_settings *settings, const char *password, const char *state_dir, berth_error *err);
/* Commits the events that the ledger has made. */
void host_commit(host *self);
/* Delivers messages between the host and the plugins on its loop until there are none. */
void host_pump(host *self);

/* Records the events of plugins that wait, if the state may change. */
void host_record_notes(host *self);
/* Starts the plugins that the stored pools need. Returns why it cannot, in the ledger's scratch, or NULL. */
const char *host_provide(host *self);
/* Why no job can start, in the ledger's scratch, or NULL. */
const char *host_trouble(const host *self);

/* following.c */
static inline bool host_is_deposed(const host *self) { return g_str_equal(self->failure.code, STORE_DEPOSED); }
/* Keeps the state up to date, and answers reads, until this host leads or stops. `on_following` is called once if
 * another is found to lead, or the store to be away. */
int host_follow(host *self, void (*on_following)(void *context), void *context, berth_error *err);
/* Takes the news of a store that this host follows. */
void host_catch_up(host *self);
/* For a refusal, in the ledger's scratch. */
const char *host_why_following(const host *self);
/* Logs who is awaited after the journal has gone back in time, whenever that has changed. */
void host_log_reconciling(host *self);
/* Waits until no other host can have taken over. False if one has, or may. */
bool host_await_lease(host *self);
static inline bool host_is_sure_to_lead(host *self) {
    return !self->store || !self->store->sharing || host_await_lease(self);
}

/* watchdog.c */
/* The names of the plugins that have hung, for g_strfreev. Call it before any thread starts. */
char **watchdog_take_hung(void);
struct watchdog *watchdog_start(host *watched);
void watchdog_stop(struct watchdog *self);
/* Does not return. */
void watchdog_restart(void *host, const char *name);

/* time.c */
/* Gives a host that has just loaded its state the time. */
void host_set_clock(host *self);
/* Brings the ledger's time up to date, and returns it. */
berth_time host_read_clock(host *self);
/* Called for each heartbeat: warns of a jump, and notes the time for the next start. */
void host_watch_clock(host *self);

/* loop.c */
void host_add_tasks(host *self);
/* Waits for a message, the disk, a signal or a deadline, unless `at_once`, and handles what came. */
int host_turn(host *self, bool at_once, berth_error *err);
/* A descriptor that is readable after SIGINT or SIGTERM, and SIGHUP if asked. Call it before any thread starts. */
int host_watch_signals(bool hangups);

/* load.c */
/* Applies the input's objects and jobs, and commits them with the start of a new epoch, or commits nothing. */
int host_load_input(host *self, berth_error *err);
/* The start of a new epoch alone. */
void host_resume(host *self);
/* Whether the journal has gone back in time since the latest epoch began. */
bool host_is_rewound(const host *self);
/* The input's two halves, which commit nothing. Warnings are added to the input's. */
int host_apply_objects(ledger *books, input *in, berth_error *err);
/* Removes the pools that came from the file and have left it or, where that cannot be, ends their minimum. */
int host_retire_pools(ledger *books, input *in, const char *file, berth_error *err);
int host_submit_jobs(host *self, berth_error *err);

/* reload.c */
/* Reads the files again, and logs what came of it. No round may be open. */
void host_reload(host *self);

/* reload_settings.c */
/* Adds to the input a warning for each of its settings that differs from `old`. */
void reload_compare_settings(const host_settings *old, input *in);

/* requests/dispatch.c */
/* Handles a message from a client or a plugin, now or as soon as the state may change. Takes over the message. */
void requests_take(host *self, channel *from, wire_message *message);
void requests_resume(host *self);
void requests_discard(host *self);
/* Answers the clients whose requests have been put off. */
void requests_refuse(host *self, const berth_reply_error *refusal);

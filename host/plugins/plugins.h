/* The plugins that this host starts: where each comes from, where it runs, and keeping it running. */
#pragma once

#include "host/hub/hub.h"
#include "host/plugins/selection.h"

typedef struct {
    plugin_setting setting;
    berth_arena *arena; /* of its settings */
    char *path;
    const berth_plugin_descriptor *descriptor; /* NULL if it runs in a process */
    GThread *thread;
    berth_plugin *runtime; /* of the thread */
    int stop_fd;
    gint thread_ended; /* atomic */
    GPid pid;
    int pidfd; /* readable once the process has ended, or -1 */
    berth_time restart_at, started, backoff;
    berth_time absence;     /* for how long its process has run without being on the bus */
    channel *local;         /* if it runs on the loop */
    berth_plugin_kind kind; /* this and `handles` are from when it last joined */
    bool handles[CODEC_TOPICS];
    bool arriving; /* it has yet to take over, and is not started again if it ends */
    bool leaving;  /* it is retired if the change under way succeeds */
    bool retired;  /* it is off the bus for good, and is forgotten once its process or thread has ended */
} member;

/* How long a process that has been asked to end is given. */
enum { SUPERVISOR_PATIENCE_MS = 5000 };

typedef struct {
    hub *hub;
    char *address;      /* of the hub, for processes */
    GPtrArray *members; /* one for each replica that the host runs */
    GArray *expected;   /* the plugin_setting of each plugin that runs elsewhere */
    GHashTable *posts;  /* by name; see holders.h */
    GHashTable *fenced; /* the routes of the holders that were dropped for their silence */
} roster;

/* loader.c */
/* Opens a plugin's file and checks its ABI. It stays loaded until the process ends. */
const berth_plugin_descriptor *loader_open(const char *path, berth_error *err);
/* Where a plugin that comes with Berth is, for g_free. */
char *loader_built_in(const char *name);
bool loader_is_built_in(const char *name);
/* The absolute path of a plugin's file, or of the built-in plugin of that name if there is no such file. */
char *loader_find(const char *file);
/* All their names, for a message and then for g_free. */
char *loader_built_in_names(void);

/* roster.c */
/* Starts the plugins that lineup_choose gave. With a `clock`, those of this process all run on the loop and read that.
 */
roster *roster_start(hub *bus, const char *socket_dir, const GArray *lineup, const berth_time *clock, berth_error *err);
void roster_stop(roster *self);
/* Starts a process for a member that is arriving. */
int roster_add(roster *self, const char *name, const char *path, const berth_labels *settings, berth_error *err);
/* Takes a member off the bus and ends it, without waiting. It may be freed at once. */
void roster_retire(roster *self, member *plugin);
/* The member that a plugin which has joined is, or NULL if it was started by someone else. */
member *roster_find(const roster *self, const channel *from, const char *name, int64_t pid);
member *roster_member(const roster *self, const peer *joined);
/* The first member of that name that is neither arriving nor retired, or NULL. */
member *roster_named(const roster *self, const char *name);
/* The setting of the plugin of that name that runs elsewhere, or NULL. */
const plugin_setting *roster_expected(const roster *self, const char *name);
/* The member as it has joined, or NULL. */
peer *roster_peer(const roster *self, const member *plugin);
/* The first member that has not yet joined and caught up, or NULL. */
const member *roster_laggard(const roster *self);

/* roster_view.c */
berth_plugin_view_list roster_view(const roster *self, berth_arena *arena);

/* health.c */
/* Called once for each heartbeat. Kills or drops the plugins that have been silent for longer than `limit`. */
void health_check(const roster *self, berth_time limit);
void health_note_answer(peer *from, int64_t seq);

/* supervisor.c */
int supervisor_spawn(const roster *self, member *plugin, berth_error *err);
/* Reaps the processes that have ended and starts again those that are due. Fails if one has just ended. */
int supervisor_tend(const roster *self, berth_error *err);
/* When supervisor_tend is next due, unless a pidfd is readable sooner. */
berth_time supervisor_deadline(const roster *self);
void supervisor_end(member *plugin);

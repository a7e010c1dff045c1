/* Runs one plugin on one socket: joins the bus, keeps its replica in step and calls it back.
 * The same code serves a plugin on the host's loop, on a thread and in a process of its own. */
#pragma once

#include "bus/wire.h"

#include <berth/plugin.h>

typedef struct {
    int fd;
    berth_watch_fn *call;
    void *context;
} watch;

typedef struct {
    berth_reply_fn *call;
    void *context;
} awaited;

struct berth_plugin {
    const berth_plugin_descriptor *descriptor;
    berth_handler_fn *handlers[CODEC_TOPICS];
    void *socket;
    void *monitor;           /* gets a message when the socket loses its connection; NULL inside the host */
    const berth_time *clock; /* NULL for the time of day */
    size_t sent;             /* how many messages it has sent in all */
    void *data;
    berth_arena *scratch, *lasting;
    const berth_reply_welcome *welcome; /* NULL until it has started */
    bool let_in, failed;
    berth_error failure; /* why, if it has */
    berth_state *replica;
    berth_state *loading; /* a snapshot that is not yet whole */
    int64_t next_part;
    bool in_step; /* false from a gap until the next snapshot */
    berth_time wake_at;
    GArray *watches;
    GHashTable *requests; /* awaited, by tag */
    uint32_t last_tag;
    berth_arena *report_arena;
    berth_request_job_report reports;
};

/* Takes over the socket, and asks to join. */
berth_plugin *runtime_new(const berth_plugin_descriptor *descriptor, void *socket, const berth_time *clock);
void runtime_free(berth_plugin *self);
/* Handles one message, if there is one. */
bool runtime_receive(berth_plugin *self);
/* Calls `wake` if its time has come, and sends the reports that have gathered. */
void runtime_settle(berth_plugin *self);
/* Makes runtime_serve join again after a lost connection, since the next host knows nothing of this plugin. */
void runtime_monitor(berth_plugin *self, void *context);
/* Serves until `stop_fd` is readable or the plugin has given up. */
void runtime_serve(berth_plugin *self, int stop_fd);

/* For the runtime's own files. */
void runtime_join(berth_plugin *self);
bool runtime_send(berth_plugin *self, berth_topic topic, const void *body, GBytes *tag);
/* Takes a callback's result, and tells the host if it is a failure. */
void runtime_check(berth_plugin *self, int result, const berth_error *err);

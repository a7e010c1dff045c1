/* Runs one plugin on one socket: joins the bus, keeps its copy of the state in step, unless it shares the ledger's, and
 * calls it back. The same code serves a plugin on the host's loop, on a thread and in a process of its own. */
#pragma once

#include "base/clock.h"
#include "bus/wire/wire.h"
#include "model/round/round.h"

#include <berth/plugin.h>

typedef struct {
    berth_reply_fn *call;
    void *context;
} awaited;

struct berth_plugin {
    const berth_plugin_descriptor *descriptor;
    berth_handler_fn *handlers[CODEC_TOPICS];
    void *socket;
    void *monitor;             /* gets a message when the socket loses its connection; NULL inside the host */
    const berth_time *clock;   /* NULL, or a virtual one */
    steady_clock *time_of_day; /* as the host has it */
    size_t sent;               /* how many messages it has sent in all */
    void *data;
    berth_arena *scratch, *lasting;
    const berth_reply_welcome *welcome; /* NULL until it has been let in */
    bool let_in, started, failed;
    int64_t term;                    /* for which it holds its post, or 0 */
    int64_t holders, holder_index;   /* how many share the post with it, or 0, and which of them it is */
    GHashTable *dealt;               /* then, from the name of a pool or block to its number */
    berth_time lease;                /* how long after `renewed_at` it may act, or 0 for no limit */
    berth_time renewed_at, heard_at; /* by clock_uptime */
    bool probing;                    /* it has asked a silent host whether it is still on the bus */
    berth_time confirmed_at;         /* when it sent the last sign of life that the host has answered */
    GQueue put_aside;                /* the wire_message that came while it waited for such an answer */
    int stop_fd;                     /* -1 unless it has a loop of its own */
    bool awaits_epoch;               /* it holds its post, but is yet to get `synced` */
    berth_error failure;             /* why, if it has */
    berth_state *state;              /* what its callbacks see */
    berth_state *ledger_state;       /* the ledger's own state, which becomes `state` in place of a snapshot; or NULL */
    round_visitor *visitor;
    berth_state *loading; /* a snapshot that is not yet whole */
    int64_t next_part;
    bool in_step; /* false from a gap until the next snapshot */
    berth_time wake_at;
    GMainContext *loop;   /* turned only by runtime_serve */
    GHashTable *watches;  /* their sources, by descriptor */
    GHashTable *timers;   /* berth_timer, by its source */
    GHashTable *requests; /* awaited, by tag */
    uint32_t last_tag;
    berth_arena *report_arena;
    berth_request_job_report reports;
};

/* Takes over the socket, and asks to join. With a `ledger_state`, it must run on the thread that changes that state,
 * and be given each event by runtime_hear. */
berth_plugin *runtime_new(const berth_plugin_descriptor *descriptor, void *socket, const berth_time *clock,
                          berth_state *ledger_state);
/* Fails on a setting that the plugin does not declare. */
int runtime_check_settings(const berth_plugin_descriptor *descriptor, const berth_labels *settings, berth_error *err);
void runtime_free(berth_plugin *self);
/* Handles one message, if there is one. */
bool runtime_receive(berth_plugin *self);
/* Tells of an event that has just been applied to the state that it shares. False if the plugin takes no interest. */
bool runtime_hear(berth_plugin *self, const berth_event *event);
/* Calls `wake` if its time has come, and sends the reports that have gathered. */
void runtime_settle(berth_plugin *self);
/* Makes runtime_serve join again after a lost connection, since the next host knows nothing of this plugin. */
void runtime_monitor(berth_plugin *self, void *context);
/* Serves until `stop_fd` is readable or the plugin has given up. */
void runtime_serve(berth_plugin *self, int stop_fd);

/* What tells a directory from one of the same path on another machine or in a container. Empty if it is absent. */
const char *runtime_mark_directory(const char *path, berth_arena *arena);

/* For the runtime's own files. */
void runtime_join(berth_plugin *self);
void runtime_tell_fault(berth_plugin *self, const char *message, bool fatal);
void runtime_abandon_requests(berth_plugin *self);
void runtime_send_reports(berth_plugin *self);
bool runtime_send(berth_plugin *self, berth_topic topic, const void *body, GBytes *tag);
/* Takes a callback's result, and tells the host if it is a failure. */
void runtime_check(berth_plugin *self, int result, const berth_error *err);

/* hooks.c */
/* NULL if the plugin is no hook. */
berth_hook_spec *runtime_hook_spec(const berth_plugin_descriptor *plugin, berth_arena *arena);
void runtime_on_hook_submit(berth_plugin *self, const berth_hook_submit *question);
void runtime_on_hook_rule(berth_plugin *self, const berth_hook_rule *question);

/* calls.c */
/* Calls the topic's handler, if there is one and the plugin is in office. */
void runtime_call(berth_plugin *self, berth_topic topic, const void *body);
/* The same for an event that has just been applied, and then `job_changed`. */
void runtime_call_for_event(berth_plugin *self, const berth_event *event);

/* confirm.c */
/* Waits until the host has shown that it still leads, if that is in doubt. False if it does not. */
bool runtime_confirm(berth_plugin *self);
/* The next message, whether it was put aside meanwhile or is in the socket. */
bool runtime_next_message(berth_plugin *self, wire_message *message);

/* term.c */
void runtime_start(berth_plugin *self);
/* Calls `stop` if it has started, and gives up its post. */
void runtime_stand_down(berth_plugin *self);
/* Whether it may be called now. If its lease has run out, it stands down and joins again. */
bool runtime_is_in_office(berth_plugin *self);
/* The same, just before a callback. If the host may have been deposed, it waits to learn whether. */
bool runtime_may_call(berth_plugin *self);
/* Calls `synced` unless it stands by, and tells the host that it is ready. */
void runtime_announce(berth_plugin *self);
/* Calls `synced` if that was put off until the host's epoch began, and it has. */
void runtime_meet_epoch(berth_plugin *self);
void runtime_tell_alive(berth_plugin *self);
/* Whether the answer with this tag is for the plugin, and not for its runtime. */
bool runtime_awaits_callback(const berth_plugin *self, uint32_t tag);
/* Asks a host that has long been silent for a sign of life. */
void runtime_probe(berth_plugin *self);
void runtime_on_appointed(berth_plugin *self, const berth_holder_appointed *appointment);

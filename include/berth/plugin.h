/* What a plugin is, and what it can ask of its runtime. A plugin is the same file in the host and in a process of
 * its own. All of its callbacks run on one thread and must not block; it keeps its state behind berth_data, never in
 * globals.
 *
 *     static int on_heads(berth_plugin *self, const berth_round_heads *heads, berth_error *err) { ... }
 *
 *     BERTH_PLUGIN(.name = "mine", .handlers = BERTH_HANDLERS(BERTH_ON(round_heads, on_heads)));
 */
#ifndef BERTH_PLUGIN_H
#define BERTH_PLUGIN_H

#include <berth/model.h>

/* Changes only if existing plugins would break. */
#define BERTH_ABI 1
/* Rises with each release that adds to these headers. A host loads the plugins of its own and all earlier revisions. */
#define BERTH_REVISION 2

typedef struct berth_plugin berth_plugin;
typedef struct berth_hooks berth_hooks; /* in <berth/hooks.h> */

typedef int berth_handler_fn(berth_plugin *self, const void *message, berth_error *err);

typedef struct {
    berth_topic topic;
    berth_handler_fn *call;
} berth_handler;

/* What a plugin provides. The host starts each installed plugin that provides a stage, or machines or blocks once there
 * are pools or blocks, unless berth.cfg disables it. */
enum {
    BERTH_PROVIDES_MACHINES = 1 << 1,   /* it launches and releases those of pools */
    BERTH_PROVIDES_BLOCKS = 1 << 2,     /* it follows Capacity Blocks */
    BERTH_PROVIDES_OWN_NODE = 1 << 3,   /* an executor that runs pods on the host's machine only */
    BERTH_PROVIDES_NODES = 1 << 4,      /* an executor that reports the nodes of its engine */
    BERTH_PROVIDES_SIMULATION = 1 << 5, /* it acts, and can do so on a simulated world: see berth_simulation */
    /* An executor whose engine gives jobs only 95% of the memory of a pool's machine, as its nodes then have. */
    BERTH_PROVIDES_SPARE_MEMORY = 1 << 6,
    /* An executor whose engine keeps half a CPU of such a machine, and 0.5% of all its CPUs. */
    BERTH_PROVIDES_SPARE_CPU = 1 << 7,
    BERTH_PROVIDES_ORDER = 1 << 8, /* the four stages */
    BERTH_PROVIDES_ASSIGNMENT = 1 << 9,
    BERTH_PROVIDES_PREEMPTION = 1 << 10,
    BERTH_PROVIDES_PLACEMENT = 1 << 11,
    BERTH_PROVIDES_STAGE = 15 << 8, /* any of them */
    /* An executor that gets a pod's output and errors as one, so jobs with a file for each are refused. */
    BERTH_PROVIDES_ONE_STREAM = 1 << 12,
};

/* An error from a callback is logged. From `start` it also ends the plugin; in a round, the round is run again. */
typedef struct {
    uint32_t abi, revision;
    const char *name;
    /* A plugin that decides may see state before it is on disk, and reads no clock, file or socket. The others see
     * only what is durable. */
    berth_plugin_kind kind;
    /* For an executor: it runs plain commands, so jobs without one or with a container image are refused. */
    bool needs_command;
    /* For an executor: it runs containers, so jobs without an image are refused. */
    bool needs_image;
    /* For an executor: it runs only one pod of a set on a node, so its jobs are placed `apart`. */
    bool needs_pods_apart;
    /* The names of its settings, ending in NULL. Any other in berth.cfg is an error. */
    const char *const *settings;
    /* Called by `berth check` alone, with no host: fails on a value of a setting that `start` would refuse on any
     * machine. It may use the berth_setting functions and berth_scratch, and changes and contacts nothing. */
    int (*check)(berth_plugin *self, berth_error *err);
    /* For a plugin that decides, called once, before any state arrives. For one that acts, called each time that it
     * becomes the active holder, and followed by `synced`; a standby gets no callback. */
    int (*start)(berth_plugin *self, berth_error *err);
    /* Called once for each `start` that succeeded. Its data, watches and timers are then forgotten. */
    void (*stop)(berth_plugin *self);
    /* Its state has been replaced by a snapshot: at first, and after any gap. Events, reports and replies may have
     * been missed, so a plugin that acts compares the whole state with the world here. */
    int (*synced)(berth_plugin *self, berth_error *err);
    /* The time given to berth_wake_at has come. */
    int (*wake)(berth_plugin *self, berth_error *err);
    /* The job is new, its status has changed, it has been cancelled or cleared to start, or one of its machines has
     * changed. It follows the handler of the event, if there is one. An executor hears only of its own jobs. */
    int (*job_changed)(berth_plugin *self, const berth_job *job, berth_error *err);
    /* Topics of rounds, which come only when its state is at the stamp's `seq`, and of events, each of which comes
     * just after it has been applied. */
    const berth_handler *handlers;
    /* Prefixes of the `ext.` topics that it listens for, ending in NULL. They reach its handler of `notice`. */
    const char *const *notices;
    /* For a plugin that does not decide, and handles no topic of rounds: its state holds a job only while that holds
     * quota, so waiting and ended jobs cost it nothing. It hears of a job from its admission to the event by which it
     * leaves, and later only event.job.forgotten. berth_next_job then follows no order. */
    bool admitted_only;
    /* For a plugin that acts: it leaves alone each pool or block for which berth_holds is false. All its replicas are
     * then holders. When one comes or goes, all get `stop` before any gets `start` again. */
    bool splits;
    /* BERTH_PROVIDES_ flags. */
    uint32_t provides;
    /* A plugin that has these, and no `handlers`, `job_changed` or `synced`, is given no state. */
    const berth_hooks *hooks;
    void *reserved[14];
} berth_plugin_descriptor;

/* Defines the plugin, from designated initializers of its descriptor. Only `name` is required. It has a section of
 * its own, in which the host reads what a file provides without running any of it. */
#define BERTH_PLUGIN(...)                                                                                              \
    BERTH_API __attribute__((section("berth_plugin")))                                                                 \
    const berth_plugin_descriptor berth_plugin_entry = {.abi = BERTH_ABI, .revision = BERTH_REVISION, __VA_ARGS__}

/* The values of `handlers`, `settings` and `notices`, each with its end marked. */
#define BERTH_HANDLERS(...) ((const berth_handler[]){__VA_ARGS__, {BERTH_NO_TOPIC, NULL}})
#define BERTH_SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define BERTH_NOTICES(...) BERTH_SETTINGS(__VA_ARGS__)

/* Does not compile unless the function takes the topic's struct. */
#define BERTH_HANDLER(body, function)                                                                                  \
    ((berth_handler_fn *)_Generic(&(function), int (*)(berth_plugin *, const berth_##body *, berth_error *)            \
                                  : (function)))
/* A function that takes `const void *` can serve several topics, each written as {BERTH_EVENT_JOB_HELD, function}. */
#define BERTH_ON(body, function)                                                                                       \
    { BERTH_TOPIC_OF_##body, BERTH_HANDLER(body, function) }

/* The plugin's own state: NULL until it is set, usually in `start`. The plugin frees it in `stop`. */
BERTH_API void *berth_data(const berth_plugin *self);
BERTH_API void berth_set_data(berth_plugin *self, void *data);
/* The state, which is empty in the `start` of a plugin that decides. Another takes its place at `synced`. On the host's
 * loop it may be the ledger's own, so it is for use during a callback only, and on that thread. */
BERTH_API berth_state *berth_replica(const berth_plugin *self);
/* Cleared when the callback returns, as is the message that it was given. */
BERTH_API berth_arena *berth_scratch(const berth_plugin *self);
/* The value from berth.cfg, which lasts until `stop` has returned, or `otherwise`. */
BERTH_API const char *berth_setting(const berth_plugin *self, const char *name, const char *otherwise);
/* The same, read by berth_duration_parse. The error names the setting. */
BERTH_API int berth_setting_duration(const berth_plugin *self, const char *name, const char *otherwise,
                                     berth_time *span, berth_error *err);
/* An absolute path, or NULL if the host keeps nothing on disk or keeps it on another machine. */
BERTH_API const char *berth_state_dir(const berth_plugin *self);

/* A line in the host's log, unless the operator has asked for a higher level. berth_log writes at BERTH_LOG_INFO. */
BERTH_API void berth_log(const berth_plugin *self, const char *format, ...) BERTH_PRINTF(2, 3);
BERTH_API void berth_log_at(const berth_plugin *self, berth_log_level level, const char *format, ...)
    BERTH_PRINTF(3, 4);

/* Sends a message of a round, with the stamp that it answers. Like every function that sends, it keeps no pointer into
 * the message. Fails on any other topic, or if the host cannot be reached. */
BERTH_API int berth_publish(berth_plugin *self, berth_topic topic, const void *message, berth_error *err);
/* Publishes fields under a topic of the plugin's own, which starts with `ext.`. A refusal is logged. */
BERTH_API void berth_notify(berth_plugin *self, const char *topic, const berth_labels *fields);

/* For plugins that act */

/* The time of day as the host has it, which does not follow jumps of the clock; under `berth simulate`, the virtual
 * time. */
BERTH_API berth_time berth_now(const berth_plugin *self);
/* NULL, except under `berth simulate`. There the clock is virtual, no watch or timer is called, and a plugin must leave
 * the real world alone. */
BERTH_API const berth_simulated_cloud *berth_simulation(const berth_plugin *self);
/* Replaces the time at which `wake` is called, once. BERTH_NEVER cancels it. */
BERTH_API void berth_wake_at(berth_plugin *self, berth_time time);

typedef int berth_watch_fn(berth_plugin *self, void *context, berth_error *err);
/* Calls back whenever the descriptor is readable, until berth_unwatch, which must come before it is closed. A second
 * watch of a descriptor replaces the first. */
BERTH_API void berth_watch(berth_plugin *self, int fd, berth_watch_fn *call, void *context);
enum { BERTH_READABLE = 1 << 0, BERTH_WRITABLE = 1 << 1 };
/* The same, for any of these conditions. An error or a hang-up counts as either. */
BERTH_API void berth_watch_for(berth_plugin *self, int fd, unsigned conditions, berth_watch_fn *call, void *context);
BERTH_API void berth_unwatch(berth_plugin *self, int fd);

/* A timer beside `wake`, for a part of the plugin that waits for the real world. Its clock never jumps. */
typedef struct berth_timer berth_timer;
/* It lasts until berth_timer_free, which its own callback may call, or until `stop` has returned. */
BERTH_API berth_timer *berth_timer_new(berth_plugin *self, void (*ring)(void *context), void *context);
/* Takes NULL too. */
BERTH_API void berth_timer_free(berth_timer *timer);
/* Has it ring once, after this span, in place of the time last given. BERTH_NEVER cancels it. */
BERTH_API void berth_timer_set(berth_timer *timer, berth_time span);
/* The same, unless it is set to ring sooner. */
BERTH_API void berth_timer_within(berth_timer *timer, berth_time span);

/* Gets the reply's struct, or NULL and the refusal. It is called exactly once, with a refusal of code "unavailable"
 * if the plugin loses touch with the host or is about to stop. The request may then have been carried out. Reply
 * and refusal last until it returns. */
typedef void berth_reply_fn(berth_plugin *self, const void *reply, const berth_error *refusal, void *context);
/* Sends a message of a `request.` topic. If `call` is NULL, a refusal is only logged. A request that is sent from
 * `stop` gets no call. */
BERTH_API void berth_request(berth_plugin *self, berth_topic topic, const void *request, berth_reply_fn *call,
                             void *context);
/* Whether the pool of this name, or the block of this id, is this replica's from its `start` to its `stop`. Any text
 * has one holder, and so has NULL. */
BERTH_API bool berth_holds(const berth_plugin *self, const char *name);
/* How many replicas split the pools, itself included, and so share the rate limits of their cloud. */
BERTH_API int64_t berth_holder_count(const berth_plugin *self);
/* Whether this executor runs the job, and the jobs of the flavor. It gets no event about other jobs. */
BERTH_API bool berth_executes(const berth_plugin *self, const berth_job *job);
BERTH_API bool berth_executes_flavor(const berth_plugin *self, const char *flavor);
/* Tells the ledger about an attempt. Reports are sent together, in order, before the plugin next waits. */
BERTH_API void berth_report_attempt(berth_plugin *self, const berth_report *report);

#endif

/* A request on its way through its handler. */
#pragma once

#include "host/serve/host.h"

typedef struct {
    host *host;
    ledger *ledger; /* the host's */
    channel *from;
    principal who;
    peer *plugin; /* the sender, if it has joined */
    wire_message *message;
    GBytes *tag;
    void *body, *reply;
    const struct review *review; /* by the hooks, if its submissions have had one */
    const struct behalf *behalf; /* if the sender speaks for another */
} call;

/* Fills `reply` and returns 0, fails, or returns 1 if the answer is sent in another way. */
typedef int handler(const call *self, berth_error *err);

typedef enum {
    ANY_TIME,       /* a plugin's own business */
    ONCE_STARTED,   /* a query */
    AS_IF,          /* a question about what would happen. This and the following wait while a round is open. */
    BETWEEN_ROUNDS, /* a change that ends work or records what has happened, which the journal's reserve is for */
    WITH_ROOM,      /* any other, which is refused while the disk is full */
} timing;

/* What a sender must be to the hub, beside having a role that is allowed the topic. */
typedef enum {
    CLIENT,   /* anyone but a plugin that acts and does not hold its post */
    JOINED,   /* a plugin, which may be a standby */
    ACTIVE,   /* a plugin that holds its post, or decides */
    EXECUTOR, /* one that holds an executor's */
    ANYONE,   /* even a plugin that has been deposed */
} standing;

typedef struct {
    handler *handle; /* NULL if only the host sends the topic */
    permission open_to;
    standing needs;
    timing when;
    bool only_reads; /* and needs no plugin, so a host that follows can answer */
} route;

/* routes.c */
extern const route routes[CODEC_TOPICS];

static inline berth_strings *call_warnings(const call *self) { return &((berth_reply_done *)self->reply)->warnings; }

/* jobs.c */
handler jobs_submit, jobs_explain, jobs_trace, jobs_list;
/* Answers from the state alone. */
handler call_query;
/* control.c, show.c */
handler jobs_cancel, jobs_hold, jobs_release, jobs_requeue, jobs_prioritize, jobs_show;
/* history.c, logs.c, usage.c */
handler history_read, logs_list, logs_read, usage_read;
/* operators.c */
handler queues_hold, queues_release, config_apply, config_delete, nodes_change, keys_list, keys_revoke, keys_reload,
    host_status;
/* reservations.c */
handler reservation_make, reservation_cancel, reservation_list;
/* logins.c */
handler logins_make, logins_redeem, logins_list, logins_end, logins_check, logins_offer;
/* behalf.c */
/* What is left of a request.login.relay or request.login.vouch once the message has become the request inside. */
typedef struct behalf behalf;
/* NULL, with the message as it was, if it is no such request or is a bad one. */
behalf *behalf_unwrap(wire_message *message);
void behalf_free(behalf *self);
/* Fails unless the sender may relay the request, and else makes `who` the one for whom it does. */
int behalf_identify(call *self, berth_error *err);
/* Gets those that could not be unwrapped, and says why. */
handler behalf_refuse;
/* failover.c */
handler host_failover;
/* executors.c */
handler executor_report, executor_adopt, executor_report_nodes, executor_fetch, executor_sift, executor_write_memo;
/* hooks.c */
handler hook_amend, hook_rule, gate_open;
/* If the message that did not decode is a hook's answer, its question fails now rather than at its deadline. */
void hook_note_unreadable(const call *self, const berth_error *err);
/* cloud.c */
handler cloud_report_pool, cloud_plan_launch, cloud_end_launch, cloud_report_instances, cloud_report_block;
/* plugins.c, notices.c */
handler plugin_join, plugin_ready, plugin_alive, plugin_fault, plugin_resign, plugin_decide, plugin_list, plugin_load,
    plugin_unload, plugin_swap, plugin_scale, plugin_shadow, plugin_read_shadow, notices_publish;

/* The sender, as the ledger sees one who submits. */
submitter call_submitter(const call *self);

/* The host's side of hooks: who they are, what each has yet to be asked, and what happens when one does not answer.
 * No round waits for a hook's word on a job, since rounds read only the rulings that are in the state. */
#pragma once

#include "host/serve/host.h"

/* A job's id, shifted and made odd, or a berth_node. */
typedef void *subject;

typedef struct {
    berth_arena *arena; /* of the spec */
    berth_hook_spec *spec;
    channel *channel;         /* NULL while it is off the bus */
    char *fault;              /* why its last question failed, until it answers one */
    berth_time shunned_until; /* it has left a question unanswered, so submissions do not wait for it */
    GQueue due;
    GHashTable *is_due;
    GTree *timers;        /* by time and subject */
    GHashTable *timer_of; /* the same, by subject */
    bool has_new_nodes;   /* rounds wait for its word on them */
    uint32_t batch;       /* halved by each failure, which singles out a job that it cannot bear */
    int64_t question;     /* that it has yet to answer, or 0 */
    berth_time deadline;
    GPtrArray *asked;   /* the subjects of that question */
    GPtrArray *lapsing; /* jobs that have yet to be told of the fault */
} hook;

/* Submissions on their way through the hooks. */
typedef struct review {
    berth_arena *arena;
    void *request; /* that they are part of, if any */
    berth_hook_submission_list jobs;
    const char *hook; /* the last that was asked, interned */
    int64_t question; /* or 0 once it is done */
    channel *asked;   /* the replica that has the question */
    bool is_repeated; /* it has gone to a second replica, and gets no third, as it may be what ends them */
    berth_time deadline;
    berth_error failure; /* if it has a code */
} review;

typedef struct hooks {
    GPtrArray *all;     /* by name */
    bool changed;       /* since that was recorded */
    GPtrArray *reviews; /* that are not done */
    int64_t questions;
    uint32_t nodes_seen;
} hooks;

/* roster.c */
void hooks_open(host *self);
void hooks_close(host *self);
hook *hooks_find(const host *self, const char *name);
/* The hook in force that a peer, which may be NULL, speaks for; or NULL. */
hook *hooks_of_peer(const host *self, const peer *from);
/* Emits the events that bring the state's list of hooks up to date. */
void hooks_record(host *self);
/* Does what has become due. Returns whether that was anything. */
bool hooks_tend(host *self);
berth_time hooks_patience(const host *self);
/* Whether an answer is outstanding, and when the first hook wants to be asked again. */
bool hooks_are_busy(const host *self);
berth_time hooks_next_timer(const host *self);

/* questions.c */
void hooks_hear(host *self, const berth_event *event);
void hook_ask_all(const host *self, hook *each);
bool hook_tend(host *self, hook *each);
berth_time hook_next_timer(const hook *each);
void hook_fail(host *self, hook *each, const char *why);
void hook_recover(hook *each);
GTree *hook_timers_new(void);
int hook_take_rulings(host *self, hook *from, berth_request_hook_rule *answer, berth_error *err);

/* reviews.c */
/* Starts on the submissions of a request. NULL if no hook has a say in them, or the request does not decode. */
review *review_request(host *self, wire_message *message, const char *user);
bool reviews_concern(const host *self, berth_topic topic);
void review_free(host *self, review *done);
bool reviews_tend(host *self);
/* Fails the oldest review that awaits the hook, which answers in order. */
void reviews_fail(host *self, const hook *from, const char *why);
int reviews_take(host *self, hook *from, const berth_request_hook_amend *answer, berth_error *err);
/* Passes submissions, which last as long as the arena, through the hooks, and turns the loop until that is done. */
int review_at_once(host *self, const berth_submission_list *jobs, const char *user, berth_arena *arena,
                   berth_error *err);

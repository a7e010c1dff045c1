/* Answers to queries, for the host and for any plugin. They point into the state, and are valid until its next event.
 */
#pragma once

#include "model/round/round.h"

typedef struct {
    berth_state *state;
    berth_time now;
    berth_arena *arena;
} view_context;

/* view_jobs.c */
/* Why a job waits, stops or has failed; NULL if it is doing well. */
const char *view_reason(outlook *at, const berth_job *job);
int view_jobs(const view_context *self, const berth_request_job_list *request, berth_reply_jobs *reply,
              berth_error *err);

/* view_queues.c */
berth_reply_queues view_queues(const view_context *self, const berth_request_queue_list *request);

/* view_nodes.c */
int view_nodes(const view_context *self, const berth_request_node_list *request, berth_reply_nodes *reply,
               berth_error *err);

/* view_fleet.c */
berth_reply_fleet view_fleet(const view_context *self, const berth_request_fleet_list *request);

/* explain.c */
int view_explanation(const view_context *self, const berth_request_job_explain *request, berth_reply_explanation *reply,
                     berth_error *err);
/* The part of that which also holds for a job that has not been submitted. */
void view_prospects(const view_context *self, berth_job *job, berth_reply_explanation *reply);

/* view.c */
/* Fills in the reply to any request that berth_query takes. */
int view_answer(const view_context *self, berth_topic topic, const void *request, void *reply, berth_error *err);
/* Sets a bit for each of `words` that is among `chosen`, and fails if another word is. */
int view_choose_states(const char *const *words, const berth_strings *chosen, unsigned *bits, berth_error *err);

static inline bool view_is_on_page(int64_t index, int64_t offset, int64_t limit) {
    return index >= offset && (!limit || index - offset < limit);
}

/* explain_hooks.c */
void explain_hooks(const berth_job *job, berth_strings *notes, berth_arena *arena);

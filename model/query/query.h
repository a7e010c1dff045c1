/* Answers to queries, for the host and for any plugin. They point into the state, and are valid until its next event.
 */
#pragma once

#include "model/round/round.h"

typedef struct {
    berth_state *state;
    berth_time now;
    berth_arena *arena;
    const char *only_user; /* if set, view_answer keeps to what that submitter may see */
} view_context;

/* view_jobs.c */
/* Why a job waits, stops or has failed; NULL if it is doing well. */
const char *view_reason(outlook *at, const berth_job *job);
/* What keeps a pending job from its turns, of its dependencies, its time to begin and its bounds; or NULL. */
const char *view_restraint(const berth_job *job, berth_arena *arena);
berth_job_view view_job(outlook *at, const berth_job *job);
int view_jobs(const view_context *self, const berth_request_job_list *request, berth_reply_jobs *reply,
              berth_error *err);

/* search.c */
/* For search_has. NULL if there is nothing but spaces. */
const char *search_needle(const char *text, berth_arena *arena);
bool search_has(const char *text, const char *needle);
bool search_has_label(const berth_labels *labels, const char *needle);

typedef struct {
    const void *item;
    const char *text; /* compared first, if set */
    int64_t number, place;
} sort_entry;
typedef struct {
    int key; /* an index into the words, or -1 for the order in which they were added */
    bool reversed;
    GArray *entries;
} sorting;
/* If it succeeds, the caller frees `entries`. */
int sorting_open(sorting *self, const char *const *words, const char *asked, berth_error *err);
void sorting_add(sorting *self, const void *item, const char *text, int64_t number);
void sorting_finish(sorting *self);

/* search_jobs.c */
typedef struct {
    const char *text, *queue, *user; /* needles */
    GHashTable *on_node;             /* its jobs, if a node is named */
    sorting order;
} job_search;
/* If it succeeds, job_search_finish follows. */
int job_search_open(job_search *self, const view_context *at, const berth_job_search *asked, berth_error *err);
/* Keeps the job if it matches. `array` is the one that it is to stand for, or NULL. */
bool job_search_offer(job_search *self, const berth_job *job, const job_array *array);
/* What was kept, in order, as sort_entry. */
GArray *job_search_finish(job_search *self);

/* narrow.c: what a submitter may see. `user` is NULL for one who sees all. */
int narrow_job(const berth_state *state, const char *user, berth_job_id id, berth_error *err);
int narrow_job_list(const view_context *self, berth_request_job_list *request, berth_error *err);
int narrow_usage(const char *user, berth_request_usage_read *request, berth_error *err);
void narrow_nodes(const view_context *self, berth_reply_nodes *reply);

/* view_samples.c */
int view_samples(const view_context *self, const berth_request_queue_sample *request, berth_reply_samples *reply,
                 berth_error *err);

/* usage_report.c */
typedef struct {
    bool queue, user, flavor;
} usage_grouping;
/* `text` has the fields between commas; NULL means all three. */
int usage_parse_grouping(const char *text, usage_grouping *by, berth_error *err);
berth_account_list usage_regroup(const berth_account_list *accounts, usage_grouping by, berth_arena *arena);
const char *usage_csv(const berth_reply_usage *usage, berth_arena *arena);

/* view_arrays.c */
berth_job_view view_array(outlook *at, const job_array *array);
/* The task that says the most about how its array stands. */
const berth_job *view_spokesman(const berth_state *state, const job_array *array);

/* select.c */
typedef struct {
    const berth_job_filter *filter;
    unsigned states;
    const char *name; /* for fnmatch */
} selection;
int selection_open(selection *self, const view_context *at, const berth_job_filter *filter, berth_error *err);
bool selection_has(const selection *self, const berth_job *job);
const char *view_queue_name(const berth_job *job);

typedef struct {
    const berth_integers *named;      /* jobs, which are taken as they are, and arrays */
    const berth_job_filter *matching; /* may be NULL */
    bool (*task_suits)(const berth_job *job), (*match_suits)(const berth_job *job);
    const char *lack; /* what to say of an array of which no task suits; NULL if that is no error */
} job_choice;
/* Adds to `ids`, and counts in `matched` those that the filter selects. */
int select_jobs(const view_context *at, const job_choice *choice, berth_integers *ids, int64_t *matched,
                berth_error *err);

/* view_queues.c */
berth_reply_queues view_queues(const view_context *self, const berth_request_queue_list *request);

/* view_nodes.c */
int view_nodes(const view_context *self, const berth_request_node_list *request, berth_reply_nodes *reply,
               berth_error *err);

/* view_fleet.c */
berth_reply_fleet view_fleet(const view_context *self, const berth_request_fleet_list *request);

/* view_spending.c */
/* Keeps what the request asks for of these accounts and bills. */
berth_reply_usage view_usage_page(const berth_reply_usage *all, const berth_request_usage_read *request,
                                  berth_arena *arena);
/* The state has only the totals, so this refuses a period. */
int view_usage(const view_context *self, const berth_request_usage_read *request, berth_reply_usage *reply,
               berth_error *err);
int view_budgets(const view_context *self, const berth_request_budget_list *request, berth_reply_budgets *reply,
                 berth_error *err);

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

void view_add_amount(berth_amounts *sums, const char *name, berth_amount amount, berth_arena *arena);

static inline bool view_is_on_page(int64_t index, int64_t offset, int64_t limit) {
    return index >= offset && (!limit || index - offset < limit);
}

/* explain_hooks.c */
void explain_hooks(const berth_job *job, berth_strings *notes, berth_arena *arena);

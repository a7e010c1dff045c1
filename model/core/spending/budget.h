/* Budgets. An admitted job has a draw on each budget of its queue and of the cohorts above.
 *
 * A job with a time limit holds its worst case, and is never charged more. One without holds what it needs in order to
 * stop, and the ledger stops it when the budget has only that left. So what is spent and held together never exceeds
 * the amount, unless that or a price changes; then the ledger stops the others in time too.
 *
 * Sums are `money`, with a GPU at a price of 1 in a budget of GPU-hours. Rates are millionths an hour. */
#pragma once

#include "model/core/state.h"

enum {
    BUDGETS_MOST = 8, /* of one queue or cohort */
    BUDGET_WARN_AT = 80,
    BUDGET_GRACE_MS = 30000,
    BUDGET_REACTION_MS = 2000, /* between the ledger's decision to stop a job and the start of its grace, and back */
};

/* Spans and times are cut here, after 557 years, so that no sum can overflow. */
#define BUDGET_LONGEST (INT64_C(1) << 44)

/* The sums of some draws. */
typedef struct {
    wide_sum rate, offset; /* of those that have started, which have drawn rate * time - offset */
    wide_sum coming;       /* the rate of the others */
    wide_sum to_stop;
} draw_sums;

typedef struct {
    berth_budget_id id; /* its names are interned */
    uint32_t number;
    bool in_force; /* one that is removed keeps what it has spent, in case it returns */
    wide_sum amount;
    int64_t warn_at;
    berth_time grace;
    berth_budget_standing standing;
    berth_time since, announced;
    wide_sum base;    /* what is spent, less all that the present draws have drawn since they started */
    wide_sum earlier; /* what the month before has spent */
    wide_sum spared;  /* what was held to stop jobs when it ran out; it starts none of them again */
    wide_sum holds;   /* of the draws with a limit */
    draw_sums limited, open;
} budget_state;

typedef struct {
    GTree *by_key;        /* owns them */
    GPtrArray *all;       /* by number */
    GPtrArray *in_force;  /* in the order of their keys */
    GHashTable *of_queue; /* a GPtrArray of those that hold for it, nearest first */
    GHashTable *draws;    /* by job */
    GHashTable *presumed; /* the ids of the jobs that may have started while the host was down */
    berth_time month, next_month;
    berth_time resumed, jumped; /* when the host last started, and its clock jumped; only the ledger reads these */
} budget_table;

/* budget.c */
void budgets_init(budget_table *self);
void budgets_clear(budget_table *self);
/* Reads them from the queues and cohorts. Every admitted job must then rejoin. */
void budgets_configure(berth_state *state);
/* Turns the month if the state's time is in another. It goes before anything is counted as spent. */
void budgets_advance(berth_state *state);
void budgets_jump(berth_state *state, berth_time from);
void budgets_apply(berth_state *state, const berth_event_budget_changed *event);
void budgets_describe(const berth_state *state, berth_spending *image, berth_arena *arena);
void budgets_restore(berth_state *state, const berth_spending *image);
/* NULL if none holds for it. */
const GPtrArray *budgets_of(const berth_queue *queue);
/* The start of the month in UTC, or of a later one. */
berth_time month_start(berth_time time, int months_on);

/* draw.c */
void draw_begin(berth_job *job);
void draw_end(berth_job *job);
/* Follows its start, or a change of its prices or budgets. */
void draw_renew(berth_job *job);
void draw_refund(berth_state *state, const berth_event_budget_refunded *event);
void draws_after_outage(berth_state *state);
void draws_jump(berth_state *state);
/* What the present draws have drawn from their starts until then, by the numbers of the budgets. For g_free. */
wide_sum *draws_until(const berth_state *state, berth_time time);
/* With NULL, on any. */
bool job_draws_on(const berth_job *job, const budget_state *which);
/* From a meter's rate of GPUs or of cost, rounded up. */
wide_sum budget_rate(berth_budget_unit unit, wide_sum metered);
wide_sum grant_rate(berth_state *state, const grant *given, berth_budget_unit unit);
/* The span for which a job's rate is held. `limit` is 0 if it has none. */
berth_time budget_span(const budget_state *self, const berth_job_spec *spec, berth_time limit);
/* Spent and held together. */
wide_sum budget_committed(const budget_state *self, berth_time now);
/* When it runs low, and when it must stop its jobs without a limit or with one: now at the earliest, or never. */
berth_time budget_runs_low(const budget_state *self, berth_time now);
berth_time budget_stops(const budget_state *self, bool limited, berth_time now);

/* afford.c */
/* How many such jobs the budgets of their queue could take. */
int64_t budgets_headroom(const least_need *need);
/* Whether they could take one with this pod set on the cheapest nodes of this flavor. */
bool budgets_pay_for(const least_need *need, uint32_t pod_set, const char *flavor);
/* Why they cannot take this one, or NULL. `for_good` says whether it is too much for one that is untouched. */
const char *budgets_reason(const berth_job *job, bool *for_good, berth_arena *arena);
/* The same for what it would really be given, which may cost more than the least. */
const char *budgets_refusal(const berth_job *job, const berth_assignment_list *pod_sets, berth_time now,
                            berth_arena *arena);
/* "the monthly budget of queue a" */
const char *budget_mention(const budget_state *self, berth_arena *arena);
/* "12.5 GPU-hours", or "12.5 in cost". */
const char *budget_amount_text(const budget_state *self, wide_sum amount, berth_arena *arena);

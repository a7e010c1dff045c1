/* Explaining a job: what keeps it from each flavor, and when it should start. Whatever is tried out here is undone
 * before the function that tried it returns, and all results are in the subject's arena. */
#pragma once

#include "model/query/query.h"

/* The waiting job that is being explained. Its own claim has been lifted, since that is room for it. */
typedef struct {
    berth_job *job;
    berth_queue *queue;
    berth_state *state;
    berth_arena *arena;
    berth_time now;
    bool possible; /* it would fit with nothing else admitted */
    outlook at;
    const berth_job *rival;     /* it fits, but this one's queue would take back what it borrows */
    bool on_loan;               /* is how it could start now */
    berth_bookings ahead;       /* those that it must not delay */
    berth_booking forecast;     /* if it is possible */
    const berth_block *awaited; /* for which it has chosen to wait */
} subject;

/* One flavor, tried for the last of the job's first pod sets. */
typedef struct {
    const subject *about;
    const berth_assignment_list *pod_sets;
    const berth_pod_set *set;
    const char *flavor;
    berth_demand demand; /* of all those pod sets */
} candidate;

/* explain_start.c */
/* Sets `possible`, `ahead`, `forecast` and `awaited`. */
void explain_forecast(subject *self);
void explain_start(const subject *self, berth_reply_explanation *reply);
/* Takes off, as a trial change, the jobs that its queue's policy lets it evict. Returns whether there were any. */
bool explain_remove_evictable(const subject *self);

/* explain_flavors.c */
berth_verdict_list explain_flavors(const subject *self);

/* explain_quota.c and explain_nodes.c. Each returns false, and leaves the verdict alone, if it sees no obstacle.
 * `lasting` says whether the obstacle would remain with nothing else admitted. */
bool explain_quota(const candidate *tried, berth_verdict *verdict, bool *lasting);
bool explain_nodes(const candidate *tried, berth_verdict *verdict, bool *lasting);

/* explain_pools.c */
/* For pods that find no places. As explain_nodes, but it sees only what keeps all of the flavor's pools from the job.
 */
bool explain_pools(const candidate *tried, berth_verdict *verdict, bool *lasting);
/* Whether the flavor is passed over because the job waits for a block. */
bool explain_awaited_block(const candidate *tried, berth_verdict *verdict);
/* Whether each flavor that suits one of its pod sets is a block that ends too soon. */
bool explain_outlasts_flavors(const subject *self, const berth_verdict_list *verdicts);
/* Why a job that no forecast has room for may yet get nodes of a pool, or NULL. */
const char *explain_pool_doubt(const subject *self, const berth_verdict_list *verdicts);
/* Says which block or pause the forecast waits for. Returns whether that leaves the start unknown. */
bool explain_note_pools(const subject *self, berth_strings *notes);
/* Says which machines a job that is provisioning waits for. */
void explain_machines(const berth_job *job, berth_arena *arena, berth_strings *notes);

/* explain_holders.c */
/* How much of what is short an admitted job or a claim holds. */
typedef berth_amount holding_fn(const grant *held, const void *context);
/* The queues that hold any, the largest first. Their borrowing is that of `slot`. */
berth_holder_list explain_holders(const subject *self, berth_slot slot, holding_fn *holding, const void *context);
/* "jobs 3, 4 and 7", shortened if they are many. */
const char *explain_jobs_text(const subject *self, const berth_integers *ids);
/* The remedy of waiting: which jobs must end, or how much must be given back. */
const char *explain_waiting(const candidate *tried, const berth_verdict *verdict);

/* "2 cpu" */
static inline const char *explain_amount(const subject *self, const char *resource, berth_amount amount) {
    return berth_format(self->arena, "%s %s", berth_amount_text(self->arena, resource, amount), resource);
}

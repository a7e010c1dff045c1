/* Finding the cheapest jobs to evict without visiting all that run. docs/operators/nodes.md has the rules.
 *
 * The indexes behind these functions are built when they are first used and follow the events from then on. Their
 * order depends on the committed state alone. */
#ifndef BERTH_VICTIMS_H
#define BERTH_VICTIMS_H

#include <berth/nodes.h>

/* The highest priority that the waiting job may evict among the running jobs of the queue. Unset if it may evict none,
 * whatever their priority. */
BERTH_API berth_optional berth_victim_ceiling(const berth_job *waiting, const berth_queue *queue);

/* Walks the jobs of the queue that are charged to one of the slots, that the waiting job may evict and that are not
 * removed: those that are stopping, unless `stopping` is false, and then by priority, hooks' cost, the latest admitted
 * first, and by id. Pass NULL for the first; NULL follows the last. */
BERTH_API berth_job *berth_next_victim(const berth_job *waiting, const berth_queue *queue, const berth_demand *slots,
                                       bool stopping, const berth_job *previous);

/* The jobs that are stopping. */
typedef struct {
    berth_jobs unclaimed; /* those that nobody has claimed and that are not removed, by id */
    bool any_claimed;
    bool in_part; /* some of the claimed may still be on their nodes */
} berth_departures;

/* Removes the stopping jobs that have been claimed, as a trial change: the claims are charged already, so their room
 * would count twice. When hundreds are stopping, a job stays on nodes whose claims alone keep off every pod of the
 * searches. Its quota is released all the same, so it must not be removed afterwards. */
BERTH_API berth_departures berth_trial_remove_claimed(berth_state *state, const berth_search_list *searches,
                                                      berth_arena *arena);

/* The nodes that an admitted job has pods on, each once, in the order of its places. */
BERTH_API berth_nodes berth_job_nodes(const berth_job *job, berth_arena *arena);
/* Adds to `held`, which has an amount for each of the pod's needs, what the admitted job holds of them on the node. */
BERTH_API void berth_job_holdings(const berth_job *job, const berth_node *node, const berth_pod *pod,
                                  berth_amount *held);

/* A walk over the nodes that might be cleared for a pod, roughly from the cheapest to the dearest: by the highest
 * priority that would have to go, and then by the work lost. It judges by the pod's scarcest resource, and as if every
 * job that is not protected could go. It lives in the arena. */
typedef struct berth_prospects berth_prospects;

BERTH_API berth_prospects *berth_prospects_new(berth_state *state, const berth_pod *pod, berth_time now,
                                               berth_arena *arena);
/* Includes the nodes on which the queue runs jobs, as far as they could be cleared without evicting a priority above
 * `ceiling`. `tag` is the caller's. */
BERTH_API void berth_prospects_add(berth_prospects *self, const berth_queue *queue, int64_t ceiling, const void *tag);

/* Whether the queue that was added with the tag can still give up jobs. Once it cannot, it is not asked about again. */
typedef bool berth_prospect_fn(const void *context, const void *tag);

/* The next node that suits the pod, or NULL. A node comes once for each queue that has jobs there. */
BERTH_API berth_node *berth_prospects_next(berth_prospects *self, berth_prospect_fn *is_open, const void *context);

#endif

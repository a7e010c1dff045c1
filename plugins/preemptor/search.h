/* One search for victims. It works by trial changes, which its caller undoes. */
#pragma once

#include <berth/model.h>

#define IN_QUEUE "InClusterQueue"
#define RECLAMATION "InCohortReclamation"
#define WHILE_BORROWING "InCohortReclaimWhileBorrowing"
#define FAIR_SHARING "InCohortFairSharing"

/* A job that the policies allow the search to evict. */
typedef struct {
    berth_job *job;
    berth_queue *queue;
    const char *reason;
    bool leaving, outside;
    int64_t priority;
    berth_time admitted;
    const berth_queue *meeting; /* the lowest cohort above both queues */
    /* Only with fair sharing, on nodes: */
    const berth_queue *theirs; /* its side of that cohort */
    berth_share mine;          /* the share of the waiting job's side, with the need and before any eviction */
    bool entitled;             /* the waiting job's queue would not borrow what is contested */
    /* Only without fair sharing: */
    bool outranked;       /* the waiting job's side of that cohort owns enough for the need */
    bool needs_own_quota; /* it may go only if the waiting job then does not borrow */
} candidate;

typedef BERTH_LIST(candidate) candidates;

typedef struct {
    berth_state *state;
    berth_arena *arena;
    const berth_job *job;
    berth_queue *queue;
    berth_demand need, contested;
    berth_time now;
    berth_assignment_list pod_sets; /* none if quota is all that matters */
    berth_assignment_list placed;   /* the same with places, once there are victims */
    candidates victims;             /* in order of removal */
} search;

/* Whether use of the slot counts against the queue. On nodes, a guarantee says nothing of resources that it omits. */
bool search_counts(const search *s, const berth_queue *queue, berth_slot slot);
/* Whether the queue uses more than its quota of a contested slot. */
bool search_is_over(const search *s, const berth_queue *queue);
/* Appends the candidates among the queue's own jobs. */
void search_collect(const search *s, berth_queue *queue, candidates *list);
/* Who goes first among candidates, for qsort. */
int search_victim_order(const void *a, const void *b);
/* The preemptor's one test of fit. */
bool search_fits(const search *s, bool may_borrow);
void search_remove(search *s, const candidate *victim);
/* After a success, spares each victim that the job fits without. */
void search_trim(search *s, bool may_borrow);

/* Each leaves its result in `victims`, which is empty if eviction cannot help. */
void search_by_priority(search *s);
void search_by_share(search *s);
void search_on_nodes(search *s);

/* The rules of fairness, for a search that chooses its own order: the candidates before any removal, and whether one
 * of them may still go. */
candidates priority_candidates(const search *s);
bool priority_allows(const search *s, const candidate *c, bool may_borrow);
candidates share_candidates(const search *s);
bool share_allows(const search *s, const candidate *c, berth_share_rule rule);

/* One search for victims. It works by trial changes, which its caller undoes. */
#pragma once

#include <berth/timeline.h>
#include <berth/victims.h>
#include <glib.h>

#define IN_QUEUE "InClusterQueue"
#define RECLAMATION "InCohortReclamation"
#define WHILE_BORROWING "InCohortReclaimWhileBorrowing"
#define FAIR_SHARING "InCohortFairSharing"

/* A queue that the search may take jobs from, and on what terms. Its jobs are read only as they are needed. */
typedef struct {
    berth_queue *queue;
    const char *reason;
    bool outside;
    berth_optional ceiling;     /* the highest priority that may go of those that run */
    const berth_queue *meeting; /* the lowest cohort above both queues */
    /* Only with fair sharing, on nodes: */
    const berth_queue *theirs; /* its side of that cohort */
    berth_share mine;          /* the share of the waiting job's side, with the need and before any eviction */
    bool entitled;             /* the waiting job's queue would not borrow what is contested */
    /* Only without fair sharing: */
    bool outranked;                 /* the waiting job's side of that cohort owns enough for the need */
    bool needs_own_quota;           /* its jobs may go only if the waiting job then does not borrow, */
    berth_optional while_borrowing; /* except for priorities up to this */
} source;

typedef BERTH_LIST(source *) sources;

/* A job that the policies allow the search to evict. */
typedef struct {
    berth_job *job; /* NULL if there is none */
    const source *from;
    const char *reason;
    bool leaving, needs_own_quota;
    int64_t priority, cost;
    berth_time admitted;
} candidate;

typedef BERTH_LIST(candidate) candidates;

typedef struct {
    berth_state *state;
    berth_arena *arena;
    const berth_job *job;
    berth_queue *queue;
    berth_demand need, contested;
    berth_time now;
    int level; /* at which it would borrow before any eviction */
    berth_departures leaving;
    berth_assignment_list pod_sets; /* none if quota is all that matters */
    berth_assignment_list placed;   /* the same with places, once there are victims */
    candidates victims;             /* in order of removal */
} search;

/* The candidates of several sources that are charged to some slots, merged into one order. */
typedef struct {
    const search *search;
    const berth_demand *slots;
    GCompareFunc order;
    GSequence *heads; /* the next candidate of each source */
} candidate_walk;

/* search.c */
/* Whether use of the slot counts against the queue. On nodes, a guarantee says nothing of resources that it omits. */
bool search_counts(const search *s, const berth_queue *queue, berth_slot slot);
/* Whether the queue uses more than its quota of a contested slot. */
bool search_is_over(const search *s, const berth_queue *queue);
/* Whether a booking that the job must not delay would get the admitted job's room. */
bool search_is_booked_away(const search *s, const berth_job *job);
/* The preemptor's one test of fit. */
bool search_fits(const search *s, bool may_borrow);
/* False if the job would pass its queue's own limit even without all of that queue's candidates. No eviction elsewhere
 * can help then. */
bool search_might_fit(const search *s, bool may_borrow);
void search_remove(search *s, const candidate *victim);
/* After a success, spares each victim that the job fits without. */
void search_trim(search *s, bool may_borrow);

/* candidates.c */
/* NULL if the queue runs nothing, or the policies allow no eviction there. */
source *source_new(const search *s, berth_queue *queue);
/* The job must be one that berth_may_evict allows. */
candidate candidate_of(const source *from, berth_job *job);
/* The source's next that is charged to one of the slots. `previous` is NULL for the first. */
candidate candidate_after(const search *s, const source *from, const berth_demand *slots, const berth_job *previous);
/* Who goes first among candidates. */
int candidate_order(const void *a, const void *b);
/* `order` must agree with candidate_order within each source. */
candidate_walk walk_start(const search *s, const sources *among, const berth_demand *slots, GCompareFunc order);
/* NULL after the last. */
const candidate *walk_peek(const candidate_walk *walk);
/* Goes past that candidate and, unless `same_source`, past all the others of its source. */
void walk_on(const candidate_walk *walk, bool same_source);
void walk_end(candidate_walk *walk);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(candidate_walk, walk_end)

/* Each leaves its result in `victims`, which is empty if eviction cannot help. */
void search_by_priority(search *s);
void search_by_share(search *s);
void search_on_nodes(search *s);

/* The rules of fairness, for a search that chooses its own order: the sources before any removal, whether one of them
 * might still give up a job, and whether a candidate may still go. Removing jobs never turns a no into a yes. */
sources priority_sources(const search *s);
bool priority_is_open(const search *s, const source *from, bool may_borrow);
bool priority_allows(const search *s, const candidate *c, bool may_borrow);
sources share_sources(const search *s);
bool share_is_open(const search *s, const source *from, berth_share_rule rule);
bool share_allows(const search *s, const candidate *c, berth_share_rule rule);

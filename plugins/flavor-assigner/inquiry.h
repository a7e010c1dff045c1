/* The work on one head. It never waits for the preemptor: it notes the questions that it has no answer to, and is
 * done again from the start when the answers are in. */
#pragma once

#include <berth/fleet.h>

typedef struct {
    berth_demand need, contested;
    berth_assignment_list pod_sets; /* if they need places */
    berth_finding finding;
} question;

typedef struct {
    berth_state *state;
    berth_arena *arena;
    berth_job *job;
    const berth_queue *queue;
    const berth_queue_spec *config;
    berth_assignment_list redo;
    const berth_block *awaited;     /* it waits for this block rather than have machines bought */
    BERTH_LIST(question) questions; /* the answered ones come first */
    uint32_t answered;
} inquiry;

/* Whether the queue's policies let it evict anyone at all. */
bool inquiry_may_evict(const inquiry *q);
/* Gives the preemptor's answer, or no victims if the question has yet to be put. */
berth_finding inquiry_victims(inquiry *q, const question *asked);
/* Whether the pod sets find places as things stand, and which. */
bool inquiry_places(const inquiry *q, const berth_assignment_list *pod_sets, berth_assignment_list *placed);
/* Whether there are questions to put. Until there are none, every result is provisional. */
bool inquiry_is_open(const inquiry *q);

/* Flavors for every pod set, at one size. */
typedef struct {
    berth_proposal proposal; /* without victims */
    berth_demand demand, contested;
    bool placed; /* the proposal has places for all its pod sets */
} assignment;

/* `counts` has one for each pod set. Only with `explain` does the proposal get a reason. */
assignment assign(inquiry *q, const int64_t *counts, bool explain);

/* Fills the proposal and returns true, or returns false if there are questions to put first. */
bool propose(inquiry *q, berth_proposal *proposal);

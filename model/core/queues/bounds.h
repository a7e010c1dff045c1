/* What holds a job back apart from quota and room: the limits of its user, its groups and its queues, their budgets,
 * and the throttle of its array.
 *
 * A job that would exceed a bound is barred. It keeps its place in line, but no search of the line finds it, so it
 * gets no turn, no booking and no victims, and costs no event. Only jobs with the same bounds share a lane. Admitted
 * jobs and claims count against bounds, and trial changes do not. */
#pragma once

#include "model/core/jobs/line.h"

/* Derived from the state when it is first needed. */
typedef struct {
    GHashTable *tallies; /* by limit and party; NULL until then */
    berth_arena *arena;
} limit_tallies;

/* What one party has under one limit. */
typedef struct {
    const berth_queue *scope;
    const berth_limit *limit;
    const char *user, *group; /* the party; with neither, everybody */
    int64_t jobs;
    berth_amount *used; /* of each of the limit's resources */
} limit_tally;

struct lane_bounds {
    BERTH_LIST(limit_tally *) all;
};

/* Follows a change of the layout. */
void bounds_form(berth_state *state);
void bounds_forget(berth_state *state);
/* Puts a pending job that is out of line, or all that need it, into the lane that its queue's limits call for. */
void bounds_name_owner(berth_job *job);
void bounds_name_owners(berth_state *state);
/* Counts what is charged for the job, or takes it off. */
void bounds_count(const berth_job *job, int sign);
/* The tallies that count the user's jobs in a queue. */
lane_bounds bounds_of_user(const berth_queue *queue, const char *user, berth_arena *arena);

/* The rest is for lanes that are bounded. */
bool bounds_allow(const least_need *need);
/* How many jobs like this waiting one could be admitted. */
int64_t bounds_headroom(const berth_job *job);
/* Whether none of its jobs could be. It takes any lane that has one. */
bool lane_is_barred(const lane *self);
/* Why the job is barred. `for_good` says whether it would be even if nothing ran. */
const char *bounds_reason(const berth_job *job, bool *for_good, berth_arena *arena);
/* "user ann in queue a" */
const char *tally_party(const limit_tally *self, berth_arena *arena);
/* Why a job with this spec is above the tally's limit by itself, or NULL. */
const char *tally_refusal(const limit_tally *self, const berth_job_spec *spec, berth_arena *arena);
/* Whether admitting a job of one queue could bar one of the other. */
bool bounds_are_shared(const berth_queue *a, const berth_queue *b);

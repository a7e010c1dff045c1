/* The host on a virtual clock, which jumps from one thing that is due to the next. Nothing is stored or started. */
#pragma once

#include "formats/traces/traces.h"
#include "host/serve/serve.h"
#include "model/core/core.h"

/* plan.c */
typedef struct {
    const char *job; /* "namespace/name", and for a task "_INDEX" */
    const char *queue;
    const berth_job_spec *spec;
    berth_assignment_list pod_sets;
} plan_admission;

typedef struct {
    const char *job, *by, *reason;
} plan_eviction;

typedef struct {
    const char *job, *reason;
} plan_wait;

/* Lives in the input's arena. */
typedef struct {
    BERTH_LIST(plan_admission) admitted; /* in order of decision */
    BERTH_LIST(plan_eviction) preempted;
    BERTH_LIST(plan_wait) pending;
    berth_queue_view_list queues; /* as they stood before the first round */
} plan;

/* Runs rounds at the time `now` with nothing on disk: at most `rounds`, or until nothing changes if that is 0. Evicted
 * jobs stop between rounds. Warnings are added to the input's. */
int replay_plan(const host_options *options, berth_time now, int64_t rounds, plan *result, berth_error *err);

/* simulate.c */
/* Sees a simulation, and changes nothing in it. */
typedef struct {
    void *context;
    /* Each event, just after it has been applied. */
    void (*event)(void *context, const berth_state *state, berth_topic topic, const void *body);
    /* Each instant at which something was due, once nothing more is. It may make trial changes, and undoes them. */
    void (*settled)(void *context, berth_state *state, berth_time now);
    /* The last instant. Jobs that have not ended by then are still in the state. */
    void (*ended)(void *context, berth_state *state, berth_time now);
} spectator;

/* Replays the trace from the time `start`, which is above 0, until nothing is left to happen or until the time `until`.
 * The same arguments give the same events. The input is used up, and warnings are added to it. */
int replay_trace(const host_options *options, const trace *load, berth_time start, berth_time until,
                 const spectator *viewer, berth_error *err);

/* journal_trace.c: a host's own history as a trace. A path names a state directory or the journal in it. */
/* Whether the path is that of a directory or of an SQLite file. */
bool journal_trace_fits(const char *path);
/* The jobs that ran and ended, each for as long as its last attempt, and the latest configuration. */
int journal_trace_read(input *in, const char *path, recording *result, berth_error *err);

/* The host on a virtual clock, which jumps from one thing that is due to the next. Nothing is stored or started. */
#pragma once

#include "formats/traces/traces.h"
#include "host/serve/serve.h"
#include "model/core/core.h"

/* Sees a simulation, and changes nothing in it. */
typedef struct {
    void *context;
    /* Each event, just after it has been applied. */
    void (*event)(void *context, const berth_state *state, berth_topic topic, const void *body);
    /* Each instant at which something was due, once nothing more is. */
    void (*settled)(void *context, const berth_state *state, berth_time now);
    /* The last instant. Jobs that have not ended by then are still in the state. */
    void (*ended)(void *context, berth_state *state, berth_time now);
} spectator;

/* Replays the trace from the time `start`, which is above 0, until nothing is left to happen or until the time `until`.
 * The same arguments give the same events. The input is used up, and warnings are added to it. */
int host_simulate(const host_options *options, const trace *load, berth_time start, berth_time until,
                  const spectator *viewer, berth_error *err);

/* Workloads for the simulator: who submits what, and when. */
#pragma once

#include "formats/input.h"

typedef struct {
    berth_time at; /* from the start of the trace */
    const char *user;
    berth_submission *job; /* one job, with a queue and a duration above 0 */
} arrival;

/* Lives in the arena of the input that it was read for. */
typedef struct {
    BERTH_LIST(arrival) arrivals; /* by time, and else as in the file */
    berth_time start;             /* when the trace starts, or 0 if it does not say */
} trace;

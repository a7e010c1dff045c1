/* Says on standard error how far a simulation has come, once it has taken long enough for anyone to wonder. */
#pragma once

#include "simulator/replay/replay.h"

typedef struct {
    spectator next; /* sees everything */
    const char *label;
    berth_time start;
    int64_t jobs, ended;
    int64_t due; /* on the monotonic clock */
} progress;

/* `next`, `label`, `start` and `jobs` must be set. */
spectator progress_spectator(progress *self);

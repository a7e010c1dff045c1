/* How long each stage takes, as histograms since the host's start. */
#pragma once

#include "model/core/core.h"

/* The first four are in the order of a round. */
typedef enum { LATENCY_LAUNCH = 4, LATENCY_STAGES } latency_stage;
enum { LATENCY_BOUNDS = 14 };

typedef struct {
    int64_t counts[LATENCY_BOUNDS + 1], sum_us;
} latency;

void latency_note(latency *self, int64_t us);
berth_stage_latency_list latency_view(const latency stages[LATENCY_STAGES], berth_arena *arena);

/* Counts the times of stages. The bounds reach from a call on the host's loop to a slow launch. */
#include "host/hub/latency.h"

static const int64_t BOUNDS_US[LATENCY_BOUNDS] = {10,    30,     100,    300,     1000,    3000,     10000,
                                                  30000, 100000, 300000, 1000000, 3000000, 10000000, 30000000};

void latency_note(latency *self, int64_t us) {
    int bucket = 0;
    while (bucket < LATENCY_BOUNDS && us > BOUNDS_US[bucket]) bucket++;
    self->counts[bucket]++;
    self->sum_us += MAX(0, us);
}

berth_stage_latency_list latency_view(const latency stages[LATENCY_STAGES], berth_arena *arena) {
    static const char *const NAMES[LATENCY_STAGES] = {"order", "assignment", "preemption", "placement", "launch"};
    berth_stage_latency_list views = {0};
    for (int i = 0; i < LATENCY_STAGES; i++) {
        berth_stage_latency *view = BERTH_ADD(arena, views);
        *view = (berth_stage_latency){.stage = NAMES[i], .sum_us = stages[i].sum_us};
        for (int k = 0; k < LATENCY_BOUNDS; k++) BERTH_PUSH(arena, view->bounds_us, BOUNDS_US[k]);
        for (int k = 0; k <= LATENCY_BOUNDS; k++) BERTH_PUSH(arena, view->counts, stages[i].counts[k]);
    }
    return views;
}

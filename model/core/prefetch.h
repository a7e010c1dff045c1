/* Asks for the memory of the jobs that a batch is about to reach. It changes nothing but speed. */
#pragma once

#include "model/core/state.h"

enum { PREFETCH_STEPS = 6 };

/* The job that the batch's item is about, or 0. */
typedef berth_job_id prefetch_id(const void *batch, uint32_t index);

/* Call it before each item, whose index is `at`. */
void prefetch_ahead(const berth_state *state, const void *batch, uint32_t count, uint32_t at, prefetch_id *id_at);

static inline berth_job_id prefetch_subject(const berth_event *event) {
    return event_is_about_a_job(event->topic) ? ((const berth_event_job_held *)event->body)->job : 0;
}

/* For an array of berth_event. */
static inline berth_job_id prefetch_event(const void *events, uint32_t index) {
    return prefetch_subject((const berth_event *)events + index);
}

/* For a berth_admission_list. */
static inline berth_job_id prefetch_admission(const void *list, uint32_t index) {
    return ((const berth_admission_list *)list)->items[index]->job;
}

/* A batch reaches a job of each queue in turn, and in a large state little of what it needs is in the processor's
 * cache. Each link from an id to the queue's configuration is fetched one step before the next is followed. */
#include "model/core/prefetch.h"

enum { CACHE_LINE = 64, SPEC_BYTES = 512 };

static void fetch(const void *start, size_t size) {
    for (size_t at = 0; start && at < size; at += CACHE_LINE) __builtin_prefetch((const char *)start + at);
}

static void fetch_queue(const berth_queue *queue) {
    fetch(queue->spec, SPEC_BYTES);
    fetch(queue->cells, sizeof(cell) * MIN(queue->cell_count, 4));
    fetch(queue->lanes, sizeof *queue->lanes);
    if (queue->running.count) fetch(&queue->running.items[queue->running.count - 1], 1);
}

static void approach(const berth_state *state, berth_job_id id, uint32_t steps_left) {
    if (steps_left == PREFETCH_STEPS) {
        job_table_prefetch(&state->jobs, id);
        return;
    }
    const berth_job *job = job_table_find(&state->jobs, id);
    if (!job) return;
    switch (steps_left) {
    case 5: job_prefetch(job); break;
    case 4:
        fetch(job->shape, sizeof *job->shape);
        fetch(job->twins, sizeof *job->twins);
        job_prefetch(job->behind);
        grant_prefetch(job);
        break;
    case 3:
        fetch(job->shape->lane, job->twins ? SPEC_BYTES : sizeof(lane));
        if (job->twins) fetch(job->shape->spec, SPEC_BYTES);
        break;
    case 2: fetch(job_home(job), sizeof(berth_queue)); break;
    default:
        if (job->twins && job_home(job)) fetch_queue(job_home(job));
    }
}

void prefetch_ahead(const berth_state *state, const void *batch, uint32_t count, uint32_t at, prefetch_id *id_at) {
    enum { FEW_QUEUES = 128 };
    if (state->queue_count <= FEW_QUEUES) {
        if (at + PREFETCH_STEPS < count) job_prefetch(berth_find_job(state, id_at(batch, at + PREFETCH_STEPS)));
        return;
    }
    for (uint32_t steps = 1; steps <= PREFETCH_STEPS && at + steps < count; steps++)
        approach(state, id_at(batch, at + steps), steps);
}

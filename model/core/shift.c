/* Moves every time in the state by one amount. That changes no order and no span, but none goes before 1970. */
#include "model/core/state.h"

/* 0 and BERTH_NEVER stand for no time. */
static void shift(berth_time *time, berth_time by) {
    if (*time && *time != BERTH_NEVER) *time = MAX(1, berth_add(*time, by));
}

static void shift_history(berth_job *job, berth_time by) {
    berth_history *history = codec_copy(job->state->scratch, &codec_history, job->rare->history);
    for (uint32_t i = 0; i < history->attempts.count; i++) {
        shift(&history->attempts.items[i]->admitted, by);
        shift(&history->attempts.items[i]->started, by);
        shift(&history->attempts.items[i]->ended, by);
    }
    job_set_history(job, history);
    berth_arena_clear(job->state->scratch);
}

/* The time at which a user wants a job to begin is a date, and stays. */
static void shift_job(berth_job *job, berth_time by) {
    shift(&job->queued, by);
    shift(&job->admitted, by);
    shift(&job->started, by);
    shift(&job->ended, by);
    if (job->turn) shift(&job->turn->wake, by);
    berth_booking *booking = (berth_booking *)berth_job_booking(job);
    if (booking) shift(&booking->start, by);
    if (booking) shift(&booking->since, by);
    if (job->claim) shift(&job->claim->terms->until, by);
    if (job->rare->place.time) shift(&job_rare(job)->place.time, by);
    if (job->rare->history) shift_history(job, by);
    if (!job->rare->not_before && !job->rare->protected_until && !job->rare->first_booked) return;
    if (!job_awaits_begin(job)) shift(&job_rare(job)->not_before, by);
    shift(&job_rare(job)->protected_until, by);
    shift(&job_rare(job)->first_booked, by);
}

static void shift_records(GTree *records, size_t field, berth_time by) {
    for (GTreeNode *at = g_tree_node_first(records); at; at = g_tree_node_next(at))
        shift((berth_time *)((char *)records_get(records, g_tree_node_key(at)) + field), by);
}

/* A block's dates are EC2's, and stay. */
void state_shift(berth_state *state, berth_time by) {
    shift(&state->time, by);
    for (berth_job *job = state->oldest; job; job = job->newer) shift_job(job, by);
    GHashTableIter queues;
    g_hash_table_iter_init(&queues, state->queues);
    for (berth_queue *queue = NULL; g_hash_table_iter_next(&queues, NULL, (void **)&queue);)
        for (uint32_t slot = 0; slot < queue->cell_count; slot++) shift(&queue->cells[slot].past.time, by);
    shift_records(state->fleet[FLEET_POOLS], offsetof(berth_pool_status, paused_until), by);
    shift_records(state->fleet[FLEET_POOLS], offsetof(berth_pool_status, short_until), by);
    shift_records(state->fleet[FLEET_LAUNCHES], offsetof(berth_launch, time), by);
    shift_records(state->fleet[FLEET_INSTANCES], offsetof(berth_instance, launched), by);
    shift_records(state->fleet[FLEET_INSTANCES], offsetof(berth_instance, idle_since), by);
    layout_build(state); /* which drops what is kept by time */
}

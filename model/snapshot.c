/* The whole state as messages, and back. A restored state gives the same decisions as the one it was taken from. */
#include "model/state.h"

#include <inttypes.h>

enum { JOBS_PER_PART = 2048 };

static void describe_turn(const berth_job *job, berth_job_image *image, berth_arena *arena) {
    const berth_queue *queue = job->shape->queue;
    image->deferral = berth_alloc(arena, sizeof *image->deferral);
    *image->deferral = (berth_deferral){.job = job->id,
                                        .turn = job->turn->turn,
                                        .reason = job->turn->reason,
                                        .bookmarks = job->turn->bookmarks,
                                        .wake = job->turn->wake};
    image->turns = job->turn->count;
    image->woken = job_woken(job);
    image->latest = queue && queue->latest == job;
    image->leads = queue && queue->leader == job;
}

static void describe_job(const berth_job *job, berth_job_image *image, berth_arena *arena) {
    *image = (berth_job_image){
        .job = job->id,
        .state = job->status,
        .name = job->name,
        .user = job->user,
        .priority = job->priority,
        .queued = job->queued,
        .record = job->record,
        .key = job->key,
        .origin = job->origin,
        .key_jobs = job->key_jobs,
        .held = job->held,
        .not_before = job->not_before,
        .attempts = job->attempts,
        .failures = job->failures,
        .queue = job->grant ? job->grant->queue : NULL,
        .pod_sets = berth_job_assignments(job, arena),
        .admitted = job->admitted,
        .started = job->started,
        .ended = job->ended,
        .after = job->after,
        .cancelling = job->cancelling,
        .exit_code = job->exit_code,
        .message = job->message,
        .evicted_by = job->evicted_by,
        .has_evicted = job->has_evicted,
        .rebounds = job->rebounds,
        .eviction = job->eviction,
        .protected_until = job->protected_until,
        .claim = (berth_claim *)berth_job_claim(job),
        .booking = (berth_booking *)berth_job_booking(job),
        .parked = job->peers && job->peers->parking.data,
    };
    if (job->turn) describe_turn(job, image, arena);
}

static void describe_globals(const berth_state *state, berth_state_snapshot *part, berth_arena *arena) {
    part->epoch = state->epoch;
    part->executor = state->executor;
    part->last_job = state->last_job;
    part->config = berth_alloc(arena, sizeof *part->config);
    *part->config = state_config(state, arena);
    part->prev = state_prev(state, arena);
    fleet_describe(state, part, arena);
    for (uint32_t i = 0; i < state->nodes.all.count; i++) {
        const berth_node *node = state->nodes.all.items[i];
        if (node->marked == BERTH_NODE_STATE_DRAINED) BERTH_PUSH(arena, part->drained_nodes, node->name);
        if (node->marked == BERTH_NODE_STATE_LOST) BERTH_PUSH(arena, part->lost_nodes, node->name);
    }
    for (uint32_t i = 0; i < part->config->queues.count; i++) {
        const char *name = part->config->queues.items[i]->name;
        if (berth_find_queue(state, name)->held) BERTH_PUSH(arena, part->held_queues, name);
    }
}

berth_amounts state_prev(const berth_state *state, berth_arena *arena) {
    berth_amounts prev = {0};
    for (int topic = 1; topic < CODEC_TOPICS; topic++)
        if (state->prev[topic])
            BERTH_PUSH(arena, prev, (berth_named_amount){codec_topics[topic].name, state->prev[topic]});
    return prev;
}

/* Returns the first job that did not fit. */
static const berth_job *describe_jobs(const berth_job *job, berth_state_snapshot *part, berth_arena *arena) {
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);
    for (; job && part->jobs.count < JOBS_PER_PART; job = job->newer) {
        size_t position = GPOINTER_TO_SIZE(g_hash_table_lookup(positions, job->shape));
        if (!position) {
            BERTH_PUSH(arena, part->specs, job->shape->spec);
            position = part->specs.count;
            g_hash_table_insert(positions, job->shape, GSIZE_TO_POINTER(position));
        }
        berth_job_image *image = BERTH_ADD(arena, part->jobs);
        describe_job(job, image, arena);
        image->spec = (int64_t)position - 1;
    }
    return job;
}

GPtrArray *snapshot_take(const berth_state *state) {
    GPtrArray *parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    berth_arena *arena = berth_arena_new();
    const berth_job *next = state->oldest;
    do {
        berth_state_snapshot part = {.part = parts->len, .seq = state->seq, .time = state->time};
        if (!part.part) describe_globals(state, &part, arena);
        next = describe_jobs(next, &part, arena);
        part.last = !next;
        if (part.last) part.past_use = past_use_describe(state, arena);
        GString *bytes = g_string_sized_new(1 << 16);
        codec_encode(bytes, &codec_state_snapshot, &part, CODEC_SPARSE);
        g_ptr_array_add(parts, g_string_free_to_bytes(bytes));
        berth_arena_clear(arena);
    } while (next);
    berth_arena_free(arena);
    return parts;
}

static void restore_globals(berth_state *state, const berth_state_snapshot *part) {
    state->seq = part->seq;
    state->time = part->time;
    state->epoch = part->epoch;
    state_set_executor(state, part->executor);
    state->last_job = part->last_job;
    fleet_restore(state, part);
    for (uint32_t i = 0; i < part->prev.count; i++)
        state->prev[codec_find_topic(part->prev.items[i].name, strlen(part->prev.items[i].name))] =
            part->prev.items[i].value;
    for (uint32_t i = 0; i < part->drained_nodes.count; i++)
        nodes_named(state, part->drained_nodes.items[i])->marked = BERTH_NODE_STATE_DRAINED;
    for (uint32_t i = 0; i < part->lost_nodes.count; i++)
        nodes_named(state, part->lost_nodes.items[i])->marked = BERTH_NODE_STATE_LOST;
    if (part->config) objects_apply(state, part->config);
    for (uint32_t i = 0; i < part->held_queues.count; i++) {
        berth_queue *queue = berth_find_queue(state, part->held_queues.items[i]);
        if (queue) queue->held = true;
    }
    if (part->held_queues.count) layout_build(state);
}

static void restore_turn(berth_job *job, const berth_job_image *image) {
    job_set_turn(job, image->deferral->turn, image->deferral->reason, &image->deferral->bookmarks);
    job->turn->count = image->turns;
    job->turn->wake = image->deferral->wake;
    if (image->woken) job->turn->seq = 0;
    if (image->latest && job->shape->queue) job->shape->queue->latest = job;
    if (image->leads && job->shape->queue) job->shape->queue->leader = job;
}

static void restore_job(berth_state *state, const berth_job_image *image, const berth_job_spec *spec,
                        berth_queue *charged) {
    berth_job *job = job_new(state, image->job, spec);
    job_set_status(job, image->state);
    job_set_message(job, image->message);
    job_set_after(job, &image->after);
    job->name = g_strdup(image->name);
    job->user = g_string_chunk_insert_const(state->names, image->user);
    job->key = g_strdup(image->key);
    job->origin = g_strdup(image->origin);
    job->key_jobs = image->key_jobs;
    job->priority = image->priority;
    job->queued = image->queued;
    job->record = image->record;
    job->held = image->held;
    job->not_before = image->not_before;
    job->attempts = image->attempts;
    job->failures = image->failures;
    job->admitted = image->admitted;
    job->started = image->started;
    job->ended = image->ended;
    job->cancelling = image->cancelling;
    job->exit_code = image->exit_code;
    job->evicted_by = image->evicted_by;
    job->has_evicted = image->has_evicted;
    job->rebounds = image->rebounds;
    job->eviction = g_strdup(image->eviction);
    job->protected_until = image->protected_until;
    if (image->queue) job->grant = grant_new(job, image->queue, &image->pod_sets);
    if (charged) grant_charge(job, charged);
    line_join(job);
    if (job->peers && job->shape->queue && image->claim) claim_make(job, image->claim);
    if (job->peers && job->shape->queue && image->booking) booking_make(job, image->booking);
    if (job->peers && image->deferral) restore_turn(job, image);
    if (job->peers && image->parked) line_park(job->peers);
}

int snapshot_restore(berth_state *state, const berth_state_snapshot *part, berth_error *err) {
    if (!part->part) restore_globals(state, part);
    for (uint32_t i = 0; i < part->jobs.count; i++) {
        const berth_job_image *image = part->jobs.items[i];
        const berth_job_spec *spec = image->spec < part->specs.count ? part->specs.items[image->spec] : NULL;
        bool admitted = image->state != BERTH_JOB_STATE_PENDING && image->state < BERTH_JOB_STATE_SUCCEEDED;
        berth_queue *charged = admitted && image->queue ? berth_find_queue(state, image->queue) : NULL;
        if (!spec || !image->name || !image->user || (admitted && !charged) ||
            (state->newest && state->newest->id >= image->job) || image->pod_sets.count > spec->pod_sets.count)
            return berth_fail(err, "the snapshot's record of job %" PRId64 " is damaged", image->job);
        restore_job(state, image, spec, charged);
    }
    past_use_restore(state, &part->past_use);
    return 0;
}

/* The whole state as messages, and back. A restored state gives the same decisions as the one it was taken from.
 * The copies of a job share its image, since a restart is spent on reading images, once for each plugin. */
#include "model/core/jobs/grant_copy.h"
#include "model/core/spending/spending.h"

#include <inttypes.h>

enum { JOBS_PER_PART = 2048 };

static void describe_turn(const berth_job *job, berth_job_image *image, berth_arena *arena) {
    const berth_queue *queue = job_home(job);
    image->deferral = berth_alloc(arena, sizeof *image->deferral);
    *image->deferral = (berth_deferral){.job = job->id,
                                        .turn = job->turn->turn,
                                        .reason = job->turn->reason ? job->turn->reason : "",
                                        .bookmarks = job->turn->bookmarks,
                                        .wake = job->turn->wake};
    image->turns = job->turn->count;
    image->woken = job_woken(job);
    image->latest = queue && queue->latest == job;
    image->leads = queue && queue->leader == job;
}

/* All but `spec` and `pod_sets`. */
static void describe_job(const berth_job *job, berth_job_image *image, berth_arena *arena) {
    *image = (berth_job_image){
        .job = job->id,
        .state = job->status,
        .name = job->name,
        .user = job->user,
        .priority = job->priority,
        .queued = job->queued,
        .record = job->record,
        .key = job->rare->key,
        .origin = job->rare->origin,
        .key_jobs = job->rare->key_jobs,
        .held = job->held,
        .blocked = job->rare->blocked,
        .held_by_admin = job->held_by_admin,
        .ranked_by_admin = job->ranked_by_admin,
        .not_before = job->rare->not_before,
        .attempts = job->attempts,
        .failures = job->rare->failures,
        .queue = job->grant ? job->grant->queue : NULL,
        .admitted = job->admitted,
        .started = job->started,
        .ended = job->ended,
        .after = job->rare->after,
        .cancelling = job->cancelling,
        .exit_code = job->exit_code,
        .peak_memory = job->rare->peak_memory,
        .cpu_time = job->rare->cpu_time,
        .out_of_memory = job->rare->out_of_memory,
        .message = job->rare->message,
        .evicted_by = job->rare->evicted_by,
        .has_evicted = job->has_evicted,
        .losses = job->rare->losses,
        .rebounds = job->rare->rebounds,
        .eviction = job->rare->eviction,
        .protected_until = job->rare->protected_until,
        .first_booked = job->rare->first_booked,
        .loan = job->rare->loan,
        .unpinned = job->rare->unpinned,
        .priority_class = job->rare->priority_class,
        .pod_class = job->rare->pod_class,
        .sidelined = job->rare->sidelined,
        .tags = (berth_tags *)job->rare->tags,
        .rulings = (berth_rulings *)job->rare->rulings,
        .loan_level = job->rare->loan_level,
        .extras = job_extras(job, arena),
        .claim = (berth_claim *)berth_job_claim(job),
        .booking = (berth_booking *)berth_job_booking(job),
        .spoiled = berth_job_booking(job) ? job_home(job)->spoiled : 0,
        .parked = line_is_parked(job),
        .parked_at = job->twins ? job->twins->parked : 0,
        .cause = job->twins ? job->twins->cause : BERTH_CAUSE_OTHER,
    };
    if (job->turn) describe_turn(job, image, arena);
}

static void describe_globals(const berth_state *state, berth_state_snapshot *part, berth_arena *arena) {
    part->epoch = state->epoch;
    part->executor = state->executor;
    part->machine = state->machine;
    part->local_executors = state->local_executors;
    part->engines = state->engines;
    part->last_job = state->last_job;
    part->memos = memos_list(state, "", arena);
    part->config = berth_alloc(arena, sizeof *part->config);
    *part->config = state_config(state, arena);
    part->prev = state_prev(state, arena);
    fleet_describe(state, part, arena);
    part->reservations = reservations_list(state, arena);
    part->node_reasons = nodes_describe_reasons(state, arena);
    records_list(state->plugins, &part->plugins, arena);
    records_list(state->hooks, &part->hooks, arena);
    records_list(state->members, &part->members, arena);
    records_list(state->strikes, &part->strikes, arena);
    records_list(state->node_rulings, &part->node_rulings, arena);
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

static bool grants_differ_only_in_places(const grant *a, const grant *b) {
    if (!a || !b) return a == b;
    bool same = a->stated == b->stated && a->pod_sets == b->pod_sets && a->item_count == b->item_count &&
                a->place_count == b->place_count;
    for (uint32_t i = 0; same && i < a->pod_sets; i++) same = a->counts[i] == b->counts[i];
    for (uint32_t i = 0; same && i < a->place_count; i++) same = a->places[i].pod_set == b->places[i].pod_set;
    for (uint32_t i = 0; same && i < a->item_count; i++)
        same = a->items[i].pod_set == b->items[i].pod_set && a->items[i].slot == b->items[i].slot &&
               a->items[i].amount == b->items[i].amount;
    return same;
}

/* Neither is empty. */
static bool is_identical(const codec_field *field, const void *a, const void *b) {
    const berth_optional *x = a, *y = b;
    if (field->is_list || field->kind == CODEC_AMOUNTS || field->kind == CODEC_LABELS) return false;
    switch (field->kind) {
    case CODEC_OPTIONAL: return x->value == y->value;
    case CODEC_BOOLEAN: return true;
    case CODEC_ENUM: return *(const int *)a == *(const int *)b;
    case CODEC_TEXT:
    case CODEC_BYTES:
    case CODEC_STRUCT: return *(const void *const *)a == *(const void *const *)b;
    default: return *(const int64_t *)a == *(const int64_t *)b;
    }
}

/* The images are compared by the codec's table, so that no field can be overlooked. Whatever a job owns, such as a
 * message, sets it apart, which only costs an image. */
static bool is_copy(const berth_job *job, const berth_job *first, const berth_job_image *plain, berth_arena *arena) {
    if (job->id != job->older->id + 1 || job->shape != first->shape || !g_str_equal(job->name, first->name) ||
        !grants_differ_only_in_places(job->grant, first->grant))
        return false;
    berth_job_image image;
    describe_job(job, &image, arena);
    image.job = plain->job;
    image.name = plain->name;
    if (job->grant && job->grant->pod_sets) {
        image.admitted = plain->admitted;
        image.started = plain->started;
    }
    uint64_t filled = codec_job_image.filled(&image);
    if (filled != codec_job_image.filled(plain)) return false;
    for (; filled; filled &= filled - 1) {
        const codec_field *field = &codec_job_image.fields[__builtin_ctzll(filled)];
        if (!is_identical(field, (const char *)&image + field->offset, (const char *)plain + field->offset))
            return false;
    }
    return true;
}

static void describe_copy(const berth_job *job, berth_job_image *image, berth_arena *arena) {
    image->copies++;
    if (!image->pod_sets.count) return;
    BERTH_PUSH(arena, image->copy_times, job->admitted);
    BERTH_PUSH(arena, image->copy_times, job->started);
    for (uint32_t i = 0; i < job->grant->place_count; i++) {
        const grant_place *place = &job->grant->places[i];
        *BERTH_ADD(arena, image->copy_places) =
            (berth_place){.node = place->node->name, .devices = {place->devices, place->device_count, 0}};
    }
}

/* Describes a job and fewer than `room` copies. Returns the job after them. */
static const berth_job *describe_run(const berth_job *first, int64_t room, berth_job_image *image, berth_arena *arena) {
    enum { AHEAD = 8 };
    berth_job_image plain;
    describe_job(first, &plain, arena);
    *image = plain;
    image->pod_sets = berth_job_assignments(first, arena);
    const berth_job *job = first->newer;
    for (; job && image->copies + 1 < room && is_copy(job, first, &plain, arena); job = job->newer) {
        grant_prefetch(berth_find_job(job->state, job->id + AHEAD));
        describe_copy(job, image, arena);
    }
    return job;
}

static const berth_job *first_in_scope(const berth_job *job, snapshot_scope scope) {
    while (job && scope == SNAPSHOT_ADMITTED_JOBS && !job_holds_quota(job)) job = job->newer;
    return job;
}

/* Returns the first job that did not fit. */
static const berth_job *describe_jobs(const berth_job *job, snapshot_scope scope, berth_state_snapshot *part,
                                      berth_arena *arena) {
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);
    for (int64_t room = JOBS_PER_PART; job && room;) {
        size_t position = GPOINTER_TO_SIZE(g_hash_table_lookup(positions, job->shape));
        if (!position) {
            BERTH_PUSH(arena, part->specs, shape_describe(job->shape, arena));
            position = part->specs.count;
            g_hash_table_insert(positions, job->shape, GSIZE_TO_POINTER(position));
        }
        berth_job_image *image = BERTH_ADD(arena, part->jobs);
        job = first_in_scope(describe_run(job, room, image, arena), scope);
        image->spec = (int64_t)position - 1;
        room -= 1 + image->copies;
    }
    return job;
}

/* What restoring the jobs would overwrite. */
static void describe_history(const berth_state *state, berth_state_snapshot *part, berth_arena *arena) {
    part->past_use = past_use_describe(state, arena);
    for (uint32_t i = 0; i < state->trees.count; i++) {
        BERTH_PUSH(arena, part->tree_changes, tree_changed(state->trees.items[i]));
        BERTH_PUSH(arena, part->tree_wakes, tree_woken(state->trees.items[i]));
    }
}

void snapshot_write(const berth_state *state, snapshot_scope scope, snapshot_sink *sink, void *context) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    berth_arena *arena = berth_arena_new();
    const berth_job *next = first_in_scope(state->oldest, scope);
    int64_t parts = 0;
    do {
        berth_state_snapshot part = {.part = parts++, .seq = state->seq, .time = state->time};
        if (!part.part) describe_globals(state, &part, arena);
        if (!part.part && scope == SNAPSHOT_ALL_JOBS) arrays_describe(state, &part, arena);
        next = describe_jobs(next, scope, &part, arena);
        part.last = !next;
        if (part.last) describe_history(state, &part, arena);
        codec_encode(g_string_truncate(bytes, 0), &codec_state_snapshot, &part, CODEC_SPARSE);
        sink(context, bytes, part.last);
        berth_arena_clear(arena);
    } while (next);
    berth_arena_free(arena);
}

static void keep_part(void *parts, const GString *part, G_GNUC_UNUSED bool is_last) {
    g_ptr_array_add(parts, g_bytes_new(part->str, part->len));
}

GPtrArray *snapshot_take(const berth_state *state) {
    GPtrArray *parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    snapshot_write(state, SNAPSHOT_ALL_JOBS, keep_part, parts);
    return parts;
}

static void restore_globals(berth_state *state, const berth_state_snapshot *part) {
    state->seq = part->seq;
    state->time = part->time;
    state->epoch = part->epoch;
    state_set_executor(state, part->executor);
    state_set_machine(state, part->machine, &part->local_executors);
    state_set_engines(state, &part->engines);
    state->last_job = part->last_job;
    memos_restore(state, &part->memos);
    fleet_restore(state, part);
    hooks_change(state, &part->hooks);
    arrays_restore(state, part);
    for (uint32_t i = 0; i < part->members.count; i++)
        records_put(state->members, g_strdup(part->members.items[i]->user), &codec_membership, part->members.items[i]);
    for (uint32_t i = 0; i < part->strikes.count; i++)
        records_put(state->strikes, g_strdup(part->strikes.items[i]->node), &codec_strikes, part->strikes.items[i]);
    for (uint32_t i = 0; i < part->node_rulings.count; i++) node_rule(state, part->node_rulings.items[i]);
    for (uint32_t i = 0; i < part->plugins.count; i++)
        records_put(state->plugins, g_strdup(part->plugins.items[i]->name), &codec_plugin_change,
                    part->plugins.items[i]);
    for (uint32_t i = 0; i < part->prev.count; i++)
        state->prev[codec_find_topic(part->prev.items[i].name, strlen(part->prev.items[i].name))] =
            part->prev.items[i].value;
    for (uint32_t i = 0; i < part->drained_nodes.count; i++)
        nodes_named(state, part->drained_nodes.items[i])->marked = BERTH_NODE_STATE_DRAINED;
    for (uint32_t i = 0; i < part->lost_nodes.count; i++)
        nodes_named(state, part->lost_nodes.items[i])->marked = BERTH_NODE_STATE_LOST;
    reservations_restore(state, &part->reservations);
    nodes_restore_reasons(state, &part->node_reasons);
    if (part->config) objects_apply(state, part->config);
    spending_restore(state, part);
    for (uint32_t i = 0; i < part->held_queues.count; i++) {
        berth_queue *queue = berth_find_queue(state, part->held_queues.items[i]);
        if (queue) queue->held = true;
    }
    if (part->held_queues.count) layout_build(state);
}

static void restore_turn(berth_job *job, const berth_job_image *image) {
    job_set_turn(job, image->deferral->turn, *image->deferral->reason ? image->deferral->reason : NULL,
                 &image->deferral->bookmarks);
    job->turn->count = image->turns;
    job->turn->wake = image->deferral->wake;
    if (image->woken) job->turn->seq = 0;
    if (image->latest && job_home(job)) job_home(job)->latest = job;
    if (image->leads && job_home(job)) job_home(job)->leader = job;
}

static void restore_job(berth_state *state, const berth_job_image *image, shape *of, const char *user,
                        berth_queue *charged, bool is_a_copy) {
    berth_job *job = job_of_shape(state, image->job, image->name, of);
    job_set_status(job, image->state);
    JOB_SET_RARE_TEXT(job, message, image->message);
    job_set_after(job, &image->after);
    job->user = user;
    JOB_SET_RARE_TEXT(job, key, image->key);
    JOB_SET_RARE_TEXT(job, origin, image->origin);
    JOB_SET_RARE(job, key_jobs, image->key_jobs);
    job->priority = image->priority;
    job->queued = image->queued;
    job->record = image->record;
    job->held = image->held;
    JOB_SET_RARE_TEXT(job, blocked, image->blocked);
    job->held_by_admin = image->held_by_admin;
    job->ranked_by_admin = image->ranked_by_admin;
    JOB_SET_RARE(job, not_before, image->not_before);
    JOB_SET_RARE(job, sidelined, image->sidelined);
    job->attempts = image->attempts;
    JOB_SET_RARE(job, failures, image->failures);
    job->admitted = image->admitted;
    job->started = image->started;
    job->ended = image->ended;
    job->cancelling = image->cancelling;
    job->exit_code = image->exit_code;
    JOB_SET_RARE(job, peak_memory, image->peak_memory);
    JOB_SET_RARE(job, cpu_time, image->cpu_time);
    JOB_SET_RARE(job, out_of_memory, image->out_of_memory);
    JOB_SET_RARE(job, evicted_by, image->evicted_by);
    job->has_evicted = image->has_evicted;
    JOB_SET_RARE(job, losses, image->losses);
    JOB_SET_RARE(job, rebounds, image->rebounds);
    JOB_SET_RARE_TEXT(job, eviction, image->eviction);
    JOB_SET_RARE(job, protected_until, image->protected_until);
    JOB_SET_RARE(job, unpinned, image->unpinned);
    job_set_class(job, image->priority_class, image->pod_class);
    job_set_tags(job, image->tags);
    if (image->extras) job_set_extras(job, image->extras);
    if (berth_job_task(job)) array_enter(job, false);
    job_set_rulings(job, image->rulings);
    if (is_a_copy) job->grant = grant_copy(job->older, &image->pod_sets);
    if (image->queue && !job->grant) job->grant = grant_new(job, image->queue, &image->pod_sets);
    if (charged) grant_charge(job, charged);
    if (charged) loan_begin(job, image->loan);
    JOB_SET_RARE(job, loan_level, image->loan_level);
    JOB_SET_RARE(job, first_booked, image->first_booked);
    line_join(job);
    if (job->twins && job_home(job) && image->claim) claim_make(job, image->claim);
    if (job->twins && job_home(job) && image->booking) booking_make(job, image->booking);
    if (berth_job_booking(job)) job_home(job)->spoiled = image->spoiled;
    if (job->twins && image->deferral) restore_turn(job, image);
    const int64_t parked = image->parked_at || !image->parked ? image->parked_at : state->seq;
    if (job->twins && (parked || image->cause)) line_park(job->twins, parked, image->cause);
}

/* The copies' assignments are the arena's. */
static void restore_run(berth_state *state, const berth_job_image *first, shape *of, berth_queue *charged,
                        berth_arena *arena) {
    const char *user = g_string_chunk_insert_const(state->names, first->user);
    restore_job(state, first, of, user, charged, false);
    if (!first->copies) return;
    berth_job_image copy = *first;
    copy.pod_sets = (berth_assignment_list){0};
    for (uint32_t i = 0; i < first->pod_sets.count; i++) *BERTH_ADD(arena, copy.pod_sets) = *first->pod_sets.items[i];
    for (int64_t n = 0, time = 0, place = 0; n < first->copies; n++) {
        copy.job++;
        if (copy.pod_sets.count) {
            copy.admitted = first->copy_times.items[time++];
            copy.started = first->copy_times.items[time++];
        }
        for (uint32_t i = 0; first->copy_places.count && i < copy.pod_sets.count; i++) {
            copy.pod_sets.items[i]->places.items = first->copy_places.items + place;
            place += copy.pod_sets.items[i]->places.count;
        }
        restore_job(state, &copy, of, user, charged, true);
    }
}

static bool copies_are_whole(const berth_job_image *image) {
    int64_t places = 0;
    for (uint32_t i = 0; i < image->pod_sets.count; i++) places += image->pod_sets.items[i]->places.count;
    return image->copies < JOBS_PER_PART && image->copy_places.count == image->copies * places &&
           image->copy_times.count == (image->pod_sets.count ? 2 * image->copies : 0);
}

static int restore_jobs(berth_state *state, const berth_state_snapshot *part, shape **shapes, berth_arena *arena,
                        berth_error *err) {
    for (uint32_t i = 0; i < part->jobs.count; i++) {
        const berth_job_image *image = part->jobs.items[i];
        shape *of = image->spec < part->specs.count ? shapes[image->spec] : NULL;
        bool admitted = image->state != BERTH_JOB_STATE_PENDING && image->state < BERTH_JOB_STATE_SUCCEEDED;
        berth_queue *charged = admitted && image->queue ? berth_find_queue(state, image->queue) : NULL;
        if (!of || !image->name || !image->user || (admitted && !charged) || !copies_are_whole(image) ||
            (state->newest && state->newest->id >= image->job) ||
            image->pod_sets.count > of->lane->spec->pod_sets.count)
            return berth_fail(err, "the snapshot's record of job %" PRId64 " is damaged", image->job);
        restore_run(state, image, of, charged, arena);
    }
    return 0;
}

/* A tree takes a turn only if it has changed since the last round, so a restored state must know when that was. */
static void restore_history(berth_state *state, const berth_state_snapshot *part) {
    past_use_restore(state, &part->past_use);
    if (part->tree_changes.count != state->trees.count) return;
    state->nodes_changed = state->nodes_woken = 0;
    for (uint32_t i = 0; i < state->trees.count; i++) {
        state->trees.items[i]->changed = part->tree_changes.items[i];
        if (i < part->tree_wakes.count) state->trees.items[i]->woken = part->tree_wakes.items[i];
    }
}

int snapshot_restore(berth_state *state, const berth_state_snapshot *part, berth_error *err) {
    if (!part->part) restore_globals(state, part);
    state->overlaps_lifted = true;
    berth_arena *arena = berth_arena_new();
    shape **shapes = berth_alloc(arena, part->specs.count * sizeof(shape *));
    for (uint32_t i = 0; i < part->specs.count; i++) shapes[i] = shape_take(state, part->specs.items[i]);
    int result = restore_jobs(state, part, shapes, arena, err);
    for (uint32_t i = 0; i < part->specs.count; i++) shape_drop(state, shapes[i]);
    berth_arena_free(arena);
    shapes_trim(state, JOBS_PER_PART);
    if (result || !part->last) return result;
    overlaps_lift(state, false);
    restore_history(state, part);
    bounds_forget(state);
    return 0;
}

/* A job's record: its life in memory, and what a plugin can read of it. */
#include "model/core/state.h"

static const job_rarities no_rarities;

static void count(const berth_job *job, int change) {
    if (!job_has_ended(job)) job->state->live_jobs += change;
    if (job->status != BERTH_JOB_STATE_PENDING) return;
    job->shape->lane->pending += change;
    if (job_home(job)) job_home(job)->pending += change;
}

berth_job *job_of_shape(berth_state *state, berth_job_id id, const char *name, shape *of) {
    const size_t size = strlen(name) + 1;
    of->jobs++;
    gpu_census_count(state, of, 1);
    berth_job *job = g_malloc(sizeof *job + size);
    *job = (berth_job){.id = id, .state = state, .shape = of, .rare = &no_rarities, .older = state->newest};
    memcpy(job->name, name, size);
    *(state->newest ? &state->newest->newer : &state->oldest) = job;
    state->newest = job;
    state->last_job = MAX(state->last_job, id);
    job_table_add(&state->jobs, id, job);
    count(job, 1);
    return job;
}

berth_job *job_new(berth_state *state, berth_job_id id, const char *name, const berth_job_spec *spec) {
    shape *of = shape_take(state, spec);
    berth_job *job = job_of_shape(state, id, name, of);
    shape_drop(state, of);
    return job;
}

void job_respecify(berth_job *job, const berth_job_spec *spec) {
    shape *old = job->shape;
    count(job, -1);
    job->shape = shape_take(job->state, spec);
    count(job, 1);
    gpu_census_count(job->state, job->shape, 1);
    gpu_census_count(job->state, old, -1);
    shape_drop(job->state, old);
}

job_rarities *job_rare(berth_job *job) {
    if (job->rare == &no_rarities) job->rare = g_new0(job_rarities, 1);
    return (job_rarities *)job->rare;
}

void job_set_class(berth_job *job, const char *name, bool of_pods) {
    const char *kept = name ? g_string_chunk_insert_const(job->state->names, name) : NULL;
    JOB_SET_RARE(job, priority_class, kept);
    JOB_SET_RARE(job, pod_class, of_pods);
}

static void rarities_free(job_rarities *self) {
    g_free(self->eviction);
    g_free(self->after.items);
    g_free(self->key);
    g_free(self->origin);
    g_free(self->blocked);
    g_free(self->message);
    g_free(self);
}

void job_free(berth_job *job) {
    berth_state *state = job->state;
    line_leave(job);
    count(job, -1);
    *(job->older ? &job->older->newer : &state->oldest) = job->newer;
    *(job->newer ? &job->newer->older : &state->newest) = job->older;
    job_table_remove(&state->jobs, job->id);
    gpu_census_count(state, job->shape, -1);
    shape_drop(state, job->shape);
    grant_free(job->grant);
    claim_free(job);
    job_set_tags(job, NULL);
    shared_swap(state, &codec_rulings, job->rare->rulings, NULL);
    shared_swap(state, &codec_conditions, job->rare->conditions, NULL);
    shared_swap(state, &codec_history, job->rare->history, NULL);
    array_leave(job);
    if (job->rare != &no_rarities) rarities_free(job_rare(job));
    g_free(job);
}

static void note_stop(berth_job *job, int change) {
    change > 0 ? jobs_push(&job->state->stopping, job) : jobs_remove(&job->state->stopping, job);
    claims_note_stop(job, change);
}

static void follow_stop(berth_job *job, int change) {
    berth_state *state = job->state;
    if (state->stopping.count == FEW_STOPPING + (uint32_t)(change > 0))
        overlaps_lift(state, state->overlaps_lifted);
    else if (state->claimants.count)
        overlaps_renew(state, &(berth_integers){&job->id, 1, 0});
}

void job_set_status(berth_job *job, berth_job_state status) {
    const int stops = (status == BERTH_JOB_STATE_STOPPING) - (job->status == BERTH_JOB_STATE_STOPPING);
    if (stops) note_stop(job, stops);
    count(job, -1);
    array_count(job, -1);
    job->status = status;
    array_count(job, 1);
    count(job, 1);
    if (stops) follow_stop(job, stops);
}

void replace_text(char **kept, const char *text) {
    g_free(*kept);
    *kept = g_strdup(text);
}

void job_set_after(berth_job *job, const berth_integers *after) {
    if (!after->count && !job->rare->after.count) return;
    g_free(job->rare->after.items);
    job_rare(job)->after =
        (berth_integers){g_memdup2(after->items, after->count * sizeof *after->items), after->count, 0};
}

static void turn_free(turn *self) {
    if (!self) return;
    for (uint32_t i = 0; i < self->bookmarks.count; i++) g_free(self->bookmarks.items[i]);
    g_free(self->bookmarks.items);
    g_free(self->reason);
    g_free(self);
}

void job_set_turn(berth_job *job, berth_turn outcome, const char *reason, const berth_bookmark_list *bookmarks) {
    turn *fresh = g_new(turn, 1);
    *fresh = (turn){outcome, g_strdup(reason), {g_new(berth_bookmark *, bookmarks->count), bookmarks->count, 0},
                    0,       job->state->seq,  job_turns(job) + 1};
    for (uint32_t i = 0; i < bookmarks->count; i++)
        fresh->bookmarks.items[i] = g_memdup2(bookmarks->items[i], sizeof(berth_bookmark));
    turn_free(job->turn);
    job->turn = fresh;
}

void job_forget_turn(berth_job *job) { turn_free(g_steal_pointer(&job->turn)); }

void job_clear_turn(berth_job *job) {
    berth_queue *queue = job_home(job);
    if (queue && queue->leader == job) queue->leader = NULL;
    if (queue && queue->latest == job) queue->latest = NULL;
    job_forget_turn(job);
}

bool job_woken(const berth_job *job) {
    return !job->turn || !job_home(job) || tree_woken(job_home(job)->tree) > job->turn->seq;
}

int64_t job_turns(const berth_job *job) { return job_woken(job) ? 0 : job->turn->count; }

/* The bookmarks of a queue's latest turn outlast a wake, or a busy tree would never get past the first flavor. */
const berth_bookmark_list *berth_job_bookmarks(const berth_job *job) {
    static const berth_bookmark_list none;
    bool latest = job_home(job) && job_home(job)->latest == job;
    return job->turn && (latest || !job_woken(job)) ? &job->turn->bookmarks : &none;
}

berth_queue *berth_job_queue(const berth_job *job) { return job->queue ? job->queue : job_home(job); }

const berth_node *job_awaited_node(const berth_job *job) {
    for (uint32_t i = 0; i < job->grant->place_count; i++)
        if (node_warmth_of(job->grant->places[i].node) != NODE_READY) return job->grant->places[i].node;
    return NULL;
}

bool berth_job_may_start(const berth_job *job) {
    return job->status == BERTH_JOB_STATE_PROVISIONING && !job->rare->after.count && !job->rare->gated &&
           !job_awaited_node(job);
}

bool berth_job_holds_quota(const berth_job *job) { return job_holds_quota(job); }

bool berth_job_has_ended(const berth_job *job) { return job_has_ended(job); }

berth_job_id berth_job_number(const berth_job *job) { return job->id; }

const char *berth_job_name(const berth_job *job) { return job->name; }

const char *berth_job_user(const berth_job *job) { return job->user; }

const char *berth_job_origin(const berth_job *job) { return job->rare->origin; }

const char *berth_job_executor(const berth_job *job) {
    const char *named = job->shape->lane->spec->executor;
    return named ? named : job->state->executor;
}

bool berth_job_is_cancelled(const berth_job *job) {
    return job->cancelling || job->status == BERTH_JOB_STATE_CANCELLED;
}

const berth_job_spec *berth_job_wants(const berth_job *job) { return shape_spec(job->state, job->shape); }

berth_job_state berth_job_status(const berth_job *job) { return job->status; }

int64_t berth_job_priority(const berth_job *job) { return job->priority; }

berth_time berth_job_queued(const berth_job *job) { return job->queued; }

berth_time berth_job_admitted(const berth_job *job) { return job->admitted; }

berth_time berth_job_started(const berth_job *job) { return job->started; }

int64_t berth_job_attempt(const berth_job *job) { return job->attempts; }

int64_t berth_live_count(const berth_pod_set *pods) { return MAX(0, pods->count - pods->finished); }

/* A job's record: its life in memory, and what a plugin can read of it. */
#include "model/state.h"

static void count(const berth_job *job, int change) {
    if (!job_has_ended(job)) job->state->live_jobs += change;
    if (job->status != BERTH_JOB_STATE_PENDING) return;
    job->shape->pending += change;
    if (job->shape->queue) job->shape->queue->pending += change;
}

berth_job *job_of_shape(berth_state *state, berth_job_id id, shape *of) {
    of->jobs++;
    berth_job *job = g_new(berth_job, 1);
    *job = (berth_job){.id = id, .state = state, .shape = of, .older = state->newest};
    *(state->newest ? &state->newest->newer : &state->oldest) = job;
    state->newest = job;
    state->last_job = MAX(state->last_job, id);
    job_table_add(&state->jobs, id, job);
    count(job, 1);
    return job;
}

berth_job *job_new(berth_state *state, berth_job_id id, const berth_job_spec *spec) {
    shape *of = shape_take(state, spec);
    berth_job *job = job_of_shape(state, id, of);
    shape_drop(state, of);
    return job;
}

void job_free(berth_job *job) {
    berth_state *state = job->state;
    line_leave(job);
    count(job, -1);
    *(job->older ? &job->older->newer : &state->oldest) = job->newer;
    *(job->newer ? &job->newer->older : &state->newest) = job->older;
    job_table_remove(&state->jobs, job->id);
    shape_drop(state, job->shape);
    grant_free(job->grant);
    claim_free(job->claim);
    g_free(job->eviction);
    g_free(job->after.items);
    g_free(job->name);
    g_free(job->key);
    g_free(job->origin);
    g_free(job->message);
    g_free(job);
}

void job_set_status(berth_job *job, berth_job_state status) {
    if (job->status == BERTH_JOB_STATE_STOPPING) jobs_remove(&job->state->stopping, job);
    if (status == BERTH_JOB_STATE_STOPPING) jobs_push(&job->state->stopping, job);
    count(job, -1);
    job->status = status;
    count(job, 1);
}

void job_set_message(berth_job *job, const char *message) {
    g_free(job->message);
    job->message = g_strdup(message);
}

void job_set_after(berth_job *job, const berth_integers *after) {
    g_free(job->after.items);
    job->after = (berth_integers){g_memdup2(after->items, after->count * sizeof *after->items), after->count, 0};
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

void job_clear_turn(berth_job *job) {
    berth_queue *queue = job->shape->queue;
    if (queue && queue->leader == job) queue->leader = NULL;
    if (queue && queue->latest == job) queue->latest = NULL;
    turn_free(g_steal_pointer(&job->turn));
}

bool job_woken(const berth_job *job) {
    return !job->turn || !job->shape->queue || job->shape->queue->tree->woken > job->turn->seq;
}

int64_t job_turns(const berth_job *job) { return job_woken(job) ? 0 : job->turn->count; }

/* The bookmarks of a queue's latest turn outlast a wake, or a busy tree would never get past the first flavor. */
const berth_bookmark_list *berth_job_bookmarks(const berth_job *job) {
    static const berth_bookmark_list none;
    bool latest = job->shape->queue && job->shape->queue->latest == job;
    return job->turn && (latest || !job_woken(job)) ? &job->turn->bookmarks : &none;
}

berth_queue *berth_job_queue(const berth_job *job) { return job->queue ? job->queue : job->shape->queue; }

const berth_node *job_awaited_node(const berth_job *job) {
    for (uint32_t i = 0; i < job->grant->place_count; i++)
        if (node_warmth_of(job->grant->places[i].node) != NODE_READY) return job->grant->places[i].node;
    return NULL;
}

bool berth_job_may_start(const berth_job *job) {
    return job->status == BERTH_JOB_STATE_PROVISIONING && !job->after.count && !job_awaited_node(job);
}

bool berth_job_holds_quota(const berth_job *job) { return job_holds_quota(job); }

bool berth_job_has_ended(const berth_job *job) { return job_has_ended(job); }

berth_job_id berth_job_number(const berth_job *job) { return job->id; }

const char *berth_job_name(const berth_job *job) { return job->name; }

const char *berth_job_user(const berth_job *job) { return job->user; }

const char *berth_job_origin(const berth_job *job) { return job->origin; }

const char *berth_job_executor(const berth_job *job) {
    return job->shape->spec->executor ? job->shape->spec->executor : job->state->executor;
}

bool berth_job_is_cancelled(const berth_job *job) {
    return job->cancelling || job->status == BERTH_JOB_STATE_CANCELLED;
}

const berth_job_spec *berth_job_wants(const berth_job *job) { return job->shape->spec; }

berth_job_state berth_job_status(const berth_job *job) { return job->status; }

int64_t berth_job_priority(const berth_job *job) { return job->priority; }

berth_time berth_job_queued(const berth_job *job) { return job->queued; }

berth_time berth_job_admitted(const berth_job *job) { return job->admitted; }

berth_time berth_job_started(const berth_job *job) { return job->started; }

int64_t berth_job_attempt(const berth_job *job) { return job->attempts; }

int64_t berth_live_count(const berth_pod_set *pods) { return MAX(0, pods->count - pods->finished); }

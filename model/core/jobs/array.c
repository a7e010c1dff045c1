/* Arrays. Their tasks are jobs like any others, so all that is kept of an array itself is how they stand. */
#include "model/core/state.h"

static int by_id(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    return (GPOINTER_TO_SIZE(a) > GPOINTER_TO_SIZE(b)) - (GPOINTER_TO_SIZE(a) < GPOINTER_TO_SIZE(b));
}

GTree *arrays_new(void) { return g_tree_new_full(by_id, NULL, NULL, g_free); }

job_array *array_find(const berth_state *state, berth_job_id id) {
    return g_tree_lookup(state->arrays, GSIZE_TO_POINTER(id));
}

static void add(berth_state *state, const berth_array *counts) {
    g_tree_insert(state->arrays, GSIZE_TO_POINTER(counts->id),
                  g_memdup2(&(job_array){.counts = *counts}, sizeof(job_array)));
}

/* A state that knows only the admitted jobs has tasks, but no arrays. */
void array_enter(const berth_job *job, bool is_new) {
    const berth_task *task = berth_job_task(job);
    if (is_new && !job_array_of(job))
        add(job->state, &(berth_array){.id = task->array, .size = task->size, .limit = task->limit});
    job_array *self = job_array_of(job);
    if (self) self->remembered++;
    if (is_new) array_count(job, 1);
}

void array_leave(const berth_job *job) {
    job_array *self = job_array_of(job);
    if (self && !--self->remembered) g_tree_remove(job->state->arrays, GSIZE_TO_POINTER(self->counts.id));
}

void array_count(const berth_job *job, int change) {
    job_array *self = job_array_of(job);
    if (!self) return;
    switch (job->status) {
    case BERTH_JOB_STATE_PENDING: self->counts.pending += change; break;
    case BERTH_JOB_STATE_SUCCEEDED: self->counts.succeeded += change; break;
    case BERTH_JOB_STATE_FAILED: self->counts.failed += change; break;
    case BERTH_JOB_STATE_CANCELLED: self->counts.cancelled += change; break;
    default: self->counts.running += change;
    }
}

berth_job_state array_status(const job_array *self) {
    if (self->counts.running) return BERTH_JOB_STATE_RUNNING;
    if (self->counts.pending) return BERTH_JOB_STATE_PENDING;
    if (self->counts.failed) return BERTH_JOB_STATE_FAILED;
    return self->counts.cancelled ? BERTH_JOB_STATE_CANCELLED : BERTH_JOB_STATE_SUCCEEDED;
}

berth_job *array_next(const berth_state *state, const job_array *self, const berth_job *previous) {
    if (previous)
        return previous->newer && previous->newer->rare->task.array == self->counts.id ? previous->newer : NULL;
    berth_job *first = NULL;
    for (int64_t n = 1; !first && n <= self->counts.size; n++) first = berth_find_job(state, self->counts.id + n);
    return first;
}

void arrays_describe(const berth_state *state, berth_state_snapshot *part, berth_arena *arena) {
    for (GTreeNode *at = g_tree_node_first(state->arrays); at; at = g_tree_node_next(at))
        BERTH_PUSH(arena, part->arrays, &((job_array *)g_tree_node_value(at))->counts);
}

void arrays_restore(berth_state *state, const berth_state_snapshot *part) {
    for (uint32_t i = 0; i < part->arrays.count; i++) add(state, part->arrays.items[i]);
}

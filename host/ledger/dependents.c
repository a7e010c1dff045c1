/* Lets a job into line once all that it depends on has ended as it should, and ends it once that cannot be. */
#include "host/ledger/rules.h"

static GHashTable *id_set(void) { return g_hash_table_new(NULL, NULL); }

void dependents_open(ledger *self) {
    self->dependents =
        (dependents){g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref), id_set()};
}

void dependents_close(ledger *self) {
    g_hash_table_unref(self->dependents.by_target);
    g_hash_table_unref(self->dependents.due);
}

void dependents_add(ledger *self, const berth_job *job) {
    if (job->rare->dependent) g_hash_table_add(self->dependents.due, GSIZE_TO_POINTER(job->id));
}

static void make_due(void *id, G_GNUC_UNUSED void *same, void *due) { g_hash_table_add(due, id); }

static void note_end_of(dependents *self, berth_job_id target) {
    GHashTable *waiting = g_hash_table_lookup(self->by_target, GSIZE_TO_POINTER(target));
    if (!waiting) return;
    g_hash_table_foreach(waiting, make_due, self->due);
    g_hash_table_remove(self->by_target, GSIZE_TO_POINTER(target));
}

void dependents_note_end(ledger *self, const berth_job *job) {
    if (!g_hash_table_size(self->dependents.by_target)) return;
    note_end_of(&self->dependents, job->id);
    const job_array *array = job_array_of(job);
    if (array && array_status(array) >= BERTH_JOB_STATE_SUCCEEDED) note_end_of(&self->dependents, array->counts.id);
}

static void watch(dependents *self, berth_job_id target, const berth_job *job) {
    GHashTable *waiting = g_hash_table_lookup(self->by_target, GSIZE_TO_POINTER(target));
    if (!waiting) g_hash_table_insert(self->by_target, GSIZE_TO_POINTER(target), waiting = id_set());
    g_hash_table_add(waiting, GSIZE_TO_POINTER(job->id));
}

static void judge(ledger *self, const berth_job *job) {
    const berth_dependency_list *all = &job->rare->conditions->after;
    bool is_ready = true;
    for (uint32_t i = 0; i < all->count; i++) {
        const dependency_standing standing = dependency_judge(self->state, all->items[i]);
        if (standing == DEPENDENCY_BROKEN) {
            EMIT(self, job_finished, .job = job->id, .attempt = job->attempts, .state = BERTH_JOB_STATE_FAILED,
                 .message = dependency_breach(self->state, all->items[i], self->scratch), .revivable = true);
            return;
        }
        if (standing == DEPENDENCY_OPEN) watch(&self->dependents, all->items[i]->job, job);
        is_ready &= standing == DEPENDENCY_MET;
    }
    if (is_ready) EMIT(self, job_readied, .job = job->id);
}

/* An end that this causes makes further jobs due, so a broken pipeline ends at once however long it is. */
void dependents_review(ledger *self) {
    while (g_hash_table_size(self->dependents.due)) {
        berth_integers ids = {0};
        GHashTableIter each;
        g_hash_table_iter_init(&each, self->dependents.due);
        for (void *id = NULL; g_hash_table_iter_next(&each, &id, NULL);)
            BERTH_PUSH(self->scratch, ids, (berth_job_id)GPOINTER_TO_SIZE(id));
        g_hash_table_remove_all(self->dependents.due);
        integers_sort(ids.items, ids.count);
        for (uint32_t i = 0; i < ids.count; i++) {
            const berth_job *job = berth_find_job(self->state, ids.items[i]);
            if (job && job->rare->dependent) judge(self, job);
        }
    }
}

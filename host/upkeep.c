/* What the ledger does unasked: it ends back-offs, lets gated jobs start, erases records and forgets ended jobs.
 * The indexes that make this cheap follow from the state alone, and are rebuilt at each start. */
#include "host/ledger.h"

static int compare(int64_t a, int64_t b) { return (a > b) - (a < b); }

static int by_resumption(gconstpointer a, gconstpointer b) {
    const berth_job *x = a, *y = b;
    return x->not_before != y->not_before ? compare(x->not_before, y->not_before) : compare(x->id, y->id);
}

static int by_end(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    return compare(((const berth_job *)a)->ended, ((const berth_job *)b)->ended);
}

static void share_record(ledger *self, int64_t record, int change) {
    if (!record) return;
    void *key = GSIZE_TO_POINTER(record);
    int users = GPOINTER_TO_INT(g_hash_table_lookup(self->records, key)) + change;
    if (users) {
        g_hash_table_insert(self->records, key, GINT_TO_POINTER(users));
    } else {
        g_hash_table_remove(self->records, key);
        g_array_append_val(self->dead_records, record);
    }
}

static void index_waits(ledger *self, berth_job *job) {
    if (job->not_before && job->status == BERTH_JOB_STATE_PENDING) g_tree_insert(self->backing_off, job, job);
    if (job->after.count) g_ptr_array_add(self->gated, job);
}

static void index_job(ledger *self, berth_job *job) {
    if (job->key) g_hash_table_insert(self->keys, job->key, job);
    job_has_ended(job) ? g_queue_push_tail(&self->ended, job) : share_record(self, job->record, 1);
}

void upkeep_open(ledger *self) {
    self->keys = g_hash_table_new(g_str_hash, g_str_equal);
    self->records = g_hash_table_new(NULL, NULL);
    self->backing_off = g_tree_new(by_resumption);
    self->gated = g_ptr_array_new();
    for (berth_job *job = self->state->oldest; job; job = job->newer) {
        index_job(self, job);
        index_waits(self, job);
    }
    g_queue_sort(&self->ended, by_end, NULL);
}

void upkeep_close(ledger *self) {
    g_hash_table_destroy(self->keys);
    g_hash_table_destroy(self->records);
    g_tree_destroy(self->backing_off);
    g_ptr_array_unref(self->gated);
    g_queue_clear(&self->ended);
}

void upkeep_before(ledger *self, berth_job *job, berth_topic topic) {
    if (job->not_before) g_tree_remove(self->backing_off, job);
    if (job->after.count) g_ptr_array_remove(self->gated, job);
    if (topic == BERTH_EVENT_JOB_FORGOTTEN && job->key) g_hash_table_remove(self->keys, job->key);
}

void upkeep_after(ledger *self, berth_job *job, berth_topic topic) {
    index_waits(self, job);
    if (topic == BERTH_EVENT_JOB_SUBMITTED) index_job(self, job);
    if (topic != BERTH_EVENT_JOB_FINISHED) return;
    g_queue_push_tail(&self->ended, job);
    share_record(self, job->record, -1);
}

static bool is_clear(const ledger *self, const berth_job *job) {
    for (uint32_t i = 0; i < job->after.count; i++) {
        const berth_job *other = berth_find_job(self->state, job->after.items[i]);
        if (other && other->status == BERTH_JOB_STATE_STOPPING) return false;
    }
    return true;
}

static void clear_gates(ledger *self) {
    for (guint i = self->gated->len; i-- > 0;) {
        const berth_job *job = self->gated->pdata[i];
        if (is_clear(self, job)) EMIT(self, job_cleared, .job = job->id);
    }
}

static berth_time resume_jobs(ledger *self) {
    for (GTreeNode *first = NULL; (first = g_tree_node_first(self->backing_off));) {
        const berth_job *job = g_tree_node_key(first);
        if (job->not_before > self->now) return job->not_before;
        EMIT(self, job_resumed, .job = job->id);
    }
    return BERTH_NEVER;
}

static berth_time forget_jobs(ledger *self) {
    for (const berth_job *job = NULL; (job = g_queue_peek_head(&self->ended));) {
        berth_time due = berth_add(job->ended, self->settings->retention);
        if (due > self->now && self->ended.length <= self->settings->retained_jobs) return due;
        g_queue_pop_head(&self->ended);
        EMIT(self, job_forgotten, .job = job->id);
    }
    return BERTH_NEVER;
}

berth_time ledger_upkeep(ledger *self) {
    clear_gates(self);
    berth_time resuming = resume_jobs(self), forgetting = forget_jobs(self);
    return MIN(resuming, forgetting);
}

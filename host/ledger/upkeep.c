/* What the ledger does unasked: it ends back-offs, claims and minimum run times, lets gated and dependent jobs go on,
 * erases records and forgets ended jobs.
 * The indexes that make this cheap follow from the state alone, and are rebuilt at each start. */
#include "host/ledger/budgets.h"
#include "host/ledger/rules.h"

static int compare(int64_t a, int64_t b) { return (a > b) - (a < b); }

/* A job has at most one of these at a time. 0 if it has none. */
static berth_time timer_of(const berth_job *job) {
    if (job->claim) return MAX(1, job->claim->terms->until);
    if (job->turn) return job->turn->wake;
    return job->status == BERTH_JOB_STATE_PENDING ? job->rare->not_before : job->rare->protected_until;
}

typedef struct {
    berth_time at;
    berth_job_id job;
} timer;

static int soonest_first(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    const timer *x = a, *y = b;
    return x->at != y->at ? compare(x->at, y->at) : compare(x->job, y->job);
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

static void index_timer(ledger *self, const berth_job *job) {
    if (timer_of(job)) g_tree_insert(self->timers, g_memdup2(&(timer){timer_of(job), job->id}, sizeof(timer)), NULL);
}

static bool is_shunning(const berth_job *job) {
    return job->status == BERTH_JOB_STATE_PENDING && job->rare->history && job->rare->history->shuns.count;
}

static void index_waits(ledger *self, berth_job *job) {
    index_timer(self, job);
    if (job->rare->after.count) g_ptr_array_add(self->gated, job);
    if (is_shunning(job)) g_hash_table_add(self->shunning, job);
}

static void index_job(ledger *self, berth_job *job) {
    if (job->rare->key) g_hash_table_insert(self->keys, job->rare->key, job);
    if (job->rare->origin) g_hash_table_insert(self->origins, job->rare->origin, job);
    if (!job_has_ended(job) || job->rare->revivable) share_record(self, job->record, 1);
    share_record(self, ledger_outline_id(job->record), 1);
    dependents_add(self, job);
}

void upkeep_open(ledger *self) {
    self->keys = g_hash_table_new(g_str_hash, g_str_equal);
    self->origins = g_hash_table_new(g_str_hash, g_str_equal);
    self->executors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    self->records = g_hash_table_new(NULL, NULL);
    self->timers = g_tree_new_full(soonest_first, NULL, g_free, NULL);
    self->deferrals = g_hash_table_new(NULL, NULL);
    self->gated = g_ptr_array_new();
    self->shunning = g_hash_table_new(NULL, NULL);
    self->queues_changed = true;
    dependents_open(self);
    for (berth_job *job = self->state->oldest; job; job = job->newer) {
        index_job(self, job);
        index_waits(self, job);
    }
    retention_open(&self->ended, self->state);
}

void upkeep_close(ledger *self) {
    g_hash_table_destroy(self->keys);
    g_hash_table_destroy(self->origins);
    g_hash_table_destroy(self->executors);
    g_hash_table_destroy(self->records);
    g_hash_table_destroy(self->deferrals);
    g_tree_destroy(self->timers);
    g_ptr_array_unref(self->gated);
    g_hash_table_destroy(self->shunning);
    dependents_close(self);
    teammates_forget(&self->teammates);
    retention_close(&self->ended);
}

void upkeep_before(ledger *self, berth_job *job, berth_topic topic) {
    if (timer_of(job)) g_tree_remove(self->timers, &(timer){timer_of(job), job->id});
    if (job->rare->after.count) g_ptr_array_remove(self->gated, job);
    if (is_shunning(job)) g_hash_table_remove(self->shunning, job);
    teammates_count(&self->teammates, job, -1);
    if (topic != BERTH_EVENT_JOB_FORGOTTEN) return;
    if (job->rare->key) g_hash_table_remove(self->keys, job->rare->key);
    if (job->rare->origin) g_hash_table_remove(self->origins, job->rare->origin);
    if (job->rare->revivable) share_record(self, job->record, -1);
    share_record(self, ledger_outline_id(job->record), -1);
}

void upkeep_after(ledger *self, berth_job *job, berth_topic topic) {
    index_waits(self, job);
    reservations_note(self, job, topic);
    if (topic == BERTH_EVENT_JOB_SUBMITTED) index_job(self, job);
    if (topic == BERTH_EVENT_JOB_REVIVED) dependents_add(self, job);
    teammates_count(&self->teammates, job, 1);
    if (topic != BERTH_EVENT_JOB_FINISHED) return;
    retention_add(&self->ended, job);
    dependents_note_end(self, job);
    if (!job->rare->revivable) share_record(self, job->record, -1);
}

static bool changes_queues(berth_topic topic, const void *body) {
    if (topic == BERTH_EVENT_CONFIG_APPLIED) {
        const berth_config *config = ((const berth_event_config_applied *)body)->config;
        return config->queues.count || config->cohorts.count || config->local_queues.count;
    }
    const berth_event_config_deleted *deleted = body;
    for (uint32_t i = 0; topic == BERTH_EVENT_CONFIG_DELETED && i < deleted->objects.count; i++)
        if (deleted->objects.items[i]->kind != BERTH_OBJECT_KIND_NODE) return true;
    return false;
}

void upkeep_after_other(ledger *self, berth_topic topic, const void *body) {
    const bool has_changed = changes_queues(topic, body);
    self->queues_changed |= has_changed;
    if (has_changed || topic == BERTH_EVENT_CLOCK_JUMPED) teammates_forget(&self->teammates);
}

static void clear_gates(ledger *self) {
    for (guint i = self->gated->len; i-- > 0;) {
        const berth_job *job = self->gated->pdata[i];
        if (!any_is_stopping(self->state, &job->rare->after)) EMIT(self, job_cleared, .job = job->id);
    }
}

static berth_time fire_timers(ledger *self) {
    for (GTreeNode *first = NULL; (first = g_tree_node_first(self->timers));) {
        timer due = *(const timer *)g_tree_node_key(first);
        if (due.at > self->now) return due.at;
        g_tree_remove(self->timers, &due);
        /* A change of configuration can end a claim without an event of the job's own. */
        const berth_job *job = berth_find_job(self->state, due.job);
        if (!job || timer_of(job) != due.at) continue;
        if (job->claim)
            EMIT(self, job_unclaimed, .job = job->id);
        else if (job->status == BERTH_JOB_STATE_PENDING)
            EMIT(self, job_resumed, .job = job->id);
        else
            EMIT(self, job_matured, .job = job->id);
    }
    return BERTH_NEVER;
}

berth_time ledger_upkeep(ledger *self) {
    clear_gates(self);
    dependents_review(self);
    retries_review(self);
    limits_review(self);
    berth_time firing = fire_timers(self), forgetting = retention_forget(self), resuming = pools_resume(self);
    berth_time reviewing = detours_review(self), reserving_next = reservations_review(self);
    reviewing = MIN(reviewing, reserving_next);
    const berth_time budgeting = budgets_review(self), reconciling = takeover_review(self);
    reviewing = MIN(reviewing, MIN(budgeting, reconciling));
    return MIN(MIN(firing, forgetting), MIN(resuming, reviewing));
}

void ledger_jump(ledger *self, berth_time by) {
    EMIT(self, clock_jumped, .by = by);
    self->now += by;
    self->jump = by;
    if (self->homecoming_due) self->homecoming_due = self->now;
    g_tree_remove_all(self->timers);
    for (const berth_job *job = self->state->oldest; job; job = job->newer) index_timer(self, job);
    /* Times stop at the start of 1970, so the order of ends may have changed. */
    retention_close(&self->ended);
    retention_open(&self->ended, self->state);
}

/* What users do to jobs and queues that exist. Repeating any of these changes nothing more. */
#include "host/ledger/rules.h"

static const char *ending(const ledger *self, const berth_job *job) {
    return berth_format(self->scratch, "%s has already ended (%s)", ledger_mention(self, job),
                        codec_words_job_state[job->status]);
}

static int check_jobs(const ledger *self, const berth_integers *jobs, bool must_live, berth_error *err) {
    for (uint32_t i = 0; i < jobs->count; i++) {
        const berth_job *job = ledger_job(self, jobs->items[i], err);
        if (!job) return -1;
        if (must_live && job_has_ended(job)) return berth_fail_as(err, "conflict", "%s", ending(self, job));
    }
    return 0;
}

static int oldest_first(const void *a, const void *b) {
    const berth_job *x = *(berth_job *const *)a, *y = *(berth_job *const *)b;
    return (x->id > y->id) - (x->id < y->id);
}

berth_jobs ledger_admitted(const ledger *self, bool (*test)(const berth_job *job, const void *context),
                           const void *context) {
    berth_jobs found = {0};
    GHashTableIter queues;
    g_hash_table_iter_init(&queues, self->state->queues);
    for (const berth_queue *queue = NULL; g_hash_table_iter_next(&queues, NULL, (void **)&queue);)
        for (uint32_t i = 0; i < queue->running.count; i++)
            if (test(queue->running.items[i], context)) BERTH_PUSH(self->scratch, found, queue->running.items[i]);
    if (found.count) qsort((void *)found.items, found.count, sizeof(berth_job *), oldest_first);
    return found;
}

void ledger_evict(ledger *self, const berth_job *job, const char *reason, const berth_job *by, const char *message) {
    if (job_holds_quota(job) && job->status != BERTH_JOB_STATE_STOPPING)
        EMIT(self, job_evicted, .job = job->id, .attempt = job->attempts, .reason = reason, .by = by ? by->id : 0,
             .message = message);
}

bool ledger_is_attended(const berth_job *job) { return berth_label_of(&berth_job_tags(job)->annotations, "berth/run"); }

void ledger_dismiss(ledger *self, const berth_integers *jobs, int64_t exit_code) {
    for (uint32_t i = 0; i < jobs->count; i++) {
        const berth_job *job = berth_find_job(self->state, jobs->items[i]);
        if (job && job->status == BERTH_JOB_STATE_RUNNING && ledger_is_attended(job))
            EMIT(self, job_cancelling, .job = job->id, .attempt = job->attempts, .exit_code = {true, exit_code});
    }
}

int ledger_cancel(ledger *self, const berth_integers *jobs, berth_strings *warnings, berth_error *err) {
    if (check_jobs(self, jobs, false, err)) return -1;
    for (uint32_t i = 0; i < jobs->count; i++) {
        const berth_job *job = berth_find_job(self->state, jobs->items[i]);
        if (job->status == BERTH_JOB_STATE_PENDING)
            EMIT(self, job_finished, .job = job->id, .attempt = job->attempts, .state = BERTH_JOB_STATE_CANCELLED);
        else if (job_holds_quota(job) && !job->cancelling)
            EMIT(self, job_cancelling, .job = job->id, .attempt = job->attempts);
        else if (job_has_ended(job) && job->status != BERTH_JOB_STATE_CANCELLED)
            BERTH_PUSH(self->scratch, *warnings, ending(self, job));
    }
    return 0;
}

int ledger_hold(ledger *self, const berth_integers *jobs, bool held, bool as_admin, berth_error *err) {
    if (check_jobs(self, jobs, true, err)) return -1;
    for (uint32_t i = 0; !held && i < jobs->count; i++) {
        const berth_job *job = berth_find_job(self->state, jobs->items[i]);
        if (job->rare->blocked)
            return berth_fail_as(err, "conflict", "%s cannot be released here: %s", ledger_mention(self, job),
                                 job->rare->blocked);
        if (job->held_by_admin && !as_admin)
            return berth_fail_as(err, "denied", "an admin has held %s, and only an admin can release it",
                                 ledger_mention(self, job));
    }
    for (uint32_t i = 0; i < jobs->count; i++) {
        const berth_job *job = berth_find_job(self->state, jobs->items[i]);
        if (job->held == held && !job->rare->blocked && !(held && as_admin && !job->held_by_admin)) continue;
        held ? EMIT(self, job_held, .job = job->id, .by_admin = as_admin) : EMIT(self, job_released, .job = job->id);
        if (held) ledger_evict(self, job, "Held", NULL, "evicted because it was held");
    }
    return 0;
}

/* A hold that was asked of Berth comes first, and outlasts the engine's. */
void ledger_block(ledger *self, const berth_job *job, const char *reason) {
    if ((job->held && !job->rare->blocked) || !g_strcmp0(job->rare->blocked, reason) || job_has_ended(job)) return;
    reason ? EMIT(self, job_held, .job = job->id, .blocked = reason) : EMIT(self, job_released, .job = job->id);
    if (reason) ledger_evict(self, job, "Held", NULL, "evicted because it was held");
}

int ledger_prioritize(ledger *self, const berth_integers *jobs, int64_t priority, bool as_admin, berth_error *err) {
    if (vet_priority("a priority", priority, err) || check_jobs(self, jobs, true, err)) return -1;
    for (uint32_t i = 0; !as_admin && i < jobs->count; i++) {
        const berth_job *job = berth_find_job(self->state, jobs->items[i]);
        if (job->ranked_by_admin && priority > job->priority)
            return berth_fail_as(err, "denied", "an admin has set the priority of %s, and only an admin can raise it",
                                 ledger_mention(self, job));
    }
    for (uint32_t i = 0; i < jobs->count; i++) {
        const berth_job *job = berth_find_job(self->state, jobs->items[i]);
        if (job->priority != priority || job->rare->priority_class)
            EMIT(self, job_reprioritized, .job = job->id, .priority = priority, .by_admin = as_admin);
    }
    return 0;
}

int ledger_hold_queues(ledger *self, const berth_strings *queues, bool held, berth_error *err) {
    berth_strings changed = {0};
    for (uint32_t i = 0; i < queues->count; i++) {
        const berth_queue *queue = ledger_queue(self, queues->items[i], err);
        if (!queue) return -1;
        if (queue->held != held) BERTH_PUSH(self->scratch, changed, queues->items[i]);
    }
    if (changed.count) held ? EMIT(self, queue_held, .queues = changed) : EMIT(self, queue_released, .queues = changed);
    return 0;
}

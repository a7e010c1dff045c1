/* Runs failed jobs again, by their own retries or on request, and where they have not failed if that can be. */
#include "host/ledger/rules.h"

#include <inttypes.h>

enum { MOST_SHUNNED = 8 };

/* Asks of a job that exists only for the length of the call. */
static bool could_run_without(ledger *self, const berth_job *job, const berth_strings *nodes) {
    berth_job_spec *spec = codec_copy(self->scratch, &codec_job_spec, shape_describe(job->shape, self->scratch));
    for (uint32_t i = 0; i < spec->pod_sets.count; i++) {
        berth_selector *tests = selector_shunning(nodes, self->scratch);
        const berth_selector *ruled = spec->pod_sets.items[i]->node_filter;
        for (uint32_t k = 0; ruled && k + (job_history(job)->shuns.count > 0) < ruled->requirements.count; k++)
            BERTH_PUSH(self->scratch, tests->requirements, ruled->requirements.items[k]);
        spec->pod_sets.items[i]->node_filter = tests;
    }
    const berth_job_id last = self->state->last_job;
    berth_job *double_ = job_new(self->state, last + 1, job->name, spec);
    double_->user = job->user;
    double_->priority = job->priority;
    state_foresee(self->state, self->now, false);
    const bool could = job_home(double_) &&
                       forecast_start(double_, &(forecast_terms){.now = self->now}, self->scratch, &(berth_booking){0});
    job_free(double_);
    self->state->last_job = last;
    return could;
}

static void shun(ledger *self, const berth_job *job, berth_strings nodes) {
    const berth_job_spec *spec = codec_copy(self->scratch, &codec_job_spec, job->shape->lane->spec);
    if (!codec_same(&codec_history, &(berth_history){.shuns = nodes},
                    &(berth_history){.shuns = job_history(job)->shuns}))
        EMIT(self, job_diverted, .job = job->id, .avoids = spec->avoids, .shuns = nodes);
}

const char *retries_culprit(const ledger *self, const berth_job *job, const berth_report *report) {
    if (!job_holds_quota(job) || report->out_of_memory ||
        (report->outcome != BERTH_OUTCOME_FAILED && report->outcome != BERTH_OUTCOME_REJECTED))
        return NULL;
    const berth_strings nodes = job_node_names(job, self->scratch);
    if (report->node && strings_have(&nodes, report->node)) return report->node;
    return nodes.count == 1 ? nodes.items[0] : NULL;
}

/* Where nothing else is left, it tries the nodes of its earlier failures again, and at last the latest too. */
void retries_avoid(ledger *self, const berth_job *job, const char *culprit) {
    berth_strings latest = culprit ? (berth_strings){0} : job_node_names(job, self->scratch), all = {0};
    if (culprit) BERTH_PUSH(self->scratch, latest, culprit);
    if (!latest.count || latest.count > MOST_SHUNNED) return;
    const berth_strings *earlier = &job_history(job)->shuns;
    for (uint32_t i = 0; i < latest.count; i++) BERTH_PUSH(self->scratch, all, latest.items[i]);
    for (uint32_t i = 0; i < earlier->count && all.count < MOST_SHUNNED; i++)
        if (!strings_have(&all, earlier->items[i]))
            BERTH_PUSH(self->scratch, all, berth_format(self->scratch, "%s", earlier->items[i]));
    if (could_run_without(self, job, &all))
        shun(self, job, all);
    else
        shun(self, job,
             all.count > latest.count && could_run_without(self, job, &latest) ? latest : (berth_strings){0});
}

void retries_review(ledger *self) {
    static const berth_topic causes[] = {BERTH_EVENT_NODE_CHANGED,   BERTH_EVENT_CONFIG_APPLIED,
                                         BERTH_EVENT_CONFIG_DELETED, BERTH_EVENT_NODE_RULED,
                                         BERTH_EVENT_POOL_CHANGED,   BERTH_EVENT_BLOCK_CHANGED};
    if (!g_hash_table_size(self->shunning)) return;
    bool is_due = !self->shunning_reviewed;
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) is_due |= self->state->prev[causes[i]] > self->shunning_reviewed;
    if (!is_due) return;
    self->shunning_reviewed = self->state->seq;
    g_autoptr(GHashTable) hopeful = g_hash_table_new(NULL, NULL);
    berth_integers stuck = {0};
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->shunning);
    for (const berth_job *job = NULL; g_hash_table_iter_next(&each, (void **)&job, NULL);)
        if (g_hash_table_contains(hopeful, job->shape) || could_run_without(self, job, &job_history(job)->shuns))
            g_hash_table_add(hopeful, job->shape);
        else
            BERTH_PUSH(self->scratch, stuck, job->id);
    integers_sort(stuck.items, stuck.count);
    for (uint32_t i = 0; i < stuck.count; i++)
        shun(self, berth_find_job(self->state, stuck.items[i]), (berth_strings){0});
}

static bool is_named(const berth_integers *codes, berth_optional code) {
    for (uint32_t i = 0; code.set && i < codes->count; i++)
        if (codes->items[i] == code.value) return true;
    return !codes->count;
}

bool retries_use(ledger *self, const berth_job *job, const berth_report *report, const char *message) {
    const berth_retry *retry = job->rare->conditions ? job->rare->conditions->retry : NULL;
    if (!retry || !job_holds_quota(job) || job->cancelling || job_history(job)->retried >= retry->most ||
        !is_named(&retry->exit_codes, report->exit_code))
        return false;
    const char *culprit = retries_culprit(self, job, report);
    if (!message && report->exit_code.set)
        message = berth_format(self->scratch, "exit code %" PRId64, report->exit_code.value);
    EMIT(self, job_requeued, .job = job->id, .attempt = job->attempts, .retry = true, .exit_code = report->exit_code,
         .failure = message ? message : "it failed", .node = culprit, .peak_memory = report->peak_memory,
         .cpu_time = report->cpu_time);
    if (report->outcome == BERTH_OUTCOME_FAILED && !report->out_of_memory) retries_avoid(self, job, culprit);
    return true;
}

static const char *obstacle(const ledger *self, const berth_job *job) {
    if (ledger_is_attended(job)) return "it came from `berth run`; run that again";
    if (job->cancelling && !job_has_ended(job)) return "it is being cancelled";
    if (!job_has_ended(job)) return NULL;
    if (job->rare->origin) return "it has ended, and came from its engine; submit it there again";
    if (!job->rare->revivable)
        return berth_format(self->scratch, "it has ended (%s), and its environment was erased then; submit it again",
                            codec_words_job_state[job->status]);
    for (uint32_t i = 0; !job->attempts && job->rare->conditions && i < job->rare->conditions->after.count; i++)
        if (!lookup_first(self->state, job->rare->conditions->after.items[i]->job))
            return "a job that it depends on has been forgotten; submit it again";
    return NULL;
}

static void revive(ledger *self, const berth_jobs *failed) {
    retention_withdraw(&self->ended, failed);
    for (uint32_t i = 0; i < failed->count; i++) {
        const berth_job *job = failed->items[i];
        EMIT(self, job_revived, .job = job->id,
             .dependent = !job->attempts && job->rare->conditions && job->rare->conditions->after.count);
        if (job->attempts) retries_avoid(self, job, NULL);
    }
}

int ledger_requeue(ledger *self, const berth_integers *ids, const submitter *from, berth_strings *warnings,
                   berth_error *err) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    berth_jobs failed = {0};
    for (uint32_t i = 0; i < ids->count; i++) {
        berth_job *job = ledger_job(self, ids->items[i], err);
        if (!job) return -1;
        const char *why_not = obstacle(self, job);
        if (why_not)
            return berth_fail_as(err, "conflict", "%s cannot be requeued: %s", ledger_mention(self, job), why_not);
        if (!job_has_ended(job) || !g_hash_table_add(seen, job)) continue;
        if (job_home(job) && entitlement_check_queue(self, job->shape->lane->spec, from, err)) return -1;
        BERTH_PUSH(self->scratch, failed, job);
    }
    if (limits_check_return(self, &failed, err)) return -1;
    if (self->state->live_jobs + failed.count > self->settings->max_jobs)
        return berth_fail_as(err, "limit", "%" PRId64 " jobs already wait or run, and max_jobs is %" PRId64,
                             self->state->live_jobs, self->settings->max_jobs);
    for (uint32_t i = 0; i < ids->count; i++) {
        const berth_job *job = berth_find_job(self->state, ids->items[i]);
        if (job->status == BERTH_JOB_STATE_PENDING)
            BERTH_PUSH(self->scratch, *warnings,
                       berth_format(self->scratch, "%s is waiting already", ledger_mention(self, job)));
        ledger_evict(self, job, "Requeued", NULL, "evicted because it was requeued");
    }
    revive(self, &failed);
    return 0;
}

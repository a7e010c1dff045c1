/* Plugins' memos, and what the ledger does after the journal has gone back in time. */
#include "base/strings.h"
#include "host/ledger/rules.h"

#include <inttypes.h>

enum { LONGEST_NAME = 200, LONGEST_VALUE = 1000, MOST_MEMOS = 10000, ANSWER_WITHIN_MS = 60000 };

static int write_memo(ledger *self, const char *name, const char *value) {
    if (g_strcmp0(berth_memo(self->state, name), value)) EMIT(self, memo_written, .name = name, .value = value);
    return 0;
}

static int write_for_attempt(ledger *self, const char *executor, const berth_request_memo_write *request,
                             berth_error *err) {
    const berth_job *job = lookup_job(self->state, request->job, err);
    if (!job) return -1;
    if (!executor || !executors_agree(executor, berth_job_executor(job)))
        return berth_fail_as(err, "denied", "only its executor writes the memo of job %" PRId64, job->id);
    if (!job_holds_quota(job) || job->attempts != request->attempt)
        return berth_fail_as(err, "conflict", "job %" PRId64 " is not at attempt %" PRId64, job->id, request->attempt);
    g_autofree char *name = memos_name_attempt(job->id);
    return write_memo(self, name, request->value);
}

int takeover_write_memo(ledger *self, const char *executor, const berth_request_memo_write *request, berth_error *err) {
    const memo_table *memos = &self->state->memos;
    const char *name = request->name;
    if (request->value && strlen(request->value) > LONGEST_VALUE)
        return berth_fail_as(err, "limit", "a memo may have at most %d bytes", LONGEST_VALUE);
    if (request->job) return write_for_attempt(self, executor, request, err);
    /* A plugin can answer the call to reconcile, but neither make nor renew it. */
    if (name && g_str_has_prefix(name, MEMO_RECONCILING))
        return berth_memo(self->state, name) ? write_memo(self, name, request->value ? MEMO_LOOKING : NULL) : 0;
    if (!name || !*name || strlen(name) > LONGEST_NAME || strchr(name, ':'))
        return berth_fail(err, "a memo needs a name of 1 to %d bytes, without a colon", LONGEST_NAME);
    if (request->value && !berth_memo(self->state, name) && g_tree_nnodes(memos->all) - memos->attempts >= MOST_MEMOS)
        return berth_fail_as(err, "limit", "there may be at most %d memos; remove some", MOST_MEMOS);
    return write_memo(self, name, request->value);
}

static bool is_reconciling(const ledger *self, const char *executor) {
    if (!self->state->memos.reconciling || !executor) return false;
    g_autofree char *name = memos_name_reconciling(executor, NULL);
    return berth_memo(self->state, name);
}

/* Whether the job had a retry left was in the part that is lost, so it gets the benefit of the doubt. */
static bool settles_job(const berth_job *job, const berth_report *report) {
    return report->outcome == BERTH_OUTCOME_SUCCEEDED ||
           ((report->outcome == BERTH_OUTCOME_FAILED || report->outcome == BERTH_OUTCOME_TIMED_OUT) &&
            report->attempt > berth_job_retries(job));
}

bool takeover_report(ledger *self, const char *executor, const berth_report *report) {
    const berth_job *job = is_reconciling(self, executor) ? berth_find_job(self->state, report->job) : NULL;
    if (!job || report->attempt <= job->attempts) return false;
    /* A later attempt shows that the one in the state has ended. */
    if (job_holds_quota(job))
        ledger_report(self, executor,
                      &(berth_report){.job = job->id,
                                      .attempt = job->attempts,
                                      .outcome = BERTH_OUTCOME_DISRUPTED,
                                      .message = "the journal has lost its end"});
    if (job_has_ended(job)) return true;
    EMIT(self, job_recounted, .job = job->id, .attempt = report->attempt);
    berth_report end = *report;
    end.attempt = 0;
    end.node = NULL;
    if (settles_job(job, report)) ledger_report(self, executor, &end);
    return true;
}

berth_time takeover_review(ledger *self) {
    if (!self->state->memos.reconciling) return BERTH_NEVER;
    const berth_time due = berth_add(self->state->memos.asked_at, ANSWER_WITHIN_MS);
    if (self->now < due) return due;
    const berth_labels awaited = memos_list(self->state, MEMO_RECONCILING, self->scratch);
    for (uint32_t i = 0; i < awaited.count; i++)
        if (g_str_equal(awaited.items[i].value, MEMO_ASKED))
            write_memo(self, berth_format(self->scratch, "%s", awaited.items[i].name), NULL);
    return BERTH_NEVER;
}

const char *takeover_trouble(const ledger *self) {
    if (!self->state->memos.reconciling) return NULL;
    const berth_labels awaited = memos_list(self->state, MEMO_RECONCILING, self->scratch);
    return berth_format(
        self->scratch,
        "the journal went back in time, and nothing is admitted until %s%s has been reconciled with it (%s)",
        awaited.items[0].name + strlen(MEMO_RECONCILING),
        awaited.count > 1 ? berth_format(self->scratch, " (and %u more)", awaited.count - 1) : "",
        g_str_equal(awaited.items[0].value, MEMO_ASKED)
            ? "its plugin has not answered, and is passed over after a minute"
            : "if that lasts, the host's log says what its plugin cannot reach; to go on without it, "
              "run `berth plugin unload` on that and restart the leader");
}

int failover_check(const ledger *self, bool force, berth_error *err) {
    const berth_state *state = self->state;
    int64_t count = 0;
    for (const berth_job *job = state->oldest; job && !force; job = job->newer)
        count +=
            job->status == BERTH_JOB_STATE_RUNNING && strings_have(&state->local_executors, berth_job_executor(job));
    if (!count) return 0;
    return berth_fail_as(err, "conflict",
                         "%" PRId64
                         " %s on this machine (%s), and would have to start again under a leader on another; "
                         "wait for the end, or pass --force",
                         count, count == 1 ? "job runs" : "jobs run", state->machine);
}

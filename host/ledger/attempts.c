/* What becomes of a job when its executor reports on an attempt. Quota is freed only here, once the attempt is gone. */
#include "host/ledger/budgets.h"
#include "host/ledger/rules.h"

#include <inttypes.h>

static void finish(ledger *self, const berth_job *job, berth_job_state state, const berth_report *report,
                   const char *message) {
    const bool has_failed = state == BERTH_JOB_STATE_FAILED;
    EMIT(self, job_finished, .job = job->id, .attempt = job->attempts, .state = state, .exit_code = report->exit_code,
         .node = has_failed ? retries_culprit(self, job, report) : NULL,
         .revivable = has_failed && !job->rare->origin && !ledger_is_attended(job), .message = message,
         .peak_memory = report->peak_memory, .cpu_time = report->cpu_time, .out_of_memory = report->out_of_memory);
}

/* How the placeholder of `berth run` took its stop says nothing of the command, nor of the node. */
static void finish_dismissed(ledger *self, const berth_job *job, const berth_report *report) {
    const int64_t code = job->exit_code.value;
    EMIT(self, job_finished, .job = job->id, .attempt = job->attempts, .exit_code = job->exit_code,
         .state = code ? BERTH_JOB_STATE_FAILED : BERTH_JOB_STATE_SUCCEEDED,
         .message = code ? berth_format(self->scratch, "its command exited with status %" PRId64, code) : NULL,
         .peak_memory = report->peak_memory, .cpu_time = report->cpu_time);
}

static void start(ledger *self, const berth_job *job) {
    if (berth_job_may_start(job)) EMIT(self, job_started, .job = job->id, .attempt = job->attempts);
}

static void retry(ledger *self, const berth_job *job, const berth_report *report) {
    enum { MOST_DOUBLINGS = 10 };
    const bool excused = report->outcome == BERTH_OUTCOME_DISRUPTED;
    const char *failure = berth_format(self->scratch, "%s: %s",
                                       report->outcome == BERTH_OUTCOME_REJECTED ? "could not start" : "was lost",
                                       report->message ? report->message : "the executor gave no reason");
    if (!excused && job->rare->failures + 1 >= self->settings->max_failed_starts) {
        finish(self, job, BERTH_JOB_STATE_FAILED, report,
               berth_format(self->scratch, "%s (gave up after %" PRId64 " tries)", failure, job->rare->failures + 1));
        return;
    }
    berth_time wait =
        berth_multiply(self->settings->start_backoff, INT64_C(1) << MIN(job->rare->failures, MOST_DOUBLINGS));
    const char *culprit = retries_culprit(self, job, report);
    EMIT(self, job_requeued, .job = job->id, .attempt = job->attempts, .failure = failure, .excused = excused,
         .not_before = berth_add(self->now, wait), .peak_memory = report->peak_memory, .cpu_time = report->cpu_time,
         .node = culprit);
    if (culprit) retries_avoid(self, job, culprit);
}

static void conclude(ledger *self, const berth_job *job, const berth_report *report) {
    const char *message = report->message;
    if (!message && report->outcome == BERTH_OUTCOME_TIMED_OUT) message = "reached its time limit";
    start(self, job);
    if (report->outcome != BERTH_OUTCOME_SUCCEEDED && retries_use(self, job, report, message)) return;
    finish(self, job, report->outcome == BERTH_OUTCOME_SUCCEEDED ? BERTH_JOB_STATE_SUCCEEDED : BERTH_JOB_STATE_FAILED,
           report, message);
}

void ledger_report(ledger *self, const char *executor, const berth_report *report) {
    const berth_job *job = berth_find_job(self->state, report->job);
    if (!job || job_has_ended(job) || !executors_agree(executor, berth_job_executor(job))) return;
    if (report->outcome == BERTH_OUTCOME_BLOCKED || report->outcome == BERTH_OUTCOME_UNBLOCKED) {
        ledger_block(self, job, report->outcome == BERTH_OUTCOME_BLOCKED ? report->message : NULL);
        return;
    }
    if (takeover_report(self, executor, report)) return;
    if (report->outcome == BERTH_OUTCOME_CANCELLED)
        finish(self, job, BERTH_JOB_STATE_CANCELLED, report, report->message);

    bool ran_out = report->outcome == BERTH_OUTCOME_SUCCEEDED || report->outcome == BERTH_OUTCOME_FAILED ||
                   report->outcome == BERTH_OUTCOME_TIMED_OUT;
    if (ran_out && !report->attempt) conclude(self, job, report);
    if (!job_holds_quota(job) || job->attempts != report->attempt) return;
    if (report->ended_ago) budgets_refund(self, job, report);
    const char *culprit = retries_culprit(self, job, report);
    if (report->outcome == BERTH_OUTCOME_STARTED)
        start(self, job);
    else if (job->cancelling && job->exit_code.set)
        finish_dismissed(self, job, report);
    else if (ran_out)
        conclude(self, job, report);
    else if (job->cancelling)
        finish(self, job, BERTH_JOB_STATE_CANCELLED, report, NULL);
    else if (job->status == BERTH_JOB_STATE_STOPPING)
        EMIT(self, job_requeued, .job = job->id, .attempt = job->attempts, .peak_memory = report->peak_memory,
             .cpu_time = report->cpu_time);
    else
        retry(self, job, report);
    if (job->status == BERTH_JOB_STATE_PENDING) detours_divert(self, job);
    suspects_review(self, culprit);
}

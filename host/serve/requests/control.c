/* What users do to jobs that exist. Each handler finds the jobs that are meant, checks that the sender may, and asks
 * the ledger. */
#include "host/serve/requests/call.h"

static bool is_live(const berth_job *job) { return !job_has_ended(job); }

static bool is_held(const berth_job *job) { return is_live(job) && job->held && !job->rare->blocked; }

static bool has_failed(const berth_job *job) { return job->rare->revivable; }

static bool can_be_requeued(const berth_job *job) {
    return !ledger_is_attended(job) && (has_failed(job) || (job_holds_quota(job) && !job->cancelling));
}

static const char ENDED[] = "has already ended";

static int choose(const call *self, job_choice choice, berth_integers *ids, berth_error *err) {
    const ledger *books = self->ledger;
    const char *only = permit_only_user(&self->who);
    berth_job_filter own = choice.matching ? *choice.matching : (berth_job_filter){0};
    if (only && own.user && !g_str_equal(own.user, only))
        return berth_fail_as(err, "denied", "user %s may choose only among their own jobs", only);
    if (only) own.user = only;
    if (choice.matching) choice.matching = &own;
    if (permit_jobs(&self->who, books->state, choice.named, err)) return -1;
    return select_jobs(&(view_context){books->state, books->now, books->scratch, NULL}, &choice, ids,
                       &((berth_reply_done *)self->reply)->matched, err);
}

int jobs_cancel(const call *self, berth_error *err) {
    const berth_request_job_cancel *request = self->body;
    berth_integers ids = {0};
    if (choose(self, (job_choice){&request->jobs, request->matching, is_live, is_live, NULL}, &ids, err)) return -1;
    if (request->exit_code.set) ledger_dismiss(self->ledger, &ids, request->exit_code.value);
    return ledger_cancel(self->ledger, &ids, call_warnings(self), err);
}

int jobs_hold(const call *self, berth_error *err) {
    const berth_request_job_hold *request = self->body;
    berth_integers ids = {0};
    if (choose(self, (job_choice){&request->jobs, request->matching, is_live, is_live, ENDED}, &ids, err)) return -1;
    return ledger_hold(self->ledger, &ids, true, !permit_only_user(&self->who), err);
}

int jobs_release(const call *self, berth_error *err) {
    const berth_request_job_release *request = self->body;
    berth_integers ids = {0};
    if (choose(self, (job_choice){&request->jobs, request->matching, is_live, is_held, ENDED}, &ids, err)) return -1;
    return ledger_hold(self->ledger, &ids, false, !permit_only_user(&self->who), err);
}

int jobs_requeue(const call *self, berth_error *err) {
    const berth_request_job_requeue *request = self->body;
    const job_choice choice = {&request->jobs, request->matching, has_failed, can_be_requeued, "has no failed task"};
    berth_integers ids = {0};
    const submitter from = call_submitter(self);
    return choose(self, choice, &ids, err) ? -1 : ledger_requeue(self->ledger, &ids, &from, call_warnings(self), err);
}

int jobs_prioritize(const call *self, berth_error *err) {
    const berth_request_job_prioritize *request = self->body;
    berth_integers ids = {0};
    if (choose(self, (job_choice){&request->jobs, NULL, is_live, is_live, ENDED}, &ids, err) ||
        permit_priority(&self->who, self->ledger->state, request->priority, self->ledger->scratch, err))
        return -1;
    return ledger_prioritize(self->ledger, &ids, request->priority, !permit_only_user(&self->who), err);
}

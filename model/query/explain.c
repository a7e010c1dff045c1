/* Puts a job's explanation together from its parts. */
#include "model/query/explain.h"

static void explain_wait(const view_context *at, berth_job *job, berth_reply_explanation *reply) {
    subject self = {.job = job, .queue = job_home(job), .state = at->state, .arena = at->arena, .now = at->now};
    if (!self.queue) {
        reply->estimate = "never";
        BERTH_PUSH(self.arena, reply->notes, "it can start only once its queue is defined");
        return;
    }
    size_t mark = berth_trial_mark(self.state);
    berth_trial_remove(job);
    state_foresee(self.state, self.now, false);
    explain_forecast(&self);
    reply->verdicts = explain_flavors(&self);
    explain_start(&self, reply);
    if (!job->held && explain_outlasts_flavors(&self, &reply->verdicts))
        reply->reason = berth_job_wants(job)->time_limit || berth_job_wants(job)->checkpoints
                            ? "no flavor lasts long enough"
                            : "no flavor lasts long enough for a job without a time limit";
    berth_trial_undo(self.state, mark);
}

void view_prospects(const view_context *self, berth_job *job, berth_reply_explanation *reply) {
    const berth_queue *queue = berth_job_queue(job);
    reply->queue = queue ? queue->spec->name : "";
    reply->state = job->status;
    if (job->status == BERTH_JOB_STATE_PENDING) explain_wait(self, job, reply);
    if (job->status == BERTH_JOB_STATE_PROVISIONING) explain_machines(job, self->arena, &reply->notes);
}

int view_explanation(const view_context *self, const berth_request_job_explain *request, berth_reply_explanation *reply,
                     berth_error *err) {
    if (request->submission) return berth_fail(err, "a plugin's state cannot answer a dry run; use berth_request");
    berth_job *job = lookup_job(self->state, request->job, err);
    if (!job) return -1;
    outlook at = outlook_new(self->state, self->now, self->arena);
    const char *reason = view_reason(&at, job);
    *reply = (berth_reply_explanation){.job = job->id,
                                       .name = job->name,
                                       .reason = reason               ? reason
                                                 : job_has_ended(job) ? "it has ended"
                                                                      : "it has what it asked for",
                                       .evicted_by = job->rare->evicted_by,
                                       .eviction = job->rare->eviction};
    view_prospects(self, job, reply);
    return 0;
}

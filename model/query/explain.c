/* Puts a job's explanation together from its parts. */
#include "model/query/explain.h"

#include <inttypes.h>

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

static void note_retries(const berth_job *job, berth_arena *arena, berth_strings *notes) {
    const berth_history *history = job_history(job);
    if (history->retried)
        BERTH_PUSH(arena, *notes,
                   berth_format(arena, "it has used %" PRId64 " of its %" PRId64 " retries", history->retried,
                                job->rare->conditions->retry->most));
    for (uint32_t i = 0; job->status == BERTH_JOB_STATE_PENDING && i < history->shuns.count; i++)
        BERTH_PUSH(arena, *notes,
                   berth_format(arena, "it keeps off node %s, where it failed, while others could run it",
                                history->shuns.items[i]));
}

static void speak_for_array(outlook *at, const job_array *array, const berth_job *task,
                            berth_reply_explanation *reply) {
    const berth_job_view whole = view_array(at, array);
    const berth_array *counts = &array->counts;
    reply->job = whole.id;
    reply->state = whole.state;
    if (whole.reason) reply->reason = whole.reason;
    BERTH_PUSH(at->arena, reply->notes,
               berth_format(at->arena,
                            "this is about its task %" PRId64 "; of all %" PRId64 ", %" PRId64 " wait, %" PRId64
                            " run and %" PRId64 " have ended",
                            task->rare->task.index, counts->size, counts->pending, counts->running,
                            counts->size - counts->pending - counts->running));
}

int view_explanation(const view_context *self, const berth_request_job_explain *request, berth_reply_explanation *reply,
                     berth_error *err) {
    if (request->submission) return berth_fail(err, "a plugin's state cannot answer a dry run; use berth_request");
    const job_array *array = array_find(self->state, request->job);
    berth_job *job =
        array ? (berth_job *)view_spokesman(self->state, array) : lookup_job(self->state, request->job, err);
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
    note_retries(job, self->arena, &reply->notes);
    if (array) speak_for_array(&at, array, job, reply);
    return 0;
}

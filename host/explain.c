/* Answers request.job.explain. A dry run explains a job that exists only for the length of the call: it joins no line,
 * emits no event and uses up no id. */
#include "host/explain.h"

static void explain_wait(const ledger *books, berth_job *job, berth_reply_explanation *reply) {
    subject self = {
        .job = job, .queue = job->shape->queue, .state = books->state, .arena = books->scratch, .now = books->now};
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
        reply->reason = job->shape->spec->time_limit || job->shape->spec->checkpoints
                            ? "no flavor lasts long enough"
                            : "no flavor lasts long enough for a job without a time limit";
    berth_trial_undo(self.state, mark);
}

static void describe(const ledger *books, berth_job *job, berth_reply_explanation *reply) {
    const berth_queue *queue = berth_job_queue(job);
    reply->queue = queue ? queue->spec->name : "";
    reply->state = job->status;
    if (job->status == BERTH_JOB_STATE_PENDING) explain_wait(books, job, reply);
    if (job->status == BERTH_JOB_STATE_PROVISIONING) explain_machines(job, books->scratch, &reply->notes);
}

static const char *rehearsed_reason(const berth_reply_explanation *reply, berth_arena *arena) {
    if (g_str_equal(reply->estimate, "now")) return "it would be admitted";
    if (reply->reason) return berth_format(arena, "it would wait: %s", reply->reason);
    for (uint32_t i = 0; i < reply->verdicts.count; i++)
        if (!g_str_equal(reply->verdicts.items[i]->limit, "none"))
            return berth_format(arena, "it would wait: %s", reply->verdicts.items[i]->detail);
    return "it would wait, although there is room";
}

static int rehearse(ledger *books, const berth_request_job_explain *request, berth_reply_explanation *reply,
                    berth_error *err) {
    berth_submission *wanted = request->submission;
    if (ledger_vet(books, wanted, request->ignore_image, err)) return -1;
    berth_job_id last = books->state->last_job;
    berth_job *job = job_new(books->state, last + 1, wanted->spec);
    job->priority = wanted->priority.value;
    job->queued = books->now;
    job->held = wanted->held;
    describe(books, job, reply);
    /* The verdicts point into the job's spec, which goes with it. */
    reply->name = wanted->name;
    reply->reason = rehearsed_reason(reply, books->scratch);
    *reply = *(berth_reply_explanation *)codec_copy(books->scratch, &codec_reply_explanation, reply);
    job_free(job);
    books->state->last_job = last;
    if (wanted->copies > 1) BERTH_PUSH(books->scratch, reply->notes, "this is about the first of the copies");
    return 0;
}

int explain_job(ledger *books, const berth_request_job_explain *request, berth_reply_explanation *reply,
                berth_error *err) {
    if (!request->job == !request->submission) return berth_fail(err, "give either a job or a submission");
    if (request->submission) return rehearse(books, request, reply, err);
    berth_job *job = ledger_job(books, request->job, err);
    if (!job) return -1;
    const char *reason = view_reason(job, books->now, books->scratch);
    *reply = (berth_reply_explanation){.job = job->id,
                                       .name = job->name,
                                       .reason = reason               ? reason
                                                 : job_has_ended(job) ? "it has ended"
                                                                      : "it has what it asked for",
                                       .evicted_by = job->evicted_by,
                                       .eviction = job->eviction};
    describe(books, job, reply);
    return 0;
}

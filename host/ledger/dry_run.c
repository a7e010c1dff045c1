/* Explains a job that exists only for the length of the call: it joins no line, emits no event and uses up no id. */
#include "host/ledger/rules.h"

static const char *rehearsed_reason(const berth_reply_explanation *reply, berth_arena *arena) {
    if (g_str_equal(reply->estimate, "now")) return "it would be admitted";
    if (reply->reason) return berth_format(arena, "it would wait: %s", reply->reason);
    for (uint32_t i = 0; i < reply->verdicts.count; i++)
        if (!g_str_equal(reply->verdicts.items[i]->limit, "none"))
            return berth_format(arena, "it would wait: %s", reply->verdicts.items[i]->detail);
    return "it would wait, although there is room";
}

static void rehearse_conditions(const ledger *self, berth_job *job, const berth_submission *wanted) {
    berth_job_extras extras = {.conditions = &(berth_conditions){.after = wanted->after, .begin = wanted->begin}};
    for (uint32_t i = 0; i < wanted->after.count; i++)
        extras.dependent |= dependency_judge(self->state, wanted->after.items[i]) != DEPENDENCY_MET;
    job_set_extras(job, &extras);
    if (wanted->begin > self->now) job_rare(job)->not_before = wanted->begin;
}

static void foretell_breach(const ledger *self, const berth_submission *wanted, berth_reply_explanation *reply) {
    for (uint32_t i = 0; i < wanted->after.count; i++) {
        if (dependency_judge(self->state, wanted->after.items[i]) != DEPENDENCY_BROKEN) continue;
        reply->estimate = "never";
        reply->reason = berth_format(self->scratch, "it would fail: %s",
                                     dependency_breach(self->state, wanted->after.items[i], self->scratch));
        return;
    }
}

int ledger_dry_run(ledger *self, const berth_request_job_explain *request, const submitter *from,
                   berth_reply_explanation *reply, berth_error *err) {
    berth_submission *wanted = request->submission;
    const berth_request_job_submit as_submitted = {.submissions = {&wanted, 1, 0},
                                                   .ignore_image = request->ignore_image};
    if (vet_request(self, &as_submitted, from, &(berth_strings){0}, err)) return -1;
    berth_job_id last = self->state->last_job;
    berth_job *job = job_new(self->state, last + 1, wanted->name, wanted->spec);
    job->user = from->user;
    if (lane_mistakes_owner(job->shape->lane)) bounds_name_owner(job);
    rehearse_conditions(self, job, wanted);
    job->priority = wanted->priority.value;
    job->queued = self->now;
    job->held = wanted->held;
    view_prospects(&(view_context){self->state, self->now, self->scratch, NULL}, job, reply);
    if (!reply->reason) reply->reason = view_restraint(job, self->scratch);
    reply->name = wanted->name;
    reply->reason = rehearsed_reason(reply, self->scratch);
    foretell_breach(self, wanted, reply);
    /* The verdicts point into the job's spec, which goes with it. */
    *reply = *(berth_reply_explanation *)codec_copy(self->scratch, &codec_reply_explanation, reply);
    job_free(job);
    self->state->last_job = last;
    if (submission_copies(wanted) > 1)
        BERTH_PUSH(self->scratch, reply->notes,
                   wanted->array ? "this is about the first task" : "this is about the first of the copies");
    return 0;
}

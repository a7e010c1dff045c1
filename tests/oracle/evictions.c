/* Gives a job the turn that the screen has spared it: the host's own assigner and preemptor are asked about it, and
 * their answers are taken off the bus before the host sees them. */
#include "model/round/visit.h"
#include "tests/oracle/run.h"

static channel *stage_named(const run *self, const char *name) {
    const GPtrArray *members = self->host->plugins->hosted;
    for (guint i = 0; i < members->len; i++) {
        const hosted *each = members->pdata[i];
        if (g_str_equal(each->setting.name, name)) return each->local;
    }
    fail(self, "there is no plugin %s", name);
}

/* Returns the one message that the stage sends in answer. */
static berth_event ask(const run *self, const char *name, berth_event question) {
    channel *asked = stage_named(self, name);
    wire_message message;
    berth_error err;
    runtime_call(asked->local, question.topic, question.body);
    if (!wire_receive(asked->socket, false, &message)) fail(self, "%s gives no answer", name);
    asked->taken++;
    void *body = wire_body(&message, self->host->ledger->scratch, &err);
    if (!body || !codec_is_round(message.topic)) fail(self, "%s fails to answer", name);
    const berth_event answer = {message.topic, berth_copy(self->host->ledger->scratch, message.topic, body)};
    wire_close(&message);
    return answer;
}

static const berth_proposal *proposal_for(run *self, const berth_job *job) {
    const ledger *books = self->host->ledger;
    berth_stamp stamp = {.epoch = books->state->epoch, .try_ = self->tally.turns};
    stamp.seq = books->state->seq;
    stamp.now = books->now;
    berth_round_heads heads = {.stamp = &stamp};
    BERTH_ADD(books->scratch, heads.heads)->job = job->id;
    berth_event answer = ask(self, "flavor-assigner", (berth_event){BERTH_ROUND_HEADS, &heads});
    for (; answer.topic == BERTH_ROUND_SEARCH; self->tally.searches++)
        answer = ask(self, "flavor-assigner", ask(self, "preemptor", answer));
    return ((const berth_round_proposals *)answer.body)->proposals.items[0];
}

/* A parked job gets one turn at evicting for each wake of its tree. What is admitted or booked after the wake can give
 * it victims, which it takes at the next, provided that the bounds let it through. */
static bool awaits_next_wake(const run *self, outlook *at, const berth_job *job) {
    const least_need need = need_of(job);
    return job->twins->parked && self->rearranged >= tree_woken(job_home(job)->tree) &&
           need_might_evict(at, &need, HEED_RIVALS, NULL);
}

void evictions_check(run *self, berth_job *job) {
    const ledger *books = self->host->ledger;
    const berth_proposal *proposal = proposal_for(self, job);
    if (!proposal->victims.count) return;
    visit_round round = {
        .state = books->state, .arena = books->scratch, .at = outlook_new(books->state, books->now, books->scratch)};
    berth_bid bid = {.job = job, .queue = job_home(job), .proposal = proposal};
    berth_error err;
    berth_cause cause = BERTH_CAUSE_OTHER;
    if (berth_job_demand(job, &proposal->pod_sets, books->scratch, &bid.demand, &err)) fail(self, "%s", err.message);
    if (visit_obstacle(&round, &bid, &(berth_assignment_list){0}, &cause)) return;
    self->tally.late_evictions++;
    if (awaits_next_wake(self, &round.at, job)) return;
    fail(self, "job %" PRId64 " could evict job %" PRId64 " and %u more, but waits: %s", job->id,
         proposal->victims.items[0]->job, proposal->victims.count - 1, view_reason(&round.at, job));
}

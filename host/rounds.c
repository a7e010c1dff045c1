/* Drives rounds, one at a time. The state does not change while one is open, so every stage sees the same. */
#include "host/loop.h"

#include <inttypes.h>

berth_topic rounds_missing_stage(const host *self) {
    static const berth_topic stages[] = {BERTH_ROUND_OPEN, BERTH_ROUND_HEADS, BERTH_ROUND_SEARCH,
                                         BERTH_ROUND_PROPOSALS};
    for (size_t i = 0; i < G_N_ELEMENTS(stages); i++)
        if (!hub_serves(self->hub, stages[i])) return stages[i];
    return BERTH_NO_TOPIC;
}

bool rounds_due(const host *self) {
    const berth_state *state = self->ledger->state;
    return self->started && !self->rounds.open && state->in_line && state->changed > self->rounds.since &&
           !rounds_missing_stage(self);
}

void rounds_open(host *self) {
    enum { MOST_DOUBLINGS = 4 };
    rounds *round = &self->rounds;
    const berth_state *state = self->ledger->state;
    round->stamp = (berth_stamp){.epoch = state->epoch,
                                 .round = round->completed + 1,
                                 .try_ = round->stamp.try_,
                                 .seq = state->seq,
                                 .now = MAX(self->ledger->now, state->time)};
    round->open = true;
    /* A round that is slow rather than lost gets longer each time. */
    round->deadline =
        monotonic_now() + (self->ledger->settings->round_timeout << MIN(round->stamp.try_, MOST_DOUBLINGS));
    g_autoptr(GBytes) body =
        wire_encode(BERTH_ROUND_OPEN, &(berth_round_open){.stamp = &round->stamp, .since = round->since}, CODEC_SPARSE);
    hub_forward(self->hub, BERTH_ROUND_OPEN, body);
}

static int conclude(host *self, wire_message *message, berth_error *err) {
    rounds *round = &self->rounds;
    const berth_round_decisions *decisions = wire_body(message, self->ledger->scratch, err);
    if (!decisions) return -1;
    if (!round->open || !berth_same_round(decisions->stamp, &round->stamp)) return 0;
    ledger_decide(self->ledger, decisions);
    *round = (rounds){.since = round->stamp.seq, .completed = round->completed + 1};
    host_commit(self);
    return 0;
}

int rounds_take(host *self, const peer *from, wire_message *message, berth_error *err) {
    if (!from || from->kind != BERTH_PLUGIN_KIND_DECIDES || message->topic == BERTH_ROUND_OPEN)
        return berth_fail_as(err, "denied", "%s cannot be sent by this peer", codec_topics[message->topic].name);
    if (!self->rounds.open) return 0;
    g_autoptr(GBytes) body = g_bytes_new(zmq_msg_data(&message->body), zmq_msg_size(&message->body));
    hub_forward(self->hub, message->topic, body);
    return message->topic == BERTH_ROUND_DECISIONS ? conclude(self, message, err) : 0;
}

bool rounds_expire(host *self) {
    rounds *round = &self->rounds;
    if (!round->open || (monotonic_now() < round->deadline && !rounds_missing_stage(self))) return false;
    wire_log("berth", "round %" PRId64 " got no result, and will be run again", round->stamp.round);
    round->open = false;
    round->stamp.try_++;
    return true;
}

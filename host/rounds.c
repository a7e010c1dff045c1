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
    return self->started && !self->rounds.open && !self->rounds.deadline && state->in_line &&
           state->changed > self->rounds.since && !rounds_missing_stage(self);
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
    hub_forward(self->hub, BERTH_ROUND_OPEN, body, true);
}

static void conclude(host *self, const berth_round_decisions *decisions) {
    rounds *round = &self->rounds;
    state_foresee(self->ledger->state, round->stamp.now, false);
    ledger_decide(self->ledger, decisions);
    g_bytes_unref(round->unplaced);
    *round = (rounds){.since = round->stamp.seq, .completed = round->completed + 1};
    host_commit(self);
}

static bool has_places(const berth_round_decisions *decisions) {
    for (uint32_t i = 0; i < decisions->admissions.count; i++)
        for (uint32_t k = 0; k < decisions->admissions.items[i]->pod_sets.count; k++)
            if (decisions->admissions.items[i]->pod_sets.items[k]->places.count) return true;
    return false;
}

static int take_decisions(host *self, wire_message *message, GBytes *body, berth_error *err) {
    rounds *round = &self->rounds;
    const berth_round_decisions *decisions = wire_body(message, self->ledger->scratch, err);
    if (!decisions) return -1;
    if (round->unplaced || !berth_same_round(decisions->stamp, &round->stamp)) return 0;
    /* A placer that has failed a round is left out of its next try: the decisions have places that work. */
    bool to_placer = has_places(decisions) && hub_serves(self->hub, BERTH_ROUND_DECISIONS) && !round->stamp.try_;
    hub_forward(self->hub, BERTH_ROUND_DECISIONS, body, to_placer);
    if (to_placer)
        round->unplaced = g_bytes_ref(body);
    else
        conclude(self, decisions);
    return 0;
}

/* Only the places are taken from the placer, so it can neither drop a job nor add one. */
static void adopt_places(berth_admission *decided, const berth_admission *placed) {
    for (uint32_t i = 0; placed->job == decided->job && i < MIN(decided->pod_sets.count, placed->pod_sets.count); i++)
        decided->pod_sets.items[i]->places = placed->pod_sets.items[i]->places;
}

static int take_placements(host *self, wire_message *message, berth_error *err) {
    rounds *round = &self->rounds;
    berth_arena *arena = self->ledger->scratch;
    const berth_round_placements *placements = wire_body(message, arena, err);
    if (!placements) return -1;
    if (!round->unplaced || !berth_same_round(placements->stamp, &round->stamp)) return 0;
    const berth_round_decisions *decisions = codec_decode(
        arena, &codec_round_decisions, g_bytes_get_data(round->unplaced, NULL), g_bytes_get_size(round->unplaced), err);
    if (!decisions) return -1;
    for (uint32_t i = 0; i < MIN(decisions->admissions.count, placements->admissions.count); i++)
        adopt_places(decisions->admissions.items[i], placements->admissions.items[i]);
    conclude(self, decisions);
    return 0;
}

int rounds_take(host *self, const peer *from, wire_message *message, berth_error *err) {
    if (!from || from->standby || from->kind != BERTH_PLUGIN_KIND_DECIDES || message->topic == BERTH_ROUND_OPEN)
        return berth_fail_as(err, "denied", "%s cannot be sent by this peer", codec_topics[message->topic].name);
    if (!self->rounds.open) return 0;
    g_autoptr(GBytes) body = g_bytes_new(zmq_msg_data(&message->body), zmq_msg_size(&message->body));
    if (message->topic == BERTH_ROUND_DECISIONS) return take_decisions(self, message, body, err);
    hub_forward(self->hub, message->topic, body, true);
    return message->topic == BERTH_ROUND_PLACEMENTS ? take_placements(self, message, err) : 0;
}

static void give_up(rounds *round, berth_time pause_until) {
    round->open = false;
    round->deadline = pause_until;
    round->stamp.try_++;
    g_clear_pointer(&round->unplaced, g_bytes_unref);
}

void rounds_fail(host *self) {
    enum { FIRST_PAUSE_MS = 10, MOST_DOUBLINGS = 9 };
    if (self->rounds.open)
        give_up(&self->rounds, monotonic_now() + (FIRST_PAUSE_MS << MIN(self->rounds.stamp.try_, MOST_DOUBLINGS)));
}

bool rounds_expire(host *self) {
    rounds *round = &self->rounds;
    if (!round->open && monotonic_now() >= round->deadline) round->deadline = 0;
    if (!round->open || (monotonic_now() < round->deadline && !rounds_missing_stage(self))) return false;
    wire_log("berth", "round %" PRId64 " got no result, and will be run again", round->stamp.round);
    give_up(round, 0);
    return true;
}

void rounds_close(host *self) { g_bytes_unref(self->rounds.unplaced); }

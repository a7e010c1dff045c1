/* Drives rounds, one at a time. The state does not change while one is open, so every stage sees the same. */
#include "base/log.h"
#include "host/rounds/scans.h"
#include "host/serve/host.h"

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
    if (self->rounds.open) return crew_is_broken(self->rounds.crew) && !rounds_missing_stage(self);
    return self->started && !self->rounds.deadline && state->in_line &&
           (state->changed > self->rounds.since || self->rounds.scanning) && !rounds_missing_stage(self);
}

static void end_try(rounds *round, berth_time pause_until) {
    round->open = false;
    round->deadline = pause_until;
    crew_dismiss(round->crew);
    relay_clear(round->relay);
    g_clear_pointer(&round->division, division_free);
    round->unplaced = NULL;
    berth_arena_clear(round->arena);
}

static void give_up(rounds *round, berth_time pause_until) {
    end_try(round, pause_until);
    round->stamp.try_++;
}

static void back_off(rounds *round) {
    enum { FIRST_PAUSE_MS = 10, MOST_DOUBLINGS = 9 };
    give_up(round, monotonic_now() + (FIRST_PAUSE_MS << MIN(round->stamp.try_, MOST_DOUBLINGS)));
}

/* By then a replica that is really frozen has been ended or dropped. */
static berth_time end_of_suspicion(const host *self) {
    enum { GRACE_MS = 5 * WIRE_HEARTBEAT_MS };
    return berth_add(monotonic_now() + GRACE_MS, self->ledger->settings->plugin_timeout);
}

static void abandon(rounds *round, const char *cause) {
    log_at(BERTH_LOG_WARNING, "berth", "round %" PRId64 " %s, and will be run again", round->stamp.round, cause);
    give_up(round, 0);
}

/* Returns whether any stage has replicas. */
static bool gather_crew(host *self) {
    rounds *round = &self->rounds;
    if (!round->crew) {
        round->crew = crew_new(self->hub);
        round->relay = relay_new(self->hub, round->crew);
        round->scans = scans_new();
        round->arena = berth_arena_new();
    }
    bool shared = false;
    for (stage each = 0; each < STAGE_PLACE; each++) shared |= crew_gather(round->crew, each) > 1;
    return shared;
}

/* Requests that change the state wait for the round's end, so its admissions are bounded. */
static int64_t most_cycles(const host *self) {
    enum { MOST_CYCLES = 32, MOST_ADMISSIONS = 8192 };
    const int64_t lines = MAX(1, MIN(self->ledger->state->in_line, self->ledger->state->queue_count));
    return self->rounds.takes_one_cycle ? 0 : MIN(MOST_CYCLES, MOST_ADMISSIONS / lines);
}

void rounds_open(host *self) {
    enum { MOST_DOUBLINGS = 4 };
    rounds *round = &self->rounds;
    const berth_state *state = self->ledger->state;
    if (round->open) abandon(round, "lost a plugin");
    round->stamp = (berth_stamp){.epoch = state->epoch,
                                 .round = round->completed + 1,
                                 .try_ = round->stamp.try_,
                                 .seq = state->seq,
                                 .now = MAX(self->ledger->now, state->time)};
    round->open = true;
    /* A round that is slow rather than lost gets longer each time. */
    round->deadline =
        monotonic_now() + (self->ledger->settings->round_timeout << MIN(round->stamp.try_, MOST_DOUBLINGS));
    const bool is_shared = gather_crew(self);
    const berth_round_open open = {.stamp = &round->stamp,
                                   .since = round->since,
                                   .cycles = most_cycles(self),
                                   .scans = scans_current(round->scans, state, self->ledger->scratch)};
    g_autoptr(GBytes) body = wire_encode(BERTH_ROUND_OPEN, &open, CODEC_SPARSE);
    if (is_shared)
        round->division = division_open(round->crew, state, &open);
    else
        crew_ask(round->crew, crew_seat(round->crew, STAGE_ORDER, 0), BERTH_ROUND_OPEN, body);
    hub_forward(self->hub, BERTH_ROUND_OPEN, body, false);
}

static void conclude(host *self, const berth_round_decisions *decisions) {
    rounds *round = &self->rounds;
    state_foresee(self->ledger->state, round->stamp.now, false);
    ledger_decide(self->ledger, decisions);
    round->scanning = scans_update(round->scans, self->ledger->state, &decisions->scans);
    end_try(round, 0);
    round->since = round->stamp.seq;
    round->completed++;
    round->stamp = (berth_stamp){0};
    round->skips_placer = false;
    host_commit(self);
}

static bool has_places(const berth_round_decisions *decisions) {
    for (uint32_t i = 0; i < decisions->admissions.count; i++)
        for (uint32_t k = 0; k < decisions->admissions.items[i]->pod_sets.count; k++)
            if (decisions->admissions.items[i]->pod_sets.items[k]->places.count) return true;
    return false;
}

static GBytes *copy_body(wire_message *message) {
    return g_bytes_new(zmq_msg_data(&message->body), zmq_msg_size(&message->body));
}

static int take_decisions(host *self, seat *from, wire_message *message, berth_error *err) {
    rounds *round = &self->rounds;
    if (round->unplaced) return 0;
    const berth_round_decisions *decisions = wire_body(message, round->arena, err);
    if (!decisions) return -1;
    if (!berth_same_round(decisions->stamp, &round->stamp)) return 0;
    if (round->division && !(decisions = division_take(round->division, from, decisions))) return 0;
    g_autoptr(GBytes) body =
        round->division ? wire_encode(BERTH_ROUND_DECISIONS, decisions, CODEC_SPARSE) : copy_body(message);
    hub_forward(self->hub, BERTH_ROUND_DECISIONS, body, false);
    if (round->skips_placer || !has_places(decisions) || !crew_gather(round->crew, STAGE_PLACE)) {
        conclude(self, decisions);
        return 0;
    }
    /* Each place narrows the next, so a round has one placer, and replicas take turns. */
    round->unplaced = decisions;
    crew_ask(round->crew, crew_seat(round->crew, STAGE_PLACE, (uint64_t)round->stamp.round), BERTH_ROUND_DECISIONS,
             body);
    return 0;
}

/* Only the places are taken from the placer, so it can neither drop a job nor add one. */
static void adopt_places(berth_admission *decided, const berth_admission *placed) {
    for (uint32_t i = 0; placed->job == decided->job && i < MIN(decided->pod_sets.count, placed->pod_sets.count); i++)
        decided->pod_sets.items[i]->places = placed->pod_sets.items[i]->places;
}

static int take_placements(host *self, wire_message *message, berth_error *err) {
    rounds *round = &self->rounds;
    const berth_round_placements *placements = wire_body(message, self->ledger->scratch, err);
    if (!placements) return -1;
    if (!round->unplaced || !berth_same_round(placements->stamp, &round->stamp)) return 0;
    const berth_round_decisions *decisions = round->unplaced;
    for (uint32_t i = 0; i < MIN(decisions->admissions.count, placements->admissions.count); i++)
        adopt_places(decisions->admissions.items[i], placements->admissions.items[i]);
    g_autoptr(GBytes) body = copy_body(message);
    hub_forward(self->hub, BERTH_ROUND_PLACEMENTS, body, false);
    conclude(self, decisions);
    return 0;
}

/* A stage asks the one after it, and answers the one before. */
typedef struct {
    stage from, to;
} route;

static route route_of(berth_topic topic) {
    switch (topic) {
    case BERTH_ROUND_HEADS: return (route){STAGE_ORDER, STAGE_ASSIGN};
    case BERTH_ROUND_SEARCH: return (route){STAGE_ASSIGN, STAGE_PREEMPT};
    case BERTH_ROUND_VICTIMS: return (route){STAGE_PREEMPT, STAGE_ASSIGN};
    case BERTH_ROUND_PROPOSALS: return (route){STAGE_ASSIGN, STAGE_ORDER};
    case BERTH_ROUND_DECISIONS: return (route){STAGE_ORDER, STAGE_PLACE};
    default: return (route){STAGE_PLACE, STAGES};
    }
}

/* Between single plugins a message need not even be decoded: they tell a late one by its stamp themselves. */
static void pass_on(host *self, route way, wire_message *message) {
    g_autoptr(GBytes) body = copy_body(message);
    seat *to = crew_seat(self->rounds.crew, way.to, 0);
    if (way.to > way.from)
        crew_ask(self->rounds.crew, to, message->topic, body);
    else
        hub_send(self->hub, to->channel, message->topic, body, NULL);
    hub_forward(self->hub, message->topic, body, false);
}

static int take_relayed(host *self, seat *sender, route way, wire_message *message, berth_error *err) {
    rounds *round = &self->rounds;
    int failed = way.to > way.from
                     ? relay_question(round->relay, self->ledger->state, &round->stamp, sender, way.to, message, err)
                     : relay_answer(round->relay, sender, message, err);
    if (!failed) return 0;
    log_at(BERTH_LOG_WARNING, "berth", "refused %s: %s", codec_topics[message->topic].name, err->message);
    crew_suspect(round->crew, sender, end_of_suspicion(self));
    back_off(round);
    return -1;
}

int rounds_take(host *self, const peer *from, wire_message *message, berth_error *err) {
    rounds *round = &self->rounds;
    if (!from || from->standby || from->kind != BERTH_PLUGIN_KIND_DECIDES || message->topic == BERTH_ROUND_OPEN)
        return berth_fail_as(err, "denied", "%s cannot be sent by this peer", codec_topics[message->topic].name);
    if (round->crew) crew_trust(round->crew, from);
    route way = route_of(message->topic);
    seat *sender = round->open ? crew_find(round->crew, way.from, from) : NULL;
    if (!sender) return 0;
    if (message->topic == BERTH_ROUND_DECISIONS) return take_decisions(self, sender, message, err);
    if (message->topic == BERTH_ROUND_PLACEMENTS) return take_placements(self, message, err);
    if (round->division) return take_relayed(self, sender, way, message, err);
    pass_on(self, way, message);
    return 0;
}

static void blame(host *self) {
    rounds *round = &self->rounds;
    berth_time until = end_of_suspicion(self);
    for (stage each = 0; round->division && each < STAGE_PLACE; each++) crew_blame(round->crew, each, until);
    if (round->unplaced) round->skips_placer = !crew_blame(round->crew, STAGE_PLACE, until);
}

void rounds_fail(host *self) {
    if (!self->rounds.open) return;
    blame(self);
    back_off(&self->rounds);
}

bool rounds_expire(host *self) {
    rounds *round = &self->rounds;
    bool late = monotonic_now() >= round->deadline;
    if (!round->open && late) round->deadline = 0;
    if (!round->open || (!late && !crew_is_broken(round->crew) && !rounds_missing_stage(self))) return false;
    if (late) blame(self);
    abandon(round, late ? "got no result" : "lost a plugin");
    return true;
}

void rounds_close(host *self) {
    if (!self->rounds.crew) return;
    end_try(&self->rounds, 0);
    g_tree_destroy(self->rounds.scans);
    berth_arena_free(self->rounds.arena);
    relay_free(self->rounds.relay);
    crew_free(self->rounds.crew);
}

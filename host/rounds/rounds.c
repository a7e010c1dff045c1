/* Drives rounds, one at a time. The state does not change while one is open, so every stage sees the same. */
#include "host/rounds/rounds.h"
#include "base/log.h"
#include "host/rounds/division.h"
#include "host/rounds/inquest.h"
#include "host/rounds/placing.h"
#include "host/rounds/relay.h"
#include "host/rounds/scans.h"

#include <inttypes.h>

void rounds_init(rounds *self) {
    self->seating = seating_new(self->hub);
    self->relay = relay_new(self->hub, self->seating);
    self->scans = scans_new();
    self->arena = berth_arena_new();
    self->inquest = inquest_new();
    self->shadows = shadows_new();
}

bool rounds_due(const rounds *self) {
    const berth_state *state = self->hub->state;
    return !self->open && !self->deadline && state->in_line && (state->changed > self->since || self->scanning) &&
           !hub_missing_stage(self->hub);
}

static void end_try(rounds *self, berth_time pause_until) {
    self->open = self->is_overtaken = false;
    self->deadline = pause_until;
    seating_dismiss(self->seating);
    relay_clear(self->relay);
    g_clear_pointer(&self->division, division_free);
    self->unplaced = NULL;
    berth_arena_clear(self->arena);
}

static void give_up(rounds *self, berth_time pause_until) {
    end_try(self, pause_until);
    self->stamp.try_++;
}

static berth_time pause_after_failure(rounds *self) {
    enum { FIRST_PAUSE_MS = 10, MOST_DOUBLINGS = 9 };
    self->failures++;
    return monotonic_now() + (FIRST_PAUSE_MS << MIN(self->failures - 1, MOST_DOUBLINGS));
}

static const char *post_of(const rounds *self, stage which) {
    return seating_size(self->seating, which) ? seating_seat(self->seating, which, 0)->post : "unknown";
}

/* Ends a try that `post` has failed, and sets aside the job that is to blame, if that is known. */
static void fail_try(rounds *self, const char *post, const char *cause, berth_job_id job, berth_time pause_until) {
    enum { MOST_STRIKES = 5 };
    self->culprit = post;
    g_autofree char *reason = g_strdup_printf("plugin \"%s\" fails on it: %.500s", post, cause);
    replace_text(&self->fault, cause);
    give_up(self, job ? 0 : pause_until);
    if (job) {
        log_at(BERTH_LOG_ERROR, "berth", "job %" PRId64 " is set aside: %s", job, reason);
        self->sideline(self->context, job, reason);
        self->failures = 0;
        self->inquest->strikes++;
    }
    if (self->inquest->strikes < MOST_STRIKES) return;
    self->inquest->strikes = 0;
    self->give_up_on(self->context, post);
}

/* By then a replica that is really frozen has been ended or dropped. */
static berth_time end_of_suspicion(const rounds *self) {
    enum { GRACE_MS = 5 * WIRE_HEARTBEAT_MS };
    return berth_add(monotonic_now() + GRACE_MS, self->settings->plugin_timeout);
}

/* Returns whether any stage has replicas. */
static bool seat_stages(rounds *self) {
    bool shared = false;
    for (stage each = 0; each < STAGE_PLACE; each++) shared |= seating_gather(self->seating, each) > 1;
    return shared;
}

/* Requests that change the state wait for the round's end, so its admissions are bounded. */
static int64_t most_cycles(const rounds *self) {
    enum { MOST_CYCLES = 32, MOST_ADMISSIONS = 8192 };
    const int64_t lines = MAX(1, MIN(self->hub->state->in_line, self->hub->state->queue_count));
    return self->takes_one_cycle ? 0 : MIN(MOST_CYCLES, MOST_ADMISSIONS / lines);
}

void rounds_open(rounds *self, berth_time now) {
    enum { MOST_DOUBLINGS = 4 };
    const berth_state *state = self->hub->state;
    self->stamp = (berth_stamp){.epoch = state->epoch,
                                .round = self->completed + 1,
                                .try_ = self->stamp.try_,
                                .seq = state->seq,
                                .now = MAX(now, state->time)};
    self->open = true;
    self->opened_at = monotonic_now();
    const berth_integers only = inquest_only(self->inquest);
    /* A round that is slow rather than lost gets longer each time. */
    self->deadline =
        self->opened_at + (self->settings->round_timeout << MIN(self->failures, only.count ? 1 : MOST_DOUBLINGS));
    const bool is_shared = seat_stages(self);
    const berth_round_open open = {.stamp = &self->stamp,
                                   .since = self->since,
                                   .bounds = &(berth_round_bounds){.cycles = most_cycles(self), .only = only},
                                   .scans = scans_current(self->scans, state, self->arena)};
    g_autoptr(GBytes) body = wire_encode(BERTH_ROUND_OPEN, &open, CODEC_SPARSE);
    if (is_shared)
        self->division = division_open(self->seating, state, &open);
    else
        seating_ask(self->seating, seating_seat(self->seating, STAGE_ORDER, 0), BERTH_ROUND_OPEN, body);
    hub_share(self->hub, &self->stamp, BERTH_ROUND_OPEN, body);
}

static void conclude(rounds *self, const berth_round_decisions *decisions) {
    berth_error why;
    state_foresee(self->hub->state, self->stamp.now, false);
    const berth_job_id wronged =
        decisions->evictions.count
            ? inquest_wrong_victim(self->hub, &self->stamp, &decisions->evictions, self->arena, &why)
            : 0;
    if (wronged) {
        fail_try(self, post_of(self, STAGE_PREEMPT), why.message, wronged, 0);
        return;
    }
    self->decide(self->context, decisions);
    /* Those who were left out of an inquest's round have yet to have their turn. */
    const bool was_whole = !inquest_only(self->inquest).count;
    self->scanning = !was_whole || scans_update(self->scans, self->hub->state, &decisions->scans);
    inquest_pass(self->inquest, &self->hub->transcript, &self->stamp);
    end_try(self, 0);
    if (was_whole) self->since = self->stamp.seq;
    if (was_whole && self->fault) {
        replace_text(&self->fault, NULL);
        self->culprit = NULL;
    }
    if (self->longest) self->longest = MAX(self->longest / 2, monotonic_now() - self->opened_at);
    self->completed++;
    self->failures = 0;
    self->stamp = (berth_stamp){0};
    self->skips_placer = false;
}

static GBytes *copy_body(wire_message *message) {
    return g_bytes_new(zmq_msg_data(&message->body), zmq_msg_size(&message->body));
}

static int take_decisions(rounds *self, seat *from, wire_message *message, berth_error *err) {
    if (self->unplaced) return 0;
    const berth_round_decisions *decisions = wire_body(message, self->arena, err);
    if (!decisions) return -1;
    if (!berth_same_round(decisions->stamp, &self->stamp)) return 0;
    if (self->division && !(decisions = division_take(self->division, from, decisions))) return 0;
    g_autoptr(GBytes) body =
        self->division ? wire_encode(BERTH_ROUND_DECISIONS, decisions, CODEC_SPARSE) : copy_body(message);
    hub_share(self->hub, &self->stamp, BERTH_ROUND_DECISIONS, body);
    if (self->skips_placer || !placing_is_needed(decisions) || !seating_gather(self->seating, STAGE_PLACE)) {
        conclude(self, decisions);
        return 0;
    }
    self->unplaced = decisions;
    self->placing = placing_open(self->seating, self->hub->state, decisions, body, self->arena);
    return 0;
}

static int take_placements(rounds *self, seat *from, wire_message *message, berth_error *err) {
    const berth_round_placements *part = wire_body(message, self->arena, err);
    if (!part) return -1;
    if (!self->unplaced || !berth_same_round(part->stamp, &self->stamp)) return 0;
    const berth_round_placements *whole = placing_take(self->placing, from, part);
    if (!whole) return 0;
    g_autoptr(GBytes) body =
        whole == part ? copy_body(message) : wire_encode(BERTH_ROUND_PLACEMENTS, whole, CODEC_SPARSE);
    hub_share(self->hub, &self->stamp, BERTH_ROUND_PLACEMENTS, body);
    conclude(self, self->unplaced);
    return 0;
}

/* A stage asks the one after it, and answers the one before. */
typedef struct {
    stage from, to;
} hop;

static hop hop_of(berth_topic topic) {
    switch (topic) {
    case BERTH_ROUND_HEADS: return (hop){STAGE_ORDER, STAGE_ASSIGN};
    case BERTH_ROUND_SEARCH: return (hop){STAGE_ASSIGN, STAGE_PREEMPT};
    case BERTH_ROUND_VICTIMS: return (hop){STAGE_PREEMPT, STAGE_ASSIGN};
    case BERTH_ROUND_PROPOSALS: return (hop){STAGE_ASSIGN, STAGE_ORDER};
    case BERTH_ROUND_DECISIONS: return (hop){STAGE_ORDER, STAGE_PLACE};
    default: return (hop){STAGE_PLACE, STAGES};
    }
}

/* Between single plugins a message need not even be decoded: they tell a late one by its stamp themselves. */
static void pass_on(rounds *self, hop way, wire_message *message) {
    g_autoptr(GBytes) body = copy_body(message);
    seat *to = seating_seat(self->seating, way.to, 0);
    if (way.to > way.from)
        seating_ask(self->seating, to, message->topic, body);
    else
        seating_tell(self->seating, to, message->topic, body);
    hub_share(self->hub, &self->stamp, message->topic, body);
}

static int take_relayed(rounds *self, seat *sender, hop way, wire_message *message, berth_error *err) {
    int failed = way.to > way.from
                     ? relay_question(self->relay, self->hub->state, &self->stamp, sender, way.to, message, err)
                     : relay_answer(self->relay, sender, message, err);
    if (!failed) return 0;
    log_at(BERTH_LOG_WARNING, "berth", "refused %s: %s", codec_topics[message->topic].name, err->message);
    seating_suspect(self->seating, sender, end_of_suspicion(self));
    give_up(self, pause_after_failure(self));
    return -1;
}

int rounds_take(rounds *self, peer *from, wire_message *message, berth_error *err) {
    if (from->part == PEER_SHADOWS) {
        shadows_take(self->shadows, from, message);
        return 0;
    }
    if (from->standby || from->said->kind != BERTH_PLUGIN_KIND_DECIDES)
        return berth_fail_as(err, "denied", "%s cannot be sent by this peer", codec_topics[message->topic].name);
    seating_trust(self->seating, from);
    hop way = hop_of(message->topic);
    seat *sender = self->open ? seating_find(self->seating, way.from, from) : NULL;
    if (!sender) return 0;
    if (sender->told_at) latency_note(&self->hub->latencies[way.from], g_get_monotonic_time() - sender->told_at);
    sender->told_at = 0;
    if (self->is_overtaken) {
        self->longest = monotonic_now() - self->opened_at;
        give_up(self, 0);
        return 0;
    }
    if (message->topic == BERTH_ROUND_DECISIONS) return take_decisions(self, sender, message, err);
    if (message->topic == BERTH_ROUND_PLACEMENTS) return take_placements(self, sender, message, err);
    if (self->division) return take_relayed(self, sender, way, message, err);
    pass_on(self, way, message);
    return 0;
}

static void blame(rounds *self) {
    berth_time until = end_of_suspicion(self);
    for (stage each = 0; self->division && each < STAGE_PLACE; each++) seating_blame(self->seating, each, until);
    if (self->unplaced) self->skips_placer = !seating_blame(self->seating, STAGE_PLACE, until);
}

/* Rounds go on without a placer, so its failures need no inquest. */
static berth_job_id hold_inquest(rounds *self) {
    return self->unplaced ? 0 : inquest_fail(self->inquest, self->hub, &self->stamp, self->arena);
}

void rounds_fail(rounds *self, const peer *from, const char *message) {
    if (from->part == PEER_SHADOWS) shadows_take_fault(self->shadows, from, message);
    if (!self->open && from->part != PEER_SHADOWS) log_at(BERTH_LOG_ERROR, from->said->name, "%s", message);
    if (!self->open || from->part == PEER_SHADOWS) return;
    berth_error why;
    const berth_job_id wronged =
        self->is_overtaken ? 0 : inquest_wrong_victim(self->hub, &self->stamp, NULL, self->arena, &why);
    if (wronged) {
        fail_try(self, post_of(self, STAGE_PREEMPT), why.message, wronged, 0);
        return;
    }
    log_at(BERTH_LOG_ERROR, from->said->name, "%s", message);
    blame(self);
    fail_try(self, from->post, message, hold_inquest(self), pause_after_failure(self));
}

berth_time rounds_until_overtaken(const rounds *self) {
    enum { LEAST_MS = 250 };
    return loop_until(self->opened_at + MAX(LEAST_MS, 2 * self->longest));
}

berth_time rounds_patience(const rounds *self) {
    if (self->open && (seating_is_broken(self->seating) || hub_missing_stage(self->hub))) return 0;
    return self->deadline ? loop_until(self->deadline) : BERTH_NEVER;
}

bool rounds_expire(rounds *self) {
    if (rounds_patience(self) > 0) return false;
    const bool late = monotonic_now() >= self->deadline;
    if (!self->open) {
        self->deadline = 0;
        return false;
    }
    const stage failed = inquest_stage(&self->hub->transcript, &self->stamp);
    log_at(BERTH_LOG_WARNING, "berth", "round %" PRId64 " %s, and will be run again", self->stamp.round,
           late ? "got no result" : "lost a plugin");
    if (late) blame(self);
    /* A plugin that answers no heartbeat either may only be frozen, which says nothing of a job until it is killed. */
    const berth_job_id culprit =
        late && !seating_is_alive(self->seating, failed, self->opened_at) ? 0 : hold_inquest(self);
    self->failures += late;
    fail_try(self, post_of(self, failed), late ? "it does not answer in time" : "it ends or leaves the bus", culprit,
             0);
    return true;
}

void rounds_close(rounds *self) {
    if (!self->seating) return;
    end_try(self, 0);
    g_tree_destroy(self->scans);
    berth_arena_free(self->arena);
    relay_free(self->relay);
    seating_free(self->seating);
    inquest_free(self->inquest);
    shadows_free(self->shadows);
    g_free(self->fault);
}

/* Whether a proposal still fits when its turn comes: in quota, on nodes, and beside the bookings ahead of it. */
#include "model/state.h"
#include "model/visit.h"

#include <inttypes.h>

#define HELD_BACK "starting now would delay"

static const char *shortage(const visit_round *round, const berth_bid *bid) {
    for (uint32_t i = 0; i < bid->demand.count; i++) {
        berth_portion portion = bid->demand.items[i];
        berth_amount available = berth_free(bid->queue, portion.slot);
        if (portion.amount <= available) continue;
        const char *resource = berth_slot_resource(round->state, portion.slot);
        return berth_format(round->arena, "flavor %s: needs %s %s, %s free after the jobs ahead of it",
                            berth_slot_flavor(round->state, portion.slot),
                            berth_amount_text(round->arena, resource, portion.amount), resource,
                            berth_amount_text(round->arena, resource, available));
    }
    return NULL;
}

static void remove_all(const berth_jobs *jobs) {
    for (uint32_t i = 0; i < jobs->count; i++) berth_trial_remove(jobs->items[i]);
}

/* Heads are proposed as if each were alone, so many name the same node. All but the first are placed anew. */
static bool find_places(const visit_round *round, const berth_bid *bid, berth_assignment_list *placed) {
    berth_error ignored;
    *placed = bid->proposal->pod_sets;
    return berth_trial_occupy(bid->job, placed, round->arena, &ignored) == 0 ||
           berth_place_job(bid->job, &bid->proposal->pod_sets, NULL, round->arena, placed);
}

/* A job that is to start now needs nodes that are free now. It may count on the quota of the doomed, for which the
 * ledger makes it wait. A job that evicts looks to when all that are leaving have left. */
static const char *test(const visit_round *round, const berth_bid *bid, const berth_bookings *ahead,
                        berth_assignment_list *placed) {
    const berth_victim_list *victims = &bid->proposal->victims;
    bool on_nodes = berth_needs_places(round->state, &bid->proposal->pod_sets);
    size_t mark = berth_trial_mark(round->state);
    *placed = bid->proposal->pod_sets;
    berth_trial_remove(bid->job);
    for (uint32_t i = 0; i < victims->count; i++)
        berth_trial_remove(berth_find_job(round->state, victims->items[i]->job));
    if (on_nodes && victims->count) {
        remove_all(&round->doomed);
        remove_all(berth_stopping_jobs(round->state));
    }
    size_t unreserved = berth_trial_mark(round->state);
    const berth_booked *booked = berth_trial_reserve(ahead, bid->job, round->now, round->arena);
    const char *reason = shortage(round, bid);
    /* Removing more only adds room, so most bids need not pay for removing all the doomed. */
    if (reason && round->doomed.count && !on_nodes) {
        berth_trial_undo(round->state, unreserved);
        remove_all(&round->doomed);
        booked = berth_trial_reserve(ahead, bid->job, round->now, round->arena);
        reason = shortage(round, bid);
    }
    if (!reason && on_nodes && !find_places(round, bid, placed)) reason = "no node has room after the jobs ahead of it";
    berth_trial_undo(round->state, mark);
    if (!reason || !booked) return reason;
    return berth_format(round->arena, HELD_BACK " job %" PRId64 " (%s), which has a start booked",
                        berth_job_number(booked->job), berth_job_name(booked->job));
}

/* Whether the two trees can want the same room. A visit looks no further, so the others may be another replica's. */
static bool competes(const berth_job *booked, const berth_queue *queue) {
    const tree *theirs = berth_job_queue(booked)->tree, *ours = queue->tree;
    return theirs == ours || (theirs->on_nodes && ours->on_nodes);
}

static berth_bookings rival_bookings(const visit_round *round, const berth_bid *bid) {
    berth_bookings rivals = {0};
    for (uint32_t i = 0; i < round->bookings.count; i++)
        if (competes(round->bookings.items[i].job, bid->queue))
            BERTH_PUSH(round->arena, rivals, round->bookings.items[i]);
    return rivals;
}

static berth_bookings bookings_ahead(const visit_round *round, const berth_bid *bid, int64_t level) {
    berth_bookings rivals = rival_bookings(round, bid);
    return berth_bookings_ahead(&rivals, bid->job, level, round->arena);
}

const char *visit_obstacle(const visit_round *round, const berth_bid *bid, berth_assignment_list *placed,
                           bool *booked) {
    berth_bookings ahead = bookings_ahead(round, bid, bid->proposal->level);
    const char *reason = test(round, bid, &ahead, placed);
    const char *regardless = reason && ahead.count ? test(round, bid, &(berth_bookings){0}, placed) : reason;
    *booked = reason && !regardless;
    return regardless ? regardless : reason;
}

const char *visit_earlier_obstacle(const berth_job *job) {
    if (!berth_job_bookmarks(job)->count || !g_str_has_prefix(job->turn->reason, HELD_BACK)) return NULL;
    return job->turn->reason;
}

static void unbook(visit_round *round, const berth_job *job) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < round->bookings.count; i++)
        if (round->bookings.items[i].job != job) round->bookings.items[kept++] = round->bookings.items[i];
    round->bookings.count = kept;
}

void visit_honour_booking(visit_round *round, const berth_job *job) {
    if (!berth_job_booking(job)) return;
    unbook(round, job);
    for (uint32_t i = 0; i < round->decisions.deferrals.count; i++) {
        berth_deferral *earlier = round->decisions.deferrals.items[i];
        bool rests = earlier->turn == BERTH_TURN_PARK || earlier->turn == BERTH_TURN_BLOCK;
        if (rests && g_str_has_prefix(earlier->reason, HELD_BACK) &&
            competes(job, berth_job_queue(berth_find_job(round->state, earlier->job))))
            earlier->turn = BERTH_TURN_RETRY;
    }
}

static int64_t blocked_level(const berth_bid *bid) {
    if (berth_job_booking(bid->job)) return berth_job_booking(bid->job)->level;
    return bid->proposal->mode == BERTH_MODE_NO_FIT ? INT32_MAX : bid->proposal->level;
}

static berth_bookings ahead_of_blocked(const visit_round *round, const berth_bid *bid) {
    return bookings_ahead(round, bid, blocked_level(bid));
}

bool visit_gains_rank(const visit_round *round, const berth_bid *bid, const berth_booking *booking) {
    return booking && booking->level < blocked_level(bid) && rival_bookings(round, bid).count > 1;
}

bool visit_should_book(const visit_round *round, const berth_bid *bid) {
    if (berth_queue_config(bid->queue)->strategy != BERTH_STRATEGY_BACKFILL || bid->proposal->mode > BERTH_MODE_NO_FIT)
        return false;
    berth_bookings ahead = ahead_of_blocked(round, bid);
    for (uint32_t i = 0; i < ahead.count; i++)
        if (berth_job_queue(ahead.items[i].job) == bid->queue) return false;
    return true;
}

bool visit_is_unsettled(const visit_round *round, const berth_bid *bid) {
    for (uint32_t i = 0; i < round->holds.count; i++)
        if (!round->holds.items[i].tentative && round->holds.items[i].queue->tree == bid->queue->tree) return true;
    return round->occupied.count && bid->queue->tree->on_nodes;
}

static bool foresee(const visit_round *round, const berth_bid *bid, berth_booking *booking) {
    const berth_booking *last = berth_job_booking(bid->job);
    if (last && visit_is_unsettled(round, bid)) {
        *booking = *last;
        return true;
    }
    berth_bookings ahead = ahead_of_blocked(round, bid);
    size_t mark = berth_trial_mark(round->state);
    for (uint32_t i = 0; i < round->holds.count; i++) {
        const visit_hold *each = &round->holds.items[i];
        if (each->tentative) berth_trial_release(each->queue, &each->demand);
    }
    bool ever = berth_forecast(bid->job, &ahead, round->now, round->arena, booking);
    berth_trial_undo(round->state, mark);
    /* With nothing to await, it needs flavors that the assigner does not choose, and would hold others up for ever. */
    return ever && booking->awaits.count;
}

berth_booking *visit_book(visit_round *round, const berth_bid *bid) {
    if (!visit_should_book(round, bid)) return NULL;
    berth_booking *booking = berth_alloc(round->arena, sizeof *booking);
    if (!foresee(round, bid, booking)) return NULL;
    for (uint32_t i = round->bookings.count; i-- > 0;)
        if (berth_job_queue(round->bookings.items[i].job) == bid->queue) unbook(round, round->bookings.items[i].job);
    BERTH_PUSH(round->arena, round->bookings, (berth_booked){bid->job, booking});
    return booking;
}

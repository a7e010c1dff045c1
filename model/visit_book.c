/* The bookings of a round under way: which are ahead of a head, and making and ending them. */
#include "model/visit.h"

/* A visit looks no further, so the other trees may be another replica's. */
static berth_bookings rival_bookings(const visit_round *round, const berth_bid *bid) {
    berth_bookings rivals = {0};
    for (uint32_t i = 0; i < round->bookings.count; i++)
        if (queues_compete(berth_job_queue(round->bookings.items[i].job), bid->queue))
            BERTH_PUSH(round->arena, rivals, round->bookings.items[i]);
    return rivals;
}

berth_bookings visit_bookings_ahead(const visit_round *round, const berth_bid *bid, int64_t level) {
    berth_bookings rivals = rival_bookings(round, bid);
    return bookings_ahead(&rivals, bid->job, level, berth_job_booking(bid->job), round->arena);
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
            queues_compete(berth_job_queue(job), berth_job_queue(berth_find_job(round->state, earlier->job))))
            earlier->turn = BERTH_TURN_RETRY;
    }
}

static int64_t unbooked_level(const berth_bid *bid) {
    return bid->proposal->mode == BERTH_MODE_NO_FIT ? INT32_MAX : bid->proposal->level;
}

static int64_t blocked_level(const berth_bid *bid) {
    return berth_job_booking(bid->job) ? berth_job_booking(bid->job)->level : unbooked_level(bid);
}

static berth_bookings ahead_of_blocked(const visit_round *round, const berth_bid *bid) {
    return visit_bookings_ahead(round, bid, blocked_level(bid));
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

static bool foresee_behind(const visit_round *round, const berth_bid *bid, const berth_bookings *ahead,
                           berth_booking *booking) {
    size_t mark = berth_trial_mark(round->state);
    for (uint32_t i = 0; i < round->holds.count; i++) {
        const visit_hold *each = &round->holds.items[i];
        if (each->tentative) berth_trial_release(each->queue, &each->demand);
    }
    bool ever = forecast_start(bid->job, ahead, round->now, round->arena, booking);
    berth_trial_undo(round->state, mark);
    /* With nothing to await, it needs flavors that the assigner does not choose, and would hold others up for ever. */
    return ever && booking->awaits.count;
}

static bool foresee(const visit_round *round, const berth_bid *bid, berth_booking *booking) {
    const berth_booking *last = berth_job_booking(bid->job);
    if (last && visit_is_unsettled(round, bid)) {
        *booking = *last;
        return true;
    }
    berth_bookings ahead = ahead_of_blocked(round, bid);
    if (foresee_behind(round, bid, &ahead, booking)) return true;
    if (!last) return false;
    /* Without the booking's rank it may have something to await, and would then book again in every turn. */
    berth_bookings rivals = rival_bookings(round, bid);
    ahead = bookings_ahead(&rivals, bid->job, unbooked_level(bid), NULL, round->arena);
    return foresee_behind(round, bid, &ahead, booking);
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

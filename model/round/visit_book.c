/* The bookings of a round under way: making, renewing and ending them. */
#include "model/round/visit.h"

static void unbook(visit_round *round, const berth_queue *queue) {
    berth_bookings *all = &round->at.bookings;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < all->count; i++)
        if (job_home(all->items[i].job) != queue) all->items[kept++] = all->items[i];
    all->count = kept;
    outlook_rebook(&round->at, queue);
    shared_notes_of(&round->at, queue)->has_changed = true;
}

void visit_honour_booking(visit_round *round, const berth_job *job) {
    if (!berth_job_booking(job)) return;
    unbook(round, job_home(job));
    for (uint32_t i = 0; i < round->decisions.deferrals.count; i++) {
        berth_deferral *earlier = round->decisions.deferrals.items[i];
        if (turn_rests(earlier->turn) && earlier->cause == BERTH_CAUSE_BOOKING &&
            queues_compete(berth_job_queue(job), berth_job_queue(berth_find_job(round->state, earlier->job))))
            earlier->turn = BERTH_TURN_RETRY;
    }
}

static bool should_book(visit_round *round, const berth_bid *bid) {
    const berth_job *booked = bid->queue->booked.job;
    if (bid->queue->spec->strategy != BERTH_STRATEGY_BACKFILL || bid->proposal->mode > BERTH_MODE_NO_FIT) return false;
    if (booked && line_has(booked) && line_goes_before(booked, bid->job)) return false;
    const least_need need = need_of(bid->job);
    return need_is_bookable(&round->at, &need);
}

static forecast_terms terms_behind(visit_round *round, const berth_bid *bid, berth_bookings ahead) {
    forecast_terms terms = {.now = round->at.now, .ahead = ahead, .at = &round->at, .books = true};
    for (uint32_t i = 0; i < round->granted.count; i++)
        if (queues_compete(job_home(round->granted.items[i].job), bid->queue))
            BERTH_PUSH(round->scratch, terms.granted, round->granted.items[i]);
    return terms;
}

static bool foresee(const visit_round *round, const berth_bid *bid, const forecast_terms *terms, berth_booking *made) {
    size_t mark = berth_trial_mark(round->state);
    for (uint32_t i = 0; i < round->holds.count; i++) {
        const visit_hold *each = &round->holds.items[i];
        if (each->tentative) berth_trial_release(each->queue, &each->demand);
    }
    bool ever = forecast_start(bid->job, terms, round->scratch, made);
    berth_trial_undo(round->state, mark);
    /* With nothing to await, it needs flavors that the assigner does not choose, and would hold others up for ever. The
     * end of a reservation is something to await, and renews the booking. */
    return ever && (made->awaits.count ||
                    (made->start > terms->now && reservations_next_end(round->state, made->start - 1) == made->start));
}

static berth_bookings ahead_at(visit_round *round, const berth_bid *bid, int64_t level, const berth_booking *own) {
    return bookings_ahead(rival_bookings(&round->at, bid->queue), bid->job, level, own, round->scratch);
}

/* How far it will borrow, and so its rank, is known only from a first forecast. */
static bool book_afresh(visit_round *round, const berth_bid *bid, berth_booking *made) {
    const int64_t level = bid->proposal->mode == BERTH_MODE_NO_FIT ? INT32_MAX : bid->proposal->level;
    forecast_terms terms = terms_behind(round, bid, ahead_at(round, bid, level, NULL));
    if (!foresee(round, bid, &terms, made)) return false;
    const uint32_t before = terms.ahead.count;
    terms.ahead = ahead_at(round, bid, made->level, NULL);
    berth_booking sooner;
    if (terms.ahead.count < before && foresee(round, bid, &terms, &sooner) && sooner.level <= made->level)
        *made = sooner;
    return true;
}

static berth_time start_of(const berth_booking *booking) { return booking->start ? booking->start : BERTH_NEVER; }

/* A booking that still holds moves only to a start that delays no other. One that has been overtaken is made anew. */
static bool renew(visit_round *round, const berth_bid *bid, berth_booking *made) {
    const berth_booking *last = berth_job_booking(bid->job);
    forecast_terms terms = terms_behind(round, bid, ahead_at(round, bid, last->level, last));
    terms.standing = last;
    const bool holds = foresee(round, bid, &terms, made) && start_of(made) <= start_of(last);
    terms.standing = NULL;
    /* Without the booking's rank it may have something to await, and would then book again in every turn. */
    if (!holds) return foresee(round, bid, &terms, made) || book_afresh(round, bid, made);
    const berth_bookings *rivals = rival_bookings(&round->at, bid->queue);
    terms.ahead = (berth_bookings){0};
    for (uint32_t i = 0; i < rivals->count; i++)
        if (rivals->items[i].job != bid->job) BERTH_PUSH(round->scratch, terms.ahead, rivals->items[i]);
    berth_booking sooner;
    if (foresee(round, bid, &terms, &sooner) && start_of(&sooner) < start_of(made)) *made = sooner;
    return true;
}

/* What the bookings ahead keep is reckoned without the loans, which they may await too. */
static bool foresee_recall(visit_round *round, const berth_bid *bid, const berth_jobs *owed, berth_booking *made) {
    const size_t mark = berth_trial_mark(round->state);
    for (uint32_t i = 0; i < owed->count; i++) berth_trial_remove(owed->items[i]);
    const keeps kept = keeps_of(rival_bookings(&round->at, bid->queue), round->arena);
    const passer who = passer_from(bid->job, 0, round->at.now);
    keeps_take(&kept, &who);
    for (uint32_t i = 0; i < owed->count; i++) berth_trial_restore(owed->items[i]);
    const forecast_terms terms = {.now = round->at.now, .at = &round->at, .at_once = true, .books = true};
    const bool fits = forecast_start(bid->job, &terms, round->arena, made) && made->start <= round->at.now;
    berth_trial_undo(round->state, mark);
    return fits;
}

static berth_proposal recall_for(visit_round *round, const berth_job *job, const berth_booking *forecast) {
    /* Its nodes have yet to open. */
    if (forecast->start > round->at.now) return (berth_proposal){0};
    return (berth_proposal){.job = job->id,
                            .mode = BERTH_MODE_PREEMPT,
                            .pod_sets = forecast->pod_sets,
                            .victims = loans_to_recall(job, forecast, round->arena)};
}

/* A renewal takes the bookings ahead to have started already, which must not make the job miss its own start. */
berth_proposal visit_recall(visit_round *round, const berth_bid *bid, const berth_booking *renewed) {
    const berth_booking *last = berth_job_booking(bid->job);
    if (!last || !renewed || renewed == last) return (berth_proposal){0};
    const berth_proposal found = recall_for(round, bid->job, renewed);
    if (found.victims.count || start_of(renewed) <= start_of(last)) return found;
    berth_jobs owed = {0};
    berth_booking made;
    for (uint32_t i = 0; i < round->state->loans.count; i++)
        if (loan_is_owed(round->state->loans.items[i], bid->job))
            BERTH_PUSH(round->arena, owed, round->state->loans.items[i]);
    return owed.count && foresee_recall(round, bid, &owed, &made) ? recall_for(round, bid->job, &made) : found;
}

berth_booking *visit_book(visit_round *round, const berth_bid *bid) {
    const berth_booking *last = berth_job_booking(bid->job);
    if (last && !booking_is_stale(bid->queue) && bid->proposal->mode <= BERTH_MODE_NO_FIT) return (berth_booking *)last;
    berth_booking drafted;
    berth_booking *made = NULL;
    if (should_book(round, bid)) {
        round->scratch = berth_arena_new();
        if ((last ? renew : book_afresh)(round, bid, &drafted))
            made = codec_copy(round->arena, &codec_booking, &drafted);
        g_clear_pointer(&round->scratch, berth_arena_free);
    }
    if (made || last) unbook(round, bid->queue);
    if (made) BERTH_PUSH(round->arena, round->at.bookings, (berth_booked){bid->job, made});
    return made;
}

/* Whether a proposal still fits when its turn comes: in quota, on nodes, beside the bookings ahead of it, and
 * without being evicted at once. */
#include "model/round/visit.h"

#include <berth/victims.h>

static const char *shortage(const visit_round *round, const berth_bid *bid) {
    for (uint32_t i = 0; i < bid->demand.count; i++) {
        berth_portion portion = bid->demand.items[i];
        berth_amount available = berth_available(bid->queue, portion.slot);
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

static void remove_stopping(const visit_round *round, const berth_bid *bid) {
    berth_search search = {.job = bid->job->id, .pod_sets = bid->proposal->pod_sets}, *only = &search;
    const berth_departures leaving =
        berth_trial_remove_claimed(round->state, &(berth_search_list){&only, 1, 0}, round->arena);
    remove_all(&leaving.unclaimed);
}

/* Heads are proposed as if each were alone, so many name the same node. All but the first are placed anew. */
static bool find_places(const visit_round *round, const berth_bid *bid, berth_assignment_list *placed) {
    berth_error ignored;
    *placed = bid->proposal->pod_sets;
    return berth_trial_occupy(bid->job, placed, round->arena, &ignored) == 0 ||
           berth_place_job(bid->job, &bid->proposal->pod_sets, NULL, round->arena, placed);
}

/* What the queue's use grows by, once its own victims have gone. */
static berth_amount growth_of(const visit_round *round, const berth_bid *bid, berth_portion need) {
    for (uint32_t i = 0; i < bid->proposal->victims.count; i++) {
        const berth_job *victim = berth_find_job(round->state, bid->proposal->victims.items[i]->job);
        if (victim->queue == bid->queue) need.amount -= berth_demand_of(berth_job_charges(victim), need.slot);
    }
    return need.amount;
}

static bool is_loan(visit_round *round, const berth_bid *bid) {
    const least_need need = need_of(bid->job);
    return round->at.bookings.count && notes_of(&round->at, bid->queue)->on_loan && !bid->proposal->victims.count &&
           need_may_take_loan(&need);
}

bool visit_loan(visit_round *round, const berth_bid *bid) {
    const passer who = passer_from(bid->job, bid->proposal->level, round->at.now);
    return is_loan(round, bid) && loan_is_needed(rival_bookings(&round->at, bid->queue), &who);
}

static passer passer_of(visit_round *round, const berth_bid *bid) {
    passer who = passer_from(bid->job, bid->proposal->level, round->at.now);
    if (!bid->proposal->victims.count) return is_loan(round, bid) ? passer_on_loan(who, round->at.now) : who;
    int level = eviction_level(bid->queue, (int)who.level);
    for (uint32_t i = 0; level < who.level && i < bid->demand.count; i++) {
        const berth_portion need = bid->demand.items[i];
        const int reach = berth_level(bid->queue, need.slot, growth_of(round, bid, need), NULL);
        level = MAX(level, reach);
    }
    who.level = MIN(who.level, level);
    return who;
}

/* What the bookings keep depends on which of the jobs that they await are taken off. */
static const berth_booked *reserve(visit_round *round, const berth_bid *bid, const passer *who, bool any_gone) {
    const keeps fresh = any_gone ? keeps_of(rival_bookings(&round->at, bid->queue), round->arena) : (keeps){0};
    return keeps_take(any_gone ? &fresh : rival_keeps(&round->at, bid->queue), who);
}

/* Given a passer, only those whose room goes to a booking that binds it. */
static void remove_victims(const visit_round *round, const berth_bid *bid, const passer *who) {
    for (uint32_t i = 0; i < bid->proposal->victims.count; i++) {
        berth_job *victim = berth_find_job(round->state, bid->proposal->victims.items[i]->job);
        if (!who || bookings_await(victim, who)) berth_trial_remove(victim);
    }
}

static const berth_booked *ceiling_in_the_way(visit_round *round, const berth_bid *bid) {
    const passer who = passer_of(round, bid);
    const berth_booked *found = NULL;
    for (uint32_t i = 0; !found && bid->queue->booked.job && i < bid->demand.count; i++) {
        const berth_portion growth = {bid->demand.items[i].slot, growth_of(round, bid, bid->demand.items[i])};
        const berth_portion usage = {growth.slot, berth_add(berth_usage(bid->queue, growth.slot), growth.amount)};
        if (growth.amount > 0) found = keeps_cap(rival_keeps(&round->at, bid->queue), &who, usage);
    }
    return found;
}

static const berth_job *allowance_in_the_way(visit_round *round, const berth_bid *bid) {
    const passer who = passer_of(round, bid);
    return pinned_booking(&who, &bid->demand, round->arena);
}

/* Leaves the bookings' room taken and the victims off. */
static const char *lack_of_quota(visit_round *round, const berth_bid *bid, const passer *who,
                                 const berth_booked **booked, bool any_gone) {
    const bool evicts = booked && bid->proposal->victims.count;
    const berth_demand before = evicts ? demand_available(bid->queue, &bid->demand, round->arena) : (berth_demand){0};
    if (booked) *booked = reserve(round, bid, who, any_gone);
    if (!evicts || !keeps_deepen_lack(bid->queue, &bid->demand, &before)) remove_victims(round, bid, NULL);
    return shortage(round, bid);
}

/* A job does not evict to make up for the quota that bookings keep, even if they await its victims too. */
static const char *lack_as_things_are(visit_round *round, const berth_bid *bid, const passer *who,
                                      const berth_booked **booked) {
    const size_t mark = berth_trial_mark(round->state);
    const berth_demand before = demand_available(bid->queue, &bid->demand, round->arena);
    *booked = reserve(round, bid, who, false);
    const char *reason = keeps_deepen_lack(bid->queue, &bid->demand, &before) ? shortage(round, bid) : NULL;
    berth_trial_undo(round->state, mark);
    return reason;
}

static bool any_is_promised(const visit_round *round, const berth_bid *bid, const passer *who) {
    for (uint32_t i = 0; i < bid->proposal->victims.count; i++)
        if (bookings_await(berth_find_job(round->state, bid->proposal->victims.items[i]->job), who)) return true;
    return false;
}

/* A job that is to start now needs nodes that are free now. It may count on the quota of the doomed, for which the
 * ledger makes it wait. A job that evicts looks to when all that are leaving have left. Bookings are heeded unless
 * `booked` is NULL. */
static const char *test(visit_round *round, const berth_bid *bid, const berth_booked **booked,
                        berth_assignment_list *placed) {
    const berth_victim_list *victims = &bid->proposal->victims;
    bool on_nodes = berth_needs_places(round->state, &bid->proposal->pod_sets);
    const passer who = passer_of(round, bid);
    size_t mark = berth_trial_mark(round->state);
    *placed = bid->proposal->pod_sets;
    bool any_gone = any_is_promised(round, bid, &who);
    const char *lack = booked && any_gone ? lack_as_things_are(round, bid, &who, booked) : NULL;
    if (lack) return lack;
    berth_trial_remove(bid->job);
    remove_victims(round, bid, &who);
    if (on_nodes && victims->count) {
        remove_all(&round->doomed);
        remove_stopping(round, bid);
        any_gone |= round->doomed.count || round->state->stopping.count;
    }
    size_t unreserved = berth_trial_mark(round->state);
    const char *reason = lack_of_quota(round, bid, &who, booked, any_gone);
    /* Removing more only adds room, so most bids need not pay for removing all the doomed. */
    if (reason && round->doomed.count && !on_nodes) {
        berth_trial_undo(round->state, unreserved);
        remove_all(&round->doomed);
        reason = lack_of_quota(round, bid, &who, booked, true);
    }
    if (!reason && on_nodes && !find_places(round, bid, placed)) reason = "no node has room after the jobs ahead of it";
    berth_trial_undo(round->state, mark);
    return reason;
}

static const berth_job *rival_in_the_way(visit_round *round, const berth_bid *bid) {
    if (bid->job->claim || !queue_heeds_rivals(bid->queue, berth_needs_places(round->state, &bid->proposal->pod_sets)))
        return NULL;
    return (bid->proposal->victims.count ? rival_of_evictor : rival_of)(&round->at, bid->job, &bid->demand);
}

const char *visit_obstacle(visit_round *round, const berth_bid *bid, berth_assignment_list *placed,
                           berth_cause *cause) {
    const berth_booked *booked = NULL;
    const bool passes_any = !bid->job->claim && rival_bookings(&round->at, bid->queue)->count;
    const char *reason = test(round, bid, passes_any ? &booked : NULL, placed);
    const char *regardless = reason && booked ? test(round, bid, NULL, placed) : reason;
    if (regardless) return regardless;
    if (!reason) booked = passes_any && bid->proposal->victims.count ? ceiling_in_the_way(round, bid) : NULL;
    const berth_job *passed = booked ? booked->job : passes_any ? allowance_in_the_way(round, bid) : NULL;
    const berth_job *obstacle = passed ? passed : rival_in_the_way(round, bid);
    if (!obstacle) return NULL;
    *cause = passed ? BERTH_CAUSE_BOOKING : BERTH_CAUSE_RIVALS;
    return obstacle_text(*cause, obstacle, round->arena);
}

/* Whether a proposal still fits when its turn comes: in quota, on nodes, and beside the bookings ahead of it. */
#include "model/visit.h"

#include <inttypes.h>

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

const char *visit_obstacle(const visit_round *round, const berth_bid *bid, berth_assignment_list *placed,
                           bool *booked) {
    berth_bookings ahead = visit_bookings_ahead(round, bid, bid->proposal->level);
    const char *reason = test(round, bid, &ahead, placed);
    const char *regardless = reason && ahead.count ? test(round, bid, &(berth_bookings){0}, placed) : reason;
    *booked = reason && !regardless;
    return regardless ? regardless : reason;
}

const char *visit_earlier_obstacle(const berth_job *job) {
    if (!berth_job_bookmarks(job)->count || !g_str_has_prefix(job->turn->reason, HELD_BACK)) return NULL;
    return job->turn->reason;
}

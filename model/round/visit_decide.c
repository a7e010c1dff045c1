/* The visit of one proposal: what it holds, whom it dooms, and what becomes of a head that is not admitted. */
#include "base/arena.h"
#include "model/round/visit.h"

#include <inttypes.h>

enum { NAMED_VICTIMS = 5 };

static bool is_strict(const berth_bid *bid) {
    return berth_queue_config(bid->queue)->strategy == BERTH_STRATEGY_STRICT_FIFO;
}

static berth_deferral *defer(visit_round *round, const berth_bid *bid, berth_turn outcome, const char *reason) {
    berth_deferral *deferral = BERTH_ADD(round->arena, round->decisions.deferrals);
    *deferral = (berth_deferral){.job = bid->proposal->job, .turn = outcome, .reason = reason};
    return deferral;
}

/* Bookmarks can go round in a circle. They end once every flavor has had its chance, so that rounds settle. */
static berth_bookmark_list bookmarks_to_keep(const berth_bid *bid) {
    const berth_resource_group_list *groups = &berth_queue_config(bid->queue)->groups;
    int64_t flavors = 0;
    for (uint32_t i = 0; i < groups->count; i++) flavors += groups->items[i]->flavors.count;
    return job_turns(bid->job) > flavors ? (berth_bookmark_list){0} : bid->proposal->bookmarks;
}

/* Whether the scan began at a bookmark, and no wake can be relied on to try the flavors before it: blocking ends a
 * strict queue's rounds, and a wake since the job's last turn is spent. */
static bool has_flavors_to_revisit(const berth_bid *bid) {
    return berth_job_bookmarks(bid->job)->count && (is_strict(bid) || job_turns(bid->job) == 0);
}

/* Defers a head that has room as soon as the doomed among `victims` are gone. */
static void defer_until_stopped(visit_round *round, const berth_bid *bid, const berth_victim_list *victims) {
    berth_job_id *ids = berth_alloc(round->arena, victims->count * sizeof *ids);
    uint32_t count = 0;
    for (uint32_t i = 0; i < victims->count; i++) {
        berth_job_id id = victims->items[i]->job;
        if (g_hash_table_contains(round->is_doomed, berth_find_job(round->state, id))) ids[count++] = id;
    }
    integers_sort(ids, count);
    const char *names = "";
    for (uint32_t i = 0; i < count && i < NAMED_VICTIMS; i++) {
        const char *separator = i + 1 == count ? " and " : ", ";
        names = berth_format(round->arena, "%s%sjob %" PRId64 " (%s)", names, i ? separator : "", ids[i],
                             berth_job_name(berth_find_job(round->state, ids[i])));
    }
    if (count > NAMED_VICTIMS) names = berth_format(round->arena, "%s and %u more", names, count - NAMED_VICTIMS);
    defer(round, bid, is_strict(bid) ? BERTH_TURN_RETRY : BERTH_TURN_LEAD,
          berth_format(round->arena, "waiting for %s to stop", names));
}

static void hold(visit_round *round, berth_queue *queue, const berth_demand *demand, bool tentative) {
    berth_trial_hold(queue, demand);
    BERTH_PUSH(round->arena, round->holds, (visit_hold){queue, *demand, tentative});
}

static void note_grant(visit_round *round, const berth_bid *bid, const berth_assignment_list *placed) {
    queue_notes *shared = shared_notes_of(&round->at, bid->queue);
    berth_assignment_list *kept = berth_alloc(round->arena, sizeof *kept);
    *kept = *placed;
    shared->has_given = shared->has_changed = true;
    BERTH_PUSH(round->arena, round->granted,
               (departure){bid->job, kept, bid->demand, job_end_from(bid->job, round->at.now)});
    for (uint32_t i = 0;
         queue_heeds_rivals(bid->queue, bid->queue->tree->on_nodes) && !bid->job->claim && i < bid->demand.count; i++)
        berth_demand_add(&notes_of(&round->at, bid->queue)->granted, bid->demand.items[i].slot,
                         bid->demand.items[i].amount, round->arena);
}

static void take_room(visit_round *round, const berth_bid *bid, const berth_assignment_list *placed) {
    if (berth_job_claim(bid->job)) {
        berth_trial_remove(bid->job);
        BERTH_PUSH(round->arena, round->lifted, bid->job);
    }
    hold(round, bid->queue, &bid->demand, false);
    note_grant(round, bid, placed);
    visit_honour_booking(round, bid->job);
    if (!berth_needs_places(round->state, placed)) return;
    berth_trial_shift(bid->job, placed, 1, round->arena);
    *BERTH_ADD(round->arena, round->occupied) = (berth_admission){.job = bid->proposal->job, .pod_sets = *placed};
}

void visit_resume(const visit_round *round) {
    for (uint32_t i = 0; i < round->lifted.count; i++) berth_trial_remove(round->lifted.items[i]);
    for (uint32_t i = 0; i < round->holds.count; i++)
        berth_trial_hold(round->holds.items[i].queue, &round->holds.items[i].demand);
    for (uint32_t i = 0; i < round->occupied.count; i++)
        berth_trial_shift(berth_find_job(round->state, round->occupied.items[i]->job),
                          &round->occupied.items[i]->pod_sets, 1, round->arena);
}

/* Keeps later proposals from taking what this one waits for, unless its queue could take that back from anyone. */
static void hold_awaited(visit_round *round, const berth_bid *bid) {
    const berth_queue_spec *config = berth_queue_config(bid->queue);
    /* A booking does this more exactly, and a job that lacks a node has no use for the quota yet. */
    if (config->reclaim == BERTH_PREEMPTION_ANY || config->strategy == BERTH_STRATEGY_BACKFILL) return;
    if (berth_needs_places(round->state, &bid->proposal->pod_sets) && berth_fits(bid->queue, &bid->demand)) return;
    berth_demand awaited = {0};
    for (uint32_t i = 0; i < bid->demand.count; i++) {
        berth_portion portion = bid->demand.items[i];
        berth_amount limit = bid->proposal->level ? berth_borrowing_limit(bid->queue, portion.slot) : 0;
        if (limit != BERTH_UNLIMITED) {
            berth_amount unused = berth_quota(bid->queue, portion.slot) - berth_usage(bid->queue, portion.slot);
            berth_amount room = berth_add(unused, limit);
            portion.amount = CLAMP(room, 0, portion.amount);
        }
        BERTH_PUSH(round->arena, awaited, portion);
    }
    hold(round, bid->queue, &awaited, true);
}

static void evict(visit_round *round, const berth_bid *bid, const berth_assignment_list *placed) {
    const berth_victim_list *victims = &bid->proposal->victims;
    for (uint32_t i = 0; i < victims->count; i++) {
        berth_job *victim = berth_find_job(round->state, victims->items[i]->job);
        if (g_hash_table_add(round->is_doomed, victim)) BERTH_PUSH(round->arena, round->doomed, victim);
    }
    berth_eviction *eviction = BERTH_ADD(round->arena, round->decisions.evictions);
    *eviction = (berth_eviction){.by = bid->proposal->job, .victims = *victims, .pod_sets = *placed};
    defer_until_stopped(round, bid, victims);
}

static bool recall(visit_round *round, const berth_bid *bid, const berth_booking *renewed) {
    const berth_proposal proposal = visit_recall(round, bid, renewed);
    berth_bid evictor = {.job = bid->job, .queue = bid->queue, .proposal = &proposal};
    berth_error ignored;
    if (!proposal.victims.count || visit_needs_redo(round, &evictor) ||
        berth_job_demand(bid->job, &proposal.pod_sets, round->arena, &evictor.demand, &ignored))
        return false;
    take_room(round, &evictor, &proposal.pod_sets);
    evict(round, &evictor, &proposal.pod_sets);
    return true;
}

static void defer_without_room(visit_round *round, const berth_bid *bid, berth_cause cause, const char *reason) {
    berth_booking *booking = visit_book(round, bid);
    if (recall(round, bid, booking)) return;
    berth_bookmark_list bookmarks = bookmarks_to_keep(bid);
    berth_turn outcome = is_strict(bid) ? BERTH_TURN_BLOCK : BERTH_TURN_PARK;
    if (bookmarks.count || has_flavors_to_revisit(bid)) outcome = BERTH_TURN_RETRY;
    if (bid->proposal->mode == BERTH_MODE_EXCLUDED) outcome = BERTH_TURN_PARK;
    berth_deferral *deferral = defer(round, bid, outcome, reason ? reason : "it does not fit");
    deferral->bookmarks = bookmarks;
    deferral->wake = bid->proposal->wake;
    deferral->cause = cause;
    deferral->booking = booking;
}

static void commit(visit_round *round, const berth_bid *bid) {
    berth_assignment_list placed;
    berth_cause cause = BERTH_CAUSE_OTHER;
    const char *reason = visit_obstacle(round, bid, &placed, &cause);
    if (cause) {
        defer_without_room(round, bid, cause, reason);
        return;
    }
    if (reason) {
        defer(round, bid, BERTH_TURN_RETRY, reason)->bookmarks = bookmarks_to_keep(bid);
        return;
    }
    const bool loan = visit_loan(round, bid);
    take_room(round, bid, &placed);
    if (bid->proposal->mode == BERTH_MODE_PREEMPT) {
        evict(round, bid, &placed);
        return;
    }
    berth_admission *admission = BERTH_ADD(round->arena, round->decisions.admissions);
    *admission = (berth_admission){.job = bid->proposal->job, .pod_sets = placed, .loan = loan};
}

bool visit_needs_redo(const visit_round *round, const berth_bid *bid) {
    const berth_victim_list *victims = &bid->proposal->victims;
    for (uint32_t i = 0; i < victims->count; i++)
        if (g_hash_table_contains(round->is_doomed, berth_find_job(round->state, victims->items[i]->job))) return true;
    return false;
}

void visit_decide(visit_round *round, const berth_bid *bid, const berth_proposal *replaced) {
    berth_mode mode = bid->proposal->mode;
    if (mode == BERTH_MODE_FIT && replaced) {
        take_room(round, bid, &bid->proposal->pod_sets);
        defer_until_stopped(round, bid, &replaced->victims);
    } else if (mode == BERTH_MODE_FIT || bid->proposal->victims.count) {
        commit(round, bid);
    } else {
        if (mode == BERTH_MODE_PREEMPT) hold_awaited(round, bid);
        defer_without_room(round, bid, BERTH_CAUSE_OTHER, bid->proposal->reason);
    }
}

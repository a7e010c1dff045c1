/* The visit of one proposal: what it holds, whom it dooms, and what becomes of a head that is not admitted.
 *
 * A reason depends only on the state, so that a round in which nothing has changed repeats the last deferral and
 * causes no event. */
#include "model/visit.h"

#include <inttypes.h>
#include <stdlib.h>

enum { NAMED_VICTIMS = 5 };

static bool is_strict(const berth_bid *bid) {
    return berth_queue_config(bid->queue)->strategy == BERTH_STRATEGY_STRICT_FIFO;
}

static berth_deferral *defer(visit_round *round, const berth_bid *bid, berth_turn turn, const char *reason) {
    berth_deferral *deferral = BERTH_ADD(round->arena, round->decisions.deferrals);
    *deferral = (berth_deferral){.job = bid->proposal->job, .turn = turn, .reason = reason};
    return deferral;
}

/* Bookmarks can go round in a circle. They end once every flavor has had its chance, so that rounds settle. */
static berth_bookmark_list bookmarks_to_keep(const berth_bid *bid) {
    const berth_resource_group_list *groups = &berth_queue_config(bid->queue)->groups;
    int64_t flavors = 0;
    for (uint32_t i = 0; i < groups->count; i++) flavors += groups->items[i]->flavors.count;
    return berth_job_turns(bid->job) > flavors ? (berth_bookmark_list){0} : bid->proposal->bookmarks;
}

/* Whether the scan began at a bookmark, and no wake can be relied on to try the flavors before it: blocking ends a
 * strict queue's rounds, and a wake since the job's last turn is spent. */
static bool has_flavors_to_revisit(const berth_bid *bid) {
    return berth_job_bookmarks(bid->job)->count && (is_strict(bid) || berth_job_turns(bid->job) == 0);
}

static void defer_without_room(visit_round *round, const berth_bid *bid) {
    berth_bookmark_list bookmarks = bookmarks_to_keep(bid);
    berth_turn turn = is_strict(bid) ? BERTH_TURN_BLOCK : BERTH_TURN_PARK;
    if (bookmarks.count || has_flavors_to_revisit(bid)) turn = BERTH_TURN_RETRY;
    if (bid->proposal->mode == BERTH_MODE_EXCLUDED) turn = BERTH_TURN_PARK;
    defer(round, bid, turn, bid->proposal->reason ? bid->proposal->reason : "it does not fit")->bookmarks = bookmarks;
}

static int compare_ids(const void *a, const void *b) {
    berth_job_id first = *(const berth_job_id *)a, second = *(const berth_job_id *)b;
    return (first > second) - (first < second);
}

/* Defers a head that has room as soon as the doomed among `victims` are gone. */
static void defer_until_stopped(visit_round *round, const berth_bid *bid, const berth_victim_list *victims) {
    berth_job_id *ids = berth_alloc(round->arena, victims->count * sizeof *ids);
    uint32_t count = 0;
    for (uint32_t i = 0; i < victims->count; i++) {
        berth_job_id id = victims->items[i]->job;
        if (g_hash_table_contains(round->is_doomed, berth_find_job(round->state, id))) ids[count++] = id;
    }
    qsort(ids, count, sizeof *ids, compare_ids);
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

static void hold(visit_round *round, berth_queue *queue, const berth_demand *demand) {
    berth_trial_hold(queue, demand);
    BERTH_PUSH(round->arena, round->holds, (visit_hold){queue, *demand});
}

/* Keeps later proposals from taking what this one waits for, unless its queue could take that back from anyone. */
static void hold_awaited(visit_round *round, const berth_bid *bid) {
    if (berth_queue_config(bid->queue)->reclaim == BERTH_PREEMPTION_ANY) return;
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
    hold(round, bid->queue, &awaited);
}

/* The visit's one test of fit. Returns NULL if the bid fits the state as it stands, and otherwise why not. */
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

static const char *shortage_after_evictions(const visit_round *round, const berth_bid *bid) {
    const berth_victim_list *victims = &bid->proposal->victims;
    size_t mark = berth_trial_mark(round->state);
    for (uint32_t i = 0; i < victims->count; i++)
        berth_trial_remove(berth_find_job(round->state, victims->items[i]->job));
    /* Removing more only adds room, so most bids need not pay for removing all the doomed. */
    const char *reason = shortage(round, bid);
    if (reason && round->doomed.count) {
        for (uint32_t i = 0; i < round->doomed.count; i++) berth_trial_remove(round->doomed.items[i]);
        reason = shortage(round, bid);
    }
    berth_trial_undo(round->state, mark);
    return reason;
}

static void evict(visit_round *round, const berth_bid *bid) {
    const berth_victim_list *victims = &bid->proposal->victims;
    for (uint32_t i = 0; i < victims->count; i++) {
        berth_job *victim = berth_find_job(round->state, victims->items[i]->job);
        if (g_hash_table_add(round->is_doomed, victim)) BERTH_PUSH(round->arena, round->doomed, victim);
    }
    berth_eviction *eviction = BERTH_ADD(round->arena, round->decisions.evictions);
    *eviction = (berth_eviction){.by = bid->proposal->job, .victims = *victims};
    defer_until_stopped(round, bid, victims);
}

static void commit(visit_round *round, const berth_bid *bid) {
    const char *reason = shortage_after_evictions(round, bid);
    if (reason) {
        defer(round, bid, BERTH_TURN_RETRY, reason)->bookmarks = bookmarks_to_keep(bid);
        return;
    }
    hold(round, bid->queue, &bid->demand);
    if (bid->proposal->mode == BERTH_MODE_PREEMPT) {
        evict(round, bid);
        return;
    }
    berth_admission *admission = BERTH_ADD(round->arena, round->decisions.admissions);
    *admission = (berth_admission){.job = bid->proposal->job, .pod_sets = bid->proposal->pod_sets};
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
        hold(round, bid->queue, &bid->demand);
        defer_until_stopped(round, bid, &replaced->victims);
    } else if (mode == BERTH_MODE_FIT || bid->proposal->victims.count) {
        commit(round, bid);
    } else {
        if (mode == BERTH_MODE_PREEMPT) hold_awaited(round, bid);
        defer_without_room(round, bid);
    }
}

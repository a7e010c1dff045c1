/* The search without fair sharing: one sorted list of candidates, walked at most twice. Branches of the tree that do
 * not borrow a contested slot are never entered. */
#include "search.h"

#include <stdlib.h>

static void collect_exposed(const search *s, berth_queue *branch, candidates *list) {
    if (!search_is_over(s, branch)) return;
    if (!berth_queue_is_cohort(branch)) {
        search_collect(s, branch, list);
        return;
    }
    const berth_queues *children = berth_queue_children(branch);
    for (uint32_t i = 0; i < children->count; i++) collect_exposed(s, children->items[i], list);
}

/* Whether the queue's own quota has room for `rest`, which is then reduced to what its parent would have to find. */
static bool contains(const search *s, const berth_queue *queue, berth_demand *rest) {
    bool result = true, any_counts = !rest->count;
    for (uint32_t i = 0; i < rest->count; i++) {
        berth_portion *portion = &rest->items[i];
        bool counts = search_counts(s, queue, portion->slot);
        any_counts |= counts;
        if (counts && berth_add(berth_usage(queue, portion->slot), portion->amount) > berth_quota(queue, portion->slot))
            result = false;
        berth_amount spare = berth_spare(queue, portion->slot);
        portion->amount = portion->amount > spare ? portion->amount - spare : 0;
    }
    return result && any_counts;
}

static void classify(const search *s, candidate *c, const berth_queue *meeting, bool outranked) {
    const berth_queue_spec *config = berth_queue_config(s->queue);
    berth_optional ceiling = config->borrowing_victim_ceiling;
    c->meeting = meeting;
    c->outranked = outranked;
    if (outranked) return;
    if (config->preempt_while_borrowing && c->priority < berth_job_priority(s->job) &&
        (!ceiling.set || c->priority <= ceiling.value))
        c->reason = WHILE_BORROWING;
    else
        c->needs_own_quota = true;
}

static candidates collect_outside(const search *s) {
    candidates list = {0};
    if (berth_queue_config(s->queue)->reclaim == BERTH_PREEMPTION_NEVER) return list;
    berth_demand rest = {0};
    for (uint32_t i = 0; i < s->need.count; i++) BERTH_PUSH(s->arena, rest, s->need.items[i]);
    bool advantage = false;
    for (const berth_queue *own = s->queue, *meeting; (meeting = berth_queue_parent(own)); own = meeting) {
        if (contains(s, own, &rest)) advantage = true;
        uint32_t first = list.count;
        const berth_queues *children = berth_queue_children(meeting);
        for (uint32_t i = 0; i < children->count; i++)
            if (children->items[i] != own) collect_exposed(s, children->items[i], &list);
        for (uint32_t i = first; i < list.count; i++) classify(s, &list.items[i], meeting, advantage);
    }
    return list;
}

static bool is_exposed(const search *s, const candidate *c) {
    for (const berth_queue *queue = c->queue; queue != c->meeting; queue = berth_queue_parent(queue))
        if (!search_is_over(s, queue)) return false;
    return true;
}

bool priority_allows(const search *s, const candidate *c, bool may_borrow) {
    return !(may_borrow && c->needs_own_quota) && (!c->outside || is_exposed(s, c));
}

candidates priority_candidates(const search *s) {
    candidates list = collect_outside(s);
    search_collect(s, s->queue, &list);
    return list;
}

/* A pass that fails leaves the state as it was. */
static bool pass(search *s, const candidates *list, bool may_borrow) {
    size_t mark = berth_trial_mark(s->state);
    for (uint32_t i = 0; i < list->count; i++) {
        const candidate *c = &list->items[i];
        if (!priority_allows(s, c, may_borrow)) continue;
        search_remove(s, c);
        if (search_fits(s, may_borrow)) {
            search_trim(s, may_borrow);
            return true;
        }
    }
    berth_trial_undo(s->state, mark);
    s->victims.count = 0;
    return false;
}

static bool has_used_up_quota(const search *s) {
    for (uint32_t i = 0; i < s->contested.count; i++) {
        berth_slot slot = s->contested.items[i].slot;
        if (berth_usage(s->queue, slot) >= berth_quota(s->queue, slot)) return true;
    }
    return false;
}

void search_by_priority(search *s) {
    candidates list = collect_outside(s);
    bool any_outside = list.count > 0;
    /* An advantage, once gained, holds for every higher meeting point, and those are collected later. */
    bool any_outranked = any_outside && list.items[list.count - 1].outranked;
    search_collect(s, s->queue, &list);
    if (!list.count) return;
    qsort(list.items, list.count, sizeof *list.items, search_victim_order);

    bool while_borrowing = berth_queue_config(s->queue)->preempt_while_borrowing;
    if (!any_outside || (!while_borrowing && has_used_up_quota(s))) {
        pass(s, &list, true);
        return;
    }
    bool borrow_first = while_borrowing || any_outranked;
    if (!pass(s, &list, borrow_first)) pass(s, &list, !borrow_first);
}

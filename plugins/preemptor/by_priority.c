/* The search without fair sharing: one order of candidates, walked at most twice. Branches of the tree that do
 * not borrow a contested slot are never entered. */
#include "search.h"

static void collect(const search *s, berth_queue *queue, sources *list) {
    source *from = source_new(s, queue);
    if (from) BERTH_PUSH(s->arena, *list, from);
}

static void collect_exposed(const search *s, berth_queue *branch, sources *list) {
    if (!search_is_over(s, branch)) return;
    if (!berth_queue_is_cohort(branch)) {
        collect(s, branch, list);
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

static void classify(const search *s, source *from, const berth_queue *meeting, bool outranked) {
    const berth_queue_spec *config = berth_queue_config(s->queue);
    berth_optional ceiling = config->borrowing_victim_ceiling;
    int64_t own = berth_job_priority(s->job);
    from->meeting = meeting;
    from->outranked = outranked;
    from->needs_own_quota = !outranked;
    if (!outranked && config->preempt_while_borrowing && own > INT64_MIN)
        from->while_borrowing = (berth_optional){true, ceiling.set ? MIN(ceiling.value, own - 1) : own - 1};
}

static sources collect_outside(const search *s) {
    sources list = {0};
    if (berth_queue_config(s->queue)->reclaim == BERTH_PREEMPTION_NEVER) return list;
    berth_demand rest = {0};
    for (uint32_t i = 0; i < s->need.count; i++) BERTH_PUSH(s->arena, rest, s->need.items[i]);
    bool advantage = false;
    /* Failing both, a job can take only from those that it outranks, which spares most searches the walk. */
    bool has_other_way = berth_queue_config(s->queue)->preempt_while_borrowing || search_might_fit(s, false);
    for (const berth_queue *own = s->queue, *meeting; (meeting = berth_queue_parent(own)); own = meeting) {
        if (contains(s, own, &rest)) advantage = true;
        if (!advantage && !has_other_way) continue;
        uint32_t first = list.count;
        const berth_queues *children = berth_queue_children(meeting);
        for (uint32_t i = 0; i < children->count; i++)
            if (children->items[i] != own) collect_exposed(s, children->items[i], &list);
        for (uint32_t i = first; i < list.count; i++) classify(s, list.items[i], meeting, advantage);
    }
    return list;
}

bool priority_is_open(const search *s, const source *from, bool may_borrow) {
    if (may_borrow && from->needs_own_quota && !from->while_borrowing.set) return false;
    for (const berth_queue *queue = from->queue; from->outside && queue != from->meeting;
         queue = berth_queue_parent(queue))
        if (!search_is_over(s, queue)) return false;
    return true;
}

bool priority_allows(const search *s, const candidate *c, bool may_borrow) {
    return !(may_borrow && c->needs_own_quota) && priority_is_open(s, c->from, may_borrow);
}

sources priority_sources(const search *s) {
    sources list = collect_outside(s);
    collect(s, s->queue, &list);
    return list;
}

/* A pass that fails leaves the state as it was. */
static bool pass(search *s, const sources *all, bool may_borrow) {
    if (!search_might_fit(s, may_borrow)) return false;
    sources open = {0};
    for (uint32_t i = 0; i < all->count; i++)
        if (priority_is_open(s, all->items[i], may_borrow)) BERTH_PUSH(s->arena, open, all->items[i]);
    size_t mark = berth_trial_mark(s->state);
    g_auto(candidate_walk) walk = walk_start(s, &open, &s->contested, candidate_order);
    for (const candidate *c; (c = walk_peek(&walk));) {
        if (!priority_allows(s, c, may_borrow)) {
            /* Priorities only rise from here, but they start again after the jobs that are leaving. */
            walk_on(&walk, c->leaving && priority_is_open(s, c->from, may_borrow));
            continue;
        }
        search_remove(s, c);
        if (search_fits(s, may_borrow)) {
            search_trim(s, may_borrow);
            return true;
        }
        walk_on(&walk, true);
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

/* An advantage, once gained, holds for every higher meeting point, and those are collected later. */
static const source *highest_outside(const search *s, const sources *list) {
    for (uint32_t i = list->count; i-- > 0;)
        if (list->items[i]->outside && candidate_after(s, list->items[i], &s->contested, NULL).job)
            return list->items[i];
    return NULL;
}

void search_by_priority(search *s) {
    sources list = priority_sources(s);
    if (!list.count) return;
    const source *outside = highest_outside(s, &list);
    bool while_borrowing = berth_queue_config(s->queue)->preempt_while_borrowing;
    if (!outside || (!while_borrowing && has_used_up_quota(s))) {
        pass(s, &list, true);
        return;
    }
    bool borrow_first = while_borrowing || outside->outranked;
    if (!pass(s, &list, borrow_first)) pass(s, &list, !borrow_first);
}

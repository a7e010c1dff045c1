/* YuniKorn's order among siblings: higher priority, then lower use over guarantee, then more waiting. */
#include "orders.h"

#include <glib.h>

#define NOTHING_WAITS INT64_MIN

static int64_t clamp32(int64_t priority) { return CLAMP(priority, INT32_MIN, INT32_MAX); }

static int64_t priority_of(const berth_queue *queue) {
    const berth_queues *children = berth_queue_children(queue);
    const berth_job *head = berth_queue_is_cohort(queue) ? NULL : berth_queue_head(queue);
    int64_t highest = head ? clamp32(berth_job_priority(head)) : NOTHING_WAITS;
    for (uint32_t i = 0; i < children->count; i++) {
        int64_t below = priority_of(children->items[i]);
        highest = MAX(highest, below);
    }
    if (highest == NOTHING_WAITS) return NOTHING_WAITS;
    const berth_queue_spec *config = berth_queue_config(queue);
    return clamp32(berth_add(config->priority_fence ? 0 : highest, config->priority_offset));
}

static void judge(berth_bid *bid, const berth_queue *child) {
    berth_trial_release(bid->queue, &bid->demand); /* what waits plays no part in the share */
    bid->share.value = berth_guarantee_share(child);
    bid->rank = priority_of(child);
}

static bool has_more_of_any(const berth_amounts *these, const berth_amounts *those) {
    for (uint32_t i = 0; i < these->count; i++) {
        const berth_amount *other = berth_amount_of(those, these->items[i].name);
        if (these->items[i].value > (other ? *other : 0)) return true;
    }
    return false;
}

/* 0 if each has more of something. */
static int compare_waiting(const berth_bid *a, const berth_bid *b) {
    berth_amounts first = berth_queue_waiting(a->branch, a->arena), second = berth_queue_waiting(b->branch, b->arena);
    return has_more_of_any(&second, &first) - has_more_of_any(&first, &second);
}

static int compare(const berth_bid *a, const berth_bid *b) {
    if (!a->branch) return berth_bid_compare(a, b);
    int priority = (a->rank < b->rank) - (a->rank > b->rank), share = berth_share_compare(a->share, b->share);
    if (share && berth_queue_config(berth_queue_parent(a->branch))->share_before_priority) return share;
    if (priority || share) return priority ? priority : share;
    int waiting = compare_waiting(a, b);
    return waiting ? waiting : berth_bid_compare(a, b);
}

const berth_ordering by_guarantee = {.compare = compare, .judge = judge, .keeps_turn = true};

/* A queue's share: how much it has taken of what its siblings could lend, or has used of its tree in the past. */
#include "model/core/state.h"

/* The order of the operations is part of the rule, since shares are compared exactly. */
static double largest_ratio(const berth_queue *queue) {
    const tree *own = queue->tree;
    double largest = 0;
    for (uint32_t i = 0; i < own->slots.count;) {
        const char *resource = berth_slot_resource(queue->state, own->slots.items[i]);
        berth_amount borrowed = 0, pool = 0;
        for (; i < own->slots.count && berth_slot_resource(queue->state, own->slots.items[i]) == resource; i++) {
            berth_slot slot = own->slots.items[i];
            borrowed = berth_add(borrowed, MAX(0, queue->cells[slot].usage - queue->cells[slot].quota));
            pool = berth_add(pool, queue->parent->cells[slot].top);
        }
        if (pool > 0) largest = MAX(largest, (double)borrowed * 1000.0 / (double)pool);
    }
    return largest;
}

static berth_share weigh(const berth_queue *queue, double ratio) {
    if (ratio == 0) return (berth_share){0, false};
    return queue->spec->weight == 0 ? (berth_share){ratio, true} : (berth_share){ratio / queue->spec->weight, false};
}

berth_share berth_queue_share(const berth_queue *queue) {
    return weigh(queue, queue->parent ? largest_ratio(queue) : 0);
}

berth_share berth_history_share(const berth_queue *queue, berth_time now) {
    const tree *own = queue->tree;
    double largest = 0;
    for (uint32_t i = 0; i < own->slots.count;) {
        const char *resource = berth_slot_resource(queue->state, own->slots.items[i]);
        double used = 0, pool = 0;
        for (; i < own->slots.count && berth_slot_resource(queue->state, own->slots.items[i]) == resource; i++) {
            used += berth_past_use(queue, own->slots.items[i], now);
            pool += (double)own->root->cells[own->slots.items[i]].quota;
        }
        if (pool > 0) largest = MAX(largest, used / pool);
    }
    return weigh(queue, largest);
}

berth_share berth_share_with_margin(berth_share share) { return (berth_share){share.value * 1.25, share.unweighted}; }

int berth_share_compare(berth_share a, berth_share b) {
    if (a.unweighted != b.unweighted) return a.unweighted - b.unweighted;
    return (a.value > b.value) - (a.value < b.value);
}

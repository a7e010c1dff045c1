/* The arithmetic of quota in a tree. Quota and usage are never negative, so their differences cannot overflow. */
#include "model/core/state.h"

void quota_charge(berth_queue *queue, berth_slot slot, berth_amount amount) {
    for (; queue && amount; queue = queue->parent) {
        cell *own = &queue->cells[slot];
        berth_amount passed_up = MAX(0, own->usage - own->kept);
        own->usage = berth_add(own->usage, amount);
        amount = MAX(0, own->usage - own->kept) - passed_up;
    }
}

void quota_charge_all(berth_queue *queue, const berth_demand *demand, int sign) {
    for (uint32_t i = 0; i < demand->count; i++)
        quota_charge(queue, demand->items[i].slot, sign * demand->items[i].amount);
}

berth_amount berth_quota(const berth_queue *queue, berth_slot slot) { return queue->cells[slot].quota; }

berth_amount berth_usage(const berth_queue *queue, berth_slot slot) { return queue->cells[slot].usage; }

berth_amount berth_borrowing_limit(const berth_queue *queue, berth_slot slot) {
    return queue->cells[slot].borrowing_limit;
}

berth_amount berth_top(const berth_queue *queue, berth_slot slot) { return queue->cells[slot].top; }

berth_amount berth_spare(const berth_queue *queue, berth_slot slot) {
    return MAX(0, queue->cells[slot].kept - queue->cells[slot].usage);
}

/* Negative if more is used than there is. */
static berth_amount room(const berth_queue *queue, berth_slot slot) {
    const cell *own = &queue->cells[slot];
    if (!queue->parent) return own->quota - own->usage;
    berth_amount above = room(queue->parent, slot);
    if (own->borrowing_limit != BERTH_UNLIMITED) {
        berth_amount allowed = berth_add(own->quota - MAX(own->kept, own->usage), own->borrowing_limit);
        above = MIN(above, allowed);
    }
    return berth_add(berth_spare(queue, slot), above);
}

berth_amount berth_available(const berth_queue *queue, berth_slot slot) {
    berth_amount amount = room(queue, slot);
    return MAX(0, amount);
}

bool berth_fits(const berth_queue *queue, const berth_demand *demand) {
    for (uint32_t i = 0; i < demand->count; i++)
        if (demand->items[i].amount > berth_available(queue, demand->items[i].slot)) return false;
    return true;
}

int berth_level(const berth_queue *queue, berth_slot slot, berth_amount amount, bool *local) {
    for (; queue->parent && amount > queue->cells[slot].quota - queue->cells[slot].usage; queue = queue->parent)
        amount -= berth_spare(queue, slot);
    if (local) *local = queue->parent;
    return queue->height;
}

int berth_demand_level(const berth_queue *queue, const berth_demand *demand) {
    int level = 0;
    for (uint32_t i = 0; i < demand->count; i++) {
        const int reach = berth_level(queue, demand->items[i].slot, demand->items[i].amount, NULL);
        level = MAX(level, reach);
    }
    return level;
}

bool berth_is_borrower(const berth_queue *queue) {
    for (uint32_t i = 0; i < queue->tree->slots.count; i++) {
        const cell *own = &queue->cells[queue->tree->slots.items[i]];
        if (own->usage > own->quota) return true;
    }
    return false;
}

/* Remembers a head's questions to the preemptor and their answers, so that none is put twice. */
#include "inquiry.h"

static bool is_same(const berth_demand *a, const berth_demand *b) {
    if (a->count != b->count) return false;
    for (uint32_t i = 0; i < a->count; i++)
        if (a->items[i].slot != b->items[i].slot || a->items[i].amount != b->items[i].amount) return false;
    return true;
}

static berth_demand copy(berth_arena *arena, const berth_demand *demand) {
    berth_demand result = {0};
    for (uint32_t i = 0; i < demand->count; i++) BERTH_PUSH(arena, result, demand->items[i]);
    return result;
}

bool inquiry_may_evict(const inquiry *q) {
    return q->config->preempt != BERTH_PREEMPTION_NEVER ||
           (q->config->reclaim != BERTH_PREEMPTION_NEVER && berth_queue_parent(q->queue));
}

bool inquiry_victims(inquiry *q, const berth_demand *need, const berth_demand *contested, berth_victim_list *victims) {
    *victims = (berth_victim_list){0};
    if (!inquiry_may_evict(q)) return true;
    for (uint32_t i = 0; i < q->questions.count; i++) {
        const question *known = &q->questions.items[i];
        if (is_same(&known->need, need) && is_same(&known->contested, contested)) {
            *victims = known->victims;
            return i < q->answered;
        }
    }
    question fresh = {.need = copy(q->arena, need), .contested = copy(q->arena, contested)};
    BERTH_PUSH(q->arena, q->questions, fresh);
    return false;
}

bool inquiry_is_open(const inquiry *q) { return q->questions.count > q->answered; }

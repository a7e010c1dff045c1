/* Each queue's decayed average use. Use is constant between two changes, so the average follows exactly from the last
 * one: there are no samples, and nothing is rounded away however long the half-life is. */
#include "model/core/state.h"

#include <math.h>

#define DEFAULT_HALF_LIFE (7 * INT64_C(86400000))

/* How much of the average is replaced in that long. */
static double turnover(const berth_state *state, berth_time span) {
    berth_time half_life = state->policy.half_life ? state->policy.half_life : DEFAULT_HALF_LIFE;
    return span > 0 ? -expm1(-M_LN2 * (double)span / (double)half_life) : 0;
}

static double average_at(const berth_state *state, const past_use *use, berth_time now) {
    return use->average + ((double)use->rate - use->average) * turnover(state, now - use->time);
}

static void settle(const berth_state *state, past_use *use) {
    use->average = average_at(state, use, state->time);
    use->time = state->time;
}

void past_use_change(berth_queue *queue, const berth_demand *charges, int sign) {
    for (uint32_t i = 0; i < charges->count; i++) {
        past_use *use = &queue->cells[charges->items[i].slot].past;
        settle(queue->state, use);
        use->rate = berth_add(use->rate, sign * charges->items[i].amount);
    }
}

void past_use_credit(berth_queue *queue, const berth_demand *charges, berth_time since) {
    for (uint32_t i = 0; i < charges->count; i++)
        queue->cells[charges->items[i].slot].past.average +=
            (double)charges->items[i].amount * turnover(queue->state, queue->state->time - since);
}

void past_use_settle(berth_state *state) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, state->queues);
    for (berth_queue *queue = NULL; g_hash_table_iter_next(&each, NULL, (void **)&queue);)
        for (uint32_t slot = 0; slot < queue->cell_count; slot++) settle(state, &queue->cells[slot].past);
}

double berth_past_use(const berth_queue *queue, berth_slot slot, berth_time now) {
    double sum = queue->is_cohort ? 0 : average_at(queue->state, &queue->cells[slot].past, now);
    for (uint32_t i = 0; i < queue->children.count; i++) sum += berth_past_use(queue->children.items[i], slot, now);
    return sum;
}

berth_use_record_list past_use_describe(const berth_state *state, berth_arena *arena) {
    berth_use_record_list all = {0};
    for (uint32_t i = 0; i < state->trees.count; i++)
        for (uint32_t k = 0; k < state->trees.items[i]->leaves.count; k++) {
            const berth_queue *queue = state->trees.items[i]->leaves.items[k];
            for (berth_slot slot = 0; slot < (berth_slot)queue->cell_count; slot++) {
                const past_use *use = &queue->cells[slot].past;
                if (use->average == 0 && !use->rate) continue;
                *BERTH_ADD(arena, all) = (berth_use_record){queue->spec->name, berth_slot_flavor(state, slot),
                                                            berth_slot_resource(state, slot), use->average, use->time};
            }
        }
    return all;
}

void past_use_restore(berth_state *state, const berth_use_record_list *all) {
    for (uint32_t i = 0; i < all->count; i++) {
        const berth_use_record *entry = all->items[i];
        berth_slot slot = state_slot(state, entry->flavor, entry->resource);
        berth_queue *queue = berth_find_queue(state, entry->queue);
        if (!queue) continue;
        queue->cells[slot].past.average = entry->average;
        queue->cells[slot].past.time = entry->time;
    }
}

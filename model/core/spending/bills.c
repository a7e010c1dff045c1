/* What pools cost, whether or not jobs use them. A bill says how many machines are paid for, and a meter sums that. */
#include "model/core/spending/spending.h"

static berth_bill *bill_of(const berth_state *state, const char *pool) {
    GTree *bills = state->fleet[FLEET_BILLS];
    berth_bill *found = records_get(bills, pool);
    return found ? found : records_put(bills, g_strdup(pool), &codec_bill, &(berth_bill){.pool = pool});
}

static bool is_left_in_block(const berth_instance *machine) { return machine->terms && machine->terms->pool->block; }

/* In millionths an hour. A machine keeps the price at which it was launched. */
static wide_sum price_of_machines(const berth_state *state, const berth_bill *bill, const berth_pool_spec *pool) {
    wide_sum sum = 0;
    int64_t at_list_price = bill->nodes;
    for (uint32_t i = 0; !bill->prepaid && at_list_price && i < state->nodes.with_terms.count; i++) {
        const berth_instance *machine = state->nodes.with_terms.items[i]->instance;
        if (!machine || !machine->terms || !machine->id || is_left_in_block(machine) ||
            g_strcmp0(machine->pool, bill->pool))
            continue;
        sum += price_millionths(machine->terms->pool->price);
        at_list_price--;
    }
    return sum + (wide_sum)(pool ? price_millionths(pool->price) : 0) * MIN(at_list_price, INT32_MAX);
}

static meter_reading *rate(berth_state *state, const berth_bill *bill) {
    meter_table *meters = &state->spending->meters;
    const berth_pool_spec *pool = berth_find_pool(state, bill->pool);
    const berth_block *block = pool ? berth_find_block(state, pool->block) : NULL;
    meter *own = meters_find(meters, (meter_key){.name = g_string_chunk_insert_const(state->names, bill->pool)});
    const wide_sum cost = price_of_machines(state, bill, pool) * NODE_PARTS;
    const berth_time until = block && block->end ? MAX(1, berth_add(block->end, -meters->jumped)) : 0;
    meter_reading *now = &own->last;
    if (now->rates[METER_MACHINES] == bill->nodes && now->rates[METER_COST] == cost && now->until == until) return now;
    meters_change(meters, own, state->time);
    now->rates[METER_MACHINES] = bill->nodes;
    now->rates[METER_COST] = cost;
    now->until = until;
    return now;
}

void bills_rate(berth_state *state, const char *pool) {
    const berth_bill *bill = records_get(state->fleet[FLEET_BILLS], pool);
    if (bill) rate(state, bill);
}

void bills_rate_all(berth_state *state) {
    for (GTreeNode *at = g_tree_node_first(state->fleet[FLEET_BILLS]); at; at = g_tree_node_next(at))
        bills_rate(state, g_tree_node_key(at));
}

const char *bills_count_machine(berth_state *state, const berth_instance *instance, int change) {
    if (!instance || !instance->id || !instance->pool || is_left_in_block(instance)) return NULL;
    berth_bill *bill = bill_of(state, instance->pool);
    if (!bill->prepaid) bill->nodes = MAX(0, bill->nodes + change);
    return bill->pool;
}

void bills_end_prepayment(berth_state *state, const berth_strings *pools) {
    for (uint32_t i = 0; i < pools->count; i++) {
        berth_bill *bill = bill_of(state, pools->items[i]);
        bill->prepaid = false;
        bill->nodes = 0;
    }
}

void bills_count_blocks(berth_state *state) {
    GTree *bills = state->fleet[FLEET_BILLS];
    for (GTreeNode *at = g_tree_node_first(bills); at; at = g_tree_node_next(at)) {
        berth_bill *bill = records_get(bills, g_tree_node_key(at));
        if (bill->prepaid) bill->nodes = 0;
    }
    for (uint32_t i = 0; i < state->nodes.pools.count; i++) {
        const berth_pool_spec *pool = state->nodes.pools.items[i];
        const berth_block *block = berth_find_block(state, pool->block);
        if (!pool->block || pool_owner(state, pool) != pool) continue;
        berth_bill *bill = bill_of(state, pool->name);
        bill->prepaid = true;
        bill->nodes = block && block->phase >= BERTH_BLOCK_PHASE_OPEN ? block->size : 0;
    }
    bills_rate_all(state);
}

void bills_take_over(berth_state *state) {
    GTree *bills = state->fleet[FLEET_BILLS];
    for (GTreeNode *at = g_tree_node_first(bills); at; at = g_tree_node_next(at)) {
        berth_bill *bill = records_get(bills, g_tree_node_key(at));
        meter_reading *now = rate(state, bill);
        const berth_time uncounted = (now->until ? MIN(state->time, now->until) : state->time) - bill->time;
        total_add_number(&now->totals[METER_MACHINES], bill->node_hours * METER_MACHINE_HOUR);
        total_add_number(&now->totals[METER_TAKEN], bill->used_node_hours * METER_MACHINE_HOUR * (double)NODE_PARTS);
        total_add(&now->totals[METER_COST], MONEY_OF(bill), NODE_PARTS);
        for (int i = 0; i < METER_SUMS; i++) total_add(&now->totals[i], now->rates[i], uncounted);
        *bill = (berth_bill){.pool = bill->pool, .prepaid = bill->prepaid, .nodes = bill->nodes};
    }
}

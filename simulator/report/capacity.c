/* What there was to use: fixed nodes and the quota of flavors without nodes for the whole span, since a simulation
 * changes neither, and the machines of pools while they were paid for. */
#include "simulator/report/tally.h"

#include <math.h>

static resource_use *add(tally *self, const char *resource, berth_amount amount, double hours) {
    resource_use *sum = tally_entry(self, self->resources, resource, sizeof *sum);
    sum->capacity +=
        amount == BERTH_UNLIMITED ? INFINITY : hours * (double)amount / (double)berth_resource_scale(resource);
    return sum;
}

static void add_node(tally *self, const berth_node *node, double hours) {
    const berth_amounts *capacity = &berth_node_config(node)->capacity;
    for (uint32_t i = 0; i < capacity->count; i++)
        add(self, capacity->items[i].name, capacity->items[i].value, hours)->of_nodes = true;
}

/* A root's quota leaves out what the queues below it do not lend. */
static berth_amount kept_below(const berth_queue *queue, berth_slot slot) {
    berth_amount kept = 0;
    const berth_queues *children = berth_queue_children(queue);
    for (uint32_t i = 0; i < children->count; i++)
        kept = berth_add(kept, berth_add(children->items[i]->cells[slot].kept, kept_below(children->items[i], slot)));
    return kept;
}

static void add_tree(tally *self, const berth_state *state, const tree *each, double hours) {
    for (uint32_t i = 0; i < each->slots.count; i++) {
        const berth_slot slot = each->slots.items[i];
        if (berth_flavor_nodes(state, berth_slot_flavor(state, slot))->count) continue;
        const berth_amount quota = berth_add(berth_quota(each->root, slot), kept_below(each->root, slot));
        add(self, berth_slot_resource(state, slot), quota, hours)->of_quota = true;
    }
}

void capacity_count(tally *self, const berth_state *state) {
    const double hours = in_hours((double)self->span);
    const berth_nodes *nodes = berth_all_nodes(state);
    for (uint32_t i = 0; i < nodes->count; i++)
        if (!berth_node_pool(nodes->items[i]) && berth_node_status(nodes->items[i]) == BERTH_NODE_STATE_READY)
            add_node(self, nodes->items[i], hours);
    for (uint32_t i = 0; i < self->usage.bills.count; i++) {
        const berth_bill *bill = self->usage.bills.items[i];
        const berth_nodes *machines = berth_pool_nodes(state, bill->pool);
        if (machines->count) add_node(self, machines->items[0], bill->node_hours);
    }
    for (uint32_t i = 0; i < state->trees.count; i++) add_tree(self, state, state->trees.items[i], hours);
}

/* How much of a flavor is in service. That costs as much as there are families of nodes. */
#include "base/strings.h"
#include "model/core/state.h"

static bool block_is_open(const berth_node *node) {
    const berth_state *state = node->state;
    if (!state->foreseeing) return block_takes_jobs(node->block);
    const bool has_begun = node->block && node->block->phase == BERTH_BLOCK_PHASE_UPCOMING && node->block->size &&
                           node->block->start <= state->now;
    return (has_begun || block_takes_jobs(node->block)) && state->now < node->block->drain;
}

/* It is ready, as all in a family are. A machine that can be bought counts whether or not it has been. */
static bool is_healthy(const berth_node *node) {
    return !node_maintenance(node) && (!node->pool || !node->pool->block || block_is_open(node));
}

berth_amount nodes_healthy_capacity(const berth_state *state, const char *flavor, berth_resource resource) {
    wide_sum sum = 0;
    for (guint i = 0; resource != BERTH_NO_RESOURCE && i < state->nodes.families->len; i++) {
        const node_family *family = state->nodes.families->pdata[i];
        const berth_node *sample = family->members.head->data;
        if (strings_have(&sample->flavors, flavor) && is_healthy(sample)) sum += family->capacity[resource];
    }
    return (berth_amount)MIN(sum, INT64_MAX);
}

/* Pools' nodes come last. */
bool flavor_may_grow(const berth_state *state, const char *flavor) {
    const berth_nodes *nodes = berth_flavor_nodes(state, flavor);
    if (!nodes->count) return true;
    const berth_node *first = nodes->items[0], *last = nodes->items[nodes->count - 1];
    return first->spec->executor || last->spec->executor ||
           (last->pool && (last->pool->block || !last->spec->capacity.count));
}

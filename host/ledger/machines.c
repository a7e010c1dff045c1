/* Keeps a change of configuration from reaching the machines that exist. Each is given the terms that it was launched
 * with, so that its jobs run on, and is outdated if the pool would not launch its like again. */
#include "host/ledger/rules.h"

machine_census machines_before(ledger *self) {
    const berth_nodes *all = &self->state->nodes.all;
    machine_census census = {0};
    const berth_pool_spec *original = NULL;
    berth_pool_spec *copy = NULL;
    for (uint32_t i = 0; i < all->count; i++) {
        const berth_node *node = all->items[i];
        if (!node->pool || !(node->instance || node->jobs.count)) continue;
        if (node->pool != original) copy = codec_copy(self->scratch, &codec_pool_spec, original = node->pool);
        *BERTH_ADD(self->scratch, census) =
            node_terms(node)
                ? *(berth_launch_terms *)codec_copy(self->scratch, &codec_launch_terms, node_terms(node))
                : (berth_launch_terms){.pool = copy, .node = codec_copy(self->scratch, &codec_node_spec, node->spec)};
    }
    return census;
}

bool pools_have_same_types(const berth_strings *a, const berth_strings *b) {
    return codec_same(&codec_node_spec, &(berth_node_spec){.name = "", .flavors = *a},
                      &(berth_node_spec){.name = "", .flavors = *b});
}

static bool has_same_size(const berth_node_spec *a, const berth_node_spec *b) {
    return codec_same(&codec_node_spec, &(berth_node_spec){.name = "", .capacity = a->capacity},
                      &(berth_node_spec){.name = "", .capacity = b->capacity});
}

static bool has_same_labels(const berth_node_spec *a, const berth_node_spec *b) {
    return codec_same(&codec_node_spec, &(berth_node_spec){.name = "", .labels = a->labels, .flavors = a->flavors},
                      &(berth_node_spec){.name = "", .labels = b->labels, .flavors = b->flavors});
}

static bool has_same_launch(const berth_pool_spec *old, const berth_pool_spec *pool, const char *type) {
    return g_str_equal(old->cluster, pool->cluster) && g_str_equal(old->capacity_type, pool->capacity_type) &&
           !g_strcmp0(old->block, pool->block) && !g_strcmp0(old->overrides, pool->overrides) &&
           !g_strcmp0(old->script, pool->script) &&
           (pools_have_same_types(&old->instance_types, &pool->instance_types) ||
            (type && strings_have(&pool->instance_types, type)));
}

/* `members` holds the nodes of the pools as they are now. A size that is not known says nothing. */
static const char *why_outdated(const ledger *self, const berth_launch_terms *was, const berth_node *node,
                                GHashTable *members) {
    const berth_pool_spec *pool = berth_find_pool(self->state, was->pool->name);
    if (!pool) return "its pool was removed";
    if (g_hash_table_lookup(members, node) != pool) return "its pool no longer has its node";
    if (!has_same_launch(was->pool, pool, node->instance ? node->instance->type : NULL))
        return "its pool now launches other machines";
    const berth_node_spec pattern = pool_pattern(self->state, pool, self->scratch);
    if (!has_same_labels(was->node, &pattern)) return "its pool's flavor or labels have changed";
    bool is_known = was->node->capacity.count && pattern.capacity.count;
    return is_known && !has_same_size(was->node, &pattern) ? "its pool's nodes now have another size" : NULL;
}

/* Gives the node's machine the terms, unless its pool says the same. */
static void settle(ledger *self, const berth_node *node, berth_launch_terms *was) {
    bool differs = was->outdated;
    if (!differs) {
        const berth_pool_spec *pool = berth_find_pool(self->state, was->pool->name);
        const berth_node_spec pattern = pool_pattern(self->state, pool, self->scratch);
        if (!was->node->capacity.count) was->node->capacity = pattern.capacity;
        differs = pool->price != was->pool->price || !has_same_size(was->node, &pattern);
    }
    berth_instance *next = codec_copy(self->scratch, &codec_instance, node->instance);
    next->terms = differs ? was : NULL;
    if (!codec_same(&codec_instance, next, node->instance)) EMIT(self, instance_changed, .instance = next);
}

/* Whether the jobs on the node were placed for a machine that will not come. The executor would not confirm one of a
 * pool that is gone. */
static bool is_unfounded(const ledger *self, const berth_node *node, const berth_launch_terms *was) {
    if (!node->instance)
        return was->outdated || !node->spec || node->spec->state || !has_same_size(was->node, node->spec);
    if (node->instance->phase == BERTH_INSTANCE_PHASE_TERMINATING) return node_terms(node);
    return node->instance->phase != BERTH_INSTANCE_PHASE_READY && !berth_find_pool(self->state, was->pool->name);
}

void machines_after(ledger *self, const machine_census *census) {
    g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; census->count && i < self->state->nodes.pools.count; i++) {
        berth_pool_spec *pool = self->state->nodes.pools.items[i];
        const berth_nodes *nodes = berth_pool_nodes(self->state, pool->name);
        for (uint32_t k = 0; k < nodes->count; k++) g_hash_table_insert(members, nodes->items[k], pool);
    }
    for (uint32_t i = 0; i < census->count; i++) {
        berth_launch_terms *was = census->items[i];
        const berth_node *node = nodes_named(self->state, was->node->name);
        was->outdated = why_outdated(self, was, node, members);
        if (node->instance) settle(self, node, was);
    }
    for (uint32_t i = 0; i < census->count; i++) {
        const berth_launch_terms *was = census->items[i];
        const berth_node *node = nodes_named(self->state, was->node->name);
        if (is_unfounded(self, node, was)) machines_turn_back(self, node, was->pool->name);
    }
}

void machines_turn_back(ledger *self, const berth_node *node, const char *pool) {
    if (node->jobs.count)
        ledger_evict_from(self, node, "PoolChanged",
                          berth_format(self->scratch, "evicted before it started, because pool %s changed", pool));
}

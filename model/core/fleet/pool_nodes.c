/* The nodes that pools stand for, and when each can take a pod. */
#include "model/core/state.h"

#include <inttypes.h>

static bool shares_block(const berth_pool_spec *a, const berth_pool_spec *b) {
    return a == b || (a->block && !g_strcmp0(a->block, b->block));
}

const berth_pool_spec *pool_owner(const berth_state *state, const berth_pool_spec *pool) {
    for (uint32_t i = 0; pool->block && i < state->nodes.pools.count; i++)
        if (shares_block(state->nodes.pools.items[i], pool)) return state->nodes.pools.items[i];
    return pool;
}

/* A pool always has a node, if only one that takes nothing, or its flavor would count as quota only. */
static int64_t size_of(const berth_state *state, const berth_pool_spec *pool) {
    const berth_block *block = berth_find_block(state, pool->block);
    int64_t size = 0;
    for (uint32_t i = 0; i < state->nodes.pools.count; i++) {
        const berth_pool_spec *each = state->nodes.pools.items[i];
        if (shares_block(each, pool)) size += each->max_nodes || !pool->block ? each->max_nodes : POOL_MAX_NODES;
    }
    if (pool->block) size = MIN(size, block ? block->size : 0);
    return CLAMP(size, 1, POOL_MAX_NODES);
}

static void add_labels(berth_labels *labels, const berth_labels *more, berth_arena *arena) {
    for (uint32_t i = 0; i < more->count; i++)
        if (!berth_label_of(labels, more->items[i].name)) BERTH_PUSH(arena, *labels, more->items[i]);
}

static berth_node_spec pattern_of(const berth_state *state, const berth_pool_spec *pool, berth_arena *arena) {
    const berth_pool_status *status = berth_find_pool_status(state, pool->name);
    berth_node_spec pattern = {.source = pool->source};
    /* A copy, since the nodes outlast a status that changes nothing else. */
    if (status) pattern.capacity = ((berth_pool_status *)codec_copy(arena, &codec_pool_status, status))->capacity;
    for (uint32_t i = 0; i < state->nodes.pools.count; i++) {
        const berth_pool_spec *each = state->nodes.pools.items[i];
        if (!shares_block(each, pool)) continue;
        const berth_flavor *flavor = berth_find_flavor(state, each->flavor);
        BERTH_PUSH(arena, pattern.flavors, each->flavor);
        add_labels(&pattern.labels, &each->labels, arena);
        if (flavor) add_labels(&pattern.labels, &flavor->labels, arena);
    }
    return pattern;
}

static void add_pool(berth_state *state, const berth_pool_spec *pool, berth_node_spec_list *specs) {
    node_table *nodes = &state->nodes;
    berth_node_spec pattern = pattern_of(state, pool, nodes->arena);
    berth_nodes *own = berth_alloc(nodes->arena, sizeof *own);
    if (pool->block && (!berth_find_block(state, pool->block) || !berth_find_pool_status(state, pool->name)))
        nodes->unheard = pool->block;
    g_hash_table_insert(nodes->by_pool, (char *)pool->name, own);
    for (int64_t i = 0, size = size_of(state, pool); i < size; i++) {
        bool is_static = i < pool->min_nodes;
        pattern.name = berth_format(nodes->arena, "%s-%s-%s-%" PRId64, pool->queue, is_static ? "st" : "dy",
                                    pool->resource, is_static ? i + 1 : i + 1 - pool->min_nodes);
        berth_node *node = nodes_named(state, pattern.name);
        bool hidden = state_object(state, BERTH_OBJECT_KIND_NODE, NULL, pattern.name);
        nodes->hides_pool_node |= hidden;
        if (node->pool || hidden) continue;
        node->pool = pool;
        node->block = berth_find_block(state, pool->block);
        node->pool_status = berth_find_pool_status(state, pool->name);
        *BERTH_ADD(nodes->arena, *specs) = pattern;
        BERTH_PUSH(nodes->arena, *own, node);
    }
}

void pools_add_nodes(berth_state *state, const berth_pool_spec_list *pools, berth_node_spec_list *specs) {
    state->nodes.pools = *pools;
    state->nodes.unheard = NULL;
    state->nodes.hides_pool_node = false;
    g_hash_table_remove_all(state->nodes.by_pool);
    for (uint32_t i = 0; i < pools->count; i++)
        if (pool_owner(state, pools->items[i]) == pools->items[i]) add_pool(state, pools->items[i], specs);
}

void pools_refresh(const berth_state *state, const char *pool, const char *block) {
    for (uint32_t i = 0; i < state->nodes.pools.count; i++) {
        const berth_pool_spec *each = state->nodes.pools.items[i];
        if (pool ? !g_str_equal(each->name, pool) : g_strcmp0(each->block, block) != 0) continue;
        const berth_nodes *own = berth_pool_nodes(state, each->name);
        const berth_pool_status *status = berth_find_pool_status(state, each->name);
        const berth_block *its_block = berth_find_block(state, each->block);
        for (uint32_t k = 0; k < own->count; k++) {
            own->items[k]->pool_status = status;
            own->items[k]->block = its_block;
        }
    }
}

const berth_nodes *berth_pool_nodes(const berth_state *state, const char *pool) {
    static const berth_nodes none;
    const berth_nodes *found = g_hash_table_lookup(state->nodes.by_pool, pool);
    return found ? found : &none;
}

node_warmth node_warmth_of(const berth_node *node) {
    berth_instance_phase phase = node->instance ? node->instance->phase : BERTH_INSTANCE_PHASE_OFF;
    if (!node->pool || phase == BERTH_INSTANCE_PHASE_READY) return NODE_READY;
    return phase == BERTH_INSTANCE_PHASE_BOOTING || phase == BERTH_INSTANCE_PHASE_RUNNING ? NODE_BOOTING : NODE_COLD;
}

int node_cost(const berth_node *node) {
    if (!node->pool) return 0;
    int effort = node->instance && node->instance->phase == BERTH_INSTANCE_PHASE_LAUNCHING ? NODE_BOOTING
                                                                                           : (int)node_warmth_of(node);
    return effort + (node->pool->block ? 0 : NODE_COLD + 1);
}

berth_time node_opens(const berth_node *node) {
    berth_time opens = node->pool_status && node_warmth_of(node) == NODE_COLD ? node->pool_status->paused_until : 0;
    if (!node->pool->block && node->state->nodes.unheard && node_warmth_of(node) == NODE_COLD) return BERTH_NEVER;
    if (!node->pool->block || block_takes_jobs(node->block)) return opens;
    bool is_coming = node->block && node->block->phase == BERTH_BLOCK_PHASE_UPCOMING && node->block->size;
    return is_coming ? MAX(opens, MAX(1, node->block->start)) : BERTH_NEVER;
}

bool node_outlasts(const berth_node *node, const berth_job_spec *spec) {
    if (!node->block || node->block->drain == BERTH_NEVER) return true;
    berth_time start = berth_add(node->state->now, node_warmth_of(node) == NODE_READY ? 0 : node->pool->boot_timeout);
    if (spec->checkpoints) return start < node->block->drain;
    return spec->time_limit && berth_add(start, spec->time_limit) <= node->block->drain;
}

bool node_is_available(const berth_node *node, const berth_job_spec *spec) {
    if (!node->pool) return true;
    berth_time opens = node_opens(node);
    return (!opens || (node->state->foreseeing && opens <= node->state->now)) && node_outlasts(node, spec);
}

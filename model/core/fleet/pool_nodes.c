/* The nodes that pools stand for, and when each can take a pod.
 *
 * A machine outlasts a change to its pool: its node is then described by the terms that the ledger has recorded with
 * it. If the pool no longer has that node, the machine takes the place of one that is off. */
#include "base/strings.h"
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

berth_node_spec pool_pattern(const berth_state *state, const berth_pool_spec *pool, berth_arena *arena) {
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

static void join_pool(berth_node *node, const berth_pool_spec *pool) {
    node->pool = pool;
    node->block = berth_find_block(node->state, pool->block);
    node->pool_status = berth_find_pool_status(node->state, pool->name);
}

/* `spec` is the pool's pattern, or empty. An outdated node keeps the pattern's flavors too, lest they have no node. */
static void apply_terms(berth_node *node, berth_node_spec *spec) {
    node_table *nodes = &node->state->nodes;
    const berth_launch_terms *terms = codec_copy(nodes->arena, &codec_launch_terms, node_terms(node));
    const berth_strings flavors = spec->flavors;
    *spec = *terms->node;
    spec->name = node->name;
    for (uint32_t i = 0; i < flavors.count; i++)
        if (!strings_have(&spec->flavors, flavors.items[i])) BERTH_PUSH(nodes->arena, spec->flavors, flavors.items[i]);
    spec->state = terms->outdated ? BERTH_NODE_STATE_DRAINED : BERTH_NODE_STATE_READY;
    if (terms->outdated || !node->pool) join_pool(node, terms->pool);
    BERTH_PUSH(nodes->arena, nodes->with_terms, node);
}

static void add_pool(berth_state *state, const berth_pool_spec *pool, berth_node_spec_list *specs) {
    node_table *nodes = &state->nodes;
    berth_node_spec pattern = pool_pattern(state, pool, nodes->arena);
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
        join_pool(node, pool);
        berth_node_spec *spec = BERTH_ADD(nodes->arena, *specs);
        *spec = pattern;
        if (node_terms(node)) apply_terms(node, spec);
        if (node_is_cordoned(node)) spec->state = BERTH_NODE_STATE_DRAINED;
        BERTH_PUSH(nodes->arena, *own, node);
    }
}

/* The pool against whose maximum a machine counts that was launched by `old`, or NULL. */
static const berth_pool_spec *heir_of(const berth_state *state, const berth_pool_spec *old) {
    for (uint32_t i = 0; i < state->nodes.pools.count; i++)
        if (shares_block(state->nodes.pools.items[i], old)) return state->nodes.pools.items[i];
    const berth_pool_spec *namesake = berth_find_pool(state, old->name);
    return namesake && !namesake->block ? namesake : NULL;
}

/* `places` holds how many machines of each pool are on nodes that it no longer has. So many that are off stay so. */
static void hold_back(berth_state *state, GHashTable *places, const berth_node_spec_list *specs) {
    for (uint32_t i = specs->count; g_hash_table_size(places) && i-- > 0;) {
        const berth_node *node = nodes_named(state, specs->items[i]->name);
        guint left = node->instance ? 0 : GPOINTER_TO_UINT(g_hash_table_lookup(places, node->pool));
        if (!left) continue;
        specs->items[i]->state = BERTH_NODE_STATE_DRAINED;
        g_hash_table_insert(places, (void *)node->pool, GUINT_TO_POINTER(left - 1));
    }
}

static void add_leftovers(berth_state *state, berth_node_spec_list *specs) {
    const berth_instance_list instances = berth_all_instances(state, state->nodes.arena);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < instances.count; i++) {
        berth_node *node = instances.items[i]->terms ? nodes_named(state, instances.items[i]->node) : NULL;
        if (!node || node->pool || state_object(state, BERTH_OBJECT_KIND_NODE, NULL, node->name)) continue;
        apply_terms(node, BERTH_ADD(state->nodes.arena, *specs));
        void *heir = (void *)heir_of(state, node->pool);
        guint taken = GPOINTER_TO_UINT(g_hash_table_lookup(places, heir));
        if (heir) g_hash_table_insert(places, heir, GUINT_TO_POINTER(taken + 1));
    }
    hold_back(state, places, specs);
}

void pools_add_nodes(berth_state *state, const berth_pool_spec_list *pools, berth_node_spec_list *specs) {
    state->nodes.pools = *pools;
    state->nodes.with_terms = (berth_nodes){0};
    state->nodes.unheard = NULL;
    state->nodes.hides_pool_node = false;
    g_hash_table_remove_all(state->nodes.by_pool);
    for (uint32_t i = 0; i < pools->count; i++)
        if (pool_owner(state, pools->items[i]) == pools->items[i]) add_pool(state, pools->items[i], specs);
    add_leftovers(state, specs);
}

void pools_refresh(const berth_state *state) {
    const berth_nodes *all = &state->nodes.all;
    for (uint32_t i = all->count; i-- > 0 && all->items[i]->pool;) join_pool(all->items[i], all->items[i]->pool);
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

int64_t pool_machines_for(const berth_pool_status *status, const berth_job_spec *spec) {
    int64_t most = 0;
    for (uint32_t i = 0; i < spec->pod_sets.count; i++) {
        const berth_pod_set *set = spec->pod_sets.items[i];
        int64_t each = spec->apart ? 1 : INT32_MAX;
        for (uint32_t k = 0; k < set->requests.count; k++) {
            const berth_amount *has = berth_amount_of(&status->capacity, set->requests.items[k].name);
            if (has && set->requests.items[k].value) each = CLAMP(*has / set->requests.items[k].value, 1, each);
        }
        most = MAX(most, (berth_live_count(set) + each - 1) / each);
    }
    return most;
}

bool pool_is_short_for(const berth_pool_status *status, const berth_job_spec *spec) {
    return status && status->short_of && spec && pool_machines_for(status, spec) >= status->short_of;
}

/* No forecast counts on the end of a shortage. A booking for a gang that EC2 may again refuse would keep the pool from
 * the smaller jobs. */
bool node_is_available(const berth_node *node, const berth_job_spec *spec) {
    if (!node->pool) return true;
    if (node_warmth_of(node) == NODE_COLD && pool_is_short_for(node->pool_status, spec)) return false;
    berth_time opens = node_opens(node);
    return (!opens || (node->state->foreseeing && opens <= node->state->now)) && node_outlasts(node, spec);
}

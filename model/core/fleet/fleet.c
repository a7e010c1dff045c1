/* What is known of pools, launches, instances, blocks and bills, and the fold of their events. */
#include "model/core/spending/spending.h"

static const struct {
    const codec_type *type;
    size_t list, name; /* offsets in berth_state_snapshot and in the record */
} tables[FLEET_TABLES] = {
#define TABLE(type, list, name)                                                                                        \
    { &codec_##type, offsetof(berth_state_snapshot, list), offsetof(berth_##type, name) }
    [FLEET_POOLS] = TABLE(pool_status, pools, pool),
    [FLEET_LAUNCHES] = TABLE(launch, launches, token),
    [FLEET_INSTANCES] = TABLE(instance, instances, node),
    [FLEET_BLOCKS] = TABLE(block, blocks, id),
    [FLEET_BILLS] = TABLE(bill, bills, pool),
#undef TABLE
};

static void *put(berth_state *state, fleet_table table, const void *record) {
    const char *name = *(const char *const *)((const char *)record + tables[table].name);
    return records_put(state->fleet[table], g_strdup(name), tables[table].type, record);
}

void fleet_describe(const berth_state *state, berth_state_snapshot *part, berth_arena *arena) {
    for (int table = 0; table < FLEET_TABLES; table++)
        records_list(state->fleet[table], (char *)part + tables[table].list, arena);
    spending_describe(state, part, arena);
}

void fleet_restore(berth_state *state, const berth_state_snapshot *part) {
    for (int table = 0; table < FLEET_TABLES; table++) {
        const record_list *list = (const record_list *)((const char *)part + tables[table].list);
        for (uint32_t i = 0; i < list->count; i++) put(state, (fleet_table)table, list->items[i]);
    }
}

static void set_instance(berth_state *state, const berth_instance *instance) {
    berth_node *node = nodes_named(state, instance->node);
    bool is_off = instance->phase == BERTH_INSTANCE_PHASE_OFF;
    /* Terms describe the node, and which nodes are held back for them depends on which are off. */
    bool reshapes = is_off ? state->nodes.with_terms.count
                           : node_terms(node) != instance->terms &&
                                 !codec_same(&codec_launch_terms, node_terms(node), instance->terms);
    reshapes |= node_is_cordoned(node) != instance->cordoned;
    kinds_leave(node);
    const char *old_pool = bills_count_machine(state, node->instance, -1);
    node->instance = is_off ? NULL : put(state, FLEET_INSTANCES, instance);
    const char *new_pool = bills_count_machine(state, node->instance, 1);
    if (is_off) g_tree_remove(state->fleet[FLEET_INSTANCES], node->name);
    kinds_enter(node);
    if (reshapes) {
        nodes_build(state);
        layout_build(state);
        spending_reprice(state);
    }
    bills_rate(state, old_pool);
    bills_rate(state, new_pool);
    /* A node that is up needs no time to boot, and does not mind a pause. */
    if (instance->phase == BERTH_INSTANCE_PHASE_READY) line_touch_nodes(state, true);
}

static void plan_launch(berth_state *state, const berth_launch *launch) {
    ((berth_launch *)put(state, FLEET_LAUNCHES, launch))->time = state->time;
    for (uint32_t i = 0; i < launch->nodes.count; i++)
        set_instance(state, &(berth_instance){.node = launch->nodes.items[i],
                                              .phase = BERTH_INSTANCE_PHASE_LAUNCHING,
                                              .pool = launch->pool,
                                              .launched = state->time});
}

static void end_launch(berth_state *state, const char *token) {
    const berth_launch *launch = records_get(state->fleet[FLEET_LAUNCHES], token);
    for (uint32_t i = 0; launch && i < launch->nodes.count; i++) {
        const berth_instance *instance = records_get(state->fleet[FLEET_INSTANCES], launch->nodes.items[i]);
        if (instance && instance->phase == BERTH_INSTANCE_PHASE_LAUNCHING)
            set_instance(state, &(berth_instance){.node = launch->nodes.items[i]});
    }
    g_tree_remove(state->fleet[FLEET_LAUNCHES], token);
}

static bool same_amounts(const berth_amounts *a, const berth_amounts *b) {
    for (uint32_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->items[i].value != b->items[i].value || !g_str_equal(a->items[i].name, b->items[i].name)) return false;
    return a->count == b->count;
}

/* This and the next return whether the nodes stay as they are, as they do through a pause or a change of phase. */
static bool set_pool_status(berth_state *state, const berth_pool_status *status) {
    const berth_pool_status *old = berth_find_pool_status(state, status->pool);
    bool same_nodes = old && same_amounts(&old->capacity, &status->capacity);
    put(state, FLEET_POOLS, status);
    if (same_nodes) pools_refresh(state);
    return same_nodes;
}

static bool set_block(berth_state *state, const berth_block *block) {
    const berth_block *old = berth_find_block(state, block->id);
    bool same_nodes = old && old->size == block->size;
    put(state, FLEET_BLOCKS, block);
    if (same_nodes) pools_refresh(state);
    return same_nodes;
}

static void change_pool(berth_state *state, const berth_event *event) {
    bool same_nodes = event->topic == BERTH_EVENT_POOL_CHANGED
                          ? set_pool_status(state, ((const berth_event_pool_changed *)event->body)->status)
                          : set_block(state, ((const berth_event_block_changed *)event->body)->block);
    if (!same_nodes) nodes_build(state);
    bills_count_blocks(state);
    same_nodes ? nodes_announce(state) : layout_build(state);
    if (!same_nodes) spending_reprice(state);
}

void fleet_apply(berth_state *state, const berth_event *event) {
    switch (event->topic) {
    case BERTH_EVENT_LAUNCH_PLANNED:
        plan_launch(state, ((const berth_event_launch_planned *)event->body)->launch);
        return;
    case BERTH_EVENT_LAUNCH_ENDED: end_launch(state, ((const berth_event_launch_ended *)event->body)->token); return;
    case BERTH_EVENT_INSTANCE_CHANGED:
        set_instance(state, ((const berth_event_instance_changed *)event->body)->instance);
        return;
    default: change_pool(state, event);
    }
}

berth_pool_spec_list berth_all_pools(const berth_state *state, berth_arena *arena) {
    berth_pool_spec_list all = {0};
    records_list(state->objects[BERTH_OBJECT_KIND_POOL], &all, arena);
    return all;
}

berth_launch_list berth_all_launches(const berth_state *state, berth_arena *arena) {
    berth_launch_list all = {0};
    records_list(state->fleet[FLEET_LAUNCHES], &all, arena);
    return all;
}

berth_instance_list berth_all_instances(const berth_state *state, berth_arena *arena) {
    berth_instance_list all = {0};
    records_list(state->fleet[FLEET_INSTANCES], &all, arena);
    return all;
}

const berth_pool_spec *berth_find_pool(const berth_state *state, const char *name) {
    return records_get(state->objects[BERTH_OBJECT_KIND_POOL], name);
}

const berth_pool_status *berth_find_pool_status(const berth_state *state, const char *pool) {
    return records_get(state->fleet[FLEET_POOLS], pool);
}

const berth_block *berth_find_block(const berth_state *state, const char *id) {
    return records_get(state->fleet[FLEET_BLOCKS], id);
}

const berth_pool_spec *berth_node_pool(const berth_node *node) { return node->pool; }

const berth_instance *berth_node_instance(const berth_node *node) { return node->instance; }

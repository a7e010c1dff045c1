/* Follows a change to a few nodes at the cost of those nodes. The result is what nodes_build would derive, but for the
 * numbers of the resources.
 *
 * That holds only while the same resources and flavors have nodes, since what every job takes and how the queues are
 * laid out depend on those. The rare change that alters them is left to nodes_build. */
#include "model/core/state.h"

static bool has_place_on(const grant *given, const berth_node *node) {
    for (uint32_t i = 0; i < given->place_count; i++)
        if (given->places[i].node == node) return true;
    return false;
}

/* What a job takes depends on its nodes' descriptions, so it is taken off them all and put back afterwards. */
static GPtrArray *lift_jobs(const berth_node *node) {
    const berth_jobs *claimants = &node->state->claimants;
    GPtrArray *jobs = g_ptr_array_new();
    for (uint32_t i = 0; i < node->jobs.count; i++) g_ptr_array_add(jobs, node->jobs.items[i]);
    for (uint32_t i = 0; i < claimants->count; i++)
        if (has_place_on(claimants->items[i]->claim->grant, node)) g_ptr_array_add(jobs, claimants->items[i]);
    for (guint i = 0; i < jobs->len; i++) {
        const grant *given = job_charge(jobs->pdata[i]);
        victims_leave(jobs->pdata[i]);
        for (uint32_t k = 0; k < given->taken.count; k++) spot_charge(&given->taken.items[k], -1);
        for (uint32_t k = 0; k < given->place_count; k++) jobs_remove(&given->places[k].node->jobs, jobs->pdata[i]);
    }
    return jobs;
}

static void renumber(const node_table *nodes, uint32_t from) {
    for (uint32_t i = from; i < nodes->all.count; i++) nodes->all.items[i]->index = i;
}

/* Fixed nodes go by name, before those of pools. */
static void add_to_all(node_table *nodes, berth_node *node) {
    uint32_t low = 0, high = nodes->all.count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (!nodes->all.items[middle]->pool && strcmp(nodes->all.items[middle]->name, node->name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    nodes_insert_at(&nodes->all, low, node);
    renumber(nodes, low);
}

static bool knows_resources(const berth_state *state, const berth_node_spec *spec) {
    for (uint32_t i = 0; i < spec->capacity.count; i++)
        if (berth_find_resource(state, spec->capacity.items[i].name) == BERTH_NO_RESOURCE) return false;
    return true;
}

bool nodes_replace(berth_state *state, const char *name, const berth_node_spec *spec) {
    node_table *nodes = &state->nodes;
    berth_node *node = nodes_named(state, name);
    if (node->pool || (!spec && nodes->hides_pool_node) || (spec && !knows_resources(state, spec))) return false;
    g_autoptr(GPtrArray) jobs = lift_jobs(node);
    if (node->spec)
        node_undefine(node);
    else
        add_to_all(nodes, node);
    if (spec) {
        node_define(node, spec);
    } else {
        nodes_remove_at(&nodes->all, node->index);
        renumber(nodes, node->index);
        node->marked = BERTH_NODE_STATE_READY;
        g_clear_pointer(&node->reason, g_free);
    }
    for (guint i = 0; i < jobs->len; i++) {
        grant_settle(jobs->pdata[i]);
        victims_enter(jobs->pdata[i]);
    }
    return true;
}

static bool flavor_keeps_outline(const node_table *nodes, const node_flavor *flavor) {
    for (uint32_t i = 0; i < nodes->resources.count; i++)
        if (flavor->stock[i].covered != (flavor->stock[i].nodes > 0)) return false;
    return flavor->had_nodes && flavor->nodes.count;
}

bool nodes_keep_outline(const node_table *nodes) {
    for (uint32_t i = 0; i < nodes->resources.count; i++)
        if (!nodes->resources.items[i].nodes) return false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, nodes->by_flavor);
    for (void *flavor = NULL; g_hash_table_iter_next(&each, NULL, &flavor);)
        if (!flavor_keeps_outline(nodes, flavor)) return false;
    return true;
}

void nodes_mark(berth_state *state, const char *name, berth_node_state mark) {
    berth_node *node = nodes_named(state, name);
    kinds_leave(node);
    if (node->spec) node_count(node, -1);
    node->marked = mark;
    if (node->spec) node_count(node, 1);
    kinds_enter(node);
}

void nodes_set_reason(berth_state *state, const berth_strings *names, const char *reason) {
    for (uint32_t i = 0; i < names->count; i++) replace_text(&nodes_named(state, names->items[i])->reason, reason);
}

berth_labels nodes_describe_reasons(const berth_state *state, berth_arena *arena) {
    berth_labels reasons = {0};
    for (uint32_t i = 0; i < state->nodes.all.count; i++) {
        const berth_node *node = state->nodes.all.items[i];
        if (node->reason) BERTH_PUSH(arena, reasons, (berth_label){node->name, node->reason});
    }
    return reasons;
}

void nodes_restore_reasons(berth_state *state, const berth_labels *reasons) {
    for (uint32_t i = 0; i < reasons->count; i++)
        replace_text(&nodes_named(state, reasons->items[i].name)->reason, reasons->items[i].value);
}

void nodes_announce(berth_state *state) {
    for (uint32_t i = 0; i < state->trees.count; i++)
        if (state->trees.items[i]->root->spec->elastic) elastic_follow_nodes(state->trees.items[i]->root);
    shares_follow(state);
    line_touch_nodes(state, true);
}

/* The queue of a host that is given none. It is made afresh at every start, until a user describes it. */
#include "host/serve/machine/local_node.h"

static void add_flavor(input *in, const berth_state *state) {
    for (uint32_t i = 0; i < in->config.flavors.count; i++)
        if (g_str_equal(in->config.flavors.items[i]->name, DEFAULT_NAME)) return;
    if (!berth_find_flavor(state, DEFAULT_NAME)) BERTH_ADD(in->arena, in->config.flavors)->name = DEFAULT_NAME;
}

/* The nodes that are given, and the stored ones that these do not replace, less this machine. */
static berth_node_spec_list all_nodes(input *in, const berth_state *state) {
    berth_node_spec_list nodes = {0};
    g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < in->config.nodes.count; i++) {
        BERTH_PUSH(in->arena, nodes, in->config.nodes.items[i]);
        g_hash_table_add(given, (char *)in->config.nodes.items[i]->name);
    }
    const berth_nodes *stored = berth_all_nodes(state);
    for (uint32_t i = 0; i < stored->count; i++) {
        const berth_node_spec *spec = stored->items[i]->spec;
        if (g_strcmp0(spec->source, LOCAL_SOURCE) != 0 && !g_hash_table_contains(given, spec->name))
            BERTH_PUSH(in->arena, nodes, (berth_node_spec *)spec);
    }
    return nodes;
}

static berth_amounts *quota_of(berth_arena *arena, berth_resource_group *group, const char *flavor) {
    for (uint32_t i = 0; i < group->flavors.count; i++)
        if (g_str_equal(group->flavors.items[i]->flavor, flavor)) return &group->flavors.items[i]->nominal;
    berth_flavor_quota *quota = BERTH_ADD(arena, group->flavors);
    quota->flavor = flavor;
    return &quota->nominal;
}

static berth_amount *amount_of(berth_arena *arena, berth_amounts *amounts, const char *name) {
    for (uint32_t i = 0; i < amounts->count; i++)
        if (g_str_equal(amounts->items[i].name, name)) return &amounts->items[i].value;
    BERTH_PUSH(arena, *amounts, (berth_named_amount){name, 0});
    return &amounts->items[amounts->count - 1].value;
}

/* `pods` is left out, for a node that does not list it takes any number. */
static void add_capacity(berth_arena *arena, berth_amounts *sum, const berth_node_spec *node) {
    for (uint32_t i = 0; i < node->capacity.count; i++) {
        if (g_str_equal(node->capacity.items[i].name, "pods")) continue;
        berth_amount *total = amount_of(arena, sum, node->capacity.items[i].name);
        if (__builtin_add_overflow(*total, node->capacity.items[i].value, total)) *total = INT64_MAX;
    }
}

static void add_queue(input *in, const berth_node_spec_list *nodes) {
    berth_queue_spec *queue = BERTH_ADD(in->arena, in->config.queues);
    *queue = (berth_queue_spec){
        .name = DEFAULT_NAME, .weight = 1, .strategy = BERTH_STRATEGY_BACKFILL, .source = LOCAL_SOURCE};
    berth_resource_group *group = BERTH_ADD(in->arena, queue->groups);
    berth_amounts all = {0};
    for (uint32_t i = 0; i < nodes->count; i++) {
        const berth_node_spec *node = nodes->items[i];
        const char *flavor = node->flavors.count ? node->flavors.items[0] : DEFAULT_NAME;
        add_capacity(in->arena, quota_of(in->arena, group, flavor), node);
        add_capacity(in->arena, &all, node);
    }
    for (uint32_t i = 0; i < all.count; i++) {
        BERTH_PUSH(in->arena, group->resources, all.items[i].name);
        for (uint32_t k = 0; k < group->flavors.count; k++)
            amount_of(in->arena, &group->flavors.items[k]->nominal, all.items[i].name);
    }
}

/* An engine's nodes are not known yet, and come and go, so they alone limit the queue. */
static berth_node_spec_list boundless_node(berth_arena *arena) {
    static const char *const resources[] = {"cpu", "memory", "nvidia.com/gpu", "ephemeral-storage"};
    const berth_amount plenty = INT64_C(1000000000000000000);
    berth_node_spec_list nodes = {0};
    berth_node_spec *everything = BERTH_ADD(arena, nodes);
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++)
        BERTH_PUSH(arena, everything->capacity, (berth_named_amount){resources[i], plenty});
    return nodes;
}

static bool is_wanted(const input *in, const berth_state *state) {
    const berth_queue_spec *stored = state_object(state, BERTH_OBJECT_KIND_QUEUE, NULL, DEFAULT_NAME);
    return !in->config.queues.count &&
           (!g_hash_table_size(state->queues) || (stored && !g_strcmp0(stored->source, LOCAL_SOURCE)));
}

void default_queue_describe(input *in, const berth_state *state, bool open) {
    if (!is_wanted(in, state)) return;
    const berth_node_spec_list nodes = open ? boundless_node(in->arena) : all_nodes(in, state);
    if (!nodes.count) return;
    add_flavor(in, state);
    add_queue(in, &nodes);
}

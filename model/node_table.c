/* Derives the nodes, and which flavors they back, from the configured objects. */
#include "model/state.h"

/* A node that does not limit its pods, beside others that do. */
#define ANY_NUMBER_OF_PODS (INT64_C(1) << 30)

static void node_free(void *data) {
    berth_node *node = data;
    g_free(node->jobs.items);
    g_free(node);
}

void nodes_init(node_table *nodes) {
    *nodes = (node_table){.arena = berth_arena_new(),
                          .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, node_free),
                          .by_flavor = g_hash_table_new(g_str_hash, g_str_equal),
                          .by_pool = g_hash_table_new(g_str_hash, g_str_equal),
                          .pods = BERTH_NO_RESOURCE};
    kinds_init(nodes);
}

void nodes_clear(node_table *nodes) {
    victims_forget(&nodes->victims);
    kinds_clear(nodes);
    g_hash_table_destroy(nodes->by_flavor);
    g_hash_table_destroy(nodes->by_pool);
    g_hash_table_destroy(nodes->by_name);
    berth_arena_free(nodes->arena);
}

berth_node *nodes_named(berth_state *state, const char *name) {
    berth_node *node = g_hash_table_lookup(state->nodes.by_name, name);
    if (node) return node;
    node = g_new(berth_node, 1);
    *node = (berth_node){.state = state,
                         .name = g_string_chunk_insert_const(state->names, name),
                         .instance = records_get(state->fleet[FLEET_INSTANCES], name)};
    g_hash_table_insert(state->nodes.by_name, (char *)node->name, node);
    return node;
}

static void undefine(G_GNUC_UNUSED void *name, void *data, G_GNUC_UNUSED void *unused) {
    berth_node *node = data;
    /* A pool's node has no object, and keeps its mark for as long as it has a name. */
    bool lasts = node->pool || !node->spec || state_object(node->state, BERTH_OBJECT_KIND_NODE, NULL, node->name);
    *node = (berth_node){.state = node->state,
                         .name = node->name,
                         .marked = lasts ? node->marked : BERTH_NODE_STATE_READY,
                         .instance = records_get(node->state->fleet[FLEET_INSTANCES], node->name),
                         .jobs = {node->jobs.items, 0, node->jobs.capacity}};
}

static void number_resources(berth_state *state, const berth_node_spec *spec) {
    for (uint32_t i = 0; i < spec->capacity.count; i++) {
        const char *name = spec->capacity.items[i].name;
        if (berth_find_resource(state, name) != BERTH_NO_RESOURCE) continue;
        BERTH_PUSH(state->nodes.arena, state->nodes.resources,
                   (listed_resource){.name = g_string_chunk_insert_const(state->names, name),
                                     .is_gpu = berth_resource_is_gpu(name)});
    }
}

static void set_capacity(berth_node *node) {
    node_table *nodes = &node->state->nodes;
    node->capacity = berth_alloc(nodes->arena, nodes->resources.count * sizeof(berth_amount));
    node->used = berth_alloc(nodes->arena, nodes->resources.count * sizeof(berth_amount));
    node->gpu = BERTH_NO_RESOURCE;
    if (nodes->pods != BERTH_NO_RESOURCE) node->capacity[nodes->pods] = ANY_NUMBER_OF_PODS;
    for (uint32_t i = 0; i < node->spec->capacity.count; i++) {
        const berth_named_amount *each = &node->spec->capacity.items[i];
        berth_resource resource = berth_find_resource(node->state, each->name);
        node->capacity[resource] = each->value;
        nodes->resources.items[resource].total = berth_add(nodes->resources.items[resource].total, each->value);
        if (!each->value || !berth_resource_is_gpu(each->name)) continue;
        node->gpu = resource;
        node->devices.count = (uint32_t)(each->value / BERTH_DEVICE);
        node->devices.items = berth_alloc(nodes->arena, node->devices.count * sizeof(int64_t));
    }
}

static bool backs(const berth_node_spec *node, const berth_flavor *flavor) {
    for (uint32_t i = 0; i < node->flavors.count; i++)
        if (g_str_equal(node->flavors.items[i], flavor->name)) return true;
    for (uint32_t i = 0; !node->flavors.count && i < flavor->labels.count; i++)
        if (g_strcmp0(berth_label_of(&node->labels, flavor->labels.items[i].name), flavor->labels.items[i].value))
            return false;
    return !node->flavors.count;
}

static void set_flavors(berth_node *node, const berth_flavor_list *flavors) {
    node_table *nodes = &node->state->nodes;
    for (uint32_t i = 0; i < flavors->count; i++) {
        const char *name = flavors->items[i]->name;
        if (!backs(node->spec, flavors->items[i]) ||
            !executors_agree(node->spec->executor, flavor_executor(node->state, flavors->items[i])))
            continue;
        node_flavor *flavor = g_hash_table_lookup(nodes->by_flavor, name);
        if (!flavor) {
            flavor = berth_alloc(nodes->arena, sizeof *flavor);
            flavor->name = name;
            g_hash_table_insert(nodes->by_flavor, (char *)name, flavor);
        }
        BERTH_PUSH(nodes->arena, flavor->nodes, node);
        BERTH_PUSH(nodes->arena, node->flavors, name);
    }
}

void nodes_build(berth_state *state) {
    node_table *nodes = &state->nodes;
    victims_forget(&nodes->victims);
    if (!g_hash_table_size(nodes->by_name) && !g_tree_nnodes(state->objects[BERTH_OBJECT_KIND_NODE]) &&
        !g_tree_nnodes(state->objects[BERTH_OBJECT_KIND_POOL]))
        return;
    g_hash_table_foreach(nodes->by_name, undefine, NULL);
    g_hash_table_remove_all(nodes->by_flavor);
    kinds_clear(nodes);
    kinds_init(nodes);
    berth_arena_clear(nodes->arena);
    nodes->all = (berth_nodes){0};
    memset(&nodes->resources, 0, sizeof nodes->resources);

    berth_config config = state_config(state, nodes->arena);
    pools_add_nodes(state, &config.pools, &config.nodes);
    for (uint32_t i = 0; i < config.nodes.count; i++) number_resources(state, config.nodes.items[i]);
    nodes->pods = berth_find_resource(state, "pods");
    for (uint32_t i = 0; i < config.nodes.count; i++) {
        berth_node *node = nodes_named(state, config.nodes.items[i]->name);
        node->spec = config.nodes.items[i];
        node->index = i;
        BERTH_PUSH(nodes->arena, nodes->all, node);
        set_capacity(node);
        set_flavors(node, &config.flavors);
        kinds_enter(node);
    }
    for (berth_job *job = state->oldest; job; job = job->newer)
        if (job_charge(job)) grant_settle(job);
}

const berth_nodes *berth_all_nodes(const berth_state *state) { return &state->nodes.all; }

void nodes_insert_at(berth_nodes *list, uint32_t position, berth_node *node) {
    if (list->count == list->capacity) {
        list->capacity = MAX(4, 2 * list->capacity);
        list->items = g_renew(berth_node *, list->items, list->capacity);
    }
    memmove(&list->items[position + 1], &list->items[position], (list->count++ - position) * sizeof(berth_node *));
    list->items[position] = node;
}

void nodes_remove_at(berth_nodes *list, uint32_t position) {
    memmove(&list->items[position], &list->items[position + 1], (--list->count - position) * sizeof(berth_node *));
}

const node_flavor *nodes_of_flavor(const berth_state *state, const char *name) {
    return state->nodes.all.count ? g_hash_table_lookup(state->nodes.by_flavor, name) : NULL;
}

const berth_nodes *berth_flavor_nodes(const berth_state *state, const char *flavor) {
    static const berth_nodes none;
    const node_flavor *found = nodes_of_flavor(state, flavor);
    return found ? &found->nodes : &none;
}

berth_node *berth_find_node(const berth_state *state, const char *name) {
    berth_node *node = g_hash_table_lookup(state->nodes.by_name, name);
    return node && node->spec ? node : NULL;
}

berth_resource berth_find_resource(const berth_state *state, const char *name) {
    for (uint32_t i = 0; i < state->nodes.resources.count; i++) {
        const char *known = state->nodes.resources.items[i].name;
        if (known == name || (*known == *name && g_str_equal(known, name))) return (berth_resource)i;
    }
    return BERTH_NO_RESOURCE;
}

berth_amount berth_total_capacity(const berth_state *state, berth_resource resource) {
    return resource == BERTH_NO_RESOURCE ? 0 : state->nodes.resources.items[resource].total;
}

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
                          .resources = g_hash_table_new(g_str_hash, g_str_equal),
                          .bin_by_key =
                              g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free),
                          .by_pool = g_hash_table_new(g_str_hash, g_str_equal),
                          .bins = g_ptr_array_new(),
                          .stale = g_ptr_array_new()};
}

void nodes_clear(node_table *nodes) {
    g_ptr_array_unref(nodes->stale);
    g_ptr_array_unref(nodes->bins);
    g_hash_table_destroy(nodes->bin_by_key);
    g_hash_table_destroy(nodes->resources);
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

static void number_resources(node_table *nodes, const berth_node_spec *spec) {
    for (uint32_t i = 0; i < spec->capacity.count; i++) {
        if (g_hash_table_contains(nodes->resources, spec->capacity.items[i].name)) continue;
        BERTH_PUSH(nodes->arena, nodes->totals, 0);
        g_hash_table_insert(nodes->resources, (char *)spec->capacity.items[i].name,
                            GUINT_TO_POINTER(nodes->totals.count));
    }
}

static void set_capacity(berth_node *node) {
    node_table *nodes = &node->state->nodes;
    node->capacity = berth_alloc(nodes->arena, nodes->totals.count * sizeof(berth_amount));
    node->used = berth_alloc(nodes->arena, nodes->totals.count * sizeof(berth_amount));
    node->gpu = BERTH_NO_RESOURCE;
    berth_resource pods = berth_find_resource(node->state, "pods");
    if (pods != BERTH_NO_RESOURCE) node->capacity[pods] = ANY_NUMBER_OF_PODS;
    for (uint32_t i = 0; i < node->spec->capacity.count; i++) {
        const berth_named_amount *each = &node->spec->capacity.items[i];
        berth_resource resource = berth_find_resource(node->state, each->name);
        node->capacity[resource] = each->value;
        nodes->totals.items[resource] = berth_add(nodes->totals.items[resource], each->value);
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
        berth_nodes *list = g_hash_table_lookup(nodes->by_flavor, name);
        if (!list) g_hash_table_insert(nodes->by_flavor, (char *)name, list = berth_alloc(nodes->arena, sizeof *list));
        BERTH_PUSH(nodes->arena, *list, node);
        BERTH_PUSH(nodes->arena, node->flavors, name);
    }
}

static void set_kind(berth_node *node, GHashTable *kinds) {
    berth_node_spec alike = {.name = node->pool ? node->pool->name : "",
                             .flavors = node->flavors,
                             .taints = node->spec->taints,
                             .capacity = node->spec->capacity,
                             .state = berth_node_status(node)};
    GString *bytes = g_string_new(NULL);
    codec_encode(bytes, &codec_node_spec, &alike, CODEC_SPARSE);
    GBytes *key = g_string_free_to_bytes(bytes);
    node->kind = GPOINTER_TO_UINT(g_hash_table_lookup(kinds, key));
    if (!node->kind) node->kind = g_hash_table_size(kinds) + 1;
    g_hash_table_insert(kinds, key, GUINT_TO_POINTER(node->kind));
}

void nodes_build(berth_state *state) {
    node_table *nodes = &state->nodes;
    if (!g_hash_table_size(nodes->by_name) && !g_tree_nnodes(state->objects[BERTH_OBJECT_KIND_NODE]) &&
        !g_tree_nnodes(state->objects[BERTH_OBJECT_KIND_POOL]))
        return;
    g_hash_table_foreach(nodes->by_name, undefine, NULL);
    g_hash_table_remove_all(nodes->by_flavor);
    g_hash_table_remove_all(nodes->resources);
    berth_arena_clear(nodes->arena);
    nodes->all = (berth_nodes){0};
    nodes->totals = (berth_integers){0};

    berth_config config = state_config(state, nodes->arena);
    pools_add_nodes(state, &config.pools, &config.nodes);
    g_autoptr(GHashTable) kinds =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (uint32_t i = 0; i < config.nodes.count; i++) number_resources(nodes, config.nodes.items[i]);
    for (uint32_t i = 0; i < config.nodes.count; i++) {
        berth_node *node = nodes_named(state, config.nodes.items[i]->name);
        node->spec = config.nodes.items[i];
        node->index = i;
        BERTH_PUSH(nodes->arena, nodes->all, node);
        set_capacity(node);
        set_flavors(node, &config.flavors);
        set_kind(node, kinds);
    }
    index_reset(nodes);
    for (berth_job *job = state->oldest; job; job = job->newer)
        if (job_charge(job)) grant_settle(job);
}

const berth_nodes *berth_all_nodes(const berth_state *state) { return &state->nodes.all; }

const berth_nodes *berth_flavor_nodes(const berth_state *state, const char *flavor) {
    static const berth_nodes none;
    const berth_nodes *found = state->nodes.all.count ? g_hash_table_lookup(state->nodes.by_flavor, flavor) : NULL;
    return found ? found : &none;
}

berth_node *berth_find_node(const berth_state *state, const char *name) {
    berth_node *node = g_hash_table_lookup(state->nodes.by_name, name);
    return node && node->spec ? node : NULL;
}

berth_resource berth_find_resource(const berth_state *state, const char *name) {
    return GPOINTER_TO_INT(g_hash_table_lookup(state->nodes.resources, name)) - 1;
}

berth_amount berth_total_capacity(const berth_state *state, berth_resource resource) {
    return resource == BERTH_NO_RESOURCE ? 0 : state->nodes.totals.items[resource];
}

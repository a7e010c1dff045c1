/* Derives the nodes, and which flavors they back, from the configured objects. */
#include "base/strings.h"
#include "model/core/state.h"

/* A node that does not limit its pods, beside others that do. */
#define ANY_NUMBER_OF_PODS (INT64_C(1) << 30)

static void node_free(void *data) {
    berth_node *node = data;
    g_free(node->jobs.items);
    g_free(node->capacity);
    g_free(node->reason);
    g_free((void *)node->calendar.items);
    g_free(node);
}

static void flavor_free(void *flavor) {
    g_free(((node_flavor *)flavor)->nodes.items);
    g_free(flavor);
}

void nodes_init(node_table *nodes) {
    *nodes = (node_table){.arena = berth_arena_new(),
                          .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, node_free),
                          .by_flavor = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, flavor_free),
                          .by_pool = g_hash_table_new(g_str_hash, g_str_equal),
                          .reservations = records_new(),
                          .pods = BERTH_NO_RESOURCE};
    kinds_init(nodes);
}

void nodes_clear(node_table *nodes) {
    g_clear_pointer(&nodes->census, gpu_census_free);
    victims_forget(&nodes->victims);
    kinds_clear(nodes);
    g_hash_table_destroy(nodes->by_flavor);
    g_hash_table_destroy(nodes->by_pool);
    g_hash_table_destroy(nodes->by_name);
    g_tree_destroy(nodes->reservations);
    g_free(nodes->all.items);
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

static void reset(G_GNUC_UNUSED void *name, void *data, G_GNUC_UNUSED void *unused) {
    berth_node *node = data;
    /* A pool's node has no object, and keeps its mark for as long as it has a name. */
    bool lasts = node->pool || !node->spec || state_object(node->state, BERTH_OBJECT_KIND_NODE, NULL, node->name);
    g_free(node->capacity);
    if (!lasts) g_clear_pointer(&node->reason, g_free);
    *node = (berth_node){.state = node->state,
                         .name = node->name,
                         .marked = lasts ? node->marked : BERTH_NODE_STATE_READY,
                         .reason = node->reason,
                         .calendar = node->calendar,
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

static uint32_t device_count(const berth_node_spec *spec) {
    berth_amount gpus = 0;
    for (uint32_t i = 0; i < spec->capacity.count; i++)
        if (spec->capacity.items[i].value && berth_resource_is_gpu(spec->capacity.items[i].name))
            gpus = spec->capacity.items[i].value;
    return (uint32_t)(gpus / BERTH_DEVICE);
}

static void allocate(berth_node *node, uint32_t flavors) {
    size_t resources = node->state->nodes.resources.count;
    node->devices.count = device_count(node->spec);
    node->capacity =
        g_malloc0((2 * resources + node->devices.count) * sizeof(int64_t) + (flavors + 1) * sizeof(const char *));
    node->used = node->capacity + resources;
    node->devices.items = node->used + resources;
    node->flavors = (berth_strings){(const char **)(node->devices.items + node->devices.count), 0, 0};
}

static void set_capacity(berth_node *node) {
    const node_table *nodes = &node->state->nodes;
    node->gpu = BERTH_NO_RESOURCE;
    if (nodes->pods != BERTH_NO_RESOURCE) node->capacity[nodes->pods] = ANY_NUMBER_OF_PODS;
    for (uint32_t i = 0; i < node->spec->capacity.count; i++) {
        const berth_named_amount *each = &node->spec->capacity.items[i];
        berth_resource resource = berth_find_resource(node->state, each->name);
        node->capacity[resource] = each->value;
        if (each->value && nodes->resources.items[resource].is_gpu) node->gpu = resource;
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

static bool may_take(const berth_node *node, const berth_flavor *flavor) {
    return backs(node->spec, flavor) && executors_agree(node->spec->executor, flavor_executor(node->state, flavor));
}

static bool reaches(const berth_node *node, const berth_flavor *flavor) {
    return !strings_have(&node->state->local_executors, flavor_executor(node->state, flavor)) ||
           berth_node_is_local(node);
}

static bool is_out_of_reach(const berth_node *node) {
    const berth_flavor_list *flavors = &node->state->nodes.flavors;
    bool any = false;
    for (uint32_t i = 0; i < flavors->count; i++) {
        if (!may_take(node, flavors->items[i])) continue;
        if (reaches(node, flavors->items[i])) return false;
        any = true;
    }
    return any;
}

/* A node that no executor reaches keeps its flavors, which would otherwise become quota only and run its jobs here. */
static bool takes_flavor(const berth_node *node, const berth_flavor *flavor) {
    return may_take(node, flavor) && (node->out_of_reach || reaches(node, flavor));
}

static node_flavor *flavor_named(const node_table *nodes, const char *name) {
    node_flavor *flavor = g_hash_table_lookup(nodes->by_flavor, name);
    if (flavor) return flavor;
    flavor = g_malloc0(sizeof *flavor + nodes->resources.count * sizeof *flavor->stock);
    flavor->name = name;
    g_hash_table_insert(nodes->by_flavor, (char *)name, flavor);
    return flavor;
}

void node_count(const berth_node *node, int sign) {
    const node_table *nodes = &node->state->nodes;
    for (uint32_t i = 0; i < node->spec->capacity.count; i++) {
        berth_resource resource = berth_find_resource(node->state, node->spec->capacity.items[i].name);
        nodes->resources.items[resource].nodes += (uint32_t)sign;
        nodes->resources.items[resource].total += sign * (wide_sum)node->spec->capacity.items[i].value;
        for (uint32_t k = 0; k < node->flavors.count; k++) {
            flavor_stock *stock = &flavor_named(nodes, node->flavors.items[k])->stock[resource];
            stock->nodes += (uint32_t)sign;
            stock->whole += sign * (wide_sum)node->spec->capacity.items[i].value;
        }
    }
    for (uint32_t k = 0; berth_node_status(node) != BERTH_NODE_STATE_LOST && k < node->flavors.count; k++) {
        node_flavor *flavor = flavor_named(nodes, node->flavors.items[k]);
        for (uint32_t i = 0; i < nodes->resources.count; i++)
            flavor->stock[i].total += sign * (wide_sum)node->capacity[i];
    }
}

static void list_everywhere(berth_node *node, int sign) {
    const node_table *nodes = &node->state->nodes;
    for (uint32_t i = 0; i < node->flavors.count; i++) {
        node_flavor *flavor = flavor_named(nodes, node->flavors.items[i]);
        nodes_list_in_order(&flavor->nodes, node, sign);
        flavor->roster += (uint64_t)sign * (uintptr_t)node * (uintptr_t)node;
    }
    node_count(node, sign);
    labels_count(node, sign);
    levels_count_node(node, sign);
    if (nodes->victims.nodes) clearing_index_touch(nodes->victims.nodes, node);
}

void node_define(berth_node *node, const berth_node_spec *spec) {
    const berth_flavor_list *flavors = &node->state->nodes.flavors;
    uint32_t count = 0;
    node->spec = spec;
    node->out_of_reach = is_out_of_reach(node);
    node_sum_rulings(node);
    for (uint32_t i = 0; i < flavors->count; i++) count += takes_flavor(node, flavors->items[i]);
    allocate(node, count);
    set_capacity(node);
    for (uint32_t i = 0; node->flavors.count < count; i++)
        if (takes_flavor(node, flavors->items[i])) node->flavors.items[node->flavors.count++] = flavors->items[i]->name;
    list_everywhere(node, 1);
    kinds_enter(node);
}

void node_undefine(berth_node *node) {
    kinds_leave(node);
    list_everywhere(node, -1);
    g_clear_pointer(&node->capacity, g_free);
    node->spec = NULL;
    node->used = NULL;
    node->devices = (berth_integers){0};
    node->flavors = (berth_strings){0};
}

static void note_outline(G_GNUC_UNUSED void *name, void *data, void *nodes) {
    node_flavor *flavor = data;
    flavor->had_nodes = true;
    for (uint32_t i = 0; i < ((const node_table *)nodes)->resources.count; i++)
        flavor->stock[i].covered = flavor->stock[i].nodes > 0;
}

void nodes_build(berth_state *state) {
    node_table *nodes = &state->nodes;
    victims_forget(&nodes->victims);
    if (!g_hash_table_size(nodes->by_name) && !g_tree_nnodes(state->objects[BERTH_OBJECT_KIND_NODE]) &&
        !g_tree_nnodes(state->objects[BERTH_OBJECT_KIND_POOL]) && !g_tree_nnodes(state->fleet[FLEET_INSTANCES]))
        return;
    g_hash_table_foreach(nodes->by_name, reset, NULL);
    g_hash_table_remove_all(nodes->by_flavor);
    kinds_clear(nodes);
    kinds_init(nodes);
    berth_arena_clear(nodes->arena);
    nodes->all.count = 0;
    memset(&nodes->resources, 0, sizeof nodes->resources);

    berth_config config = state_config(state, nodes->arena);
    nodes->flavors = config.flavors;
    pools_add_nodes(state, &config.pools, &config.nodes);
    for (uint32_t i = 0; i < config.nodes.count; i++) number_resources(state, config.nodes.items[i]);
    nodes->pods = berth_find_resource(state, "pods");
    for (uint32_t i = 0; i < config.nodes.count; i++) {
        berth_node *node = nodes_named(state, config.nodes.items[i]->name);
        node->index = i;
        nodes_insert_at(&nodes->all, i, node);
        node_define(node, config.nodes.items[i]);
    }
    g_hash_table_foreach(nodes->by_flavor, note_outline, nodes);
    state->awaiting_flavors = flavors_awaiting_nodes(state);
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

void nodes_list_in_order(berth_nodes *list, berth_node *node, int sign) {
    uint32_t high = list->count, low = high && list->items[high - 1]->index < node->index ? high : 0;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (list->items[middle]->index < node->index)
            low = middle + 1;
        else
            high = middle;
    }
    sign > 0 ? nodes_insert_at(list, low, node) : nodes_remove_at(list, low);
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
    return resource == BERTH_NO_RESOURCE ? 0
                                         : (berth_amount)MIN(state->nodes.resources.items[resource].total, INT64_MAX);
}

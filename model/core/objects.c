/* The configured objects, kept as they were given. layout.c derives the rest from them. */
#include "model/core/state.h"

static const struct {
    const codec_type *type;
    size_t list, name; /* offsets in berth_config and in the spec */
} kinds[OBJECT_KINDS] = {
#define KIND(type, list)                                                                                               \
    { &codec_##type, offsetof(berth_config, list), offsetof(berth_##type, name) }
    [BERTH_OBJECT_KIND_QUEUE] = KIND(queue_spec, queues),
    [BERTH_OBJECT_KIND_COHORT] = KIND(queue_spec, cohorts),
    [BERTH_OBJECT_KIND_FLAVOR] = KIND(flavor, flavors),
    [BERTH_OBJECT_KIND_LOCAL_QUEUE] = KIND(local_queue, local_queues),
    [BERTH_OBJECT_KIND_NAMESPACE] = KIND(namespace, namespaces),
    [BERTH_OBJECT_KIND_PRIORITY_CLASS] = KIND(priority_class, priority_classes),
    [BERTH_OBJECT_KIND_POD_PRIORITY_CLASS] = KIND(priority_class, pod_priority_classes),
    [BERTH_OBJECT_KIND_NODE] = KIND(node_spec, nodes),
    [BERTH_OBJECT_KIND_POOL] = KIND(pool_spec, pools),
    [BERTH_OBJECT_KIND_TOPOLOGY] = KIND(topology, topologies),
#undef KIND
};

static char *key_of(berth_object_kind kind, const char *namespace_, const char *name) {
    return kind == BERTH_OBJECT_KIND_LOCAL_QUEUE ? g_strconcat(namespace_ ? namespace_ : "default", "\n", name, NULL)
                                                 : g_strdup(name);
}

const void *state_object(const berth_state *state, berth_object_kind kind, const char *namespace_, const char *name) {
    g_autofree char *key = kind == BERTH_OBJECT_KIND_LOCAL_QUEUE ? key_of(kind, namespace_, name) : NULL;
    return records_get(state->objects[kind], key ? key : name);
}

berth_config state_config(const berth_state *state, berth_arena *arena) {
    berth_config config = {.policy = codec_copy(arena, &codec_policy, &state->policy)};
    for (int kind = 0; kind < OBJECT_KINDS; kind++)
        records_list(state->objects[kind], (char *)&config + kinds[kind].list, arena);
    return config;
}

berth_config berth_state_config(const berth_state *state, berth_arena *arena) { return state_config(state, arena); }

/* Returns whether anything has changed. */
static bool put(berth_state *state, berth_object_kind kind, const char *spec) {
    const char *namespace_ =
        kind == BERTH_OBJECT_KIND_LOCAL_QUEUE ? ((const berth_local_queue *)spec)->namespace_ : NULL;
    const char *name = *(const char *const *)(spec + kinds[kind].name);
    if (codec_same(kinds[kind].type, state_object(state, kind, namespace_, name), spec)) return false;
    records_put(state->objects[kind], key_of(kind, namespace_, name), kinds[kind].type, spec);
    return true;
}

/* Adding or deleting one renumbers those after it, so with many it is faster to build them all. */
static bool are_few(const berth_state *state, uint32_t nodes) {
    enum { ALWAYS_FEW = 64 };
    return state->nodes.all.count && nodes <= ALWAYS_FEW + state->nodes.all.count / 64;
}

/* Puts or, if `spec` is NULL, deletes a node. Returns whether the derived nodes have followed, which they are asked to
 * only if `follow`. */
static bool replace_node(berth_state *state, const char *name, const berth_node_spec *spec, bool follow) {
    GTree *all = state->objects[BERTH_OBJECT_KIND_NODE];
    berth_arena *old = records_take(all, name);
    const berth_node_spec *kept = spec ? records_put(all, g_strdup(name), &codec_node_spec, spec) : NULL;
    follow = follow && ((!old && !kept) || nodes_replace(state, name, kept));
    berth_arena_free(old);
    return follow;
}

static void derive(berth_state *state, bool followed) {
    if (followed && nodes_keep_outline(&state->nodes) && islands_hold(state) &&
        state->awaiting_flavors == flavors_awaiting_nodes(state)) {
        nodes_announce(state);
        return;
    }
    nodes_build(state);
    layout_build(state);
}

static GPtrArray *changed_nodes(const berth_state *state, const berth_node_spec_list *nodes) {
    GPtrArray *changed = g_ptr_array_new();
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < nodes->count; i++) {
        berth_node_spec *node = nodes->items[i];
        /* Of two with one name, the later counts. */
        if (!g_hash_table_add(names, (char *)node->name) ||
            !codec_same(&codec_node_spec, state_object(state, BERTH_OBJECT_KIND_NODE, NULL, node->name), node))
            g_ptr_array_add(changed, node);
    }
    return changed;
}

/* Each start applies its files again. Building the nodes visits every job, so it is left out if they are as they were.
 */
void objects_apply(berth_state *state, const berth_config *config) {
    bool changed = false, new_policy = config->policy && !codec_same(&codec_policy, config->policy, &state->policy);
    for (int kind = 0; kind < OBJECT_KINDS; kind++) {
        const record_list *list = (const record_list *)((const char *)config + kinds[kind].list);
        for (uint32_t i = 0; kind != BERTH_OBJECT_KIND_NODE && i < list->count; i++)
            changed |= put(state, (berth_object_kind)kind, list->items[i]);
    }
    if (config->policy && config->policy->half_life != state->policy.half_life) past_use_settle(state);
    if (config->policy) state->policy = *config->policy;
    g_autoptr(GPtrArray) nodes = changed_nodes(state, &config->nodes);
    bool followed = nodes->len && !changed && !new_policy && are_few(state, nodes->len);
    for (guint i = 0; i < nodes->len; i++)
        followed = replace_node(state, ((const berth_node_spec *)nodes->pdata[i])->name, nodes->pdata[i], followed);
    if (changed || nodes->len || g_tree_nnodes(state->objects[BERTH_OBJECT_KIND_POOL]) ||
        g_tree_nnodes(state->fleet[FLEET_INSTANCES]))
        derive(state, followed);
    else
        layout_build(state);
}

void objects_delete(berth_state *state, const berth_object_list *objects) {
    bool followed = are_few(state, objects->count);
    for (uint32_t i = 0; i < objects->count; i++) followed &= objects->items[i]->kind == BERTH_OBJECT_KIND_NODE;
    for (uint32_t i = 0; i < objects->count; i++) {
        const berth_object *each = objects->items[i];
        g_autofree char *key = key_of(each->kind, each->namespace_, each->name);
        if (each->kind == BERTH_OBJECT_KIND_NODE)
            followed = replace_node(state, key, NULL, followed);
        else
            g_tree_remove(state->objects[each->kind], key);
    }
    derive(state, followed);
}

/* The configured objects, kept as they were given. layout.c derives the rest from them. */
#include "model/state.h"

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

/* Returns whether anything has changed. */
static bool put(berth_state *state, berth_object_kind kind, const char *spec) {
    const char *namespace_ =
        kind == BERTH_OBJECT_KIND_LOCAL_QUEUE ? ((const berth_local_queue *)spec)->namespace_ : NULL;
    const char *name = *(const char *const *)(spec + kinds[kind].name);
    if (codec_same(kinds[kind].type, state_object(state, kind, namespace_, name), spec)) return false;
    records_put(state->objects[kind], key_of(kind, namespace_, name), kinds[kind].type, spec);
    return true;
}

/* Each start applies its files again. Building the nodes visits every job, so it is left out if they are as they were.
 */
void objects_apply(berth_state *state, const berth_config *config) {
    bool changed = false;
    for (int kind = 0; kind < OBJECT_KINDS; kind++) {
        const record_list *list = (const record_list *)((const char *)config + kinds[kind].list);
        for (uint32_t i = 0; i < list->count; i++) changed |= put(state, (berth_object_kind)kind, list->items[i]);
    }
    if (config->policy && config->policy->half_life != state->policy.half_life) past_use_settle(state);
    if (config->policy) state->policy = *config->policy;
    if (changed || g_tree_nnodes(state->objects[BERTH_OBJECT_KIND_POOL])) nodes_build(state);
    layout_build(state);
}

void objects_delete(berth_state *state, const berth_object_list *objects) {
    for (uint32_t i = 0; i < objects->count; i++) {
        const berth_object *each = objects->items[i];
        g_autofree char *key = key_of(each->kind, each->namespace_, each->name);
        g_tree_remove(state->objects[each->kind], key);
    }
    nodes_build(state);
    layout_build(state);
}

/* Sorts the ready nodes by what does not change with their use, so that a question about empty nodes costs as much as
 * there are kinds of node. What is kept for labels and selectors is a cache, made when it is first asked for. */
#include "base/arena.h"
#include "model/core/state.h"

/* Every node that changes is counted again in each selection, so there is a limit to them. */
enum { MOST_SELECTIONS = 256 };

struct node_selection {
    berth_arena *arena;
    const berth_pod_set *pods; /* only its selectors are set */
    const char *label;
    GHashTable *domains; /* by the label's value: how many nodes there are of each kind */
};

static node_selection *selection_new(const berth_pod_set *pods, const char *label) {
    berth_arena *arena = arena_new_small();
    node_selection *self = berth_alloc(arena, sizeof *self);
    *self = (node_selection){
        arena, codec_copy(arena, &codec_pod_set, pods), label ? berth_format(arena, "%s", label) : NULL,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref)};
    return self;
}

static void selection_free(void *data) {
    node_selection *self = data;
    g_hash_table_unref(self->domains);
    berth_arena_free(self->arena);
}

static void selection_count(const node_selection *self, const berth_node *node, int change) {
    const char *value = self->label ? berth_label_of(&node->spec->labels, self->label) : "";
    if (!value || !node_selected(node, self->pods)) return;
    GHashTable *counts = g_hash_table_lookup(self->domains, value);
    if (!counts) g_hash_table_insert(self->domains, g_strdup(value), counts = g_hash_table_new(NULL, NULL));
    int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, node->kind)) + change;
    count ? g_hash_table_insert(counts, node->kind, GINT_TO_POINTER(count)) : g_hash_table_remove(counts, node->kind);
    if (!g_hash_table_size(counts)) g_hash_table_remove(self->domains, value);
}

static void count_everywhere(const node_table *nodes, const berth_node *node, int change) {
    selection_count(nodes->unselective, node, change);
    GHashTableIter each;
    g_hash_table_iter_init(&each, nodes->selections);
    for (void *selection = NULL; g_hash_table_iter_next(&each, NULL, &selection);)
        selection_count(selection, node, change);
}

static GHashTable *table_by_bytes(GDestroyNotify free_value) {
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, free_value);
}

void kinds_init(node_table *nodes) {
    nodes->kinds = table_by_bytes(g_free);
    nodes->family_by_key = table_by_bytes(NULL);
    nodes->families = g_ptr_array_new_with_free_func(family_free);
    nodes->selections = table_by_bytes(selection_free);
    nodes->unselective = selection_new(&(berth_pod_set){.name = ""}, NULL);
    nodes->by_label = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    nodes->stale = g_ptr_array_new();
}

void kinds_clear(node_table *nodes) {
    g_clear_pointer(&nodes->levels, level_cache_free);
    g_ptr_array_unref(nodes->stale);
    g_hash_table_unref(nodes->by_label);
    selection_free(nodes->unselective);
    g_hash_table_unref(nodes->selections);
    g_ptr_array_unref(nodes->families);
    g_hash_table_unref(nodes->family_by_key);
    g_hash_table_unref(nodes->kinds);
}

static GBytes *key_of(const berth_node *node, berth_amounts capacity) {
    berth_node_spec alike = {.name = node->pool ? node->pool->name : "",
                             .flavors = node->flavors,
                             .taints = node->spec->taints,
                             .capacity = capacity};
    GString *bytes = g_string_new(NULL);
    codec_encode(bytes, &codec_node_spec, &alike, CODEC_SPARSE);
    g_string_append_len(bytes, (const char *)&node->score, sizeof node->score);
    g_string_append_c(bytes, (char)(node_cost(node) << 4 | (int)node_warmth_of(node)));
    for (uint32_t i = 0; i < node->calendar.count; i++)
        g_string_append_c(g_string_append(bytes, node->calendar.items[i]->name), '\n');
    return g_string_free_to_bytes(bytes);
}

static void count_capacity(const berth_node *node, int sign) {
    node_family *family = node->kind->family;
    for (uint32_t i = 0; i < family->width; i++) family->capacity[i] += sign * (wide_sum)node->capacity[i];
}

static node_family *family_of(node_table *nodes, const berth_node *node) {
    g_autoptr(GBytes) key = key_of(node, (berth_amounts){0});
    node_family *family = g_hash_table_lookup(nodes->family_by_key, key);
    if (family) return family;
    family = family_new(g_bytes_ref(key), nodes->resources.count);
    g_hash_table_insert(nodes->family_by_key, family->key, family);
    g_ptr_array_add(nodes->families, family);
    return family;
}

void kinds_enter(berth_node *node) {
    node_table *nodes = &node->state->nodes;
    if (berth_node_status(node) != BERTH_NODE_STATE_READY) return;
    g_autoptr(GBytes) key = key_of(node, node->spec->capacity);
    node->kind = g_hash_table_lookup(nodes->kinds, key);
    if (!node->kind) {
        node->kind = g_new(kind_of_node, 1);
        *node->kind = (kind_of_node){.key = g_bytes_ref(key), .family = family_of(nodes, node)};
        g_hash_table_insert(nodes->kinds, node->kind->key, node->kind);
    }
    node->in_kind = node->in_family = (GList){.data = node};
    g_queue_push_tail_link(&node->kind->members, &node->in_kind);
    g_queue_push_tail_link(&node->kind->family->members, &node->in_family);
    count_everywhere(nodes, node, 1);
    count_capacity(node, 1);
    index_mark(node);
}

void kinds_leave(berth_node *node) {
    node_table *nodes = &node->state->nodes;
    if (!node->kind) return;
    index_remove(node);
    count_everywhere(nodes, node, -1);
    count_capacity(node, -1);
    kind_of_node *kind = g_steal_pointer(&node->kind);
    node_family *family = kind->family;
    g_queue_unlink(&kind->members, &node->in_kind);
    g_queue_unlink(&family->members, &node->in_family);
    if (!kind->members.length) g_hash_table_remove(nodes->kinds, kind->key);
    if (family->members.length) return;
    g_hash_table_remove(nodes->family_by_key, family->key);
    g_ptr_array_remove_fast(nodes->families, family);
}

static void list_free(void *list) {
    g_free(((berth_nodes *)list)->items);
    g_free(list);
}

static void label_count(GHashTable *by_value, const char *label, berth_node *node, int sign) {
    const char *value = berth_label_of(&node->spec->labels, label);
    if (!value) return;
    berth_nodes *those = g_hash_table_lookup(by_value, value);
    if (!those) g_hash_table_insert(by_value, g_strdup(value), those = g_new0(berth_nodes, 1));
    nodes_list_in_order(those, node, sign);
    if (!those->count) g_hash_table_remove(by_value, value);
}

void labels_count(berth_node *node, int sign) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, node->state->nodes.by_label);
    for (void *label = NULL, *by_value = NULL; g_hash_table_iter_next(&each, &label, &by_value);)
        label_count(by_value, label, node, sign);
}

berth_nodes nodes_labelled(berth_state *state, const char *label, const char *value) {
    const node_table *nodes = &state->nodes;
    GHashTable *by_value = g_hash_table_lookup(nodes->by_label, label);
    if (!by_value) {
        by_value = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, list_free);
        g_hash_table_insert(nodes->by_label, g_strdup(label), by_value);
        for (uint32_t i = 0; i < nodes->all.count; i++) label_count(by_value, label, nodes->all.items[i], 1);
    }
    const berth_nodes *those = g_hash_table_lookup(by_value, value);
    return those ? (berth_nodes){those->items, those->count, 0} : (berth_nodes){0};
}

berth_nodes nodes_narrowed(berth_state *state, const berth_pod_set *pods) {
    berth_nodes fewest = state->nodes.all;
    for (uint32_t i = 0; i < pods->node_selector.count; i++) {
        berth_nodes those =
            nodes_labelled(state, pods->node_selector.items[i].name, pods->node_selector.items[i].value);
        if (those.count < fewest.count) fewest = those;
    }
    return fewest;
}

static const node_selection *selection_for(berth_state *state, const berth_pod_set *pods, const char *label) {
    node_table *nodes = &state->nodes;
    if (!label && !pods->node_selector.count && !pods->affinity.count && !pods->node_filter) return nodes->unselective;
    berth_pod_set selectors = {
        .name = "", .node_selector = pods->node_selector, .affinity = pods->affinity, .node_filter = pods->node_filter};
    GString *bytes = g_string_new(NULL);
    codec_encode(bytes, &codec_pod_set, &selectors, CODEC_SPARSE);
    if (label) g_string_append_len(bytes, label, (gssize)strlen(label) + 1);
    g_autoptr(GBytes) key = g_string_free_to_bytes(bytes);
    node_selection *found = g_hash_table_lookup(nodes->selections, key);
    if (found) return found;
    if (g_hash_table_size(nodes->selections) == MOST_SELECTIONS) g_hash_table_remove_all(nodes->selections);
    g_hash_table_insert(nodes->selections, g_bytes_ref(key), found = selection_new(&selectors, label));
    berth_nodes likely = nodes_narrowed(state, pods);
    for (uint32_t i = 0; i < likely.count; i++)
        if (likely.items[i]->kind) selection_count(found, likely.items[i], 1);
    return found;
}

static bool domain_could_hold(GHashTable *counts, const berth_pod *pod, int64_t pods) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, counts);
    for (void *kind = NULL, *count = NULL; pods > 0 && g_hash_table_iter_next(&each, &kind, &count);) {
        const berth_node *sample = ((kind_of_node *)kind)->members.head->data;
        if (node_kind_suits(sample, pod)) pods -= GPOINTER_TO_INT(count) * berth_node_room(sample, pod, true);
    }
    return pods <= 0;
}

bool nodes_could_hold(berth_state *state, const berth_pod *pod, int64_t count, const char *label) {
    const berth_levels *levels = label ? pod_levels(state, pod) : NULL;
    if (levels) return berth_level_could_hold(levels, berth_level_depth(levels, label), pod, count);
    GHashTableIter each;
    g_hash_table_iter_init(&each, selection_for(state, pod->set, label)->domains);
    for (void *counts = NULL; g_hash_table_iter_next(&each, NULL, &counts);)
        if (domain_could_hold(counts, pod, count)) return true;
    return false;
}

int64_t berth_most_room(const berth_state *state, const berth_pod *pod) {
    int64_t most = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, state->nodes.kinds);
    for (void *kind = NULL; g_hash_table_iter_next(&each, NULL, &kind);) {
        const berth_node *sample = ((kind_of_node *)kind)->members.head->data;
        int64_t room = berth_node_room(sample, pod, true);
        if (room > most && node_kind_suits(sample, pod)) most = room;
    }
    return most;
}

berth_nodes berth_likely_nodes(berth_state *state, const berth_pod *pod, const char *label, const char *value) {
    berth_nodes fewest = nodes_narrowed(state, pod->set);
    berth_nodes labelled = label ? nodes_labelled(state, label, value) : fewest;
    if (labelled.count < fewest.count) fewest = labelled;
    for (uint32_t i = 0; i < pod->backed.count; i++) {
        const berth_nodes *backing = berth_flavor_nodes(state, pod->backed.items[i]);
        if (backing->count < fewest.count) fewest = *backing;
    }
    return fewest;
}

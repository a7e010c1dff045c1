/* Finds the nodes that have room for a pod, at a cost that follows how many different ones do.
 *
 * The nodes of a family that are alike in capacity and use share a bin. The bins are the leaves of a binary tree, each
 * of whose rows holds the most that a bin below it has free of each resource, and then the most that one lacks. A
 * change only marks its node, so a plugin that places nothing pays nothing more. Where a bin stands in the tree
 * depends on history, so nothing may depend on the order in which bins are visited. */
#include "base/arena.h"
#include "model/core/state.h"

/* An empty bin waits to be used again, with room for this many members at most. */
enum { SPARE_MEMBERS = 64 };

static guint bin_hash(gconstpointer bin) { return ((const node_bin *)bin)->hash; }

static gboolean bin_equal(gconstpointer a, gconstpointer b) {
    const node_bin *x = a, *y = b;
    return x->kind == y->kind && !memcmp(x->use.items, y->use.items, x->use.count * sizeof *x->use.items);
}

node_family *family_new(GBytes *key, uint32_t resources) {
    node_family *family = g_new(node_family, 1);
    *family = (node_family){.key = key,
                            .width = resources,
                            .capacity = g_new0(wide_sum, resources),
                            .by_use = g_hash_table_new(bin_hash, bin_equal)};
    return family;
}

void family_free(void *data) {
    node_family *family = data;
    for (uint32_t i = 0; i < family->leaves; i++) {
        g_free(family->bins[i]->use.items);
        g_free(family->bins[i]->members.items);
        g_free(family->bins[i]);
    }
    g_free(family->bins);
    g_free(family->rows);
    g_free(family->capacity);
    g_hash_table_unref(family->by_use);
    g_free(family);
}

static berth_amount *row_at(const node_family *family, size_t at) { return family->rows + 2 * at * family->width; }

/* Returns whether the row has changed. */
static bool merge_children(const node_family *family, size_t at) {
    berth_amount *row = row_at(family, at);
    const berth_amount *left = row_at(family, 2 * at), *right = row_at(family, 2 * at + 1);
    bool changed = false;
    for (uint32_t i = 0; i < 2 * family->width; i++) {
        berth_amount most = MAX(left[i], right[i]);
        changed |= row[i] != most;
        row[i] = most;
    }
    return changed;
}

/* The most that one pod could have of the node's GPUs: all the unused ones, or else the largest share. */
static berth_amount gpu_room(const berth_node *node) {
    berth_amount whole = 0, share = 0;
    for (uint32_t i = 0; i < node->devices.count; i++) {
        berth_amount left = MAX(0, BERTH_DEVICE - node->devices.items[i]);
        whole += left - left % BERTH_DEVICE;
        share = MAX(share, left);
    }
    return MIN(MAX(whole, share), berth_node_available(node, node->gpu));
}

/* `sample` is a member, or NULL if the bin has none. */
static void set_leaf(const node_family *family, const node_bin *bin, const berth_node *sample) {
    size_t at = family->leaves + bin->leaf;
    berth_amount *row = row_at(family, at);
    for (uint32_t i = 0; i < family->width; i++) row[i] = sample ? sample->capacity[i] - sample->used[i] : 0;
    if (sample && sample->gpu != BERTH_NO_RESOURCE) row[sample->gpu] = gpu_room(sample);
    for (uint32_t i = 0; i < family->width; i++)
        row[family->width + i] = sample && sample->capacity[i] ? INT64_MAX - MAX(0, row[i]) : 0;
    do at /= 2;
    while (at && merge_children(family, at));
}

static void add_leaves(node_family *family) {
    uint32_t before = family->leaves;
    g_autofree berth_amount *old = family->rows;
    family->leaves = MAX(2, 2 * before);
    size_t half = 2 * (size_t)before * family->width;
    family->rows = g_new0(berth_amount, 4 * (size_t)family->leaves * family->width + 1);
    if (old) memcpy(row_at(family, family->leaves), old + half, half * sizeof *old);
    for (size_t at = family->leaves; --at;) merge_children(family, at);
    family->bins = g_renew(node_bin *, family->bins, family->leaves);
    for (uint32_t i = family->leaves; i-- > before;) {
        node_bin *bin = family->bins[i] = g_new(node_bin, 1);
        *bin = (node_bin){.leaf = i, .next_spare = family->spare};
        family->spare = bin;
    }
}

/* Where the node is or belongs among the members. Nodes are mostly taken first by name, which is from the end. */
static uint32_t member_position(const node_bin *bin, const berth_node *node) {
    uint32_t low = 0, high = bin->members.count;
    if (high && bin_first(bin)->index >= node->index) return high - (bin_first(bin) == node);
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (bin->members.items[middle]->index > node->index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void index_remove(berth_node *node) {
    node_bin *bin = g_steal_pointer(&node->bin);
    if (!bin) return;
    node_family *family = bin->kind->family;
    nodes_remove_at(&bin->members, member_position(bin, node));
    if (bin->members.count) return;
    g_hash_table_remove(family->by_use, bin);
    set_leaf(family, bin, NULL);
    bin->next_spare = family->spare;
    family->spare = bin;
    if (bin->members.capacity <= SPARE_MEMBERS) return;
    g_free(bin->members.items);
    bin->members = (berth_nodes){0};
}

/* Makes an empty bin stand for the node's kind and use. */
static void describe(node_bin *bin, const berth_node *node) {
    uint32_t resources = node->kind->family->width;
    bin->kind = node->kind;
    bin->use.count = resources + node->devices.count;
    if (bin->use.count >= bin->use.capacity) {
        bin->use.capacity = bin->use.count + 1;
        bin->use.items = g_renew(int64_t, bin->use.items, bin->use.capacity);
    }
    for (uint32_t i = 0; i < resources; i++) bin->use.items[i] = node->used[i];
    for (uint32_t i = 0; i < node->devices.count; i++) bin->use.items[resources + i] = node->devices.items[i];
    integers_sort(bin->use.items + resources, node->devices.count);
    uint64_t hash = (uintptr_t)node->kind;
    for (uint32_t i = 0; i < bin->use.count; i++)
        hash = ((hash ^ hash >> 32) + (uint64_t)bin->use.items[i]) * UINT64_C(0x9e3779b97f4a7c15);
    bin->hash = (guint)(hash >> 32);
}

static void rebin(berth_node *node) {
    node_family *family = node->kind->family;
    while (!family->spare) add_leaves(family);
    node_bin *fresh = family->spare;
    describe(fresh, node);
    if (node->bin && node->bin->hash == fresh->hash && bin_equal(node->bin, fresh)) return;
    node_bin *bin = g_hash_table_lookup(family->by_use, fresh);
    if (!bin) {
        bin = fresh;
        family->spare = bin->next_spare;
        g_hash_table_add(family->by_use, bin);
        set_leaf(family, bin, node);
    }
    index_remove(node);
    nodes_insert_at(&bin->members, member_position(bin, node), node);
    node->bin = bin;
}

/* Backwards, since after a rebuild that appends each node to its bin. */
static void refresh(node_table *nodes) {
    if (!nodes->stale->len) return;
    for (guint i = nodes->stale->len; i-- > 0;) {
        berth_node *node = nodes->stale->pdata[i];
        node->stale = false;
        if (node->kind) rebin(node);
    }
    g_ptr_array_set_size(nodes->stale, 0);
}

static bool might_hold(const node_family *family, size_t at, const berth_pod *pod) {
    const berth_amount *row = row_at(family, at);
    for (uint32_t i = 0; i < pod->needs.count; i++)
        if (row[pod->needs.items[i].resource] < pod->needs.items[i].amount) return false;
    return true;
}

/* The row must be one that might hold the pod. Returns whether to go on. */
static bool descend(const node_family *family, size_t at, const berth_pod *pod, bin_visitor *visit, void *context) {
    if (at >= family->leaves) {
        const node_bin *bin = family->bins[at - family->leaves];
        return !bin->members.count || visit(context, bin);
    }
    return (!might_hold(family, 2 * at, pod) || descend(family, 2 * at, pod, visit, context)) &&
           (!might_hold(family, 2 * at + 1, pod) || descend(family, 2 * at + 1, pod, visit, context));
}

void bins_with_room(berth_state *state, const berth_pod *pod, bin_visitor *visit, void *context) {
    for (uint32_t i = 0; i < pod->needs.count; i++)
        if (pod->needs.items[i].resource == BERTH_NO_RESOURCE) return;
    refresh(&state->nodes);
    for (guint i = 0; i < state->nodes.families->len; i++) {
        const node_family *family = state->nodes.families->pdata[i];
        if (might_hold(family, 1, pod) && node_kind_suits(family->members.head->data, pod) &&
            !descend(family, 1, pod, visit, context))
            return;
    }
}

typedef struct {
    const berth_pod *pod;
    node_visitor *visit;
    void *context;
} node_walk;

static bool visit_members(void *context, const node_bin *bin) {
    const node_walk *walk = context;
    for (uint32_t i = bin->members.count; i-- > 0;)
        if (node_selected(bin->members.items[i], walk->pod->set) && !walk->visit(walk->context, bin->members.items[i]))
            return false;
    return true;
}

void nodes_with_room(berth_state *state, const berth_pod *pod, node_visitor *visit, void *context) {
    bins_with_room(state, pod, visit_members, &(node_walk){pod, visit, context});
}

typedef struct {
    berth_arena *arena;
    berth_nodes found;
} node_list;

static bool list_node(void *context, berth_node *node) {
    node_list *self = context;
    BERTH_PUSH(self->arena, self->found, node);
    return true;
}

berth_nodes berth_nodes_with_room(berth_state *state, const berth_pod *pod, berth_arena *arena) {
    node_list list = {.arena = arena};
    nodes_with_room(state, pod, list_node, &list);
    return list.found;
}

berth_amount nodes_most_free(berth_state *state, const berth_pod *pod, berth_resource resource) {
    berth_amount most = 0;
    refresh(&state->nodes);
    for (guint i = 0; i < state->nodes.families->len; i++) {
        const node_family *family = state->nodes.families->pdata[i];
        if (node_kind_suits(family->members.head->data, pod)) most = MAX(most, row_at(family, 1)[resource]);
    }
    return most;
}

typedef struct {
    const berth_pod *pod;
    berth_need need;
    berth_node_test *test;
    const void *context;
} shortage_walk;

static bool any_is_short(const shortage_walk *walk, const node_family *family, size_t at) {
    if (INT64_MAX - row_at(family, at)[family->width + (uint32_t)walk->need.resource] >= walk->need.amount)
        return false;
    if (at < family->leaves) return any_is_short(walk, family, 2 * at) || any_is_short(walk, family, 2 * at + 1);
    const node_bin *bin = family->bins[at - family->leaves];
    if (!walk->test(walk->context, bin_first(bin))) return false;
    for (uint32_t i = 0; i < bin->members.count; i++)
        if (node_selected(bin->members.items[i], walk->pod->set)) return true;
    return false;
}

bool berth_any_node_lacks(berth_state *state, const berth_pod *pod, berth_need need, berth_node_test *test,
                          const void *context) {
    refresh(&state->nodes);
    for (guint i = 0; need.resource != BERTH_NO_RESOURCE && i < state->nodes.families->len; i++) {
        const node_family *family = state->nodes.families->pdata[i];
        if (node_kind_suits(family->members.head->data, pod) &&
            any_is_short(&(shortage_walk){pod, need, test, context}, family, 1))
            return true;
    }
    return false;
}

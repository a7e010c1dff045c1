/* What a node costs an hour, and which part of that a pod pays. */
#include "model/core/spending/spending.h"

/* The node that gives the most of a resource for its price. */
typedef struct {
    bool is_known;
    int64_t price;
    berth_amount capacity; /* 0 if no node has any */
} bargain;

slot_kind slot_kind_of(berth_state *state, berth_slot slot) {
    GByteArray *kinds = state->spending->slot_kinds;
    while (kinds->len <= (guint)slot) {
        const char *resource = berth_slot_resource(state, (berth_slot)kinds->len);
        const guint8 kind = berth_resource_is_gpu(resource) ? SLOT_GPUS
                            : g_str_equal(resource, "cpu")  ? SLOT_CPUS
                                                            : SLOT_OTHER;
        g_byte_array_append(kinds, &kind, 1);
    }
    return kinds->data[slot];
}

void prices_review(berth_state *state) {
    GTree *flavors = state->objects[BERTH_OBJECT_KIND_FLAVOR];
    bool any = false;
    for (GTreeNode *at = g_tree_node_first(flavors); at && !any; at = g_tree_node_next(at))
        any = berth_find_flavor(state, g_tree_node_key(at))->price > 0;
    state->spending->flavors_have_prices = any;
    g_clear_pointer(&state->spending->cheapest, g_array_unref);
}

/* A machine keeps the terms on which it was launched. */
static const berth_pool_spec *pool_of(const berth_node *node) {
    return node->pool && node_terms(node) ? node_terms(node)->pool : node->pool;
}

static int64_t price_of_node(const berth_node *node) {
    if (node->pool) return price_millionths(pool_of(node)->price);
    if (node->spec->is_free) return 0;
    if (node->spec->price > 0) return price_millionths(node->spec->price);
    int64_t highest = 0;
    for (uint32_t i = 0; node->state->spending->flavors_have_prices && i < node->flavors.count; i++) {
        const berth_flavor *flavor = berth_find_flavor(node->state, node->flavors.items[i]);
        if (flavor) highest = MAX(highest, price_millionths(flavor->price));
    }
    return highest;
}

bool prices_exist(const berth_state *state) {
    for (uint32_t i = 0; i < state->nodes.all.count; i++)
        if (state->nodes.all.items[i]->pool || price_of_node(state->nodes.all.items[i])) return true;
    return false;
}

static bool backs(const berth_node *node, const char *flavor) {
    for (uint32_t i = 0; i < node->flavors.count; i++)
        if (g_str_equal(node->flavors.items[i], flavor)) return true;
    return false;
}

/* What each of so many pods takes, if they take the amount together. */
static int64_t parts_of(berth_amount amount, int64_t pods, berth_amount capacity) {
    if (amount <= 0 || pods <= 0 || capacity <= 0) return 0;
    const wide_sum parts = (wide_sum)amount * NODE_PARTS / ((wide_sum)pods * capacity);
    return (int64_t)MIN(parts, NODE_PARTS);
}

pod_price price_of_pod(const grant_place *place, const grant *given) {
    const berth_node *node = place->node;
    const int64_t price = node->spec ? price_of_node(node) : 0;
    pod_price largest = {0};
    if (!price && !(node->spec && node->pool)) return largest;
    for (uint32_t i = 0; i < given->item_count; i++) {
        const grant_item *item = &given->items[i];
        const slot_name *name = node->state->slots->pdata[item->slot];
        if (item->pod_set != place->pod_set || !backs(node, name->flavor)) continue;
        const berth_amount capacity = berth_node_capacity(node, berth_find_resource(node->state, name->resource));
        const int64_t parts = parts_of(item->amount, given->counts[item->pod_set], capacity);
        if (parts > largest.parts) largest = (pod_price){.flavor = name->flavor, .parts = parts};
    }
    largest.pool = node->pool ? pool_of(node)->name : NULL;
    largest.cost = (wide_sum)price * largest.parts;
    return largest;
}

static bargain find_bargain(const berth_state *state, berth_slot slot) {
    const berth_nodes *nodes = berth_flavor_nodes(state, berth_slot_flavor(state, slot));
    const berth_resource resource = berth_find_resource(state, berth_slot_resource(state, slot));
    bargain best = {.is_known = true};
    for (uint32_t i = 0; i < nodes->count && (best.price || !best.capacity); i++) {
        const bargain each = {true, price_of_node(nodes->items[i]), berth_node_capacity(nodes->items[i], resource)};
        if (each.capacity > 0 &&
            (!best.capacity || (wide_sum)each.price * best.capacity < (wide_sum)best.price * each.capacity))
            best = each;
    }
    return best;
}

wide_sum price_at_least(berth_state *state, berth_slot slot, berth_amount amount) {
    GArray *all = state->spending->cheapest;
    if (!all) all = state->spending->cheapest = g_array_new(FALSE, TRUE, sizeof(bargain));
    if (all->len <= (guint)slot) g_array_set_size(all, (guint)slot + 1);
    bargain *best = &g_array_index(all, bargain, slot);
    if (!best->is_known) *best = find_bargain(state, slot);
    return (wide_sum)best->price * parts_of(amount, 1, best->capacity);
}

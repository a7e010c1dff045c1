/* Sorts nodes into bins of equals, so that finding a place costs as much as there are different nodes, not as there
 * are nodes. A change only marks its node, so a replica that places nothing pays nothing more. */
#include "model/arena.h"
#include "model/state.h"

enum { WORD = 64 };

static uint32_t words(const node_table *nodes) { return (nodes->all.count + WORD - 1) / WORD; }

void index_mark(berth_node *node) {
    if (!node->stale) g_ptr_array_add(node->state->nodes.stale, node);
    node->stale = true;
}

void index_reset(node_table *nodes) {
    g_hash_table_remove_all(nodes->bin_by_key);
    g_ptr_array_set_size(nodes->bins, 0);
    g_ptr_array_set_size(nodes->stale, 0);
    for (uint32_t i = 0; i < nodes->all.count; i++) index_mark(nodes->all.items[i]);
}

static GBytes *key_of(const node_table *nodes, const berth_node *node) {
    size_t resources = nodes->totals.count, length = 1 + resources + node->devices.count;
    int64_t *key = g_new(int64_t, length);
    key[0] = (int64_t)node->kind << 8 | node_cost(node) << 4 | node_warmth_of(node);
    for (size_t i = 0; i < resources; i++) key[1 + i] = node->used[i];
    for (size_t i = 0; i < node->devices.count; i++) key[1 + resources + i] = node->devices.items[i];
    integers_sort(key + 1 + resources, node->devices.count);
    return g_bytes_new_take(key, length * sizeof *key);
}

static void leave(node_table *nodes, const berth_node *node) {
    node_bin *bin = node->bin;
    bin->members[node->index / WORD] &= ~(UINT64_C(1) << node->index % WORD);
    if (--bin->size) return;
    ((node_bin *)nodes->bins->pdata[nodes->bins->len - 1])->position = bin->position;
    g_ptr_array_remove_index_fast(nodes->bins, bin->position);
    g_hash_table_remove(nodes->bin_by_key, bin->key);
}

static void rebin(node_table *nodes, berth_node *node) {
    g_autoptr(GBytes) key = key_of(nodes, node);
    node->stale = false;
    if (node->bin && g_bytes_equal(key, node->bin->key)) return;
    if (node->bin) leave(nodes, node);
    node_bin *bin = g_hash_table_lookup(nodes->bin_by_key, key);
    if (!bin) {
        bin = g_malloc0(sizeof *bin + words(nodes) * sizeof *bin->members);
        *bin = (node_bin){g_bytes_ref(key), nodes->bins->len, 0, UINT32_MAX};
        g_ptr_array_add(nodes->bins, bin);
        g_hash_table_insert(nodes->bin_by_key, bin->key, bin);
    }
    bin->members[node->index / WORD] |= UINT64_C(1) << node->index % WORD;
    bin->first_word = MIN(bin->first_word, node->index / WORD);
    bin->size++;
    node->bin = bin;
}

void index_refresh(node_table *nodes) {
    for (guint i = 0; i < nodes->stale->len; i++) rebin(nodes, nodes->stale->pdata[i]);
    g_ptr_array_set_size(nodes->stale, 0);
}

berth_node *bin_next(const node_table *nodes, node_bin *bin, uint32_t from) {
    while (!bin->members[bin->first_word]) bin->first_word++;
    for (uint32_t word = MAX(bin->first_word, from / WORD); word < words(nodes); word++) {
        uint64_t bits = bin->members[word] & (word == from / WORD ? UINT64_MAX << from % WORD : UINT64_MAX);
        if (bits) return nodes->all.items[word * WORD + (uint32_t)__builtin_ctzll(bits)];
    }
    return NULL;
}

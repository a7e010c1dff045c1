/* Which trees a round looks at. A change to any node gives a turn to all trees that use nodes. */
#include "model/core/state.h"

static bool has_line(const tree *each) {
    for (uint32_t i = 0; i < each->leaves.count; i++)
        if (each->leaves.items[i]->lanes->len) return true;
    return false;
}

static GHashTable *scanned_trees(const berth_state *state, const berth_scan_list *scans) {
    GHashTable *found = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < scans->count; i++) {
        const berth_queue *queue = scans->items[i]->after ? berth_find_queue(state, scans->items[i]->queue) : NULL;
        if (queue) g_hash_table_add(found, queue->tree);
    }
    return found;
}

static GHashTable *named_trees(const berth_strings *roots) {
    GHashTable *found = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < roots->count; i++) g_hash_table_add(found, (void *)roots->items[i]);
    return found;
}

tree_list trees_with_a_turn(const berth_state *state, const berth_round_open *open, berth_arena *arena) {
    g_autoptr(GHashTable) scanned = open->scans.count ? scanned_trees(state, &open->scans) : NULL;
    g_autoptr(GHashTable) named = open->trees.count ? named_trees(&open->trees) : NULL;
    bool *is_due = berth_alloc(arena, state->trees.count * sizeof *is_due), on_nodes = false;
    for (uint32_t i = 0; i < state->trees.count; i++) {
        const tree *each = state->trees.items[i];
        is_due[i] = tree_changed(each) > open->since || (scanned && g_hash_table_contains(scanned, each));
        on_nodes |= is_due[i] && each->on_nodes;
    }
    tree_list found = {0};
    for (uint32_t i = 0; i < state->trees.count; i++) {
        tree *each = state->trees.items[i];
        if ((each->on_nodes ? on_nodes : is_due[i]) && has_line(each) &&
            (!named || g_hash_table_contains(named, each->root->spec->name)))
            BERTH_PUSH(arena, found, each);
    }
    return found;
}

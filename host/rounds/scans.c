/* Keeps each queue's latest scan. */
#include "host/rounds/scans.h"

static int by_name(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) { return strcmp(a, b); }

GTree *scans_new(void) { return g_tree_new_full(by_name, NULL, g_free, g_free); }

static bool holds(const berth_state *state, const berth_scan *scan) {
    const berth_queue *queue = berth_find_queue(state, scan->queue);
    if (!queue || !queue->lanes->len) return false;
    return scan->after ? berth_find_job(state, scan->after) != NULL : tree_woken(queue->tree) <= scan->began;
}

berth_scan_list scans_current(GTree *scans, const berth_state *state, berth_arena *arena) {
    berth_scan_list current = {0}, spent = {0};
    for (GTreeNode *at = g_tree_node_first(scans); at; at = g_tree_node_next(at)) {
        berth_scan_list *list = holds(state, g_tree_node_value(at)) ? &current : &spent;
        BERTH_PUSH(arena, *list, g_tree_node_value(at));
    }
    for (uint32_t i = 0; i < spent.count; i++) g_tree_remove(scans, spent.items[i]->queue);
    return current;
}

bool scans_update(GTree *scans, const berth_state *state, const berth_scan_list *news) {
    bool moved = false;
    for (uint32_t i = 0; i < news->count; i++) {
        const berth_scan *last = g_tree_lookup(scans, news->items[i]->queue);
        if (!berth_find_queue(state, news->items[i]->queue)) continue;
        moved |= news->items[i]->after && (!last || last->after != news->items[i]->after);
        berth_scan *kept = g_memdup2(news->items[i], sizeof *kept);
        kept->queue = g_strdup(kept->queue);
        g_tree_replace(scans, (char *)kept->queue, kept);
    }
    return moved;
}

/* Tables of message structs. */
#include "schemas/codec/codec.h"

#include "base/arena.h"

typedef struct {
    berth_arena *arena;
    void *value;
} record;

static void record_free(void *entry) { berth_arena_free(((record *)entry)->arena); }

static int by_name(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) { return strcmp(a, b); }

GTree *records_new(void) { return g_tree_new_full(by_name, NULL, g_free, record_free); }

void *records_put(GTree *records, char *key, const codec_type *type, const void *value) {
    berth_arena *arena = arena_new_small();
    record *entry = berth_alloc(arena, sizeof *entry);
    *entry = (record){arena, codec_copy(arena, type, value)};
    g_tree_replace(records, key, entry);
    return entry->value;
}

berth_arena *records_take(GTree *records, const char *key) {
    void *own_key = NULL, *entry = NULL;
    if (!g_tree_lookup_extended(records, key, &own_key, &entry)) return NULL;
    g_tree_steal(records, key);
    g_free(own_key);
    return ((record *)entry)->arena;
}

void *records_get(GTree *records, const char *key) {
    const record *found = key ? g_tree_lookup(records, key) : NULL;
    return found ? found->value : NULL;
}

void records_list(GTree *records, void *list, berth_arena *arena) {
    for (GTreeNode *at = g_tree_node_first(records); at; at = g_tree_node_next(at))
        BERTH_PUSH(arena, *(record_list *)list, ((record *)g_tree_node_value(at))->value);
}

/* A hash table of direct keys in which a key can have several values, as a GSList. */
#pragma once

#include <glib.h>

static inline void multimap_set(GHashTable *self, const void *key, void *value, bool present) {
    GSList *values = g_hash_table_lookup(self, key);
    values = present ? g_slist_prepend(values, value) : g_slist_remove(values, value);
    values ? g_hash_table_insert(self, (void *)key, values) : g_hash_table_remove(self, key);
}

static inline GSList *multimap_get(GHashTable *self, const void *key) {
    return g_hash_table_size(self) ? g_hash_table_lookup(self, key) : NULL;
}

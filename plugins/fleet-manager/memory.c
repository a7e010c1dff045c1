/* What is kept between passes: memos by name, and the contexts of calls under way. */
#include "manager.h"

void *memo_of(GHashTable *table, const char *key, size_t size) {
    void *memo = g_hash_table_lookup(table, key);
    if (!memo) g_hash_table_insert(table, g_strdup(key), memo = g_malloc0(size));
    return memo;
}

errand *errand_new(manager *self, const char *key, const char *detail) {
    return g_memdup2(&(errand){self, g_strdup(key), g_strdup(detail)}, sizeof(errand));
}

void errand_free(errand *call) {
    g_free(call->key);
    g_free(call->detail);
    g_free(call);
}

id_errand *id_errand_new(source *from, const berth_strings *ids) {
    id_errand call = {from, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (uint32_t i = 0; i < ids->count; i++) g_hash_table_add(call.ids, g_strdup(ids->items[i]));
    return g_memdup2(&call, sizeof call);
}

void id_errand_free(id_errand *call) {
    g_hash_table_destroy(call->ids);
    g_free(call);
}

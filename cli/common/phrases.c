/* Places and times in words. */
#include "cli/common/phrases.h"

#include <glib.h>

enum { NODES_NAMED = 4, SECOND = 1000 };

char *phrase_nodes(const berth_assignment_list *pod_sets) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < pod_sets->count; i++)
        for (uint32_t k = 0; k < pod_sets->items[i]->places.count; k++) {
            const char *node = pod_sets->items[i]->places.items[k]->node;
            if (g_hash_table_add(seen, (char *)node) && g_hash_table_size(seen) <= NODES_NAMED)
                g_string_append_printf(text, "%s%s", text->len ? "," : "", node);
        }
    if (g_hash_table_size(seen) > NODES_NAMED)
        g_string_append_printf(text, ",+%u", g_hash_table_size(seen) - NODES_NAMED);
    return g_string_free(text, FALSE);
}

char *phrase_clock(berth_time time) {
    g_autoptr(GDateTime) local = g_date_time_new_from_unix_local(time / SECOND);
    return local ? g_date_time_format(local, "%F %T") : g_strdup("a date after the year 9999");
}

char *phrase_time(berth_time time, berth_time now, berth_arena *arena) {
    const berth_time left = MAX(0, time - now);
    g_autofree char *clock = phrase_clock(time);
    return g_strdup_printf("%s (in %s)", clock, berth_duration_text(arena, left - left % SECOND));
}

/* Jobs, places and times in words. */
#include "cli/common/phrases.h"

#include <glib.h>
#include <inttypes.h>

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

char *phrase_id(const berth_job_view *job) {
    return job->task && !job->array ? g_strdup_printf("%" PRId64 "_%" PRId64, job->task->array, job->task->index)
                                    : g_strdup_printf("%" PRId64, job->id);
}

char *phrase_requests(const berth_job_spec *spec, berth_arena *arena) {
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < spec->pod_sets.count; i++) {
        const berth_pod_set *pods = spec->pod_sets.items[i];
        if (i) g_string_append(text, " + ");
        if (pods->count != 1) g_string_append_printf(text, "%" PRId64 " x ", pods->count);
        if (pods->requests.count == 0) g_string_append(text, "nothing");
        for (uint32_t k = 0; k < pods->requests.count; k++) {
            const berth_named_amount *request = &pods->requests.items[k];
            g_string_append_printf(text, "%s%s=%s", k ? "," : "", request->name,
                                   berth_amount_text(arena, request->name, request->value));
        }
    }
    return g_string_free(text, FALSE);
}

char *phrase_tasks(const berth_array *array) {
    const berth_named_amount counts[] = {{"pending", array->pending},
                                         {"running", array->running},
                                         {"succeeded", array->succeeded},
                                         {"failed", array->failed},
                                         {"cancelled", array->cancelled}};
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRId64 " %s", array->size, array->size == 1 ? "task" : "tasks");
    for (size_t i = 0, named = 0; i < G_N_ELEMENTS(counts); i++)
        if (counts[i].value)
            g_string_append_printf(text, "%s %" PRId64 " %s", named++ ? "," : ":", counts[i].value, counts[i].name);
    if (array->limit && array->pending) g_string_append_printf(text, " (at most %" PRId64 " at once)", array->limit);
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

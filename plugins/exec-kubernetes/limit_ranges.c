/* Follows LimitRanges, and applies their defaults as the API server's LimitRanger does. */
#include "limit_ranges.h"

#include "job_object.h"

#include <glib.h>

struct limit_ranges {
    mirror *watch;
    GHashTable *ranges; /* by uid */
    void (*current)(void *context, bool is_current);
    void *context;
};

static void release(void *object) { json_decref(object); }

static void on_changed(void *context, const char *uid, json_t *object) {
    g_hash_table_insert(((limit_ranges *)context)->ranges, g_strdup(uid), json_incref(object));
}

static void on_removed(void *context, const char *uid, json_t *last G_GNUC_UNUSED) {
    g_hash_table_remove(((limit_ranges *)context)->ranges, uid);
}

static void on_current(void *context, bool is_current) {
    const limit_ranges *self = context;
    self->current(self->context, is_current);
}

limit_ranges *limit_ranges_start(api *server, void (*current)(void *context, bool is_current), void *context) {
    limit_ranges *self = g_new(limit_ranges, 1);
    *self = (limit_ranges){.ranges = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release),
                           .current = current,
                           .context = context};
    self->watch = mirror_new(server, &(mirror_spec){.path = "/api/v1/limitranges",
                                                    .changed = on_changed,
                                                    .removed = on_removed,
                                                    .current = on_current,
                                                    .context = self});
    return self;
}

void limit_ranges_stop(limit_ranges *self) {
    if (!self) return;
    mirror_free(self->watch);
    g_hash_table_destroy(self->ranges);
    g_free(self);
}

bool limit_ranges_are_current(const limit_ranges *self) { return mirror_is_current(self->watch); }

static void add_missing(json_t *container, const char *part, json_t *amounts) {
    const char *name = NULL;
    json_t *amount = NULL;
    json_object_foreach(amounts, name, amount) {
        if (!JSON_AT(container, "resources", part, name))
            JOB_PUT(container, json_incref(amount), "resources", part, name);
    }
}

/* A container's own limit stands for its request before any default does. */
static void fill(json_t *containers, const json_t *defaults) {
    for (size_t i = 0; i < json_array_size(containers); i++) {
        json_t *each = json_array_get(containers, i);
        add_missing(each, "requests", JSON_AT(each, "resources", "limits"));
        add_missing(each, "requests", JSON_AT(defaults, "defaultRequest"));
        add_missing(each, "limits", JSON_AT(defaults, "default"));
    }
}

static void fill_templates(json_t *spec, const json_t *defaults) {
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    for (g_ptr_array_add(left, spec); left->len;) {
        json_t *value = g_ptr_array_remove_index(left, left->len - 1), *inner = NULL;
        const char *key = NULL;
        if (json_is_array(json_object_get(value, "containers"))) {
            fill(json_object_get(value, "containers"), defaults);
            fill(json_object_get(value, "initContainers"), defaults);
            continue;
        }
        json_object_foreach(value, key, inner) g_ptr_array_add(left, inner);
        for (size_t i = 0; i < json_array_size(value); i++) g_ptr_array_add(left, json_array_get(value, i));
    }
}

json_t *limit_ranges_apply(const limit_ranges *self, const json_t *object) {
    json_t *copy = json_deep_copy(object);
    GHashTableIter all;
    g_hash_table_iter_init(&all, self->ranges);
    for (void *range; g_hash_table_iter_next(&all, NULL, &range);) {
        if (!json_equal(JSON_AT(range, "metadata", "namespace"), JSON_AT(object, "metadata", "namespace"))) continue;
        const json_t *limits = JSON_AT(range, "spec", "limits");
        for (size_t i = 0; i < json_array_size(limits); i++)
            if (!g_strcmp0(JSON_TEXT(json_array_get(limits, i), "type"), "Container"))
                fill_templates(json_object_get(copy, "spec"), json_array_get(limits, i));
    }
    return copy;
}

/* Follows LimitRanges, and applies their defaults as the API server's LimitRanger does. */
#include "limit_ranges.h"

#include "job_object.h"

#include <glib.h>
#include <string.h>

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

static berth_amount amount_of(json_t *quantity, const char *name) {
    json_auto_t *pod =
        json_pack("{s:{s:[{s:{s:{s:O}}}]}}", "spec", "containers", "resources", "requests", name, quantity);
    berth_arena *arena = berth_arena_new();
    berth_amounts read = {0};
    berth_error err;
    const berth_amount amount =
        !berth_manifest_pod_requests(pod, arena, &read, &err) && read.count ? read.items->value : 0;
    berth_arena_free(arena);
    return amount;
}

/* A pod is invalid if it asks for more than its default limit or, of what cannot be overcommitted, for anything else.
 */
static void forestall(json_t *containers, const json_t *rules) {
    for (size_t i = 0; i < json_array_size(containers); i++) {
        json_t *each = json_array_get(containers, i), *usual = NULL;
        const char *name = NULL;
        json_object_foreach(JSON_AT(rules, "defaultRequest"), name, usual) {
            if (JSON_AT(each, "resources", "limits", name)) continue;
            if (!JSON_AT(each, "resources", "requests", name) && !JSON_AT(rules, "min", name) &&
                !JSON_AT(rules, "maxLimitRequestRatio", name))
                JOB_PUT(each, json_string("0"), "resources", "requests", name);
            json_t *asked = JSON_AT(each, "resources", "requests", name), *limit = JSON_AT(rules, "default", name);
            if (asked && limit &&
                (strchr(name, '/') || g_str_has_prefix(name, "hugepages-") ||
                 amount_of(asked, name) > amount_of(limit, name)))
                JOB_PUT(each, json_incref(asked), "resources", "limits", name);
        }
    }
}

typedef void containers_visitor(json_t *containers, const json_t *rules);

static void visit_templates(json_t *spec, const json_t *rules, containers_visitor *visit) {
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    for (g_ptr_array_add(left, spec); left->len;) {
        json_t *value = g_ptr_array_remove_index(left, left->len - 1), *inner = NULL;
        const char *key = NULL;
        if (json_is_array(json_object_get(value, "containers"))) {
            visit(json_object_get(value, "containers"), rules);
            visit(json_object_get(value, "initContainers"), rules);
            continue;
        }
        json_object_foreach(value, key, inner) g_ptr_array_add(left, inner);
        for (size_t i = 0; i < json_array_size(value); i++) g_ptr_array_add(left, json_array_get(value, i));
    }
}

static void visit_ranges(const limit_ranges *self, const char *namespace_, json_t *object, containers_visitor *visit) {
    GHashTableIter all;
    g_hash_table_iter_init(&all, self->ranges);
    for (void *range; g_hash_table_iter_next(&all, NULL, &range);) {
        if (g_strcmp0(JSON_TEXT(range, "metadata", "namespace"), namespace_) != 0) continue;
        const json_t *limits = JSON_AT(range, "spec", "limits");
        for (size_t i = 0; i < json_array_size(limits); i++)
            if (!g_strcmp0(JSON_TEXT(json_array_get(limits, i), "type"), "Container"))
                visit_templates(json_object_get(object, "spec"), json_array_get(limits, i), visit);
    }
}

json_t *limit_ranges_apply(const limit_ranges *self, const json_t *object) {
    json_t *copy = json_deep_copy(object);
    visit_ranges(self, JSON_TEXT(object, "metadata", "namespace"), copy, fill);
    return copy;
}

void limit_ranges_forestall(const limit_ranges *self, const char *namespace_, json_t *job) {
    visit_ranges(self, namespace_, job, forestall);
}

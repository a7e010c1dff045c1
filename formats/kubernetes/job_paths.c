/* Follows the paths of the table of kinds, and tries its tests. */
#include "formats/kubernetes/kinds.h"

#include <string.h>

const datum *manifest_at(reader *r, const datum *from, const char *path, bool needed) {
    if (!path) return NULL;
    g_auto(GStrv) keys = g_strsplit(path, ".", -1);
    for (char **key = keys; *key && from; key++) {
        const uint64_t index = g_ascii_strtoull(*key, NULL, 10);
        if (from->kind == DATUM_LIST && g_ascii_isdigit(**key) && index < from->children.count)
            from = from->children.items[index];
        else
            from = needed ? datum_need(r, from, *key) : datum_get(r, from, *key);
    }
    return from;
}

json_t *berth_manifest_at(const json_t *object, const char *path) {
    while (path && object) {
        const size_t length = strcspn(path, ".");
        json_t *found = json_is_array(object) && g_ascii_isdigit(*path)
                            ? json_array_get(object, g_ascii_strtoull(path, NULL, 10))
                            : json_object_getn(object, path, length);
        if (!path[length]) return json_is_null(found) ? NULL : found;
        object = found;
        path += length + 1;
    }
    return NULL;
}

/* In a file, a condition's status may lack its quotes. */
static bool has_condition(const json_t *object, const char *type) {
    const json_t *conditions = berth_manifest_at(object, "status.conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *each = json_array_get(conditions, i), *status = json_object_get(each, "status");
        if (!g_strcmp0(json_string_value(json_object_get(each, "type")), type))
            return json_is_true(status) || !g_strcmp0(json_string_value(status), "True");
    }
    return false;
}

static bool holds(const json_t *object, const char *test) {
    if (g_ascii_isupper(*test)) return has_condition(object, test);
    const char *sign = strchr(test, '=');
    g_autofree char *path = g_strndup(test, strcspn(test, "="));
    const json_t *value = berth_manifest_at(object, path);
    if (sign) return !g_strcmp0(json_string_value(value), sign + 1);
    return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) ||
           json_array_size(value) || json_object_size(value);
}

const char *berth_manifest_test(const json_t *object, const char *const *tests) {
    for (; tests && *tests; tests++)
        if (**tests == '!' ? !holds(object, *tests + 1) : holds(object, *tests)) return *tests;
    return NULL;
}

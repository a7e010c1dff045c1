/* Finds the fields that Kubernetes objects of every kind have: annotations, conditions, counts and entries of lists. */
#include "formats/kubernetes/kinds.h"

const datum *manifest_annotation(reader *r, const manifest *m, const char *key) {
    return datum_path(r, m->metadata, WORDS("annotations", key));
}

bool manifest_says(reader *r, const datum *map, const char *key, const char *text) {
    const datum *value = datum_get(r, map, key);
    return value && value->text && g_str_equal(value->text, text);
}

const datum *manifest_find(reader *r, const datum *list, const char *key, const char *text) {
    DATUM_EACH(r, item, datum_items(r, list)) {
        if (manifest_says(r, item, key, text)) return item;
    }
    return NULL;
}

const datum *manifest_condition(reader *r, const manifest *m, const char *type, bool status) {
    const datum *found = manifest_find(r, datum_get(r, m->status, "conditions"), "type", type);
    return manifest_says(r, found, "status", status ? "True" : "False") ? found : NULL;
}

int64_t manifest_count(reader *r, const datum *value, int64_t fallback) {
    return datum_integer(r, value, 0, INT32_MAX, fallback);
}

/* Finds the fields that Kubernetes objects of every kind have: annotations, conditions, counts and entries of lists. */
#include "formats/kubernetes/kubernetes.h"

const node *manifest_annotation(reader *r, const manifest *m, const char *key) {
    return node_path(r, m->metadata, WORDS("annotations", key));
}

bool manifest_says(reader *r, const node *map, const char *key, const char *text) {
    const node *value = node_get(r, map, key);
    return value && value->text && g_str_equal(value->text, text);
}

const node *manifest_find(reader *r, const node *list, const char *key, const char *text) {
    NODE_EACH(r, item, node_items(r, list)) {
        if (manifest_says(r, item, key, text)) return item;
    }
    return NULL;
}

const node *manifest_condition(reader *r, const manifest *m, const char *type, bool status) {
    const node *found = manifest_find(r, node_get(r, m->status, "conditions"), "type", type);
    return manifest_says(r, found, "status", status ? "True" : "False") ? found : NULL;
}

int64_t manifest_count(reader *r, const node *value, int64_t fallback) {
    return node_integer(r, value, 0, INT32_MAX, fallback);
}

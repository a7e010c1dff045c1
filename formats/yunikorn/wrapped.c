/* Finds a queues.yaml where clusters keep it: as a value in a ConfigMap, in the values of the Helm chart, or in an
 * object that installs the chart. */
#include "formats/yunikorn/yunikorn.h"

static const char *text_under(reader *r, const datum *map, const char *key) {
    const datum *value = map && map->kind == DATUM_MAP ? datum_get(r, map, key) : NULL;
    return value ? value->text : NULL;
}

static bool is_bare(reader *r, const datum *value) {
    return value->kind == DATUM_MAP && datum_get(r, value, "partitions") && !datum_get(r, value, "kind");
}

/* Other programs have partitions too, and scripts may hold a whole file. Older charts call it `configuration`. */
static bool may_be_named(const char *key) {
    return g_str_has_suffix(key, ".yaml") || g_str_has_suffix(key, ".yml") || g_str_equal(key, "configuration");
}

static bool holds_queues(reader *r, const datum *value) {
    if (!may_be_named(value->key)) return false;
    if (!value->text) return is_bare(r, value) && datum_get(r, value, "partitions")->kind == DATUM_LIST;
    return strstr(value->text, "partitions") &&
           (g_str_equal(value->key, "queues.yaml") || strstr(value->text, "queues"));
}

static void read_inner(reader *r, const datum *document) {
    datum_need(r, document, "partitions");
    yunikorn_read(r, document);
}

/* YuniKorn uses one whole, so two are not merged. */
static void read_wrapped(reader *r, const datum *value, bool is_fallback) {
    const char *earlier = catalog_source(r, BERTH_OBJECT_KIND_COHORT, "root");
    if (earlier && is_fallback)
        datum_warn(r, value, "the queues of yunikorn-defaults are skipped, since those at %s replace them", earlier);
    else if (earlier)
        datum_fail(r, value, "%.64s is a second tree of queues, after that at %s; give only one", value->key, earlier);
    else if (value->text)
        yaml_read_within(r, value, read_inner);
    else
        yunikorn_read(r, value);
    if (!catalog_source(r, BERTH_OBJECT_KIND_COHORT, "root")) datum_fail(r, value, "%.64s is empty", value->key);
}

static bool search(reader *r, const datum *value, bool is_fallback) {
    /* Of several files in one map, YuniKorn reads that of its policy group. */
    const char *group = text_under(r, value, "service.policyGroup");
    g_autofree char *chosen = g_strconcat(group ? group : "queues", ".yaml", NULL);
    const bool has_chosen = text_under(r, value, chosen);
    bool found = false;
    DATUM_EACH(r, child, value->children) {
        if (value->kind != DATUM_MAP || !holds_queues(r, child)) {
            found |= search(r, child, is_fallback);
        } else if (!has_chosen || g_str_equal(child->key, chosen)) {
            read_wrapped(r, child, is_fallback);
            found = true;
        }
    }
    return found;
}

bool yunikorn_find(reader *r, const datum *document) {
    if (document->kind != DATUM_MAP) return false;
    if (!is_bare(r, document))
        return search(r, document,
                      !g_strcmp0(text_under(r, datum_get(r, document, "metadata"), "name"), "yunikorn-defaults"));
    yunikorn_read(r, document);
    return true;
}

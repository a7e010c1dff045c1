/* The fields of a Job that an admission changes. */
#include "job_placement.h"

#include "job_object.h"

#include <glib.h>

#define PATH(...) ((const char *const[]){__VA_ARGS__, NULL})
#define TTL "ttlSecondsAfterFinished"

/* The time to live is held back so that a Job cannot vanish before Berth has recorded how it ended. */
static const struct {
    const char *name;
    const char *const *path;
} replaced[] = {
    {"nodeSelector", PATH("spec", "template", "spec", "nodeSelector")},
    {"tolerations", PATH("spec", "template", "spec", "tolerations")},
    {"affinity", PATH("spec", "template", "spec", "affinity")},
    {"parallelism", PATH("spec", "parallelism")},
    {TTL, PATH("spec", TTL)},
};

static void keep_original(json_t *object) {
    json_auto_t *original = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(replaced); i++)
        json_object_set(original, replaced[i].name, api_json_at(object, replaced[i].path));
    g_autofree char *text = json_dumps(original, JSON_COMPACT);
    job_set_mark(object, ORIGINAL_MARK, text);
}

static json_t *take_original(json_t *object) {
    json_t *original = json_loads(job_mark(object, ORIGINAL_MARK), 0, NULL);
    job_set_mark(object, ORIGINAL_MARK, NULL);
    return original;
}

void placement_undo(json_t *object) {
    json_auto_t *original = take_original(object);
    if (!json_is_object(original)) return;
    for (size_t i = 0; i < G_N_ELEMENTS(replaced); i++)
        job_put(object, replaced[i].path, json_incref(json_object_get(original, replaced[i].name)));
    JOB_PUT(object, NULL, "spec", "template", "metadata", "labels", JOB_MARK);
}

void placement_release(json_t *object) {
    json_auto_t *original = take_original(object);
    if (json_object_get(original, TTL)) JOB_PUT(object, json_incref(json_object_get(original, TTL)), "spec", TTL);
}

static bool contains(const json_t *list, const json_t *wanted) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), wanted)) return true;
    return false;
}

static json_t *list_in(json_t *map, const char *key) {
    if (!json_is_array(json_object_get(map, key))) json_object_set_new(map, key, json_array());
    return json_object_get(map, key);
}

void placement_tolerate(json_t *pod, const berth_toleration_list *tolerations, uint32_t first) {
    for (uint32_t i = first; i < tolerations->count; i++) {
        const berth_toleration *each = tolerations->items[i];
        json_auto_t *made =
            json_pack("{s:s*, s:s, s:s*, s:s*}", "key", each->key, "operator",
                      berth_toleration_operator_name(each->operator_), "value", each->value, "effect", each->effect);
        if (!contains(json_object_get(pod, "tolerations"), made)) json_array_append(list_in(pod, "tolerations"), made);
    }
}

static void add_flavor(json_t *pod, const berth_flavor *flavor) {
    for (uint32_t i = 0; i < flavor->labels.count; i++)
        JOB_PUT(pod, json_string(flavor->labels.items[i].value), "nodeSelector", flavor->labels.items[i].name);
    placement_tolerate(pod, &flavor->tolerations, 0);
}

/* Terms are alternatives, and a test of a Node's name takes only one value, so each of the user's terms is repeated
 * for each Node. */
static void add_terms(json_t *terms, const json_t *own, const char *node) {
    for (size_t i = 0; i < MAX(1, json_array_size(own)); i++) {
        json_t *term = json_array_size(own) ? json_deep_copy(json_array_get(own, i)) : json_object();
        json_array_append_new(list_in(term, "matchFields"),
                              json_pack("{s:s, s:s, s:[s]}", "key", "metadata.name", "operator", "In", "values", node));
        json_array_append_new(terms, term);
    }
}

static int restrict_to(json_t *pod, const kube_nodes *known, const berth_place_list *places, berth_error *err) {
    g_autoptr(GHashTable) chosen = g_hash_table_new(g_str_hash, g_str_equal);
    json_auto_t *terms = json_array();
    for (uint32_t i = 0; i < places->count; i++) {
        const char *node = places->items[i]->node;
        if (!g_hash_table_add(chosen, (char *)node)) continue;
        const char *name = nodes_kubernetes_name(known, node);
        if (!name) return berth_fail(err, "node %s is not a Node of the cluster", node);
        add_terms(terms, JSON_AT(pod, PLACEMENT_TERMS), name);
    }
    if (places->count) JOB_PUT(pod, json_incref(terms), PLACEMENT_TERMS);
    return 0;
}

int placement_apply(json_t *object, berth_plugin *plugin, const kube_nodes *known, const berth_job *job,
                    const char *pod_label, berth_error *err) {
    const berth_assignment *given = berth_job_assignments(job, berth_scratch(plugin)).items[0];
    json_t *pod = JSON_AT(object, "spec", "template", "spec");
    const json_t *completions = JSON_AT(object, "spec", "completions");
    keep_original(object);
    JOB_PUT(object, NULL, "spec", TTL);
    JOB_PUT(object, json_string(pod_label), "spec", "template", "metadata", "labels", JOB_MARK);
    if (!completions || json_integer_value(completions) > given->count)
        JOB_PUT(object, json_integer(given->count), "spec", "parallelism");
    for (uint32_t i = 0; i < given->flavors.count; i++) {
        const berth_flavor *flavor = berth_find_flavor(berth_replica(plugin), given->flavors.items[i].value);
        if (flavor) add_flavor(pod, flavor);
    }
    return restrict_to(pod, known, &given->places, err);
}

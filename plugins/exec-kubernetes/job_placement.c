/* The fields of a Job that an admission changes. */
#include "job_placement.h"

#include <glib.h>

#define TTL "ttlSecondsAfterFinished"

static const char *const pod_fields[] = {"nodeSelector", "tolerations", "affinity"};

typedef void field_visitor(json_t *original, const char *name, json_t *from, const char *path);

/* The time to live is held back so that a Job cannot vanish before Berth has recorded how it ended. */
static void visit_replaced(const berth_job_kind *kind, json_t *object, json_t *original, field_visitor *visit) {
    json_auto_t *templates = kind->patches ? NULL : job_templates(kind, object);
    for (size_t i = 0; i < json_array_size(templates); i++)
        for (size_t k = 0; k < G_N_ELEMENTS(pod_fields); k++) {
            g_autofree char *name = i ? g_strdup_printf("%s.%zu", pod_fields[k], i) : g_strdup(pod_fields[k]);
            visit(original, name, JSON_AT(json_array_get(templates, i), "spec"), pod_fields[k]);
        }
    if (job_is_batch(kind)) visit(original, "parallelism", object, "spec.parallelism");
    visit(original, "patches", object, kind->patches);
    visit(original, TTL, object, kind->ttl);
}

static void save_field(json_t *original, const char *name, json_t *from, const char *path) {
    json_object_set(original, name, berth_manifest_at(from, path));
}

static void restore_field(json_t *original, const char *name, json_t *from, const char *path) {
    job_put_at(from, path, json_incref(json_object_get(original, name)));
}

static void keep_original(const berth_job_kind *kind, json_t *object) {
    json_auto_t *original = json_object();
    visit_replaced(kind, object, original, save_field);
    g_autofree char *text = json_dumps(original, JSON_COMPACT);
    job_set_mark(object, ORIGINAL_MARK, text);
}

static json_t *take_original(json_t *object) {
    json_t *original = json_loads(job_mark(object, ORIGINAL_MARK), 0, NULL);
    job_set_mark(object, ORIGINAL_MARK, NULL);
    return original;
}

static void unlabel(json_t *template) {
    JOB_PUT(template, NULL, "metadata", "labels", JOB_MARK);
    if (!json_object_size(JSON_AT(template, "metadata", "labels"))) JOB_PUT(template, NULL, "metadata", "labels");
    if (!json_object_size(JSON_AT(template, "metadata"))) JOB_PUT(template, NULL, "metadata");
}

void placement_undo(const berth_job_kind *kind, json_t *object) {
    json_auto_t *original = take_original(object);
    if (!json_is_object(original)) return;
    visit_replaced(kind, object, original, restore_field);
    json_auto_t *templates = job_templates(kind, object);
    for (size_t i = 0; i < json_array_size(templates); i++) unlabel(json_array_get(templates, i));
}

void placement_release(const berth_job_kind *kind, json_t *object) {
    json_auto_t *original = take_original(object);
    if (json_object_get(original, TTL)) restore_field(original, TTL, object, kind->ttl);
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

int placement_apply_pod(json_t *template, berth_plugin *plugin, const kube_nodes *known, const berth_labels *flavors,
                        const berth_place_list *places, const char *pod_label, berth_error *err) {
    json_t *pod = JSON_AT(template, "spec");
    JOB_PUT(template, json_string(pod_label), "metadata", "labels", JOB_MARK);
    for (uint32_t i = 0; i < flavors->count; i++) {
        const berth_flavor *flavor = berth_find_flavor(berth_replica(plugin), flavors->items[i].value);
        if (flavor) add_flavor(pod, flavor);
    }
    return restrict_to(pod, known, places, err);
}

static void add_patch(const berth_job_kind *kind, json_t *object) {
    if (!json_is_array(berth_manifest_at(object, kind->patches))) job_put_at(object, kind->patches, json_array());
    json_array_append_new(berth_manifest_at(object, kind->patches), json_loads(kind->patch, 0, NULL));
}

int placement_apply(const berth_job_kind *kind, json_t *object, berth_plugin *plugin, const kube_nodes *known,
                    const berth_job *job, const char *pod_label, berth_error *err) {
    const berth_assignment_list given = berth_job_assignments(job, berth_scratch(plugin));
    const json_t *completions = JSON_AT(object, "spec", "completions");
    keep_original(kind, object);
    job_put_at(object, kind->ttl, NULL);
    if (kind->patches) add_patch(kind, object);
    if (job_is_batch(kind) && (!completions || json_integer_value(completions) > given.items[0]->count))
        JOB_PUT(object, json_integer(given.items[0]->count), "spec", "parallelism");
    json_auto_t *templates = job_templates(kind, object);
    for (uint32_t i = 0; i < given.count; i++) {
        const berth_place_list places = kind->fixed_affinity ? (berth_place_list){0} : given.items[i]->places;
        if (placement_apply_pod(json_array_get(templates, i), plugin, known, &given.items[i]->flavors, &places,
                                pod_label, err))
            return -1;
    }
    return 0;
}

/* The fields of a Job that an admission changes. */
#include "job_placement.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#define TTL "ttlSecondsAfterFinished"
/* It is kept only once it has been replaced, and as null if the user gave none. */
#define DEADLINE "activeDeadlineSeconds"

static const char *const pod_fields[] = {"nodeSelector", "tolerations", "affinity", "schedulingGates"};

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

json_t *placement_own_deadline(const berth_job_kind *kind, const json_t *object) {
    json_auto_t *original = json_loads(job_mark(object, ORIGINAL_MARK), 0, NULL);
    json_t *kept = json_object_get(original, DEADLINE), *own = kept ? kept : berth_manifest_at(object, kind->deadline);
    return json_is_integer(own) ? json_incref(own) : NULL;
}

void placement_set_deadline(const berth_job_kind *kind, json_t *object, json_t *seconds) {
    json_t *own = placement_own_deadline(kind, object);
    json_auto_t *original = take_original(object);
    json_object_set_new(original, DEADLINE, own ? own : json_null());
    g_autofree char *text = json_dumps(original, JSON_COMPACT);
    job_set_mark(object, ORIGINAL_MARK, text);
    job_put_at(object, kind->deadline, seconds);
}

static void unlabel(json_t *template) {
    JOB_PUT(template, NULL, "metadata", "labels", JOB_MARK);
    JOB_PUT(template, NULL, "metadata", "labels", ATTEMPT_LABEL);
    JOB_PUT(template, NULL, "metadata", "labels", POD_SET_LABEL);
    if (!json_object_size(JSON_AT(template, "metadata", "labels"))) JOB_PUT(template, NULL, "metadata", "labels");
    if (!json_object_size(JSON_AT(template, "metadata"))) JOB_PUT(template, NULL, "metadata");
}

void placement_undo(const berth_job_kind *kind, json_t *object) {
    if (!job_mark(object, ORIGINAL_MARK)) return;
    job_put_at(object, kind->deadline, placement_own_deadline(kind, object));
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

/* What the admission plugin ExtendedResourceToleration adds. Berth counts on it, so it must hold in any cluster. */
static void tolerate_devices(json_t *pod, const berth_amounts *requests) {
    for (uint32_t i = 0; i < requests->count; i++) {
        const char *name = requests->items[i].name;
        if (!requests->items[i].value || !strchr(name, '/') || strstr(name, "kubernetes.io/")) continue;
        berth_toleration each = {.key = name, .operator_ = BERTH_TOLERATION_OPERATOR_EXISTS, .effect = "NoSchedule"};
        placement_tolerate(pod, &(berth_toleration_list){.items = (berth_toleration *[]){&each}, .count = 1}, 0);
    }
}

static bool is_our_gate(const json_t *gate) { return !g_strcmp0(JSON_TEXT(gate, "name"), PLACEMENT_GATE); }

bool placement_is_gated(const json_t *pod) {
    const json_t *gates = JSON_AT(pod, "schedulingGates");
    for (size_t i = 0; i < json_array_size(gates); i++)
        if (is_our_gate(json_array_get(gates, i))) return true;
    return false;
}

/* Terms are alternatives, so each gets the test. That is also the only change that a gated pod allows. */
void placement_pin(json_t *pod, const char *node) {
    json_t *gates = JSON_AT(pod, "schedulingGates");
    for (size_t i = json_array_size(gates); i--;)
        if (is_our_gate(json_array_get(gates, i))) json_array_remove(gates, i);
    if (!node) return;
    if (!json_array_size(JSON_AT(pod, PLACEMENT_TERMS))) JOB_PUT(pod, json_pack("[{}]"), PLACEMENT_TERMS);
    const json_t *terms = JSON_AT(pod, PLACEMENT_TERMS);
    for (size_t i = 0; i < json_array_size(terms); i++)
        json_array_append_new(list_in(json_array_get(terms, i), "matchFields"),
                              json_pack("{s:s, s:s, s:[s]}", "key", "metadata.name", "operator", "In", "values", node));
}

const char *placement_pinned_node(const json_t *pod) {
    const json_t *tests = JSON_AT(json_array_get(JSON_AT(pod, PLACEMENT_TERMS), 0), "matchFields");
    const json_t *last = json_array_get(tests, json_array_size(tests) - 1);
    return g_strcmp0(JSON_TEXT(last, "operator"), "In") ? NULL
                                                        : json_string_value(json_array_get(JSON_AT(last, "values"), 0));
}

int placement_apply_set(json_t *template, berth_plugin *plugin, const kube_nodes *known, const berth_job *job,
                        uint32_t set, const char *pod_label, berth_error *err) {
    const berth_assignment *given = berth_job_assignments(job, berth_scratch(plugin)).items[set];
    for (uint32_t i = 0; i < given->places.count; i++)
        if (!nodes_kubernetes_name(known, given->places.items[i]->node))
            return berth_fail(err, "node %s is not a Node of the cluster", given->places.items[i]->node);
    JOB_PUT(template, json_string(pod_label), "metadata", "labels", JOB_MARK);
    JOB_PUT(template, json_sprintf("%" PRId64, berth_job_attempt(job)), "metadata", "labels", ATTEMPT_LABEL);
    JOB_PUT(template, json_sprintf("%" PRIu32, set), "metadata", "labels", POD_SET_LABEL);
    json_t *pod = JSON_AT(template, "spec");
    if (!placement_is_gated(pod))
        json_array_append_new(list_in(pod, "schedulingGates"), json_pack("{s:s}", "name", PLACEMENT_GATE));
    for (uint32_t i = 0; i < given->flavors.count; i++) {
        const berth_flavor *flavor = berth_find_flavor(berth_replica(plugin), given->flavors.items[i].value);
        if (flavor) add_flavor(pod, flavor);
    }
    tolerate_devices(pod, &berth_job_wants(job)->pod_sets.items[set]->requests);
    return 0;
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
    for (uint32_t i = 0; i < given.count; i++)
        if (placement_apply_set(json_array_get(templates, i), plugin, known, job, i, pod_label, err)) return -1;
    return 0;
}

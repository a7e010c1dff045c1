/* Reads the standing that its status gives a Workload: whether it waits, backs off or holds quota, and where. */
#include "formats/kubernetes/kinds.h"

/* Kueue rounds each pod's part down in its own units: thousandths of a CPU, but whole GPUs. */
static berth_amount scale_down(const char *resource, berth_amount charge, int64_t assigned, int64_t live) {
    berth_amount unit = berth_resource_scale(resource);
    if (g_str_equal(resource, "cpu") || charge % unit) unit = 1;
    return charge / unit / assigned * live * unit;
}

static void read_assignment(reader *r, const datum *map, const berth_pod_set *set, berth_assignment *assignment) {
    int64_t assigned = manifest_count(r, datum_get(r, map, "count"), set->count);
    int64_t live = set->count - set->finished;
    assignment->count = MIN(assigned, live);
    assignment->flavors = datum_labels(r, datum_get(r, map, "flavors"));
    if (assignment->flavors.count > QUANTITY_MAX_RESOURCES)
        datum_fail(r, map, "flavors has more than %d entries", QUANTITY_MAX_RESOURCES);
    DATUM_EACH(r, entry, datum_entries(r, datum_get(r, map, "resourceUsage"))) {
        const char *resource = datum_resource(r, entry, entry->key);
        if (!berth_label_of(&assignment->flavors, resource))
            datum_fail(r, entry, "%s is used, but \"flavors\" gives it no flavor", resource);
        berth_amount charge = datum_amount(r, entry, resource);
        if (live < assigned) charge = scale_down(resource, charge, assigned, live);
        BERTH_PUSH(r->arena, assignment->usage, (berth_named_amount){resource, charge});
    }
}

static const datum *find_assignment(reader *r, const datum *list, const char *name) {
    DATUM_EACH(r, item, datum_items_up_to(r, list, MANIFEST_MAX_ENTRIES)) {
        if (datum_get(r, item, "name") ? manifest_says(r, item, "name", name) : g_str_equal(name, "main")) return item;
    }
    datum_fail(r, list, "podSetAssignments has no entry for pod set \"%s\"", name);
    return NULL;
}

static berth_imported *read_admission(reader *r, const datum *admission, const berth_job_spec *spec) {
    berth_imported *imported = berth_alloc(r->arena, sizeof *imported);
    imported->queue = datum_need_queue_name(r, admission, "clusterQueue");
    const datum *list = datum_need(r, admission, "podSetAssignments");
    for (uint32_t i = 0; i < spec->pod_sets.count; i++) {
        const berth_pod_set *set = spec->pod_sets.items[i];
        read_assignment(r, find_assignment(r, list, set->name), set, BERTH_ADD(r->arena, imported->pod_sets));
    }
    return imported;
}

static void read_places(reader *r, const datum *value, berth_imported *imported) {
    g_auto(GStrv) names = g_strsplit(datum_text(r, value, ""), ",", -1);
    int64_t pods = 0;
    for (uint32_t i = 0; i < imported->pod_sets.count; i++) pods += imported->pod_sets.items[i]->count;
    if (*names && g_strv_length(names) != pods)
        datum_fail(r, value, "berth/nodes must name one node for each running pod (nodes: %u, pods: %lld)",
                   g_strv_length(names), (long long)pods);
    char **next = names;
    for (uint32_t i = 0; i < imported->pod_sets.count && !r->failed; i++) {
        berth_assignment *given = imported->pod_sets.items[i];
        for (; *next && given->places.count < given->count; next++) {
            datum name = {.kind = DATUM_SCALAR, .line = value->line, .key = value->key, .text = g_strstrip(*next)};
            if (!*name.text) datum_fail(r, value, "berth/nodes has an empty name");
            BERTH_ADD(r->arena, given->places)->node = datum_name(r, &name, "");
        }
    }
}

void manifest_warn_not_running(reader *r, const manifest *m) {
    datum_unsupported(r, manifest_annotation(r, m, "berth/nodes"),
                      "it says where a Workload with QuotaReserved runs; a nodeSelector chooses nodes");
}

bool manifest_standing(reader *r, const manifest *m, berth_submission *job) {
    bool active = datum_boolean(r, datum_get(r, m->spec, "active"), true);
    const datum *reserved = manifest_condition(r, m, "QuotaReserved", true);
    if (manifest_condition(r, m, "Finished", true) || (reserved && !active)) return false;
    const datum *evicted = manifest_condition(r, m, "Evicted", true);
    if (manifest_says(r, evicted, "reason", "PodsReadyTimeout") ||
        manifest_says(r, evicted, "reason", "AdmissionCheck"))
        job->queued = datum_time(r, datum_need(r, evicted, "lastTransitionTime"));
    if (reserved) {
        job->imported = read_admission(r, datum_need(r, m->status, "admission"), job->spec);
        job->imported->admitted = datum_time(r, datum_get(r, reserved, "lastTransitionTime"));
        job->imported->stopping = evicted != NULL;
        read_places(r, manifest_annotation(r, m, "berth/nodes"), job->imported);
    } else {
        manifest_warn_not_running(r, m);
        job->held = !active || manifest_condition(r, m, "Requeued", false);
        job->not_before = datum_time(r, datum_path(r, m->status, WORDS("requeueState", "requeueAt")));
    }
    return true;
}

/* Reads Kueue's Topology, and where a job's pods should be kept together. Kueue says that for each pod set, and a Berth
 * job has one label for all of them, so the first that is required wins, or else the first that is preferred. */
#include "formats/kubernetes/kinds.h"

#define KUEUE_PREFIX "kueue.x-k8s.io/podset-"

static const char one_label[] = "all of a job's pods are kept together by one node label";

void manifest_read_topology(reader *r, const manifest *m) {
    const datum *spec = datum_warn_unknown(r, datum_need(r, m->root, "spec"), WORDS("levels"));
    berth_topology *topology = berth_alloc(r->arena, sizeof *topology);
    topology->name = m->id.name;
    topology->source = datum_source(r, m->root);
    DATUM_EACH(r, level, datum_items(r, datum_need(r, spec, "levels"))) {
        datum_warn_unknown(r, level, WORDS("nodeLabel"));
        BERTH_PUSH(r->arena, topology->levels, datum_text(r, datum_need(r, level, "nodeLabel"), ""));
    }
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_TOPOLOGY, topology);
}

void manifest_ask_topology(reader *r, const datum *value, bool required, berth_job_spec *spec) {
    const char *label = datum_text(r, value, "");
    if (!*label) return;
    bool wins = !spec->topology || (required && !spec->topology_required);
    if (spec->topology && !g_str_equal(spec->topology, label))
        datum_warn(r, value, "topology %.64s is not honoured: %s, which is %.64s", wins ? spec->topology : label,
                   one_label, wins ? label : spec->topology);
    if (!wins) return;
    spec->topology = label;
    spec->topology_required = required;
}

void manifest_job_topology(reader *r, const manifest *m, berth_job_spec *spec) {
    manifest_ask_topology(r, manifest_annotation(r, m, "berth/require-topology"), true, spec);
    manifest_ask_topology(r, manifest_annotation(r, m, "berth/prefer-topology"), false, spec);
}

void manifest_pod_topology(reader *r, const datum *template, berth_job_spec *spec) {
    DATUM_EACH(r, entry, datum_entries(r, datum_path(r, template, WORDS("metadata", "annotations")))) {
        if (g_str_equal(entry->key, KUEUE_PREFIX "required-topology"))
            manifest_ask_topology(r, entry, true, spec);
        else if (g_str_equal(entry->key, KUEUE_PREFIX "preferred-topology"))
            manifest_ask_topology(r, entry, false, spec);
        else if (g_str_has_prefix(entry->key, KUEUE_PREFIX) &&
                 !g_str_equal(entry->key, KUEUE_PREFIX "unconstrained-topology"))
            datum_unsupported(r, entry, one_label);
    }
}

void manifest_topology_request(reader *r, const datum *request, berth_job_spec *spec) {
    manifest_ask_topology(r, datum_get(r, request, "required"), true, spec);
    manifest_ask_topology(r, datum_get(r, request, "preferred"), false, spec);
    DATUM_EACH(r, entry, datum_entries(r, request)) {
        if (!g_strv_contains(
                WORDS("required", "preferred", "unconstrained", "podIndexLabel", "subGroupIndexLabel", "subGroupCount"),
                entry->key))
            datum_unsupported(r, entry, one_label);
    }
}

/* Reads what a pod requires of its neighbours. Berth relates only the pods of one job: it can give each its own node,
 * or keep all in one domain. */
#include "formats/kubernetes/kinds.h"

static bool is_job_label(const char *key) {
    return g_strv_contains(WORDS("job-name", "batch.kubernetes.io/job-name"), key);
}

static bool meets(const berth_requirement *test, const char *value) {
    const bool among = value && strings_have(&test->values, value);
    switch (test->operator_) {
    case BERTH_LABEL_OPERATOR_IN: return among;
    case BERTH_LABEL_OPERATOR_NOT_IN: return !among;
    case BERTH_LABEL_OPERATOR_EXISTS: return value;
    default: return !value;
    }
}

/* Whether the term selects the job's own pods. If it could select others too, that gets a warning. */
static bool selects_own(reader *r, const datum *term, const datum *template, const berth_submission *job) {
    const datum *map = datum_get(r, term, "labelSelector");
    const berth_strings namespaces = datum_strings(r, datum_get(r, term, "namespaces"));
    if (!map || (namespaces.count && !strings_have(&namespaces, job->spec->namespace_)) ||
        datum_get(r, term, "mismatchLabelKeys"))
        return false;
    const berth_labels labels = datum_labels(r, datum_path(r, template, WORDS("metadata", "labels")));
    const berth_requirement_list tests = manifest_selector(r, map)->requirements;
    bool only_own = false;
    for (uint32_t i = 0; i < tests.count; i++) {
        const berth_requirement *test = tests.items[i];
        const char *value = berth_label_of(&labels, test->key);
        if (!meets(test, !value && is_job_label(test->key) ? job->name : value)) return false;
        only_own |= is_job_label(test->key) && test->operator_ == BERTH_LABEL_OPERATOR_IN && test->values.count == 1;
    }
    if (!only_own && !r->verbatim)
        datum_warn(r, map, "labelSelector is applied to the pods of this job only, and not to others that it selects");
    return true;
}

static datum_list required_terms(reader *r, const datum *pod, const char *kind) {
    return datum_items_up_to(r, datum_path(r, pod, WORDS("affinity", kind, MANIFEST_REQUIRED)), MANIFEST_MAX_ENTRIES);
}

void manifest_pod_neighbours(reader *r, const datum *template, berth_submission *job) {
    const datum *pod = datum_get(r, template, "spec");
    DATUM_EACH(r, term, required_terms(r, pod, "podAntiAffinity")) {
        if (manifest_says(r, term, "topologyKey", "kubernetes.io/hostname") && selects_own(r, term, template, job))
            job->spec->apart = true;
        else if (!r->verbatim)
            datum_warn(r, term, "podAntiAffinity is not honoured: only a job's own pods are kept apart, by hostname");
    }
    DATUM_EACH(r, term, required_terms(r, pod, "podAffinity")) {
        if (selects_own(r, term, template, job))
            manifest_ask_topology(r, datum_get(r, term, "topologyKey"), true, job->spec);
        else if (!r->verbatim)
            datum_warn(r, term, "podAffinity is not honoured: only a job's own pods are kept together");
    }
    const datum *spread = datum_get(r, pod, "topologySpreadConstraints");
    if (!r->verbatim && manifest_find(r, spread, "whenUnsatisfiable", "DoNotSchedule"))
        datum_unsupported(r, spread, "the placer's setting \"policy\" chooses nodes");
}

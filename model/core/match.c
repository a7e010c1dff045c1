/* What may go with what: pods with flavors and nodes, namespaces with queues, and victims with the jobs that evict
 * them. */
#include "base/strings.h"
#include "model/core/state.h"

static const char *or_empty(const char *text) { return text ? text : ""; }

/* Whether both are integers and they compare as `sign` says. */
static bool compares(const char *left, const char *right, int sign) {
    gint64 a = 0, b = 0;
    return g_ascii_string_to_signed(or_empty(left), 10, INT64_MIN, INT64_MAX, &a, NULL) &&
           g_ascii_string_to_signed(or_empty(right), 10, INT64_MIN, INT64_MAX, &b, NULL) && (a > b) - (a < b) == sign;
}

static bool matches(const berth_toleration *toleration, const berth_taint *taint) {
    if (*or_empty(toleration->effect) && !g_str_equal(toleration->effect, taint->effect)) return false;
    if (*or_empty(toleration->key) && !g_str_equal(toleration->key, taint->key)) return false;
    switch (toleration->operator_) {
    case BERTH_TOLERATION_OPERATOR_EQUAL: return g_str_equal(or_empty(toleration->value), or_empty(taint->value));
    case BERTH_TOLERATION_OPERATOR_GT: return compares(taint->value, toleration->value, 1);
    case BERTH_TOLERATION_OPERATOR_LT: return compares(taint->value, toleration->value, -1);
    default: return true;
    }
}

static bool tolerates(const berth_toleration_list *tolerations, const berth_taint *taint) {
    if (!g_str_equal(taint->effect, "NoSchedule") && !g_str_equal(taint->effect, "NoExecute")) return true;
    for (uint32_t i = 0; i < tolerations->count; i++)
        if (matches(tolerations->items[i], taint)) return true;
    return false;
}

static bool is_among(const char *value, const berth_strings *values) {
    for (uint32_t i = 0; value && i < values->count; i++)
        if (g_str_equal(values->items[i], value)) return true;
    return false;
}

/* `value` is NULL if the label is absent. */
static bool meets(const berth_requirement *test, const char *value) {
    const char *single = test->values.count == 1 ? test->values.items[0] : NULL;
    switch (test->operator_) {
    case BERTH_LABEL_OPERATOR_IN: return is_among(value, &test->values);
    case BERTH_LABEL_OPERATOR_NOT_IN: return !is_among(value, &test->values);
    case BERTH_LABEL_OPERATOR_EXISTS: return value;
    case BERTH_LABEL_OPERATOR_DOES_NOT_EXIST: return !value;
    case BERTH_LABEL_OPERATOR_GT: return compares(value, single, 1);
    default: return compares(value, single, -1);
    }
}

bool labels_match(const berth_selector *selector, const berth_labels *labels) {
    for (uint32_t i = 0; selector && i < selector->requirements.count; i++)
        if (!meets(selector->requirements.items[i], berth_label_of(labels, selector->requirements.items[i]->key)))
            return false;
    return true;
}

/* A flavor says nothing about a label that it does not have, so a test of one passes. */
static bool term_allows(const berth_selector *term, const berth_labels *labels) {
    for (uint32_t i = 0; i < term->requirements.count; i++) {
        const char *value = berth_label_of(labels, term->requirements.items[i]->key);
        if (value && !meets(term->requirements.items[i], value)) return false;
    }
    return true;
}

const char *flavor_executor(const berth_state *state, const berth_flavor *flavor) {
    return flavor->executor ? flavor->executor : state->executor;
}

bool flavor_awaits_nodes(const berth_state *state, const berth_flavor *flavor) {
    const char *executor = flavor_executor(state, flavor);
    if (!strings_have(&state->engines, executor) || berth_flavor_nodes(state, flavor->name)->count) return false;
    for (uint32_t i = 0; i < state->nodes.pools.count; i++)
        if (g_str_equal(state->nodes.pools.items[i]->flavor, flavor->name)) return false;
    const berth_nodes *all = berth_all_nodes(state);
    for (uint32_t i = 0; i < all->count && !all->items[i]->pool; i++)
        if (!g_strcmp0(all->items[i]->spec->executor, executor)) return false;
    return true;
}

uint32_t flavors_awaiting_nodes(const berth_state *state) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < state->nodes.flavors.count; i++)
        count += flavor_awaits_nodes(state, state->nodes.flavors.items[i]);
    return count;
}

bool berth_flavor_suits(const berth_job *job, const berth_flavor *flavor, const berth_pod_set *pods, berth_error *why) {
    if (!flavor_matches(job, flavor, pods, why) || flavor_awaits_topology(job, flavor, why)) return false;
    if (!flavor_awaits_nodes(job->state, flavor)) return true;
    if (why) berth_fail(why, "it waits for exec-%s to report a node", flavor_executor(job->state, flavor));
    return false;
}

bool flavor_matches(const berth_job *job, const berth_flavor *flavor, const berth_pod_set *pods, berth_error *why) {
    const char *executor = flavor_executor(job->state, flavor);
    if (!executors_agree(executor, berth_job_executor(job))) {
        if (why) berth_fail(why, "its executor is %s, not %s", executor, berth_job_executor(job));
        return false;
    }
    if (!flavor_has_level(job, flavor, why)) return false;
    if (is_among(flavor->name, &job->shape->lane->spec->avoids)) {
        if (why) berth_fail(why, "the job kept losing its machines there");
        return false;
    }
    for (uint32_t i = 0; i < flavor->taints.count; i++) {
        const berth_taint *taint = flavor->taints.items[i];
        if (tolerates(&pods->tolerations, taint) || tolerates(&flavor->tolerations, taint)) continue;
        if (why) berth_fail(why, "its taint %s is not tolerated", taint->key);
        return false;
    }
    for (uint32_t i = 0; i < pods->node_selector.count; i++) {
        const berth_label *wanted = &pods->node_selector.items[i];
        const char *value = berth_label_of(&flavor->labels, wanted->name);
        if (!value || g_str_equal(value, wanted->value)) continue;
        if (why) berth_fail(why, "its label %s is %s, not %s", wanted->name, value, wanted->value);
        return false;
    }
    for (uint32_t i = 0; i < pods->affinity.count; i++)
        if (term_allows(pods->affinity.items[i], &flavor->labels)) return true;
    if (why && pods->affinity.count) berth_fail(why, "its labels do not match the node affinity");
    return !pods->affinity.count;
}

/* The key metadata.name stands for the node's name, as in Kubernetes' matchFields. */
bool node_matches(const berth_selector *term, const berth_node_spec *node) {
    for (uint32_t i = 0; term && i < term->requirements.count; i++) {
        const berth_requirement *test = term->requirements.items[i];
        const char *value = berth_label_of(&node->labels, test->key);
        if (!meets(test, !value && g_str_equal(test->key, "metadata.name") ? node->name : value)) return false;
    }
    return true;
}

bool node_selected(const berth_node *node, const berth_pod_set *pods) {
    const berth_labels *labels = &node->spec->labels;
    if (pods->node_filter && !node_matches(pods->node_filter, node->spec)) return false;
    for (uint32_t i = 0; i < pods->node_selector.count; i++)
        if (g_strcmp0(berth_label_of(labels, pods->node_selector.items[i].name), pods->node_selector.items[i].value))
            return false;
    for (uint32_t i = 0; i < pods->affinity.count; i++)
        if (node_matches(pods->affinity.items[i], node->spec)) return true;
    return !pods->affinity.count;
}

/* As with Kubernetes' ExtendedResourceToleration, a taint named for a device keeps off only the pods without one. */
static bool asks_for_device(const berth_pod_set *pods, const berth_taint *taint) {
    if (!g_str_equal(taint->effect, "NoSchedule") || !strchr(taint->key, '/') || strstr(taint->key, "kubernetes.io/"))
        return false;
    const berth_amount *asked = berth_amount_of(&pods->requests, taint->key);
    return asked && *asked > 0;
}

bool node_tolerated(const berth_node *node, const berth_pod *pod) {
    for (uint32_t i = 0; i < node->spec->taints.count; i++) {
        const berth_taint *taint = node->spec->taints.items[i];
        bool tolerated = tolerates(&pod->set->tolerations, taint) || asks_for_device(pod->set, taint);
        for (uint32_t k = 0; !tolerated && k < pod->flavors->count; k++) {
            const berth_flavor *flavor = berth_find_flavor(node->state, pod->flavors->items[k].value);
            tolerated = flavor && tolerates(&flavor->tolerations, taint);
        }
        if (!tolerated) return false;
    }
    return true;
}

bool berth_queue_accepts(const berth_queue *queue, const berth_job *job) {
    const berth_selector *selector = queue->spec->namespaces;
    if (!selector || !selector->requirements.count) return true;
    const char *name = job->shape->lane->spec->namespace_;
    const berth_namespace *labelled = state_object(queue->state, BERTH_OBJECT_KIND_NAMESPACE, NULL, name);
    for (uint32_t i = 0; i < selector->requirements.count; i++) {
        const berth_requirement *test = selector->requirements.items[i];
        const char *value = labelled ? berth_label_of(&labelled->labels, test->key) : NULL;
        if (!meets(test, g_str_equal(test->key, "kubernetes.io/metadata.name") ? name : value)) return false;
    }
    return true;
}

bool job_is_protected(const berth_job *job) {
    return (job->shape->lane->spec->non_preemptible && !job->rare->unpinned) || job->rare->protected_until ||
           job->rare->spared;
}

berth_preemption eviction_policy(const berth_job *waiting, const berth_queue *theirs) {
    const berth_queue *mine = berth_job_queue(waiting);
    if (!mine || !theirs || theirs->inactive || theirs->tree != mine->tree) return BERTH_PREEMPTION_NEVER;
    return mine == theirs ? mine->spec->preempt : mine->spec->reclaim;
}

static bool has_stopped_evicting(const berth_job *job) { return job->rare->rebounds >= MOST_REBOUNDS; }

berth_optional berth_victim_ceiling(const berth_job *waiting, const berth_queue *queue) {
    switch (has_stopped_evicting(waiting) ? BERTH_PREEMPTION_NEVER : eviction_policy(waiting, queue)) {
    case BERTH_PREEMPTION_ANY: return (berth_optional){true, INT64_MAX};
    case BERTH_PREEMPTION_LOWER_PRIORITY: return (berth_optional){true, berth_add(waiting->priority, -1)};
    case BERTH_PREEMPTION_LOWER_OR_NEWER_EQUAL_PRIORITY: return (berth_optional){true, waiting->priority};
    default: return (berth_optional){0};
    }
}

bool berth_may_evict(const berth_job *waiting, const berth_job *admitted) {
    if (admitted->status != BERTH_JOB_STATE_STOPPING && (job_is_protected(admitted) || has_stopped_evicting(waiting)))
        return false;
    switch (eviction_policy(waiting, admitted->queue)) {
    case BERTH_PREEMPTION_ANY: return true;
    case BERTH_PREEMPTION_LOWER_PRIORITY: return admitted->priority < waiting->priority;
    case BERTH_PREEMPTION_LOWER_OR_NEWER_EQUAL_PRIORITY:
        return admitted->priority < waiting->priority ||
               (admitted->priority == waiting->priority && admitted->queued > waiting->queued);
    default: return false;
    }
}

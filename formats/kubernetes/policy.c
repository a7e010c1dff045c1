/* Reads what orders jobs across queues: priority classes and Kueue's Configuration. */
#include "formats/kubernetes/kubernetes.h"

static berth_priority_class *read_class(reader *r, const manifest *m) {
    berth_priority_class *class = berth_alloc(r->arena, sizeof *class);
    class->name = m->id.name;
    class->value = node_priority(r, node_need(r, m->root, "value")).value;
    return class;
}

void manifest_read_priority_class(reader *r, const manifest *m) {
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_PRIORITY_CLASS, read_class(r, m));
}

void manifest_read_pod_priority_class(reader *r, const manifest *m) {
    berth_priority_class *class = read_class(r, m);
    class->is_default = node_boolean(r, node_get(r, m->root, "globalDefault"), false);
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_POD_PRIORITY_CLASS, class);
}

static berth_share_rule read_share_rule(reader *r, const node *list) {
    enum { FINAL, INITIAL };
    const char *const *words = WORDS("LessThanOrEqualToFinalShare", "LessThanInitialShare");
    nodes items = node_items(r, list);
    if (!items.count) return BERTH_SHARE_RULE_FINAL_THEN_INITIAL;
    int first = node_word(r, items.items[0], words, FINAL);
    if (items.count == 1) return first == FINAL ? BERTH_SHARE_RULE_FINAL : BERTH_SHARE_RULE_INITIAL;
    if (items.count > 2 || first != FINAL || node_word(r, items.items[1], words, FINAL) != INITIAL)
        node_fail(r, list, "preemptionStrategies must be %s, %s, or both in that order", words[FINAL], words[INITIAL]);
    return BERTH_SHARE_RULE_FINAL_THEN_INITIAL;
}

static void warn_unsupported(reader *r, const node *root) {
    const node *resources = node_get(r, root, "resources");
    node_unsupported(r, node_get(r, resources, "transformations"), "jobs are charged for what they request");
    node_unsupported(r, node_get(r, resources, "excludeResourcePrefixes"), "every requested resource needs quota");
    node_unsupported(r, node_get(r, resources, "deviceClassMappings"), "resource claims are not charged");
    node_unsupported(r, node_get(r, root, "admissionFairSharing"), "past usage does not change the order in a queue");
    node_unsupported(r, node_get(r, root, "waitForPodsReady"), "admission does not wait for pods to be ready");
    node_unsupported(r, node_get(r, root, "multiKueue"), "jobs are not sent to other clusters");
    node_unsupported(r, node_get(r, root, "featureGates"), "decisions follow Kueue's default gates");
}

void manifest_read_configuration(reader *r, const manifest *m) {
    node_warn_unknown(r, m->root,
                      WORDS("apiVersion", "kind", "metadata", "fairSharing", "admissionFairSharing", "resources",
                            "waitForPodsReady", "multiKueue", "featureGates", "namespace", "health", "metrics",
                            "webhook", "leaderElection", "controller", "clientConnection", "integrations", "tls",
                            "internalCertManagement", "manageJobsWithoutQueueName", "managedJobsNamespaceSelector",
                            "objectRetentionPolicies", "pprofBindAddress", "queueVisibility", "visibilityServer"));
    warn_unsupported(r, m->root);
    const node *sharing = node_get(r, m->root, "fairSharing");
    node_warn_unknown(r, sharing, m->v1beta1 ? WORDS("enable", "preemptionStrategies") : WORDS("preemptionStrategies"));
    bool fair = m->v1beta1 ? node_boolean(r, node_get(r, sharing, "enable"), false) : sharing != NULL;
    berth_policy policy = {.order = fair ? BERTH_ORDER_FAIR_SHARING : BERTH_ORDER_PRIORITY,
                           .share_rule = read_share_rule(r, node_get(r, sharing, "preemptionStrategies"))};
    catalog_define_policy(r, &m->id, policy);
}

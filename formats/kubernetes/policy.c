/* Reads what orders jobs across queues: priority classes and Kueue's Configuration. */
#include "formats/kubernetes/kinds.h"

static berth_priority_class *read_class(reader *r, const manifest *m) {
    berth_priority_class *class = berth_alloc(r->arena, sizeof *class);
    class->name = m->id.name;
    class->value = datum_priority(r, datum_need(r, m->root, "value")).value;
    return class;
}

void manifest_read_priority_class(reader *r, const manifest *m) {
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_PRIORITY_CLASS, read_class(r, m));
}

void manifest_read_pod_priority_class(reader *r, const manifest *m) {
    berth_priority_class *class = read_class(r, m);
    class->is_default = datum_boolean(r, datum_get(r, m->root, "globalDefault"), false);
    const datum *allows = manifest_annotation(r, m, "yunikorn.apache.org/allow-preemption");
    if (!g_strcmp0(datum_text(r, allows, NULL), "false"))
        datum_warn(r, allows, "%s is not honoured: annotate its jobs with berth/preemptible: \"false\"", allows->key);
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_POD_PRIORITY_CLASS, class);
}

static berth_share_rule read_share_rule(reader *r, const datum *list) {
    enum { FINAL, INITIAL };
    const char *const *words = WORDS("LessThanOrEqualToFinalShare", "LessThanInitialShare");
    datum_list items = datum_items(r, list);
    if (!items.count) return BERTH_SHARE_RULE_FINAL_THEN_INITIAL;
    int first = datum_word(r, items.items[0], words, FINAL);
    if (items.count == 1) return first == FINAL ? BERTH_SHARE_RULE_FINAL : BERTH_SHARE_RULE_INITIAL;
    if (items.count > 2 || first != FINAL || datum_word(r, items.items[1], words, FINAL) != INITIAL)
        datum_fail(r, list, "preemptionStrategies must be %s, %s, or both in that order", words[FINAL], words[INITIAL]);
    return BERTH_SHARE_RULE_FINAL_THEN_INITIAL;
}

static void warn_unsupported(reader *r, const datum *root) {
    const datum *resources = datum_get(r, root, "resources");
    datum_unsupported(r, datum_get(r, resources, "transformations"), "jobs are charged for what they request");
    datum_unsupported(r, datum_get(r, resources, "excludeResourcePrefixes"), "every requested resource needs quota");
    datum_unsupported(r, datum_get(r, resources, "deviceClassMappings"), "resource claims are not charged");
    datum_unsupported(r, datum_get(r, root, "admissionFairSharing"), "past usage does not change the order in a queue");
    datum_unsupported(r, datum_get(r, root, "waitForPodsReady"), "admission does not wait for pods to be ready");
    datum_unsupported(r, datum_get(r, root, "multiKueue"), "jobs are not sent to other clusters");
    datum_unsupported(r, datum_get(r, root, "featureGates"), "decisions follow Kueue's default gates");
}

void manifest_read_configuration(reader *r, const manifest *m) {
    datum_warn_unknown(r, m->root,
                       WORDS("apiVersion", "kind", "metadata", "fairSharing", "admissionFairSharing", "resources",
                             "waitForPodsReady", "multiKueue", "featureGates", "namespace", "health", "metrics",
                             "webhook", "leaderElection", "controller", "clientConnection", "integrations", "tls",
                             "internalCertManagement", "manageJobsWithoutQueueName", "managedJobsNamespaceSelector",
                             "objectRetentionPolicies", "pprofBindAddress", "queueVisibility", "visibilityServer"));
    warn_unsupported(r, m->root);
    const datum *sharing = datum_get(r, m->root, "fairSharing");
    datum_warn_unknown(r, sharing,
                       m->v1beta1 ? WORDS("enable", "preemptionStrategies") : WORDS("preemptionStrategies"));
    bool fair = m->v1beta1 ? datum_boolean(r, datum_get(r, sharing, "enable"), false) : sharing != NULL;
    berth_policy policy = {.order = fair ? BERTH_ORDER_FAIR_SHARING : BERTH_ORDER_PRIORITY,
                           .share_rule = read_share_rule(r, datum_get(r, sharing, "preemptionStrategies"))};
    catalog_define_policy(r, &m->id, policy);
}

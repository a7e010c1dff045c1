/* Reads the objects that hold and route quota: flavors, cohorts, cluster queues, local queues and namespaces. */
#include "formats/kubernetes/kubernetes.h"

#include "schemas/codec/codec.h"

void manifest_read_flavor(reader *r, const manifest *m) {
    const node *spec = node_warn_unknown(r, m->spec, WORDS("nodeLabels", "nodeTaints", "tolerations", "topologyName"));
    berth_flavor *flavor = berth_alloc(r->arena, sizeof *flavor);
    flavor->name = m->id.name;
    flavor->source = node_source(r, m->root);
    flavor->executor = node_name(r, manifest_annotation(r, m, "berth/executor"), NULL);
    flavor->labels = node_labels(r, node_get(r, spec, "nodeLabels"));
    flavor->taints = manifest_taints(r, node_get(r, spec, "nodeTaints"));
    flavor->tolerations = manifest_tolerations(r, node_get(r, spec, "tolerations"));
    node_unsupported(r, node_get(r, spec, "topologyName"),
                     "a job is kept together by the one node label that it names");
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_FLAVOR, flavor);
}

static void add_amount(reader *r, berth_amounts *amounts, const char *resource, const node *value) {
    if (value) BERTH_PUSH(r->arena, *amounts, (berth_named_amount){resource, node_amount(r, value, resource)});
}

static void read_flavor_quota(reader *r, const node *map, berth_resource_group *group, GHashTable *covered) {
    node_warn_unknown(r, map, WORDS("name", "resources"));
    const char *flavor = node_need_name(r, map, "name");
    for (uint32_t i = 0; i < group->flavors.count; i++)
        if (g_str_equal(group->flavors.items[i]->flavor, flavor))
            node_fail(r, map, "flavor \"%s\" is listed twice", flavor);
    berth_flavor_quota *quota = BERTH_ADD(r->arena, group->flavors);
    quota->flavor = flavor;
    NODE_EACH(r, entry, node_items(r, node_need(r, map, "resources"))) {
        node_warn_unknown(r, entry, WORDS("name", "nominalQuota", "borrowingLimit", "lendingLimit"));
        const char *resource = node_text(r, node_need(r, entry, "name"), "");
        if (!g_hash_table_contains(covered, resource))
            node_fail(r, entry, "resource \"%.64s\" is not among the coveredResources", resource);
        if (berth_amount_of(&quota->nominal, resource)) node_fail(r, entry, "resource %s is listed twice", resource);
        add_amount(r, &quota->nominal, resource, node_need(r, entry, "nominalQuota"));
        add_amount(r, &quota->borrowing_limit, resource, node_get(r, entry, "borrowingLimit"));
        add_amount(r, &quota->lending_limit, resource, node_get(r, entry, "lendingLimit"));
    }
    for (uint32_t i = 0; i < group->resources.count; i++)
        if (!berth_amount_of(&quota->nominal, group->resources.items[i]))
            node_fail(r, map, "flavor \"%s\" has no quota for the covered resource %s", flavor,
                      group->resources.items[i]);
}

static void read_group(reader *r, const node *map, berth_resource_group *group) {
    node_warn_unknown(r, map, WORDS("coveredResources", "flavors"));
    g_autoptr(GHashTable) covered = g_hash_table_new(g_str_hash, g_str_equal);
    NODE_EACH(r, item, node_items_up_to(r, node_need(r, map, "coveredResources"), QUANTITY_MAX_RESOURCES)) {
        const char *resource = node_resource(r, item, node_text(r, item, ""));
        if (!g_hash_table_add(covered, (char *)resource)) node_fail(r, item, "resource %s is listed twice", resource);
        BERTH_PUSH(r->arena, group->resources, resource);
    }
    NODE_EACH(r, item, node_items_up_to(r, node_need(r, map, "flavors"), MANIFEST_MAX_ENTRIES)) {
        read_flavor_quota(r, item, group, covered);
    }
}

/* What cohorts and cluster queues have in common. */
static berth_queue_spec *read_member(reader *r, const manifest *m, const char *parent_key) {
    berth_queue_spec *queue = berth_alloc(r->arena, sizeof *queue);
    queue->name = m->id.name;
    queue->source = node_source(r, m->root);
    queue->parent = node_name(r, node_get(r, m->spec, parent_key), NULL);
    const node *sharing = node_warn_unknown(r, node_get(r, m->spec, "fairSharing"), WORDS("weight"));
    queue->weight = node_number(r, node_get(r, sharing, "weight"), 1);
    NODE_EACH(r, item, node_items_up_to(r, node_get(r, m->spec, "resourceGroups"), MANIFEST_MAX_ENTRIES)) {
        read_group(r, item, BERTH_ADD(r->arena, queue->groups));
    }
    return queue;
}

void manifest_read_cohort(reader *r, const manifest *m) {
    node_warn_unknown(r, m->spec, WORDS("parentName", "resourceGroups", "fairSharing"));
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_COHORT, read_member(r, m, "parentName"));
}

berth_preemption manifest_preempt(reader *r, const node *value) {
    return node_word(r, value, WORDS("Never", "LowerPriority", "LowerOrNewerEqualPriority"), BERTH_PREEMPTION_NEVER);
}

berth_preemption manifest_reclaim(reader *r, const node *value) {
    static const berth_preemption policies[] = {BERTH_PREEMPTION_NEVER, BERTH_PREEMPTION_LOWER_PRIORITY,
                                                BERTH_PREEMPTION_ANY};
    return policies[node_word(r, value, WORDS("Never", "LowerPriority", "Any"), 0)];
}

static void read_preemption(reader *r, const node *map, berth_queue_spec *queue) {
    node_warn_unknown(r, map, WORDS("withinClusterQueue", "reclaimWithinCohort", "borrowWithinCohort"));
    queue->preempt = manifest_preempt(r, node_get(r, map, "withinClusterQueue"));
    queue->reclaim = manifest_reclaim(r, node_get(r, map, "reclaimWithinCohort"));
    const node *borrow =
        node_warn_unknown(r, node_get(r, map, "borrowWithinCohort"), WORDS("policy", "maxPriorityThreshold"));
    queue->preempt_while_borrowing = node_word(r, node_get(r, borrow, "policy"), WORDS("Never", "LowerPriority"), 0);
    queue->borrowing_victim_ceiling = node_priority(r, node_get(r, borrow, "maxPriorityThreshold"));
}

/* Borrow and Preempt are what v1beta1 calls MayStopSearch. */
static void read_fungibility(reader *r, const node *map, berth_queue_spec *queue) {
    enum { MAY_STOP, TRY_NEXT };
    node_warn_unknown(r, map, WORDS("whenCanBorrow", "whenCanPreempt", "preference"));
    int borrow =
        node_word(r, node_get(r, map, "whenCanBorrow"), WORDS("MayStopSearch", "TryNextFlavor", "Borrow"), MAY_STOP);
    int preempt =
        node_word(r, node_get(r, map, "whenCanPreempt"), WORDS("MayStopSearch", "TryNextFlavor", "Preempt"), TRY_NEXT);
    queue->next_flavor_before_borrowing = borrow == TRY_NEXT;
    queue->preempt_before_next_flavor = preempt != TRY_NEXT;
    queue->preference = node_word(r, node_get(r, map, "preference"), codec_words_preference,
                                  BERTH_PREFERENCE_BORROWING_OVER_PREEMPTION);
}

/* Every namespace carries its name as a label, so this is Kueue's absent selector. */
static berth_selector *no_namespace(berth_arena *arena) {
    berth_selector *selector = berth_alloc(arena, sizeof *selector);
    berth_requirement *test = BERTH_ADD(arena, selector->requirements);
    test->key = "kubernetes.io/metadata.name";
    test->operator_ = BERTH_LABEL_OPERATOR_DOES_NOT_EXIST;
    return selector;
}

static berth_stop_policy read_stop(reader *r, const node *spec) {
    return node_word(r, node_get(r, spec, "stopPolicy"), codec_words_stop_policy, BERTH_STOP_POLICY_NONE);
}

void manifest_read_cluster_queue(reader *r, const manifest *m) {
    const char *parent_key = m->v1beta1 ? "cohort" : "cohortName";
    const node *spec = node_warn_unknown(r, m->spec,
                                         WORDS(parent_key, "resourceGroups", "fairSharing", "queueingStrategy",
                                               "stopPolicy", "namespaceSelector", "preemption", "flavorFungibility",
                                               "admissionChecks", "admissionChecksStrategy", "admissionScope"));
    berth_queue_spec *queue = read_member(r, m, parent_key);
    queue->strategy =
        node_word(r, node_get(r, spec, "queueingStrategy"), codec_words_strategy, BERTH_STRATEGY_BEST_EFFORT_FIFO);
    queue->strategy =
        node_word(r, manifest_annotation(r, m, "berth/strategy"), codec_words_strategy, (int)queue->strategy);
    queue->min_runtime = node_duration(r, manifest_annotation(r, m, "berth/min-runtime"), 0);
    queue->loans = node_word(r, manifest_annotation(r, m, "berth/loans"), WORDS("false", "true"), 0);
    queue->stop = read_stop(r, spec);
    const node *selector = node_get(r, spec, "namespaceSelector");
    node_warn_unknown(r, selector, WORDS("matchLabels", "matchExpressions"));
    queue->namespaces = selector ? manifest_selector(r, selector) : no_namespace(r->arena);
    read_preemption(r, node_get(r, spec, "preemption"), queue);
    read_fungibility(r, node_get(r, spec, "flavorFungibility"), queue);
    node_unsupported(r, node_get(r, spec, "admissionChecks"), "jobs start without these checks");
    node_unsupported(r, node_get(r, spec, "admissionChecksStrategy"), "jobs start without these checks");
    node_unsupported(r, node_get(r, spec, "admissionScope"), "past usage does not change the order within the queue");
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_QUEUE, queue);
}

void manifest_read_local_queue(reader *r, const manifest *m) {
    const node *spec = node_warn_unknown(r, m->spec, WORDS("clusterQueue", "stopPolicy", "fairSharing"));
    berth_local_queue *local = berth_alloc(r->arena, sizeof *local);
    local->namespace_ = m->id.namespace_;
    local->name = m->id.name;
    local->source = node_source(r, m->root);
    local->queue = node_queue_name(r, node_get(r, spec, "clusterQueue"), NULL);
    local->stop = read_stop(r, spec);
    node_unsupported(r, node_get(r, spec, "fairSharing"), "the local queues of one queue have no weights");
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_LOCAL_QUEUE, local);
}

void manifest_read_namespace(reader *r, const manifest *m) {
    berth_namespace *space = berth_alloc(r->arena, sizeof *space);
    space->name = m->id.name;
    space->labels = node_labels(r, node_get(r, m->metadata, "labels"));
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_NAMESPACE, space);
}

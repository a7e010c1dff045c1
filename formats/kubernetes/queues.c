/* Reads the objects that hold and route quota: flavors, cohorts, cluster queues, local queues and namespaces. */
#include "formats/kubernetes/kinds.h"

#include "schemas/codec/codec.h"

void manifest_read_flavor(reader *r, const manifest *m) {
    const datum *spec =
        datum_warn_unknown(r, m->spec, WORDS("nodeLabels", "nodeTaints", "tolerations", "topologyName"));
    berth_flavor *flavor = berth_alloc(r->arena, sizeof *flavor);
    flavor->name = m->id.name;
    flavor->source = datum_source(r, m->root);
    flavor->executor = datum_name(r, manifest_annotation(r, m, "berth/executor"), NULL);
    flavor->price = datum_number(r, manifest_annotation(r, m, "berth/price"), 0);
    flavor->labels = datum_labels(r, datum_get(r, spec, "nodeLabels"));
    flavor->taints = manifest_taints(r, datum_get(r, spec, "nodeTaints"));
    flavor->tolerations = manifest_tolerations(r, datum_get(r, spec, "tolerations"));
    flavor->topology = datum_name(r, datum_get(r, spec, "topologyName"), NULL);
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_FLAVOR, flavor);
}

static void add_amount(reader *r, berth_amounts *amounts, const char *resource, const datum *value) {
    if (value) BERTH_PUSH(r->arena, *amounts, (berth_named_amount){resource, datum_amount(r, value, resource)});
}

static void read_flavor_quota(reader *r, const datum *map, berth_resource_group *group, GHashTable *covered) {
    datum_warn_unknown(r, map, WORDS("name", "resources"));
    const char *flavor = datum_need_name(r, map, "name");
    for (uint32_t i = 0; i < group->flavors.count; i++)
        if (g_str_equal(group->flavors.items[i]->flavor, flavor))
            datum_fail(r, map, "flavor \"%s\" is listed twice", flavor);
    berth_flavor_quota *quota = BERTH_ADD(r->arena, group->flavors);
    quota->flavor = flavor;
    DATUM_EACH(r, entry, datum_items(r, datum_need(r, map, "resources"))) {
        datum_warn_unknown(r, entry, WORDS("name", "nominalQuota", "borrowingLimit", "lendingLimit"));
        const char *resource = datum_text(r, datum_need(r, entry, "name"), "");
        if (!g_hash_table_contains(covered, resource))
            datum_fail(r, entry, "resource \"%.64s\" is not among the coveredResources", resource);
        if (berth_amount_of(&quota->nominal, resource)) datum_fail(r, entry, "resource %s is listed twice", resource);
        add_amount(r, &quota->nominal, resource, datum_need(r, entry, "nominalQuota"));
        add_amount(r, &quota->borrowing_limit, resource, datum_get(r, entry, "borrowingLimit"));
        add_amount(r, &quota->lending_limit, resource, datum_get(r, entry, "lendingLimit"));
    }
    for (uint32_t i = 0; i < group->resources.count; i++)
        if (!berth_amount_of(&quota->nominal, group->resources.items[i]))
            datum_fail(r, map, "flavor \"%s\" has no quota for the covered resource %s", flavor,
                       group->resources.items[i]);
}

static void read_group(reader *r, const datum *map, berth_resource_group *group) {
    datum_warn_unknown(r, map, WORDS("coveredResources", "flavors"));
    g_autoptr(GHashTable) covered = g_hash_table_new(g_str_hash, g_str_equal);
    DATUM_EACH(r, item, datum_items_up_to(r, datum_need(r, map, "coveredResources"), QUANTITY_MAX_RESOURCES)) {
        const char *resource = datum_resource(r, item, datum_text(r, item, ""));
        if (!g_hash_table_add(covered, (char *)resource)) datum_fail(r, item, "resource %s is listed twice", resource);
        BERTH_PUSH(r->arena, group->resources, resource);
    }
    DATUM_EACH(r, item, datum_items_up_to(r, datum_need(r, map, "flavors"), MANIFEST_MAX_ENTRIES)) {
        read_flavor_quota(r, item, group, covered);
    }
}

/* What cohorts and cluster queues have in common. */
static berth_queue_spec *read_member(reader *r, const manifest *m, const char *parent_key) {
    berth_queue_spec *queue = berth_alloc(r->arena, sizeof *queue);
    queue->name = m->id.name;
    queue->source = datum_source(r, m->root);
    queue->parent = datum_name(r, datum_get(r, m->spec, parent_key), NULL);
    const datum *sharing = datum_warn_unknown(r, datum_get(r, m->spec, "fairSharing"), WORDS("weight"));
    queue->weight = datum_number(r, datum_get(r, sharing, "weight"), 1);
    DATUM_EACH(r, item, datum_items_up_to(r, datum_get(r, m->spec, "resourceGroups"), MANIFEST_MAX_ENTRIES)) {
        read_group(r, item, BERTH_ADD(r->arena, queue->groups));
    }
    return queue;
}

void manifest_read_cohort(reader *r, const manifest *m) {
    datum_warn_unknown(r, m->spec, WORDS("parentName", "resourceGroups", "fairSharing"));
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_COHORT, read_member(r, m, "parentName"));
}

berth_preemption manifest_preempt(reader *r, const datum *value) {
    return datum_word(r, value, WORDS("Never", "LowerPriority", "LowerOrNewerEqualPriority"), BERTH_PREEMPTION_NEVER);
}

berth_preemption manifest_reclaim(reader *r, const datum *value) {
    static const berth_preemption policies[] = {BERTH_PREEMPTION_NEVER, BERTH_PREEMPTION_LOWER_PRIORITY,
                                                BERTH_PREEMPTION_ANY};
    return policies[datum_word(r, value, WORDS("Never", "LowerPriority", "Any"), 0)];
}

static void read_preemption(reader *r, const datum *map, berth_queue_spec *queue) {
    datum_warn_unknown(r, map, WORDS("withinClusterQueue", "reclaimWithinCohort", "borrowWithinCohort"));
    queue->preempt = manifest_preempt(r, datum_get(r, map, "withinClusterQueue"));
    queue->reclaim = manifest_reclaim(r, datum_get(r, map, "reclaimWithinCohort"));
    const datum *borrow =
        datum_warn_unknown(r, datum_get(r, map, "borrowWithinCohort"), WORDS("policy", "maxPriorityThreshold"));
    queue->preempt_while_borrowing = datum_word(r, datum_get(r, borrow, "policy"), WORDS("Never", "LowerPriority"), 0);
    queue->borrowing_victim_ceiling = datum_priority(r, datum_get(r, borrow, "maxPriorityThreshold"));
}

/* Borrow and Preempt are what v1beta1 calls MayStopSearch. */
static void read_fungibility(reader *r, const datum *map, berth_queue_spec *queue) {
    enum { MAY_STOP, TRY_NEXT };
    datum_warn_unknown(r, map, WORDS("whenCanBorrow", "whenCanPreempt", "preference"));
    int borrow =
        datum_word(r, datum_get(r, map, "whenCanBorrow"), WORDS("MayStopSearch", "TryNextFlavor", "Borrow"), MAY_STOP);
    int preempt = datum_word(r, datum_get(r, map, "whenCanPreempt"), WORDS("MayStopSearch", "TryNextFlavor", "Preempt"),
                             TRY_NEXT);
    queue->next_flavor_before_borrowing = borrow == TRY_NEXT;
    queue->preempt_before_next_flavor = preempt != TRY_NEXT;
    queue->preference = datum_word(r, datum_get(r, map, "preference"), codec_words_preference,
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

static berth_stop_policy read_stop(reader *r, const datum *spec) {
    return datum_word(r, datum_get(r, spec, "stopPolicy"), codec_words_stop_policy, BERTH_STOP_POLICY_NONE);
}

static void read_checks(reader *r, const datum *spec, berth_queue_spec *queue) {
    queue->gates = datum_strings(r, datum_get(r, spec, "admissionChecks"));
    DATUM_EACH(r, rule, datum_items(r, datum_path(r, spec, WORDS("admissionChecksStrategy", "admissionChecks")))) {
        BERTH_PUSH(r->arena, queue->gates, datum_name(r, datum_need(r, rule, "name"), ""));
        datum_unsupported(r, datum_get(r, rule, "onFlavors"), "the check holds jobs on every flavor");
    }
}

void manifest_read_cluster_queue(reader *r, const manifest *m) {
    const char *parent_key = m->v1beta1 ? "cohort" : "cohortName";
    const datum *spec = datum_warn_unknown(r, m->spec,
                                           WORDS(parent_key, "resourceGroups", "fairSharing", "queueingStrategy",
                                                 "stopPolicy", "namespaceSelector", "preemption", "flavorFungibility",
                                                 "admissionChecks", "admissionChecksStrategy", "admissionScope"));
    berth_queue_spec *queue = read_member(r, m, parent_key);
    queue->strategy =
        datum_word(r, datum_get(r, spec, "queueingStrategy"), codec_words_strategy, BERTH_STRATEGY_BEST_EFFORT_FIFO);
    queue->strategy =
        datum_word(r, manifest_annotation(r, m, "berth/strategy"), codec_words_strategy, (int)queue->strategy);
    const datum *users = manifest_annotation(r, m, "berth/users"), *groups = manifest_annotation(r, m, "berth/groups");
    if (users || groups) {
        queue->access = berth_alloc(r->arena, sizeof *queue->access);
        *queue->access = (berth_access){.users = strings_split(r->arena, datum_text(r, users, ""), ", "),
                                        .groups = strings_split(r->arena, datum_text(r, groups, ""), ", ")};
    }
    queue->min_runtime = datum_duration(r, manifest_annotation(r, m, "berth/min-runtime"), 0);
    queue->loans = datum_word(r, manifest_annotation(r, m, "berth/loans"), WORDS("false", "true"), 0);
    queue->stop = read_stop(r, spec);
    const datum *selector = datum_get(r, spec, "namespaceSelector");
    datum_warn_unknown(r, selector, WORDS("matchLabels", "matchExpressions"));
    queue->namespaces = selector ? manifest_selector(r, selector) : no_namespace(r->arena);
    read_preemption(r, datum_get(r, spec, "preemption"), queue);
    read_fungibility(r, datum_get(r, spec, "flavorFungibility"), queue);
    read_checks(r, spec, queue);
    datum_unsupported(r, datum_get(r, spec, "admissionScope"), "past usage does not change the order within the queue");
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_QUEUE, queue);
}

void manifest_read_local_queue(reader *r, const manifest *m) {
    const datum *spec = datum_warn_unknown(r, m->spec, WORDS("clusterQueue", "stopPolicy", "fairSharing"));
    berth_local_queue *local = berth_alloc(r->arena, sizeof *local);
    local->namespace_ = m->id.namespace_;
    local->name = m->id.name;
    local->source = datum_source(r, m->root);
    local->queue = datum_queue_name(r, datum_get(r, spec, "clusterQueue"), NULL);
    local->stop = read_stop(r, spec);
    datum_unsupported(r, datum_get(r, spec, "fairSharing"), "the local queues of one queue have no weights");
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_LOCAL_QUEUE, local);
}

void manifest_read_namespace(reader *r, const manifest *m) {
    berth_namespace *space = berth_alloc(r->arena, sizeof *space);
    space->name = m->id.name;
    space->labels = datum_labels(r, datum_get(r, m->metadata, "labels"));
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_NAMESPACE, space);
}

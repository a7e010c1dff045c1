/* Reads the objects of berth.cfg. Names that they refer to are only noted, since a later file may define them. */
#include "formats/config.h"

#include "formats/manifests.h"
#include "model/codec.h"

#include <string.h>

#define QUOTA_KEYS "quota", "borrowing_limit", "lending_limit"
#define GROUP_KEYS "flavor", QUOTA_KEYS, "flavors"
#define COHORT_KEYS "name", "parent", "weight", GROUP_KEYS, "resource_groups"

/* Ends the text at the separator, and returns a lasting copy of what followed it, or NULL. */
static const char *cut(reader *r, char *text, char separator) {
    char *found = strchr(text, separator);
    if (!found) return NULL;
    *found = '\0';
    return berth_format(r->arena, "%s", g_strstrip(found + 1));
}

berth_labels config_labels(reader *r, const node *value) {
    berth_labels labels = {0};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(GStrv) entries = g_strsplit(node_text(r, value, ""), ",", -1);
    for (char **entry = entries; *entry && !r->failed; entry++) {
        const char *text = cut(r, *entry, '=');
        const char *key = berth_format(r->arena, "%s", g_strstrip(*entry));
        if (!text || !*key) node_fail(r, value, "%s: \"%.64s\" is not KEY=VALUE", value->key, key);
        if (!g_hash_table_add(seen, (char *)key)) node_fail(r, value, "%s: %.64s is given twice", value->key, key);
        if (labels.count == CONFIG_MAX_LABELS) node_fail(r, value, "more than %d labels", CONFIG_MAX_LABELS);
        BERTH_PUSH(r->arena, labels, (berth_label){key, text});
    }
    return labels;
}

/* KEY[=VALUE][:EFFECT], as kubectl writes a taint. */
static berth_taint read_taint(reader *r, const node *item) {
    g_autofree char *text = g_strdup(node_text(r, item, ""));
    berth_taint taint = {.effect = cut(r, text, ':')};
    taint.value = cut(r, text, '=');
    taint.key = berth_format(r->arena, "%s", g_strstrip(text));
    if (!*taint.key ||
        (taint.effect && !g_strv_contains(WORDS("NoSchedule", "NoExecute", "PreferNoSchedule"), taint.effect)))
        node_fail(r, item, "%s: \"%.64s\" is not KEY[=VALUE][:NoSchedule|NoExecute|PreferNoSchedule]", item->key,
                  node_text(r, item, ""));
    return taint;
}

berth_taint_list config_taints(reader *r, const node *list) {
    berth_taint_list taints = {0};
    NODE_EACH(r, item, node_items(r, list)) {
        berth_taint *taint = BERTH_ADD(r->arena, taints);
        *taint = read_taint(r, item);
        if (!taint->effect) taint->effect = "NoSchedule";
    }
    return taints;
}

static void read_flavor(reader *r, const node *entry) {
    identity id = config_begin_entry(r, entry, "flavor", WORDS("name", "labels", "taints", "tolerations", "executor"));
    berth_flavor *flavor = berth_alloc(r->arena, sizeof *flavor);
    flavor->name = id.name;
    flavor->source = node_source(r, entry);
    flavor->executor = node_name(r, node_get(r, entry, "executor"), NULL);
    flavor->labels = config_labels(r, node_get(r, entry, "labels"));
    flavor->taints = config_taints(r, node_get(r, entry, "taints"));
    NODE_EACH(r, item, node_items(r, node_get(r, entry, "tolerations"))) {
        berth_taint taint = read_taint(r, item);
        *BERTH_ADD(r->arena, flavor->tolerations) = (berth_toleration){
            .key = taint.key,
            .operator_ = taint.value ? BERTH_TOLERATION_OPERATOR_EQUAL : BERTH_TOLERATION_OPERATOR_EXISTS,
            .value = taint.value,
            .effect = taint.effect};
    }
    catalog_define(r, &id, BERTH_OBJECT_KIND_FLAVOR, flavor);
}

berth_amounts config_amounts(reader *r, const node *value) {
    berth_amounts amounts = {0};
    berth_error cause;
    if (value && quantity_parse_list(node_text(r, value, ""), r->arena, &amounts, &cause))
        node_fail(r, value, "%s: %s", value->key, cause.message);
    return amounts;
}

static berth_amounts read_limit(reader *r, const node *value, const berth_amounts *nominal) {
    berth_amounts limit = config_amounts(r, value);
    for (uint32_t i = 0; i < limit.count; i++)
        if (!berth_amount_of(nominal, limit.items[i].name))
            node_fail(r, value, "%s names %s, which \"quota\" does not", value->key, limit.items[i].name);
    return limit;
}

/* The first flavor of a group says which resources it covers. */
static void cover(reader *r, const node *at, berth_resource_group *group, const berth_amounts *nominal) {
    if (!group->flavors.count)
        for (uint32_t i = 0; i < nominal->count; i++) BERTH_PUSH(r->arena, group->resources, nominal->items[i].name);
    bool same = nominal->count == group->resources.count;
    for (uint32_t i = 0; same && i < group->resources.count; i++)
        same = berth_amount_of(nominal, group->resources.items[i]) != NULL;
    if (!nominal->count) node_fail(r, at, "quota is empty");
    if (!same) node_fail(r, at, "each flavor in a list must have quota for the same resources (0 will do)");
}

static void read_quota(reader *r, const node *map, const node *name, berth_resource_group *group) {
    berth_flavor_quota quota = {.flavor = node_name(r, name, "default")};
    for (uint32_t i = 0; i < group->flavors.count; i++)
        if (g_str_equal(group->flavors.items[i]->flavor, quota.flavor))
            node_fail(r, map, "flavor \"%s\" is listed twice", quota.flavor);
    catalog_require(r, name ? name : map, BERTH_OBJECT_KIND_FLAVOR, quota.flavor);
    quota.nominal = config_amounts(r, node_need(r, map, "quota"));
    quota.borrowing_limit = read_limit(r, node_get(r, map, "borrowing_limit"), &quota.nominal);
    quota.lending_limit = read_limit(r, node_get(r, map, "lending_limit"), &quota.nominal);
    cover(r, map, group, &quota.nominal);
    *BERTH_ADD(r->arena, group->flavors) = quota;
}

static const node *first_of(reader *r, const node *map, const char *const *keys) {
    const node *found = NULL;
    for (; *keys && !found; keys++) found = node_get(r, map, *keys);
    return found;
}

static void refuse_together(reader *r, const node *one, const node *other) {
    if (one && other) node_fail(r, other, "\"%s\" cannot be given beside \"%s\"; move it inside", other->key, one->key);
}

static void read_group(reader *r, const node *map, berth_resource_group *group) {
    const node *flavors = node_get(r, map, "flavors");
    refuse_together(r, flavors, first_of(r, map, WORDS("flavor", QUOTA_KEYS)));
    if (!flavors) read_quota(r, map, node_get(r, map, "flavor"), group);
    NODE_EACH(r, item, node_items_up_to(r, flavors, MANIFEST_MAX_ENTRIES)) {
        node_refuse_unknown(r, item, WORDS("name", QUOTA_KEYS));
        read_quota(r, item, node_need(r, item, "name"), group);
    }
    if (!group->flavors.count) node_fail(r, flavors, "flavors is empty");
}

static void read_groups(reader *r, const node *list, berth_queue_spec *queue) {
    g_autoptr(GHashTable) covered = g_hash_table_new(g_str_hash, g_str_equal);
    NODE_EACH(r, item, node_items_up_to(r, list, MANIFEST_MAX_ENTRIES)) {
        berth_resource_group *group = BERTH_ADD(r->arena, queue->groups);
        read_group(r, node_refuse_unknown(r, item, WORDS(GROUP_KEYS)), group);
        for (uint32_t i = 0; i < group->resources.count; i++)
            if (!g_hash_table_add(covered, (char *)group->resources.items[i]))
                node_fail(r, item, "%s is in two resource groups", group->resources.items[i]);
    }
}

/* What cohorts and queues have in common. */
static berth_queue_spec *read_member(reader *r, const identity *id) {
    const node *entry = id->at;
    berth_queue_spec *queue = berth_alloc(r->arena, sizeof *queue);
    queue->name = id->name;
    queue->source = node_source(r, entry);
    queue->weight = node_weight(r, node_get(r, entry, "weight"));
    const node *parent = node_get(r, entry, "parent");
    queue->parent = node_name(r, parent, NULL);
    if (queue->parent) catalog_require(r, parent, BERTH_OBJECT_KIND_COHORT, queue->parent);
    const node *groups = node_get(r, entry, "resource_groups");
    const node *single = first_of(r, entry, WORDS(GROUP_KEYS));
    refuse_together(r, groups, single);
    if (single) read_group(r, entry, BERTH_ADD(r->arena, queue->groups));
    read_groups(r, groups, queue);
    return queue;
}

static void read_cohort(reader *r, const node *entry) {
    identity id = config_begin_entry(r, entry, "cohort", WORDS(COHORT_KEYS));
    catalog_define(r, &id, BERTH_OBJECT_KIND_COHORT, read_member(r, &id));
}

static berth_selector *read_namespaces(reader *r, const node *list) {
    if (!list) return NULL;
    berth_selector *selector = berth_alloc(r->arena, sizeof *selector);
    *BERTH_ADD(r->arena, selector->requirements) = (berth_requirement){
        .key = "kubernetes.io/metadata.name", .operator_ = BERTH_LABEL_OPERATOR_IN, .values = node_strings(r, list)};
    return selector;
}

static void read_queue(reader *r, const node *entry) {
    identity id = config_begin_entry(r, entry, "queue",
                                     WORDS(COHORT_KEYS, "strategy", "min_runtime", "stop", "namespaces", "preempt",
                                           "reclaim", "preempt_while_borrowing", "borrowing_victim_ceiling",
                                           "next_flavor_before_borrowing", "preempt_before_next_flavor", "preference"));
    berth_queue_spec *queue = read_member(r, &id);
    queue->strategy = node_word(r, node_get(r, entry, "strategy"), codec_words_strategy, BERTH_STRATEGY_BACKFILL);
    queue->min_runtime = node_duration(r, node_get(r, entry, "min_runtime"), 0);
    queue->stop = node_word(r, node_get(r, entry, "stop"), codec_words_stop_policy, 0);
    queue->namespaces = read_namespaces(r, node_get(r, entry, "namespaces"));
    queue->preempt = manifest_preempt(r, node_get(r, entry, "preempt"));
    /* A queue that could not take back what it lends would be better off outside its cohort. */
    const node *reclaim = node_get(r, entry, "reclaim");
    queue->reclaim = reclaim ? manifest_reclaim(r, reclaim) : BERTH_PREEMPTION_ANY;
    queue->preempt_while_borrowing = node_boolean(r, node_get(r, entry, "preempt_while_borrowing"), false);
    queue->borrowing_victim_ceiling = node_priority(r, node_get(r, entry, "borrowing_victim_ceiling"));
    queue->next_flavor_before_borrowing = node_boolean(r, node_get(r, entry, "next_flavor_before_borrowing"), false);
    queue->preempt_before_next_flavor = node_boolean(r, node_get(r, entry, "preempt_before_next_flavor"), false);
    queue->preference = node_word(r, node_get(r, entry, "preference"), codec_words_preference, 0);
    catalog_define(r, &id, BERTH_OBJECT_KIND_QUEUE, queue);
}

static void read_local_queue(reader *r, const node *entry) {
    identity id = config_begin_entry(r, entry, "local queue", WORDS("name", "namespace", "queue", "stop"));
    berth_local_queue *local = berth_alloc(r->arena, sizeof *local);
    local->name = id.name;
    local->namespace_ = id.namespace_ = node_name(r, node_get(r, entry, "namespace"), "default");
    local->source = node_source(r, entry);
    local->queue = node_need_queue_name(r, entry, "queue");
    local->stop = node_word(r, node_get(r, entry, "stop"), codec_words_stop_policy, 0);
    catalog_require(r, entry, BERTH_OBJECT_KIND_QUEUE, local->queue);
    catalog_define(r, &id, BERTH_OBJECT_KIND_LOCAL_QUEUE, local);
}

static void read_priority_class(reader *r, const node *entry) {
    identity id = config_begin_entry(r, entry, "priority class", WORDS("name", "value"));
    berth_priority_class *class = berth_alloc(r->arena, sizeof *class);
    class->name = id.name;
    class->value = node_priority(r, node_need(r, entry, "value")).value;
    catalog_define(r, &id, BERTH_OBJECT_KIND_PRIORITY_CLASS, class);
}

static void read_policy(reader *r, const node *root) {
    const node *order = node_get(r, root, "order");
    const node *rule = node_get(r, root, "share_rule"), *half_life = node_get(r, root, "half_life");
    if (rule && !order) node_fail(r, rule, "share_rule needs order, as in order = \"fair-sharing\"");
    if (half_life && !order) node_fail(r, half_life, "half_life needs order, as in order = \"history\"");
    if (!order) return;
    berth_policy policy = {.order = node_word(r, order, codec_words_order, BERTH_ORDER_PRIORITY),
                           .share_rule = node_word(r, rule, codec_words_share_rule, 0),
                           .half_life = config_positive_duration(r, half_life, 0)};
    r->subject = "order";
    catalog_define_policy(r, &(identity){.at = order, .name = "", .exclusive = true}, policy);
    r->subject = NULL;
}

static void read_each(reader *r, const node *list, void (*read)(reader *r, const node *entry)) {
    NODE_EACH(r, entry, node_items(r, list)) { read(r, entry); }
    r->subject = NULL;
}

void config_read_objects(reader *r, const node *root) {
    read_policy(r, root);
    read_each(r, node_get(r, root, "flavors"), read_flavor);
    read_each(r, node_get(r, root, "nodes"), config_read_node);
    read_each(r, node_get(r, root, "cohorts"), read_cohort);
    read_each(r, node_get(r, root, "queues"), read_queue);
    read_each(r, node_get(r, root, "local_queues"), read_local_queue);
    read_each(r, node_get(r, root, "priority_classes"), read_priority_class);
}

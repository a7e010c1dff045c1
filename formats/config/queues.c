/* Reads the cohorts and queues of berth.cfg, with their quota. */
#include "formats/config/budgets.h"

#include "formats/config/shares.h"
#include "formats/kubernetes/kubernetes.h"
#include "schemas/codec/codec.h"

#define QUOTA_KEYS "quota", "borrowing_limit", "lending_limit"
#define GROUP_KEYS "flavor", QUOTA_KEYS, "flavors"
#define COHORT_KEYS "name", "parent", "weight", GROUP_KEYS, "resource_groups", "limits", "budget", "budgets"

static void read_quota(reader *r, const datum *map, const datum *name, berth_resource_group *group) {
    berth_flavor_quota quota = {.flavor = datum_name(r, name, "default")};
    for (uint32_t i = 0; i < group->flavors.count; i++)
        if (g_str_equal(group->flavors.items[i]->flavor, quota.flavor))
            datum_fail(r, map, "flavor \"%s\" is listed twice", quota.flavor);
    catalog_require(r, name ? name : map, BERTH_OBJECT_KIND_FLAVOR, quota.flavor);
    config_read_flavor_quota(r, map, group, &quota);
    *BERTH_ADD(r->arena, group->flavors) = quota;
}

static const datum *first_of(reader *r, const datum *map, const char *const *keys) {
    const datum *found = NULL;
    for (; *keys && !found; keys++) found = datum_get(r, map, *keys);
    return found;
}

static void read_group(reader *r, const datum *map, berth_resource_group *group) {
    const datum *flavors = datum_get(r, map, "flavors");
    datum_refuse_together(r, flavors, first_of(r, map, WORDS("flavor", QUOTA_KEYS)));
    if (!flavors) read_quota(r, map, datum_get(r, map, "flavor"), group);
    DATUM_EACH(r, item, datum_items_up_to(r, flavors, MANIFEST_MAX_ENTRIES)) {
        datum_refuse_unknown(r, item, WORDS("name", QUOTA_KEYS));
        read_quota(r, item, datum_need(r, item, "name"), group);
    }
    if (!group->flavors.count) datum_fail(r, flavors, "flavors is empty");
}

static void read_groups(reader *r, const datum *list, berth_queue_spec *queue) {
    g_autoptr(GHashTable) covered = g_hash_table_new(g_str_hash, g_str_equal);
    DATUM_EACH(r, item, datum_items_up_to(r, list, MANIFEST_MAX_ENTRIES)) {
        berth_resource_group *group = BERTH_ADD(r->arena, queue->groups);
        read_group(r, datum_refuse_unknown(r, item, WORDS(GROUP_KEYS)), group);
        for (uint32_t i = 0; i < group->resources.count; i++)
            if (!g_hash_table_add(covered, (char *)group->resources.items[i]))
                datum_fail(r, item, "%s is in two resource groups", group->resources.items[i]);
    }
}

/* What cohorts and queues have in common. */
static berth_queue_spec *read_member(reader *r, const object_identity *id) {
    const datum *entry = id->at;
    berth_queue_spec *queue = berth_alloc(r->arena, sizeof *queue);
    queue->name = id->name;
    queue->source = datum_source(r, entry);
    queue->weight = datum_number(r, datum_get(r, entry, "weight"), 1);
    const datum *parent = datum_get(r, entry, "parent");
    queue->parent = datum_name(r, parent, NULL);
    if (queue->parent) catalog_require(r, parent, BERTH_OBJECT_KIND_COHORT, queue->parent);
    const datum *groups = datum_get(r, entry, "resource_groups");
    const datum *single = first_of(r, entry, WORDS(GROUP_KEYS));
    datum_refuse_together(r, groups, single);
    if (single) read_group(r, entry, BERTH_ADD(r->arena, queue->groups));
    read_groups(r, groups, queue);
    queue->budgets = config_budgets(r, entry);
    queue->limits = config_read_limits(r, datum_get(r, entry, "limits"));
    return queue;
}

void config_read_cohort(reader *r, const datum *entry) {
    object_identity id = config_begin_entry(r, entry, "cohort", WORDS(COHORT_KEYS));
    catalog_define(r, &id, BERTH_OBJECT_KIND_COHORT, read_member(r, &id));
}

static berth_selector *read_namespaces(reader *r, const datum *list) {
    if (!list) return NULL;
    berth_selector *selector = berth_alloc(r->arena, sizeof *selector);
    *BERTH_ADD(r->arena, selector->requirements) = (berth_requirement){
        .key = "kubernetes.io/metadata.name", .operator_ = BERTH_LABEL_OPERATOR_IN, .values = datum_strings(r, list)};
    return selector;
}

void config_read_queue(reader *r, const datum *entry) {
    object_identity id = config_begin_entry(r, entry, "queue",
                                            WORDS(COHORT_KEYS, "strategy", "loans", "gates", "min_runtime", "stop",
                                                  "namespaces", "users", "groups", "preempt", "reclaim",
                                                  "preempt_while_borrowing", "borrowing_victim_ceiling",
                                                  "next_flavor_before_borrowing", "preempt_before_next_flavor",
                                                  "preference", "default_time_limit", "max_time_limit", "take_turns"));
    berth_queue_spec *queue = read_member(r, &id);
    queue->strategy = datum_word(r, datum_get(r, entry, "strategy"), codec_words_strategy, BERTH_STRATEGY_BACKFILL);
    queue->min_runtime = datum_duration(r, datum_get(r, entry, "min_runtime"), 0);
    queue->stop = datum_word(r, datum_get(r, entry, "stop"), codec_words_stop_policy, 0);
    queue->namespaces = read_namespaces(r, datum_get(r, entry, "namespaces"));
    const datum *users = datum_get(r, entry, "users"), *groups = datum_get(r, entry, "groups");
    if (users || groups) {
        queue->access = berth_alloc(r->arena, sizeof *queue->access);
        *queue->access = (berth_access){.users = datum_strings(r, users), .groups = datum_strings(r, groups)};
    }
    queue->preempt = manifest_preempt(r, datum_get(r, entry, "preempt"));
    /* A queue that could not take back what it lends would be better off outside its cohort. */
    const datum *reclaim = datum_get(r, entry, "reclaim");
    queue->reclaim = reclaim ? manifest_reclaim(r, reclaim) : BERTH_PREEMPTION_ANY;
    /* Where jobs are never evicted otherwise, they are not for this either. */
    queue->gates = datum_strings(r, datum_get(r, entry, "gates"));
    queue->loans =
        datum_boolean(r, datum_get(r, entry, "loans"), queue->parent && queue->reclaim != BERTH_PREEMPTION_NEVER);
    queue->preempt_while_borrowing = datum_boolean(r, datum_get(r, entry, "preempt_while_borrowing"), false);
    queue->borrowing_victim_ceiling = datum_priority(r, datum_get(r, entry, "borrowing_victim_ceiling"));
    queue->next_flavor_before_borrowing = datum_boolean(r, datum_get(r, entry, "next_flavor_before_borrowing"), false);
    queue->preempt_before_next_flavor = datum_boolean(r, datum_get(r, entry, "preempt_before_next_flavor"), false);
    queue->preference = datum_word(r, datum_get(r, entry, "preference"), codec_words_preference, 0);
    queue->by_arrival = !datum_boolean(r, datum_get(r, entry, "take_turns"), true);
    config_read_time_limits(r, entry, queue);
    catalog_define(r, &id, BERTH_OBJECT_KIND_QUEUE, queue);
}

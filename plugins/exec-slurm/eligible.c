/* Says in a job's selectors which nodes Slurm would let it have. Fixed nodes carry a label for each of their
 * partitions. Those of pools carry only what the pool gives them, so the ones that do not serve are named. */
#include "nodes.h"
#include "tracking.h"

#include <inttypes.h>
#include <string.h>

#define NODE_NAME "metadata.name"
#define NAMED_SET "named"

static void add_test(berth_selector *term, const char *key, berth_label_operator test, berth_strings values,
                     berth_arena *arena) {
    *BERTH_ADD(arena, term->requirements) = (berth_requirement){.key = key, .operator_ = test, .values = values};
}

/* Leaves only the nodes that also pass one of the choices. */
static void narrow(berth_pod_set *pods, const berth_selector_list *choices, berth_arena *arena) {
    berth_selector_list product = {0};
    for (uint32_t i = 0; i < MAX(pods->affinity.count, 1); i++) {
        for (uint32_t k = 0; k < choices->count; k++) {
            berth_selector *term = BERTH_ADD(arena, product);
            const berth_selector *parts[] = {pods->affinity.count ? pods->affinity.items[i] : NULL, choices->items[k]};
            for (size_t part = 0; part < G_N_ELEMENTS(parts); part++)
                for (uint32_t n = 0; parts[part] && n < parts[part]->requirements.count; n++)
                    BERTH_PUSH(arena, term->requirements, parts[part]->requirements.items[n]);
        }
    }
    pods->affinity = product;
}

void eligible_by_name(berth_pod_set *pods, berth_label_operator test, berth_strings names, berth_arena *arena) {
    berth_selector_list only = {0};
    add_test(BERTH_ADD(arena, only), NODE_NAME, test, names, arena);
    if (names.count) narrow(pods, &only, arena);
}

void eligible_by_partition(const executor *self, berth_pod_set *pods, const berth_strings *allowed, berth_amount memory,
                           berth_arena *arena) {
    const node_listing *listing = &self->nodes->listing;
    berth_selector_list choices = {0};
    berth_strings unfit = {0};
    for (uint32_t i = 0; i < allowed->count; i++)
        add_test(BERTH_ADD(arena, choices), berth_format(arena, PARTITION_LABEL "%s", allowed->items[i]),
                 BERTH_LABEL_OPERATOR_EXISTS, (berth_strings){0}, arena);
    for (uint32_t i = 0; i < listing->all.count; i++) {
        const slurm_node *node = listing->all.items[i];
        if (!node->is_fixed && (!node_in_any(node, allowed) || memory > node->total.memory))
            BERTH_PUSH(arena, unfit, node->name);
    }
    berth_selector *pooled = BERTH_ADD(arena, choices);
    add_test(pooled, FIXED_LABEL, BERTH_LABEL_OPERATOR_DOES_NOT_EXIST, (berth_strings){0}, arena);
    if (unfit.count) add_test(pooled, NODE_NAME, BERTH_LABEL_OPERATOR_NOT_IN, unfit, arena);
    narrow(pods, &choices, arena);
}

berth_strings eligible_partitions(const berth_job *job, berth_arena *arena) {
    const berth_selector_list *terms = &berth_job_wants(job)->pod_sets.items[0]->affinity;
    berth_strings names = {0};
    for (uint32_t i = 0; i < terms->count; i++) {
        for (uint32_t k = 0; k < terms->items[i]->requirements.count; k++) {
            const char *key = terms->items[i]->requirements.items[k]->key;
            if (g_str_has_prefix(key, PARTITION_LABEL) && !list_has(&names, key + strlen(PARTITION_LABEL)))
                BERTH_PUSH(arena, names, key + strlen(PARTITION_LABEL));
        }
    }
    return names;
}

void eligible_by_nodelist(berth_job_spec *spec, berth_strings names, berth_arena *arena) {
    berth_pod_set *named = spec->pod_sets.items[0];
    if (!names.count) return;
    if (named->count > names.count) {
        berth_pod_set *rest = BERTH_ADD(arena, spec->pod_sets);
        *rest = *named;
        rest->count -= names.count;
        named->count = names.count;
        eligible_by_name(rest, BERTH_LABEL_OPERATOR_NOT_IN, names, arena);
    }
    named->name = NAMED_SET;
    eligible_by_name(named, BERTH_LABEL_OPERATOR_IN, names, arena);
}

berth_strings eligible_nodelist(const berth_job *job) {
    const berth_pod_set *pods = berth_job_wants(job)->pod_sets.items[0];
    if (!g_str_equal(pods->name, NAMED_SET)) return (berth_strings){0};
    const berth_selector *term = pods->affinity.items[0];
    return term->requirements.items[term->requirements.count - 1]->values;
}

berth_time eligible_run_time(const executor *self, const json_t *record) {
    berth_time longest = berth_multiply(member_number(record, "time_limit"), 60000);
    if (longest) return longest;
    const berth_strings named = list_split(member_text(record, "partition"), berth_scratch(self->plugin));
    for (uint32_t i = 0; i < named.count; i++) {
        const berth_labels *partition = partition_find(self, named.items[i]);
        longest = MAX(longest, partition ? partition_max_time(partition) : BERTH_NEVER);
    }
    return longest;
}

void eligible_by_reservation(const executor *self, const json_t *record, berth_pod_set *pods, berth_arena *arena) {
    const char *own = member_text(record, "resv_name");
    const berth_time run_time = eligible_run_time(self, record);
    if (*own) {
        BERTH_PUSH(arena, pods->node_selector, (berth_label){RESERVATION_LABEL, own});
        *BERTH_ADD(arena, pods->tolerations) =
            (berth_toleration){.key = RESERVED_TAINT, .operator_ = BERTH_TOLERATION_OPERATOR_EXISTS};
    } else if (run_time != BERTH_NEVER) {
        *BERTH_ADD(arena, pods->tolerations) =
            (berth_toleration){.key = RESERVED_TAINT,
                               .operator_ = BERTH_TOLERATION_OPERATOR_GT,
                               .value = berth_format(arena, "%" PRId64, run_time / 60000)};
    }
}

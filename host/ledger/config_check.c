/* Whether a configuration can be laid out: sound queues, trees without cycles, and sums that fit in 64 bits. */
#include "host/ledger/budgets.h"
#include "host/ledger/rules.h"
#include "host/ledger/share_check.h"

enum {
    MAX_DEPTH = 64,
    MAX_GROUP_RESOURCES = 64,
    MAX_FLAVORS = 256,
    MAX_CELLS = 4 << 20, /* queues and cohorts, times the pairs of flavor and resource */
};

typedef struct {
    berth_arena *arena;
    GHashTable *cohorts, *queues; /* the specs that would be in force, by name */
    GHashTable *sums;             /* nominal quota by root, flavor and resource */
    GHashTable *slots;
} survey;

static int check_amounts(const berth_resource_group *group, const berth_amounts *amounts, berth_error *err) {
    for (uint32_t i = 0; i < amounts->count; i++) {
        uint32_t k = 0;
        while (k < group->resources.count && !g_str_equal(group->resources.items[k], amounts->items[i].name)) k++;
        if (k == group->resources.count)
            return berth_fail(err, "has quota for %s, which its resource group does not cover", amounts->items[i].name);
    }
    return 0;
}

static int check_group(const berth_resource_group *group, berth_error *err) {
    if (group->resources.count > MAX_GROUP_RESOURCES || group->flavors.count > MAX_FLAVORS)
        return berth_fail_as(err, "limit", "has a resource group with more than %d resources or %d flavors",
                             MAX_GROUP_RESOURCES, MAX_FLAVORS);
    for (uint32_t i = 0; i < group->flavors.count; i++) {
        const berth_flavor_quota *quota = group->flavors.items[i];
        for (uint32_t k = 0; k < i; k++)
            if (g_str_equal(group->flavors.items[k]->flavor, quota->flavor))
                return berth_fail(err, "lists flavor \"%s\" twice in one resource group", quota->flavor);
        if (check_amounts(group, &quota->nominal, err) || check_amounts(group, &quota->borrowing_limit, err) ||
            check_amounts(group, &quota->lending_limit, err))
            return -1;
    }
    return 0;
}

/* Returns the name of the root cohort, or "" for a queue that has none. */
static const char *find_root(const survey *self, const berth_queue_spec *spec, bool is_cohort, berth_error *err) {
    const char *root = is_cohort ? spec->name : "";
    g_autoptr(GString) path = g_string_new(spec->name);
    g_autoptr(GPtrArray) passed = g_ptr_array_new();
    while (spec && spec->parent) {
        g_ptr_array_add(passed, (void *)spec);
        root = spec->parent;
        spec = g_hash_table_lookup(self->cohorts, root);
        g_string_append_printf(path, " -> %s", root);
        if (g_ptr_array_find(passed, spec, NULL)) {
            berth_fail(err, "is in a cycle of parents: %s", path->str);
            return NULL;
        }
        if (passed->len > MAX_DEPTH) {
            berth_fail_as(err, "limit", "is more than %d cohorts deep", MAX_DEPTH);
            return NULL;
        }
    }
    return root;
}

static int add_quota(survey *self, const char *root, const berth_resource_group *group, berth_error *err) {
    for (uint32_t i = 0; i < group->flavors.count; i++)
        for (uint32_t k = 0; k < group->resources.count; k++) {
            const berth_flavor_quota *quota = group->flavors.items[i];
            const char *resource = group->resources.items[k];
            const berth_amount *nominal = berth_amount_of(&quota->nominal, resource);
            g_hash_table_add(self->slots, g_strjoin("\n", quota->flavor, resource, NULL));
            if (!nominal || !*root) continue;
            char *key = g_strjoin("\n", root, quota->flavor, resource, NULL);
            berth_amount *sum = g_hash_table_lookup(self->sums, key);
            if (!sum) sum = berth_alloc(self->arena, sizeof *sum);
            g_hash_table_insert(self->sums, key, sum);
            if (__builtin_add_overflow(*sum, *nominal, sum))
                return berth_fail(err, "makes the %s of flavor \"%s\" in cohort \"%s\" overflow a 64-bit amount",
                                  resource, quota->flavor, root);
        }
    return 0;
}

static int check_queue(survey *self, const berth_queue_spec *spec, bool is_cohort, berth_error *err) {
    if (!*spec->name) return berth_fail(err, "has an empty name");
    if (spec->weight < 0) return berth_fail(err, "has a negative weight");
    const char *root = find_root(self, spec, is_cohort, err);
    for (uint32_t i = 0; root && i < spec->groups.count; i++)
        if (check_group(spec->groups.items[i], err) || add_quota(self, root, spec->groups.items[i], err)) return -1;
    return root ? 0 : -1;
}

static int check_queues(survey *self, const berth_queue_spec_list *specs, bool are_cohorts, berth_error *err) {
    for (uint32_t i = 0; i < specs->count; i++) {
        const berth_queue_spec *spec = specs->items[i];
        if (g_hash_table_lookup(are_cohorts ? self->cohorts : self->queues, spec->name) != spec) continue;
        if (check_queue(self, spec, are_cohorts, err))
            return source_blame_object(spec->source, are_cohorts ? "cohort" : "queue", spec->name, err);
    }
    return 0;
}

static GHashTable *merge(const berth_queue_spec_list *old, const berth_queue_spec_list *fresh) {
    GHashTable *specs = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < old->count; i++) g_hash_table_insert(specs, (char *)old->items[i]->name, old->items[i]);
    for (uint32_t i = 0; i < fresh->count; i++)
        g_hash_table_insert(specs, (char *)fresh->items[i]->name, fresh->items[i]);
    return specs;
}

int config_check(const berth_state *state, const berth_config *config, berth_arena *arena, berth_error *err) {
    if (budgets_check(config, err)) return -1;
    berth_config old = state_config(state, arena);
    g_autoptr(GHashTable) cohorts = merge(&old.cohorts, &config->cohorts);
    g_autoptr(GHashTable) queues = merge(&old.queues, &config->queues);
    g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    survey self = {arena, cohorts, queues, sums, slots};
    if (check_queues(&self, &config->cohorts, true, err) || check_queues(&self, &config->queues, false, err) ||
        check_queues(&self, &old.cohorts, true, err) || check_queues(&self, &old.queues, false, err) ||
        shares_check(cohorts, queues, arena, err))
        return -1;
    size_t rows = (size_t)g_hash_table_size(cohorts) + g_hash_table_size(queues);
    if (rows * g_hash_table_size(slots) <= MAX_CELLS) return 0;
    return berth_fail_as(err, "limit", "%zu queues and cohorts times %u pairs of flavor and resource is more than %d",
                         rows, g_hash_table_size(slots), MAX_CELLS);
}

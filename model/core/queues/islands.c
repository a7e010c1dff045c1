/* Which flavors, trees and admissions can want the same nodes. Each such set is an island, and is decided apart. */
#include "model/core/state.h"

/* Pools can share a block, so their flavors are all tied to this name, which no flavor has. */
#define POOLS ""

/* Ties lead from a name to a lesser one, and the last names the island. All are interned. */
static GHashTable *ties_new(void) { return g_hash_table_new(g_str_hash, g_str_equal); }

static const char *island_of(GHashTable *ties, const char *name) {
    for (const char *next; ties && (next = g_hash_table_lookup(ties, name));) name = next;
    return name;
}

static void tie(GHashTable *ties, const char *one, const char *other) {
    const char *a = island_of(ties, one), *b = island_of(ties, other);
    const int order = strcmp(a, b);
    if (order)
        g_hash_table_insert(ties, (char *)g_intern_string(order > 0 ? a : b),
                            (char *)g_intern_string(order > 0 ? b : a));
}

static GHashTable *tie_flavors(const berth_state *state) {
    GHashTable *ties = ties_new();
    for (uint32_t i = 0; i < state->nodes.all.count; i++) {
        const berth_node *node = state->nodes.all.items[i];
        for (uint32_t k = 1; k < node->flavors.count; k++) tie(ties, node->flavors.items[0], node->flavors.items[k]);
        if (node->flavors.count && berth_node_pool(node)) tie(ties, node->flavors.items[0], POOLS);
    }
    return ties;
}

bool islands_hold(const berth_state *state) {
    g_autoptr(GHashTable) fresh = tie_flavors(state);
    GHashTable *kept = state->flavor_ties;
    if (!kept || g_hash_table_size(kept) != g_hash_table_size(fresh)) return false;
    GHashTableIter each;
    void *name = NULL;
    for (g_hash_table_iter_init(&each, fresh); g_hash_table_iter_next(&each, &name, NULL);)
        if (!g_str_equal(island_of(fresh, name), island_of(kept, name))) return false;
    return true;
}

/* Ties the flavor to `*first`, or makes it that. One without nodes ties nothing. */
static void join(const berth_state *state, GHashTable *ties, const char *flavor, const char **first) {
    if (!berth_flavor_nodes(state, flavor)->count) return;
    const char *island = island_of(state->flavor_ties, flavor);
    if (*first)
        tie(ties, *first, island);
    else
        *first = island;
}

void islands_form(berth_state *state) {
    g_clear_pointer(&state->flavor_ties, g_hash_table_unref);
    state->flavor_ties = tie_flavors(state);
    g_autoptr(GHashTable) ties = ties_new(), leaders = ties_new();
    const char **firsts = berth_alloc(state->layout, state->trees.count * sizeof *firsts);
    for (uint32_t i = 0; i < state->trees.count; i++)
        for (uint32_t k = 0; k < state->trees.items[i]->slots.count; k++)
            join(state, ties, berth_slot_flavor(state, state->trees.items[i]->slots.items[k]), &firsts[i]);
    for (uint32_t i = 0; i < state->trees.count; i++) {
        tree *each = state->trees.items[i];
        const char *name = firsts[i] ? island_of(ties, firsts[i]) : NULL;
        tree *leader = name ? g_hash_table_lookup(leaders, name) : NULL;
        each->island = leader ? leader : each;
        if (name && !leader) g_hash_table_insert(leaders, (char *)name, each);
    }
}

static void join_all(const berth_state *state, GHashTable *ties, const berth_assignment_list *pod_sets,
                     const char **first) {
    for (uint32_t i = 0; i < pod_sets->count; i++)
        for (uint32_t k = 0; k < pod_sets->items[i]->flavors.count; k++)
            join(state, ties, pod_sets->items[i]->flavors.items[k].value, first);
}

/* An admission ends its job's booking and claim, which frees room wherever those are. */
berth_admission_groups berth_group_admissions(const berth_state *state, const berth_admission_list *admissions,
                                              berth_arena *arena) {
    g_autoptr(GHashTable) ties = ties_new(), numbers = ties_new();
    const char **firsts = berth_alloc(arena, admissions->count * sizeof *firsts);
    for (uint32_t i = 0; i < admissions->count; i++) {
        const berth_job *job = berth_find_job(state, admissions->items[i]->job);
        join_all(state, ties, &admissions->items[i]->pod_sets, &firsts[i]);
        if (job && berth_job_booking(job)) join_all(state, ties, &berth_job_booking(job)->pod_sets, &firsts[i]);
        if (job && job->claim) join_all(state, ties, &job->claim->terms->pod_sets, &firsts[i]);
    }
    berth_admission_groups groups = {.items = berth_alloc(arena, admissions->count * sizeof *groups.items)};
    for (uint32_t i = 0; i < admissions->count; i++) {
        if (!firsts[i]) continue;
        const char *name = island_of(ties, firsts[i]);
        if (!g_hash_table_contains(numbers, name))
            g_hash_table_insert(numbers, (char *)name, GUINT_TO_POINTER(groups.count++));
        berth_integers *group = &groups.items[GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name))];
        BERTH_PUSH(arena, *group, i);
    }
    return groups;
}

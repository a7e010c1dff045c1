/* Terminates instances that carry all of this host's tags and that no node or open launch accounts for. The tags are
 * checked here again, so that nothing rests on a provider having applied a filter.
 * After the journal has lost its end they get no grace, since they bear the names of nodes that are about to be
 * launched again, and the host waits until a listing shows none. */
#include "manager.h"

#include <berth/memos.h>

typedef struct {
    berth_time due, expected; /* when to terminate it, and when it should next be listed */
} orphan;

static bool is_ours(const manager *self, const berth_provided_machine *seen) {
    return !g_strcmp0(berth_label_of(&seen->tags, BERTH_TAG_OWNER), self->owner) &&
           berth_label_of(&seen->tags, BERTH_TAG_CLUSTER) && berth_label_of(&seen->tags, BERTH_TAG_POOL) &&
           berth_label_of(&seen->tags, BERTH_TAG_LAUNCH) &&
           berth_holds(self->plugin, berth_label_of(&seen->tags, BERTH_TAG_POOL));
}

/* Instance ids and launch tokens, which cannot be mistaken for each other. */
static GHashTable *known_ids(source *from, berth_arena *arena) {
    GHashTable *known = g_hash_table_new(g_str_hash, g_str_equal);
    berth_instance_list instances = berth_all_instances(from->self->state, arena);
    berth_launch_list launches = berth_all_launches(from->self->state, arena);
    for (uint32_t i = 0; i < instances.count; i++)
        if (instances.items[i]->id && source_of(from->self, instances.items[i]) == from)
            g_hash_table_add(known, (char *)instances.items[i]->id);
    for (uint32_t i = 0; i < launches.count; i++) g_hash_table_add(known, (char *)launches.items[i]->token);
    return known;
}

static gboolean is_forgotten(void *id G_GNUC_UNUSED, void *memo, void *context) {
    const manager *self = context;
    return berth_now(self->plugin) > berth_add(((const orphan *)memo)->expected, self->settings.missing_grace);
}

/* One that survives is listed again, and so terminated again. */
static void on_terminated(void *context, const berth_provider_result *result) {
    source *from = context;
    if (from->self->stopping) return;
    problem_note(from->self, &from->end_problem, "terminate orphans yet", result);
    manager_wake(from->self, berth_now(from->self->plugin));
}

static void end_reconciling(source *from, GHashTable *pools_with_orphans) {
    manager *self = from->self;
    const berth_pool_spec_list pools = held_pools(self);
    for (uint32_t i = 0; i < pools.count; i++) {
        const char *name = pools.items[i]->name;
        if (berth_must_reconcile(self->plugin, name) && source_of_pool(self, pools.items[i]) == from &&
            !g_hash_table_contains(pools_with_orphans, name))
            berth_reconciled(self->plugin, name);
    }
}

void orphans_collect(source *from, const berth_provider_result *listing) {
    manager *self = from->self;
    berth_arena *arena = berth_scratch(self->plugin);
    berth_time now = berth_now(self->plugin);
    g_autoptr(GHashTable) known = known_ids(from, arena);
    g_autoptr(GHashTable) pools = g_hash_table_new(g_str_hash, g_str_equal);
    berth_strings ids = {0};
    for (uint32_t i = 0; i < listing->machines.count; i++) {
        const berth_provided_machine *seen = &listing->machines.items[i];
        if (!is_ours(self, seen) || seen->state >= BERTH_PROVIDED_ENDING || g_hash_table_contains(known, seen->id) ||
            g_hash_table_contains(known, berth_label_of(&seen->tags, BERTH_TAG_LAUNCH))) {
            g_hash_table_remove(from->orphans, seen->id);
            continue;
        }
        orphan *memo = memo_of(from->orphans, seen->id, sizeof(orphan));
        const char *pool = berth_label_of(&seen->tags, BERTH_TAG_POOL);
        g_hash_table_add(pools, (char *)pool);
        if (!memo->due)
            memo->due = berth_must_reconcile(self->plugin, pool) ? now : berth_add(now, self->settings.orphan_grace);
        memo->expected = berth_add(now, self->settings.poll_interval);
        if (now < memo->due) continue;
        memo->due = berth_add(now, self->settings.poll_interval);
        berth_log(self->plugin, "terminating orphan %s of pool %s, which belongs to no node", seen->id, pool);
        BERTH_PUSH(arena, ids, seen->id);
    }
    g_hash_table_foreach_remove(from->orphans, is_forgotten, self);
    end_reconciling(from, pools);
    if (ids.count) from->provider->terminate(from->provider, &ids, on_terminated, from);
}

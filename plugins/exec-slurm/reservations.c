/* Reads Slurm's reservations. Keeps the nodes of each Capacity Block that takes no jobs in a maintenance reservation,
 * and deletes every other reservation of Berth's. Those are the ones named "berth-" and a block's id; no other is
 * touched. */
#include "nodes.h"

static bool takes_jobs(const executor *self, const char *id) {
    const berth_block *block = berth_find_block(berth_replica(self->plugin), id);
    return block && (block->phase == BERTH_BLOCK_PHASE_OPEN || block->phase == BERTH_BLOCK_PHASE_CLOSING);
}

/* Lists of nodes, by the name of their reservation. */
static GHashTable *wanted_reservations(const executor *self) {
    berth_arena *scratch = berth_scratch(self->plugin);
    const node_listing *listing = &self->nodes->listing;
    berth_pool_spec_list pools = cloud_pools(self);
    GHashTable *wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < listing->all.count; i++) {
        const berth_pool_spec *pool = cloud_pool_of(&pools, listing->all.items[i]->name);
        if (!pool || !pool->block || takes_jobs(self, pool->block)) continue;
        char *name = g_strconcat("berth-", pool->block, NULL);
        berth_strings *nodes = g_hash_table_lookup(wanted, name);
        if (!nodes) nodes = berth_alloc(scratch, sizeof *nodes);
        BERTH_PUSH(scratch, *nodes, listing->all.items[i]->name);
        g_hash_table_insert(wanted, name, nodes);
    }
    return wanted;
}

static GHashTable *existing_reservations(const row_list *all) {
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < all->count; i++) {
        const char *name = row_text(all->items[i], "ReservationName");
        if (g_regex_match_simple("^berth-cr-[0-9a-f]+$", name, 0, 0)) g_hash_table_add(names, (char *)name);
    }
    return names;
}

void reservations_mark(const executor *self) {
    const row_list *all = &self->nodes->reservations;
    const node_listing *listing = &self->nodes->listing;
    for (uint32_t i = 0; i < listing->all.count; i++) listing->all.items[i]->reservation = NULL;
    for (uint32_t i = 0; i < all->count; i++) {
        const berth_time start = berth_multiply(row_number(all->items[i], "StartTime").value, 1000);
        const berth_optional end = row_number(all->items[i], "EndTime");
        if (end.set && end.value <= berth_now(self->plugin) / 1000) continue;
        const berth_strings names = hostlist_expand(row_text(all->items[i], "Nodes"), berth_scratch(self->plugin));
        for (uint32_t k = 0; k < names.count; k++) {
            slurm_node *node = g_hash_table_lookup(listing->by_name, names.items[k]);
            if (!node || (node->reservation && node->reserved_from <= start)) continue;
            node->reservation = row_text(all->items[i], "ReservationName");
            node->reserved_from = start;
        }
    }
}

static void on_updated(berth_plugin *plugin, const command_result *result, void *context) {
    const executor *self = berth_data(plugin);
    if (result->unanswered)
        g_hash_table_remove(self->nodes->reserved, context);
    else if (result->failure)
        berth_log_at(plugin, BERTH_LOG_WARNING, "cannot change the nodes of reservation %s: %s", (char *)context,
                     result->failure);
}

static void reserve(executor *self, const char *name, const berth_strings *nodes, bool exists) {
    const char *which = berth_format(berth_scratch(self->plugin), "ReservationName=%s", name),
               *list =
                   berth_format(berth_scratch(self->plugin), "Nodes=%s", list_join(nodes, berth_scratch(self->plugin)));
    if (!exists)
        nodes_control(self, ARGV("scontrol", "create", "reservation", which, list, "StartTime=now",
                                 "Duration=UNLIMITED", "Users=root", "Flags=MAINT,IGNORE_JOBS"));
    else if (g_strcmp0(g_hash_table_lookup(self->nodes->reserved, name), list))
        commands_run(self->commands, &(command){.argv = ARGV("scontrol", "update", which, list)}, on_updated,
                     g_strdup(name), g_free);
    g_hash_table_insert(self->nodes->reserved, g_strdup(name), g_strdup(list));
}

static void on_shown(berth_plugin *plugin, const command_result *result, void *context) {
    executor *self = context;
    if (result->failure) return;
    berth_arena_free(self->nodes->reservation_arena);
    self->nodes->reservation_arena = berth_arena_new();
    self->nodes->reservations = rows_read(result->output, "ReservationName=", self->nodes->reservation_arena);
    g_autoptr(GHashTable) existing = existing_reservations(&self->nodes->reservations);
    g_autoptr(GHashTable) wanted = wanted_reservations(self);
    GHashTableIter each;
    g_hash_table_iter_init(&each, existing);
    for (void *name = NULL; g_hash_table_iter_next(&each, &name, NULL);) {
        if (g_hash_table_contains(wanted, name)) continue;
        g_hash_table_remove(self->nodes->reserved, name);
        nodes_control(self, ARGV("scontrol", "delete",
                                 berth_format(berth_scratch(plugin), "ReservationName=%s", (const char *)name)));
    }
    g_hash_table_iter_init(&each, wanted);
    for (void *name = NULL, *nodes = NULL; g_hash_table_iter_next(&each, &name, &nodes);)
        reserve(self, name, nodes, g_hash_table_contains(existing, name));
}

void reservations_tend(executor *self) {
    commands_run(self->commands, &(command){.argv = ARGV("scontrol", "--oneliner", "show", "reservation")}, on_shown,
                 self, NULL);
}

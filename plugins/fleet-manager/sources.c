/* Says which provider a pool, a machine or a launch belongs to. */
#include "manager.h"

source *source_of_pool(manager *self, const berth_pool_spec *pool) {
    const char *key = berth_provider_key(self->plugin, pool);
    source *from = memo_of(self->sources, key, sizeof *from);
    if (from->self) return from;
    const berth_provider_options options = {.first_backoff = self->settings.backoff,
                                            .timeout = self->settings.request_timeout};
    berth_error err;
    *from = (source){.self = self,
                     .provider = berth_provider_open(self->plugin, key, &options, &err),
                     .machines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                     .orphans = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    if (from->provider) return from;
    from->problem = g_strdup(err.message);
    berth_log_at(self->plugin, BERTH_LOG_WARNING, "%s", from->problem);
    return from;
}

/* A machine gets its terms one event after its pool has gone. */
static source *source_by_name(manager *self, const char *name) {
    const berth_pool_spec *pool = berth_find_pool(self->state, name);
    source *last = !pool && name ? pool_memo_of(self, name)->last_source : NULL;
    return last ? last : source_of_pool(self, pool);
}

source *source_of(manager *self, const berth_instance *instance) {
    return instance->terms ? source_of_pool(self, instance->terms->pool) : source_by_name(self, instance->pool);
}

source *source_of_launch(manager *self, const berth_launch *launch) {
    const berth_node *node = launch->nodes.count ? berth_find_node(self->state, launch->nodes.items[0]) : NULL;
    const berth_instance *instance = node ? berth_node_instance(node) : NULL;
    return instance ? source_of(self, instance) : source_by_name(self, launch->pool);
}

void source_free(void *memo) {
    source *from = memo;
    if (from->provider) from->provider->close(from->provider);
    g_hash_table_destroy(from->machines);
    g_hash_table_destroy(from->orphans);
    g_free(from->problem);
    g_free(from->end_problem);
    g_free(from);
}

berth_instance_list source_machines(source *from) {
    berth_arena *arena = berth_scratch(from->self->plugin);
    berth_instance_list all = held_instances(from->self), own = {0};
    for (uint32_t i = 0; i < all.count; i++)
        if (all.items[i]->id && source_of(from->self, all.items[i]) == from) BERTH_PUSH(arena, own, all.items[i]);
    return own;
}

void sources_open(manager *self) {
    berth_arena *arena = berth_scratch(self->plugin);
    const berth_pool_spec_list pools = berth_all_pools(self->state, arena);
    const berth_instance_list machines = berth_all_instances(self->state, arena);
    for (uint32_t i = 0; i < pools.count; i++)
        pool_memo_of(self, pools.items[i]->name)->last_source = source_of_pool(self, pools.items[i]);
    for (uint32_t i = 0; i < machines.count; i++) source_of(self, machines.items[i]);
}

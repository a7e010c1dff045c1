/* Pools and blocks, as `berth fleet status` and `berth blocks` show them. */
#include "model/query/query.h"

static void describe_pool(const view_context *self, const berth_pool_spec *pool, berth_pool_view *view) {
    const berth_pool_spec *owner = pool_owner(self->state, pool);
    const berth_pool_status *status = berth_find_pool_status(self->state, owner->name);
    const berth_block *block = berth_find_block(self->state, pool->block);
    berth_error why;
    *view = (berth_pool_view){.name = pool->name,
                              .flavor = pool->flavor,
                              .capacity_type = pool->capacity_type,
                              .instance_types = pool->instance_types,
                              .block = pool->block,
                              .shares = owner == pool ? NULL : owner->name,
                              .min_nodes = pool->min_nodes,
                              .price = pool->price};
    if (!pool->block || (block && block->size)) view->max_nodes = berth_pool_nodes(self->state, pool->name)->count;
    if (!berth_pool_may_launch(self->state, owner, &why)) view->obstacle = berth_format(self->arena, "%s", why.message);
    if (!berth_find_pool(self->state, pool->name)) view->obstacle = "it was removed, and its machines go once idle";
    if (!status) return;
    if (!view->obstacle && status->short_of)
        view->obstacle = berth_format(self->arena, "it is paused for jobs of %" G_GINT64_FORMAT " machines or more: %s",
                                      status->short_of, status->short_cause);
    view->capacity = status->capacity;
    view->paused_until = status->paused_until;
    view->problem = status->problem;
}

static bool is_busy(const view_context *self, const berth_instance *instance) {
    const berth_node *node = berth_find_node(self->state, instance->node);
    return instance->phase == BERTH_INSTANCE_PHASE_READY && node && node->jobs.count;
}

static void count_machines(const view_context *self, const berth_pool_view_list *pools, bool brief) {
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < pools->count; i++)
        g_hash_table_insert(by_name, (char *)pools->items[i]->name, pools->items[i]);
    const berth_instance_list all = berth_all_instances(self->state, self->arena);
    for (uint32_t i = 0; i < all.count; i++) {
        berth_instance *each = all.items[i];
        berth_pool_view *view = each->pool ? g_hash_table_lookup(by_name, each->pool) : NULL;
        if (!view) continue;
        if (!brief) BERTH_PUSH(self->arena, view->instances, each);
        view->starting += each->phase < BERTH_INSTANCE_PHASE_READY;
        view->ready += each->phase == BERTH_INSTANCE_PHASE_READY;
        view->terminating += each->phase == BERTH_INSTANCE_PHASE_TERMINATING;
        view->busy += is_busy(self, each);
    }
}

static const char *why_no_launch(const view_context *self, const berth_pool_view_list *pools,
                                 const berth_pool_view *pool) {
    if (pool->obstacle) return pool->obstacle;
    const berth_block *block = berth_find_block(self->state, pool->block);
    if (block && block->phase == BERTH_BLOCK_PHASE_CLOSING)
        return berth_format(self->arena, "block %s is closing, and takes only a job that fits before its drain at %s",
                            block->id, time_text(self->arena, block->drain));
    const berth_pool_view *owner = pool;
    for (uint32_t i = 0; pool->shares && i < pools->count; i++)
        if (g_str_equal(pools->items[i]->name, pool->shares)) owner = pools->items[i];
    if (owner->starting + owner->ready + owner->terminating < owner->max_nodes) return NULL;
    return berth_format(self->arena, "it is at its maximum of %" G_GINT64_FORMAT " machine%s", owner->max_nodes,
                        owner->max_nodes == 1 ? "" : "s");
}

static void describe_block(const view_context *self, const char *id, const berth_pool_view_list *pools,
                           berth_block_view *view) {
    static const berth_block unheard = {.problem = "its provider has not answered yet"};
    const berth_block *known = berth_find_block(self->state, id);
    if (!known) known = &unheard;
    *view = (berth_block_view){.id = id,
                               .phase = known->phase,
                               .state = known->state,
                               .size = known->size,
                               .instance_type = known->instance_type,
                               .zone = known->zone,
                               .start = known->start,
                               .end = known->end,
                               .drain = known->drain == BERTH_NEVER ? 0 : known->drain,
                               .problem = known->problem};
    for (uint32_t i = 0; i < pools->count; i++) {
        const berth_pool_view *pool = pools->items[i];
        if (g_strcmp0(pool->block, id)) continue;
        BERTH_PUSH(self->arena, view->pools, pool->name);
        view->machines += pool->starting + pool->ready + pool->terminating;
        view->busy += pool->busy;
    }
}

/* A pool that is gone is shown for as long as it has machines. */
static berth_pool_spec_list pools_with_remains(const view_context *self) {
    berth_pool_spec_list pools = berth_all_pools(self->state, self->arena);
    g_autoptr(GHashTable) gone = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < self->state->nodes.with_terms.count; i++) {
        const berth_pool_spec *pool = self->state->nodes.with_terms.items[i]->pool;
        if (!berth_find_pool(self->state, pool->name) && g_hash_table_add(gone, (char *)pool->name))
            BERTH_PUSH(self->arena, pools, (berth_pool_spec *)pool);
    }
    return pools;
}

berth_reply_fleet view_fleet(const view_context *self, const berth_request_fleet_list *request) {
    const berth_pool_spec_list pools = pools_with_remains(self);
    berth_reply_fleet reply = {0};
    for (uint32_t i = 0; i < pools.count; i++) describe_pool(self, pools.items[i], BERTH_ADD(self->arena, reply.pools));
    count_machines(self, &reply.pools, request->brief);
    for (uint32_t i = 0; i < pools.count; i++)
        reply.pools.items[i]->cannot_launch = why_no_launch(self, &reply.pools, reply.pools.items[i]);
    for (uint32_t i = 0; i < pools.count; i++)
        if (pools.items[i]->block && !reply.pools.items[i]->shares)
            describe_block(self, pools.items[i]->block, &reply.pools, BERTH_ADD(self->arena, reply.blocks));
    return reply;
}

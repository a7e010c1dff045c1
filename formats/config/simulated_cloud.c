/* Matches the `simulation` section to the pools, which matters only when a simulation starts. */
#include "formats/config/sections.h"

static int check_described(const berth_simulated_cloud *cloud, const berth_pool_spec *pool, berth_error *err) {
    g_autoptr(GHashTable) types = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < cloud->types.count; i++) g_hash_table_add(types, (char *)cloud->types.items[i]->name);
    for (uint32_t i = 0; i < pool->instance_types.count; i++)
        if (!g_hash_table_contains(types, pool->instance_types.items[i]))
            return berth_fail(err,
                              "%s: pool \"%s\" launches %s, whose size a simulation cannot ask EC2 for; add its name "
                              "and capacity to simulation.types",
                              pool->source, pool->name, pool->instance_types.items[i]);
    bool has_block = !pool->block;
    for (uint32_t i = 0; i < cloud->blocks.count; i++) has_block |= !g_strcmp0(cloud->blocks.items[i]->id, pool->block);
    if (has_block) return 0;
    return berth_fail(err, "%s: pool \"%s\" uses block %s; add its id, size, start and end to simulation.blocks",
                      pool->source, pool->name, pool->block);
}

static int check_market(const berth_simulated_pool *market, const berth_pool_spec *pool, berth_error *err) {
    const char *fault = NULL;
    if (!pool)
        fault = "fleet.pools has no such pool; a pool's name is QUEUE/RESOURCE";
    else if (market->interruption_rate > 0 && !g_str_equal(pool->capacity_type, "spot"))
        fault = "only a spot pool can have an interruption_rate";
    else if (market->boot_time >= pool->boot_timeout)
        fault = "no machine would be ready in time; raise the pool's boot_timeout above its simulated boot_time";
    return fault ? berth_fail(err, "%s: simulated pool \"%s\": %s", market->source, market->name, fault) : 0;
}

static void warn_of_unused_blocks(input *in) {
    for (uint32_t i = 0; i < in->simulation.cloud.blocks.count; i++) {
        const berth_simulated_block *block = in->simulation.cloud.blocks.items[i];
        bool used = false;
        for (uint32_t k = 0; k < in->config.pools.count; k++)
            used |= !g_strcmp0(in->config.pools.items[k]->block, block->id);
        if (!used)
            BERTH_PUSH(in->arena, in->warnings,
                       berth_format(in->arena, "%s: no pool uses simulated block %s, so it is left out", block->source,
                                    block->id));
    }
}

berth_simulated_cloud *input_simulated_cloud(input *in, berth_time start, berth_error *err) {
    berth_simulated_cloud *cloud = &in->simulation.cloud;
    g_autoptr(GHashTable) described = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) pools = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < cloud->pools.count; i++) g_hash_table_add(described, (char *)cloud->pools.items[i]->name);
    for (uint32_t i = 0; i < in->config.pools.count; i++) {
        berth_pool_spec *pool = in->config.pools.items[i];
        if (check_described(cloud, pool, err)) return NULL;
        g_hash_table_insert(pools, (char *)pool->name, pool);
        if (!g_hash_table_contains(described, pool->name))
            *BERTH_ADD(in->arena, cloud->pools) =
                (berth_simulated_pool){.name = pool->name, .boot_time = CONFIG_BOOT_TIME, .source = pool->source};
    }
    for (uint32_t i = 0; i < cloud->pools.count; i++)
        if (check_market(cloud->pools.items[i], g_hash_table_lookup(pools, cloud->pools.items[i]->name), err))
            return NULL;
    for (uint32_t i = 0; i < in->simulation.relative.count; i++) {
        berth_period *period = in->simulation.relative.items[i];
        *period = (berth_period){.start = berth_add(start, period->start), .end = berth_add(start, period->end)};
    }
    warn_of_unused_blocks(in);
    return cloud;
}

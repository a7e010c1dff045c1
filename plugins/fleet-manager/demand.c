/* Turns nodes that are off and wanted into launches for the ledger to store. Nothing is sent to a provider from here.
 */
#include "manager.h"

#define BATCH 500

static void on_planned(berth_plugin *plugin, const void *reply G_GNUC_UNUSED, const berth_error *refusal,
                       void *context) {
    g_autoptr(errand) call = context;
    manager *self = call->self;
    pool_memo *pool = pool_memo_of(self, call->key);
    pool->plans--;
    if (refusal) {
        pool->launch_at = MAX(pool->launch_at, manager_retry_time(self, 1));
        /* After "unavailable" the launch may be stored all the same, and even under way. */
        if (!g_str_equal(refusal->code, "unavailable")) g_hash_table_remove(self->launches, call->detail);
    }
    manager_wake(self, berth_now(plugin));
}

static void plan_batch(manager *self, const berth_pool_spec *pool, berth_strings nodes, bool all_or_nothing) {
    berth_arena *arena = berth_scratch(self->plugin);
    pool_memo *memo = pool_memo_of(self, pool->name);
    g_autofree char *token = berth_simulation(self->plugin)
                                 ? g_strdup_printf("launch-%010u", ++self->simulated_launches)
                                 : g_uuid_string_random();
    berth_label tags[] = {{BERTH_TAG_CLUSTER, pool->cluster},
                          {BERTH_TAG_OWNER, self->owner},
                          {BERTH_TAG_POOL, pool->name},
                          {BERTH_TAG_LAUNCH, token}};
    berth_provider_order order = {.pool = pool,
                                  .count = nodes.count,
                                  .all_or_nothing = all_or_nothing,
                                  .token = token,
                                  .tags = {tags, G_N_ELEMENTS(tags), 0}};
    berth_error err;
    const char *body = memo->last_source->provider->prepare(&order, arena, &err);
    if (!body) {
        berth_log_at(self->plugin, BERTH_LOG_WARNING, "pool %s cannot launch: %s", pool->name, err.message);
        memo->launch_at = berth_add(berth_now(self->plugin), self->settings.error_pause);
        return;
    }
    berth_launch launch = {.token = token, .pool = pool->name, .nodes = nodes, .body = body};
    ((launch_memo *)memo_of(self->launches, token, sizeof(launch_memo)))->is_fresh = true;
    memo->plans++;
    berth_request(self->plugin, BERTH_REQUEST_LAUNCH_PLAN, &(berth_request_launch_plan){.launch = &launch}, on_planned,
                  errand_new(self, pool->name, token));
}

static void plan(manager *self, const berth_pool_spec *pool, const berth_strings *nodes, bool all_or_nothing) {
    for (uint32_t i = 0; i < nodes->count; i += BATCH)
        plan_batch(self, pool, (berth_strings){nodes->items + i, MIN(BATCH, nodes->count - i), 0}, all_or_nothing);
}

static bool is_startable(const berth_node *node) {
    return node && !berth_node_instance(node) && berth_node_status(node) != BERTH_NODE_STATE_LOST &&
           berth_node_config(node)->state == BERTH_NODE_STATE_READY;
}

/* `taken` holds the jobs that have been looked at and the nodes that are in a gang's launch. */
static void plan_gang(manager *self, const berth_pool_spec *pool, const berth_job *job, GHashTable *taken) {
    if (!g_hash_table_add(taken, (void *)job)) return;
    berth_arena *arena = berth_scratch(self->plugin);
    berth_strings all = gang_nodes(job, arena), off = {0};
    for (uint32_t i = 0; i < all.count; i++) {
        berth_node *node = berth_find_node(self->state, all.items[i]);
        if (!is_startable(node) || berth_node_pool(node) != pool || !g_hash_table_add(taken, node)) continue;
        BERTH_PUSH(arena, off, all.items[i]);
        gangs_note(self, job, all.items[i]);
    }
    plan(self, pool, &off, true);
}

static void plan_pool(manager *self, const berth_pool_spec *pool) {
    const berth_nodes *nodes = berth_pool_nodes(self->state, pool->name);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    berth_strings singles = {0};
    for (uint32_t i = 0; i < nodes->count; i++) {
        const berth_node *node = nodes->items[i];
        if (!is_startable(node)) continue;
        const berth_jobs *jobs = berth_node_jobs(node);
        bool wanted = i < pool->min_nodes;
        for (uint32_t k = 0; k < jobs->count; k++) {
            wanted |= berth_job_status(jobs->items[k]) == BERTH_JOB_STATE_PROVISIONING;
            plan_gang(self, pool, jobs->items[k], taken);
        }
        if (wanted && !g_hash_table_contains(taken, node))
            BERTH_PUSH(berth_scratch(self->plugin), singles, berth_node_config(node)->name);
    }
    plan(self, pool, &singles, false);
}

/* Bounds the wait for a launch that is always throttled, or for a node whose last machine never ends. An open launch
 * and a booting machine have limits of their own. */
static bool has_overdue_job(manager *self, const berth_pool_spec *pool) {
    const berth_nodes *nodes = berth_pool_nodes(self->state, pool->name);
    berth_time first = BERTH_NEVER;
    for (uint32_t i = 0; i < nodes->count; i++) {
        const berth_instance *instance = berth_node_instance(nodes->items[i]);
        const berth_jobs *jobs = berth_node_jobs(nodes->items[i]);
        if (instance && instance->phase != BERTH_INSTANCE_PHASE_TERMINATING) continue;
        for (uint32_t k = 0; k < jobs->count; k++)
            if (berth_job_status(jobs->items[k]) == BERTH_JOB_STATE_PROVISIONING)
                first = MIN(first, berth_job_admitted(jobs->items[k]));
    }
    berth_time limit = MAX(pool->boot_timeout, self->settings.missing_grace);
    return first != BERTH_NEVER && manager_is_due(self, berth_add(MAX(first, self->started), limit));
}

void demand_plan(manager *self) {
    berth_pool_spec_list pools = held_pools(self);
    for (uint32_t i = 0; i < pools.count; i++) {
        const pool_memo *memo = pool_memo_of(self, pools.items[i]->name);
        if (memo->plans || !berth_pool_may_launch(self->state, pools.items[i], NULL)) continue;
        if (!memo->reporting && has_overdue_job(self, pools.items[i]))
            pool_pause(self, pools.items[i]->name, self->settings.error_pause,
                       "a job has waited too long for a machine");
        else if (memo->last_source->provider && manager_is_due(self, memo->launch_at))
            plan_pool(self, pools.items[i]);
    }
}

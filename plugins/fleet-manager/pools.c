/* Tells the ledger the shape of each pool's nodes, and whether its provider can be asked. A problem keeps its first
 * wording until it is over, so an outage is two events. */
#include "manager.h"

pool_memo *pool_memo_of(manager *self, const char *pool) { return memo_of(self->pools, pool, sizeof(pool_memo)); }

void pool_memo_free(void *memo) {
    g_free(((pool_memo *)memo)->types);
    g_free(((pool_memo *)memo)->problem);
    g_free(((pool_memo *)memo)->launch_problem);
    g_free(memo);
}

void problem_note(manager *self, char **problem, const char *doing, const berth_provider_result *result) {
    if (result->verdict == BERTH_PROVIDER_OK) {
        g_clear_pointer(problem, g_free);
    } else if (!*problem) {
        *problem = g_strdup_printf("cannot %s: %s%s%s", doing, result->code ? result->code : "",
                                   result->code ? ": " : "", result->message ? result->message : "no answer");
        berth_log_at(self->plugin, BERTH_LOG_WARNING, "%s", *problem);
    }
}

/* All that the shape of its nodes follows from. */
static const char *types_of(const berth_pool_spec *pool, berth_arena *arena) {
    const char *all = "";
    for (uint32_t i = 0; i < pool->instance_types.count; i++)
        all = berth_format(arena, "%s %s", all, pool->instance_types.items[i]);
    for (uint32_t i = 0; i < pool->capacity.count; i++)
        all = berth_format(arena, "%s %s=%" G_GINT64_FORMAT, all, pool->capacity.items[i].name,
                           pool->capacity.items[i].value);
    return all;
}

/* A resource that one type lacks is left out, since a node may turn out to be of that type. */
static berth_amounts least_of(const berth_amounts *a, const berth_amounts *b, berth_arena *arena) {
    berth_amounts least = {0};
    for (uint32_t i = 0; i < a->count; i++) {
        const berth_amount *other = berth_amount_of(b, a->items[i].name);
        if (other) BERTH_PUSH(arena, least, (berth_named_amount){a->items[i].name, MIN(a->items[i].value, *other)});
    }
    return least;
}

/* Returns the first type that the provider has left out, if any. */
static const char *find_shape(const berth_pool_spec *pool, const berth_provider_result *result, berth_arena *arena,
                              berth_amounts *shape) {
    for (uint32_t i = 0; i < pool->instance_types.count; i++) {
        const berth_provided_type *type = NULL;
        for (uint32_t k = 0; k < result->types.count; k++)
            if (g_str_equal(result->types.items[k].name, pool->instance_types.items[i])) type = &result->types.items[k];
        if (!type) return pool->instance_types.items[i];
        *shape = i ? least_of(shape, &type->capacity, arena) : type->capacity;
    }
    return NULL;
}

static berth_amounts overridden(const berth_amounts *shape, const berth_amounts *own, berth_arena *arena) {
    berth_amounts all = {0};
    for (uint32_t i = 0; i < shape->count; i++)
        if (!berth_amount_of(own, shape->items[i].name)) BERTH_PUSH(arena, all, shape->items[i]);
    for (uint32_t i = 0; i < own->count; i++)
        if (own->items[i].value) BERTH_PUSH(arena, all, own->items[i]);
    return all;
}

static void on_reported(berth_plugin *plugin, const void *reply G_GNUC_UNUSED, const berth_error *refusal,
                        void *context) {
    g_autoptr(errand) call = context;
    pool_memo *memo = pool_memo_of(call->self, call->key);
    memo->reporting = false;
    if (!refusal) return;
    if (!g_str_equal(refusal->code, "unavailable"))
        berth_log_at(plugin, BERTH_LOG_WARNING, "pool %s: %s", call->key, refusal->message);
    g_clear_pointer(&memo->types, g_free);
    memo->ask_at = berth_add(berth_now(plugin), call->self->settings.poll_interval);
}

static const char *source_problem(const source *from) { return from->problem ? from->problem : from->end_problem; }

/* Machines that outlive a change of the pool's provider are still the old one's. */
static const char *problem_of(manager *self, const char *pool) {
    const pool_memo *memo = pool_memo_of(self, pool);
    const char *problem = memo->problem;
    if (!problem && memo->last_source) problem = source_problem(memo->last_source);
    const berth_nodes *nodes = berth_pool_nodes(self->state, pool);
    for (uint32_t i = 0; !problem && g_hash_table_size(self->sources) > 1 && i < nodes->count; i++) {
        const berth_instance *instance = berth_node_instance(nodes->items[i]);
        if (instance && instance->terms) problem = source_problem(source_of(self, instance));
    }
    return problem ? problem : memo->launch_problem;
}

static void report(manager *self, const berth_pool_spec *pool, berth_amounts shape) {
    pool_memo *memo = pool_memo_of(self, pool->name);
    memo->reporting = true;
    berth_request(self->plugin, BERTH_REQUEST_POOL_REPORT,
                  &(berth_request_pool_report){.pool = pool->name,
                                               .capacity = shape,
                                               .problem = problem_of(self, pool->name),
                                               .instance_types = pool->instance_types},
                  on_reported, errand_new(self, pool->name, NULL));
}

void pool_pause(manager *self, const char *pool, berth_time span, const char *cause) {
    pool_memo *memo = pool_memo_of(self, pool);
    berth_request_pool_report pause = {
        .pool = pool, .problem = problem_of(self, pool), .pause = span, .pause_cause = cause};
    memo->reporting = true;
    berth_log_at(self->plugin, BERTH_LOG_WARNING, "pool %s is paused for %s: %s", pool,
                 berth_duration_text(berth_scratch(self->plugin), pause.pause), cause);
    berth_request(self->plugin, BERTH_REQUEST_POOL_REPORT, &pause, on_reported, errand_new(self, pool, NULL));
}

static void on_types(void *context, const berth_provider_result *result) {
    g_autoptr(errand) call = context;
    manager *self = call->self;
    if (self->stopping) return;
    berth_arena *arena = berth_scratch(self->plugin);
    const berth_pool_spec *pool = berth_find_pool(self->state, call->key);
    pool_memo *memo = pool_memo_of(self, call->key);
    memo->asking = false;
    manager_wake(self, berth_now(self->plugin));
    if (!pool || !g_str_equal(types_of(pool, arena), call->detail)) return;
    berth_amounts shape = {0};
    berth_provider_result outcome = *result;
    const char *unknown = result->verdict == BERTH_PROVIDER_OK ? find_shape(pool, result, arena, &shape) : NULL;
    if (unknown)
        outcome = (berth_provider_result){
            .verdict = BERTH_PROVIDER_NOT_FOUND,
            .message = berth_format(arena, "%s has no %s", source_of_pool(self, pool)->provider->name, unknown)};
    problem_note(self, &memo->problem, "describe the instance types", &outcome);
    if (memo->problem) {
        memo->ask_at = manager_retry_time(self, ++memo->shape_failures);
        return;
    }
    memo->shape_failures = 0;
    g_free(memo->types);
    memo->types = g_steal_pointer(&call->detail);
    report(self, pool, overridden(&shape, &pool->capacity, arena));
}

void pools_describe(manager *self) {
    berth_arena *arena = berth_scratch(self->plugin);
    berth_pool_spec_list pools = held_pools(self);
    for (uint32_t i = 0; i < pools.count; i++) {
        const berth_pool_spec *pool = pools.items[i];
        const berth_pool_status *status = berth_find_pool_status(self->state, pool->name);
        pool_memo *memo = pool_memo_of(self, pool->name);
        const char *types = types_of(pool, arena);
        berth_provider *provider = memo->last_source->provider;
        if (provider && !memo->asking && g_strcmp0(memo->types, types) && manager_is_due(self, memo->ask_at)) {
            memo->asking = true;
            errand *call = errand_new(self, pool->name, types);
            if (pool->instance_types.count && provider->describe)
                provider->describe(provider, &pool->instance_types, on_types, call);
            else
                on_types(call, &(berth_provider_result){0});
        }
        bool has_news = memo->types || problem_of(self, pool->name);
        if (has_news && !memo->reporting && g_strcmp0(status ? status->problem : NULL, problem_of(self, pool->name)))
            report(self, pool, (berth_amounts){0});
    }
}

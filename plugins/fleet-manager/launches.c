/* Sends the stored launches to their providers and tells the ledger what came of them. A launch that may have been sent
 * before is first looked for by its tag, and is only ever repeated with the same token and body. */
#include "manager.h"

/* A block's slots come back within minutes, and are paid for while they are empty. */
#define BLOCK_PAUSE_DIVISOR 10
/* Throttling of a repeat says nothing of the first try. But the provider may be replaying that try's answer, for ever.
 */
#define DOUBTED_THROTTLES 4

static const berth_launch *find_launch(const manager *self, const char *token) {
    berth_launch_list launches = held_launches(self);
    for (uint32_t i = 0; i < launches.count; i++)
        if (g_str_equal(launches.items[i]->token, token)) return launches.items[i];
    return NULL;
}

static launch_memo *launch_memo_of(manager *self, const char *token) {
    return memo_of(self->launches, token, sizeof(launch_memo));
}

static bool is_older(const manager *self, const berth_launch *launch, berth_time span) {
    return berth_now(self->plugin) >= berth_add(launch->time, span);
}

static void try_later(manager *self, const char *token) {
    launch_memo *memo = launch_memo_of(self, token);
    memo->busy = false;
    memo->send_at = manager_retry_time(self, ++memo->failures);
    manager_wake(self, memo->send_at);
}

static void on_ended(berth_plugin *plugin G_GNUC_UNUSED, const void *reply G_GNUC_UNUSED, const berth_error *refusal,
                     void *context) {
    g_autoptr(errand) call = context;
    if (refusal) try_later(call->self, call->key);
}

static berth_time pause_after(const manager *self, const berth_pool_spec *pool, berth_provider_verdict verdict) {
    if (!pool || verdict == BERTH_PROVIDER_OK || verdict == BERTH_PROVIDER_THROTTLED) return 0;
    if (verdict != BERTH_PROVIDER_SOLD_OUT) return self->settings.error_pause;
    return MAX(1, self->settings.capacity_pause / (pool->block ? BLOCK_PAUSE_DIVISOR : 1));
}

/* Instances beyond the launch's nodes, which an override can cause, are left to be collected as orphans. */
static void end(manager *self, const berth_launch *launch, const berth_provider_result *result) {
    berth_request_launch_end answer = {
        .token = launch->token,
        .code = result->code,
        .message = result->message,
        .sold_out = result->verdict == BERTH_PROVIDER_SOLD_OUT,
        .pause = pause_after(self, berth_find_pool(self->state, launch->pool), result->verdict)};
    for (uint32_t i = 0; i < MIN(result->machines.count, launch->nodes.count); i++)
        *BERTH_ADD(berth_scratch(self->plugin), answer.instances) =
            (berth_instance){.node = launch->nodes.items[i],
                             .phase = BERTH_INSTANCE_PHASE_BOOTING,
                             .id = result->machines.items[i].id,
                             .type = result->machines.items[i].type};
    pool_memo *pool = pool_memo_of(self, launch->pool);
    g_clear_pointer(&pool->launch_problem, g_free);
    if (answer.instances.count) pool->launch_failures = 0;
    if (answer.instances.count < launch->nodes.count && !answer.pause) {
        berth_time retry = manager_retry_time(self, ++pool->launch_failures);
        pool->launch_at = MAX(pool->launch_at, retry);
    }
    if (answer.pause && !berth_simulation(self->plugin))
        berth_log_at(self->plugin, BERTH_LOG_WARNING, "pool %s is paused for %s: %s: %s", launch->pool,
                     berth_duration_text(berth_scratch(self->plugin), answer.pause),
                     answer.code ? answer.code : "the launch failed", answer.message ? answer.message : "no answer");
    berth_request(self->plugin, BERTH_REQUEST_LAUNCH_END, &answer, on_ended, errand_new(self, launch->token, NULL));
}

static void keep_open(manager *self, const berth_launch *launch, const berth_provider_result *result) {
    problem_note(self, &pool_memo_of(self, launch->pool)->launch_problem, "launch", result);
    manager_wake(self, berth_now(self->plugin));
    try_later(self, launch->token);
}

/* Its jobs cannot wait for ever. Whatever it did launch is then an orphan. */
static void go_unanswered(manager *self, const berth_launch *launch, const berth_provider_result *result) {
    const berth_pool_spec *pool = berth_find_pool(self->state, launch->pool);
    if (is_older(self, launch, MAX(self->settings.missing_grace, pool ? pool->boot_timeout : 0)))
        end(self, launch, result);
    else
        keep_open(self, launch, result);
}

static void on_launched(void *context, const berth_provider_result *result) {
    g_autoptr(errand) call = context;
    manager *self = call->self;
    const berth_launch *launch = self->stopping ? NULL : find_launch(self, call->key);
    if (!launch) return;
    launch_memo *memo = launch_memo_of(self, launch->token);
    bool is_repeat = !memo->is_fresh;
    memo->is_fresh = false;
    if (result->verdict == BERTH_PROVIDER_NO_ANSWER)
        go_unanswered(self, launch, result);
    else if (result->verdict == BERTH_PROVIDER_THROTTLED && is_repeat && memo->throttles++ < DOUBTED_THROTTLES)
        try_later(self, launch->token);
    else
        end(self, launch, result);
}

/* A young launch may be listed only in part, and its token still holds. For an old one it is the other way round. */
static void on_looked(void *context, const berth_provider_result *result) {
    g_autoptr(errand) call = context;
    manager *self = call->self;
    const berth_launch *launch = self->stopping ? NULL : find_launch(self, call->key);
    if (!launch) return;
    berth_provider *provider = source_of_launch(self, launch)->provider;
    bool is_old = is_older(self, launch, self->settings.missing_grace);
    if (result->verdict == BERTH_PROVIDER_OK && result->machines.count >= (is_old ? 1 : launch->nodes.count))
        end(self, launch, result);
    else if (!provider || (result->verdict != BERTH_PROVIDER_OK && is_old))
        go_unanswered(self, launch, result);
    else
        provider->launch(provider, launch->body, on_launched, g_steal_pointer(&call));
}

void launches_send(manager *self) {
    berth_launch_list launches = held_launches(self);
    for (uint32_t i = 0; i < launches.count; i++) {
        const berth_launch *launch = launches.items[i];
        launch_memo *memo = launch_memo_of(self, launch->token);
        berth_provider *provider = source_of_launch(self, launch)->provider;
        if (!provider || memo->busy || !manager_is_due(self, memo->send_at)) continue;
        memo->busy = true;
        berth_label tags[] = {{BERTH_TAG_OWNER, self->owner}, {BERTH_TAG_LAUNCH, launch->token}};
        errand *call = errand_new(self, launch->token, NULL);
        if (memo->is_fresh)
            provider->launch(provider, launch->body, on_launched, call);
        else
            provider->list(provider, &(berth_labels){tags, G_N_ELEMENTS(tags), 0}, on_looked, call);
    }
}

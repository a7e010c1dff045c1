/* The plugin's life, and when it makes a pass. Events and answers only ask for one, so a burst costs a single pass. */
#include "manager.h"

#include <berth/memos.h>

#define LONGEST_BACKOFF ((berth_time)5 * 60 * 1000)

void manager_wake(manager *self, berth_time time) {
    if (time >= self->due || self->stopping) return;
    self->due = time;
    berth_wake_at(self->plugin, time);
}

bool manager_is_due(manager *self, berth_time time) {
    if (time <= berth_now(self->plugin)) return true;
    manager_wake(self, time);
    return false;
}

berth_time manager_retry_time(const manager *self, int failures) {
    berth_time wait = berth_multiply(self->settings.backoff, (berth_time)1 << CLAMP(failures - 1, 0, 30));
    return berth_now(self->plugin) + MIN(wait, LONGEST_BACKOFF);
}

static int pass(berth_plugin *plugin, berth_error *err G_GNUC_UNUSED) {
    manager *self = berth_data(plugin);
    self->state = berth_replica(plugin);
    self->due = BERTH_NEVER;
    sources_open(self);
    pools_describe(self);
    launches_send(self);
    gangs_tend(self);
    demand_plan(self);
    release_unwanted(self);
    g_autoptr(GList) sources = g_hash_table_get_values(self->sources);
    for (const GList *each = sources; each; each = each->next) {
        source *from = each->data;
        if (!from->provider) continue;
        release_terminate(from);
        watch_poll(from);
        if (from->provider->step && from->provider->step(from->provider)) manager_wake(self, berth_now(plugin));
    }
    return 0;
}

static int synced(berth_plugin *plugin, berth_error *err) {
    manager *self = berth_data(plugin);
    self->state = berth_replica(plugin);
    owner_keep(self);
    const berth_pool_spec_list pools = held_pools(self);
    for (uint32_t i = 0; i < pools.count; i++) berth_must_reconcile(plugin, pools.items[i]->name);
    return pass(plugin, err);
}

static int on_change(berth_plugin *plugin, const void *event G_GNUC_UNUSED, berth_error *err G_GNUC_UNUSED) {
    manager_wake(berth_data(plugin), berth_now(plugin));
    return 0;
}

static int on_instance(berth_plugin *plugin, const berth_event_instance_changed *event, berth_error *err) {
    manager *self = berth_data(plugin);
    const berth_instance *instance = event->instance;
    if (instance->phase == BERTH_INSTANCE_PHASE_READY && instance->pool)
        pool_memo_of(self, instance->pool)->boot_failures = 0;
    if (instance->phase == BERTH_INSTANCE_PHASE_OFF && instance->id)
        g_hash_table_remove(source_of(self, instance)->machines, instance->id);
    return on_change(plugin, event, err);
}

/* The ledger forgets a pool's size when its types change, even if they have changed back before the next pass. */
static int on_pool(berth_plugin *plugin, const berth_event_pool_changed *event, berth_error *err) {
    if (!event->status->capacity.count)
        g_clear_pointer(&pool_memo_of(berth_data(plugin), event->status->pool)->types, g_free);
    return on_change(plugin, event, err);
}

static int on_launch_ended(berth_plugin *plugin, const berth_event_launch_ended *event, berth_error *err) {
    g_hash_table_remove(((manager *)berth_data(plugin))->launches, event->token);
    return on_change(plugin, event, err);
}

static GHashTable *memos_new(GDestroyNotify free_memo) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_memo);
}

static int check(berth_plugin *plugin, berth_error *err) {
    return settings_read(plugin, &(settings){0}, err) ? -1 : berth_provider_check(plugin, err);
}

static void stop(berth_plugin *plugin) {
    manager *self = berth_data(plugin);
    self->stopping = true;
    g_hash_table_destroy(self->sources);
    g_hash_table_destroy(self->pools);
    g_hash_table_destroy(self->launches);
    g_hash_table_destroy(self->gangs);
    g_free(self->owner);
    g_free(self);
}

static int start(berth_plugin *plugin, berth_error *err) {
    settings read;
    if (settings_read(plugin, &read, err) || berth_provider_check(plugin, err)) return -1;
    char *owner = owner_load(plugin, err);
    if (!owner) return -1;
    manager *self = g_new(manager, 1);
    *self = (manager){.plugin = plugin,
                      .state = berth_replica(plugin),
                      .settings = read,
                      .owner = owner,
                      .sources = memos_new(source_free),
                      .pools = memos_new(pool_memo_free),
                      .launches = memos_new(g_free),
                      .gangs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, gang_free),
                      .started = berth_now(plugin),
                      .due = BERTH_NEVER};
    berth_set_data(plugin, self);
    /* A region says that EC2 will be needed, before any pool is known. */
    const char *problem = berth_setting(plugin, "region", NULL) ? source_of_pool(self, NULL)->problem : NULL;
    if (!problem) return 0;
    berth_fail(err, "%s", problem);
    stop(plugin);
    return -1;
}

BERTH_PLUGIN(.name = "fleet-manager", .provides = BERTH_PROVIDES_MACHINES | BERTH_PROVIDES_SIMULATION,
             .kind = BERTH_PLUGIN_KIND_ACTS, .splits = true, .check = check, .start = start, .stop = stop,
             .synced = synced, .wake = pass,
             .settings = BERTH_SETTINGS("region", "poll_interval", "capacity_pause", "error_pause", "gang_timeout",
                                        "orphan_grace", "missing_grace", "backoff", "request_timeout", "drain_timeout",
                                        "owner"),
             .handlers = BERTH_HANDLERS(BERTH_ON(event_instance_changed, on_instance),
                                        BERTH_ON(event_launch_ended, on_launch_ended),
                                        {BERTH_EVENT_LAUNCH_PLANNED, on_change}, BERTH_ON(event_pool_changed, on_pool),
                                        {BERTH_EVENT_JOB_MOVED, on_change}, {BERTH_EVENT_BLOCK_CHANGED, on_change},
                                        {BERTH_EVENT_NODE_CHANGED, on_change}, {BERTH_EVENT_CONFIG_APPLIED, on_change},
                                        {BERTH_EVENT_CONFIG_DELETED, on_change}, {BERTH_EVENT_JOB_ADMITTED, on_change},
                                        {BERTH_EVENT_JOB_REQUEUED, on_change}, {BERTH_EVENT_JOB_FINISHED, on_change},
                                        {BERTH_EVENT_JOB_UNCLAIMED, on_change}));

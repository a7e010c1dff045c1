/* Follows the blocks of the pools, and tells the ledger each one's phase. The ledger warns and evicts.
 * A phase changes on time from the last known view, and never waits for a provider. */
#include "window.h"

#include <berth/fleet.h>
#include <berth/plugin.h>
#include <glib.h>

/* Lives until the plugin stops, since a call about it may be under way when its last pool goes. */
typedef struct {
    berth_plugin *plugin;
    char *id;
    berth_provider *provider; /* NULL if it cannot be opened */
    berth_pool_spec pool;     /* a block and a script, which are all that a question needs */
    berth_block view;         /* without an id until there is something to report */
    berth_arena *arena;       /* the view's text */
    berth_time asked, answered;
    bool wanted, asking, unreported;
    bool warned_unknown, warned_problem;
} tracker;

typedef struct {
    berth_provider_options options;
    GHashTable *providers; /* by key */
    GHashTable *trackers;  /* by id */
    leads ahead;
    berth_time poll_interval;
    bool stopping;
} follower;

static void free_tracker(void *data) {
    tracker *block = data;
    berth_arena_free(block->arena);
    g_free(block->id);
    g_free(block);
}

static const char *name_of(const tracker *block) { return block->provider ? block->provider->name : "its provider"; }

static void take_reservation(tracker *block, const berth_provided_reservation *answer) {
    const follower *all = berth_data(block->plugin);
    berth_arena_clear(block->arena);
    block->view = answer ? window_of(answer, block->view.phase, &all->ahead, block->arena)
                         : (berth_block){.phase = BERTH_BLOCK_PHASE_UNUSABLE, .state = "unknown"};
    if (block->warned_problem) berth_log(block->plugin, "%s answers about block %s again", name_of(block), block->id);
    if (!answer && !block->warned_unknown)
        berth_log_at(block->plugin, BERTH_LOG_WARNING, "%s does not know block %s, so it counts as no capacity",
                     name_of(block), block->id);
    block->warned_unknown = !answer;
    block->warned_problem = false;
}

/* The first cause is kept, or an outage whose wording varies would be an event at every poll. */
static void take_failure(tracker *block, const berth_provider_result *result) {
    if (block->warned_problem) return;
    block->warned_problem = true;
    block->view.problem = berth_format(block->arena, "%s%s%s", result->code ? result->code : "no answer",
                                       result->message ? ": " : "", result->message ? result->message : "");
    berth_log_at(block->plugin, BERTH_LOG_WARNING, "%s cannot be asked about block %s, so %s: %s", name_of(block),
                 block->id, block->view.state ? "the last known view is kept" : "it is not used", block->view.problem);
}

static void on_answer(void *context, const berth_provider_result *result) {
    tracker *block = context;
    if (((const follower *)berth_data(block->plugin))->stopping) return;
    if (result->verdict == BERTH_PROVIDER_OK || result->verdict == BERTH_PROVIDER_NOT_FOUND)
        take_reservation(block, result->reservation);
    else
        take_failure(block, result);
    block->view.id = block->id;
    block->asking = false;
    block->answered = berth_now(block->plugin);
    block->unreported = true;
    berth_wake_at(block->plugin, block->answered);
}

/* These two return when they are next due. A report that is lost with the connection is repeated by `synced`. */
static berth_time report_if_due(const follower *all, tracker *block, berth_time now) {
    if (!block->view.id) return BERTH_NEVER;
    berth_block_phase phase = window_phase(&block->view, &all->ahead, now);
    if (phase != block->view.phase || block->unreported) {
        block->view.phase = phase;
        block->unreported = false;
        berth_request(block->plugin, BERTH_REQUEST_BLOCK_REPORT, &(berth_request_block_report){.block = &block->view},
                      NULL, NULL);
    }
    return window_next_change(&block->view, &all->ahead, now);
}

static berth_time ask_if_due(const follower *all, tracker *block, berth_time now) {
    if (block->asking || !block->provider) return BERTH_NEVER;
    berth_time due = MIN(berth_add(block->answered, all->poll_interval),
                         window_next_question(&block->view, &all->ahead, block->asked));
    if (block->asked && due > now) return due;
    block->asking = true;
    block->asked = now;
    block->provider->reservation(block->provider, &block->pool, on_answer, block);
    return BERTH_NEVER;
}

static int wake(berth_plugin *self, berth_error *err G_GNUC_UNUSED) {
    const follower *all = berth_data(self);
    berth_time now = berth_now(self), next = BERTH_NEVER;
    GHashTableIter each;
    g_hash_table_iter_init(&each, all->trackers);
    for (void *data = NULL; g_hash_table_iter_next(&each, NULL, &data);) {
        tracker *block = data;
        if (!block->wanted) continue;
        berth_time change = report_if_due(all, block, now), question = ask_if_due(all, block, now);
        next = MIN(next, MIN(change, question));
    }
    g_hash_table_iter_init(&each, all->providers);
    for (berth_provider *provider = NULL; g_hash_table_iter_next(&each, NULL, (void **)&provider);)
        if (provider->step && provider->step(provider)) next = now;
    berth_wake_at(self, next);
    return 0;
}

static tracker *track(berth_plugin *self, const char *id) {
    const follower *all = berth_data(self);
    tracker *block = g_hash_table_lookup(all->trackers, id);
    if (block) return block;
    block = g_new(tracker, 1);
    *block = (tracker){.plugin = self, .id = g_strdup(id), .arena = berth_arena_new()};
    g_hash_table_insert(all->trackers, block->id, block);
    const berth_request_block_report known = {.block = (berth_block *)berth_find_block(berth_replica(self), id)};
    if (known.block)
        block->view =
            *((berth_request_block_report *)berth_copy(block->arena, BERTH_REQUEST_BLOCK_REPORT, &known))->block;
    return block;
}

static void assign_provider(follower *all, tracker *block, const berth_pool_spec *pool) {
    const char *key = berth_provider_key(block->plugin, pool);
    berth_error err;
    block->pool = (berth_pool_spec){.block = block->id, .script = g_intern_string(pool->script)};
    if ((block->provider = g_hash_table_lookup(all->providers, key))) return;
    if ((block->provider = berth_provider_open(block->plugin, key, &all->options, &err))) {
        g_hash_table_insert(all->providers, g_strdup(key), block->provider);
    } else {
        take_failure(block, &(berth_provider_result){.message = err.message});
        block->view.id = block->id;
    }
}

static int synced(berth_plugin *self, berth_error *err) {
    follower *all = berth_data(self);
    GHashTableIter each;
    g_hash_table_iter_init(&each, all->trackers);
    for (void *data = NULL; g_hash_table_iter_next(&each, NULL, &data);) ((tracker *)data)->wanted = false;
    berth_pool_spec_list pools = berth_all_pools(berth_replica(self), berth_scratch(self));
    /* A machine still ends with its block when no pool names that any more. */
    berth_instance_list machines = berth_all_instances(berth_replica(self), berth_scratch(self));
    for (uint32_t i = 0; i < machines.count; i++)
        if (machines.items[i]->terms) BERTH_PUSH(berth_scratch(self), pools, machines.items[i]->terms->pool);
    for (uint32_t i = 0; i < pools.count; i++) {
        if (!pools.items[i]->block || !berth_holds(self, pools.items[i]->block)) continue;
        tracker *block = track(self, pools.items[i]->block);
        if (!block->wanted) assign_provider(all, block, pools.items[i]);
        block->wanted = block->unreported = true;
    }
    return wake(self, err);
}

static int on_config(berth_plugin *self, const void *event G_GNUC_UNUSED, berth_error *err) {
    return synced(self, err);
}

static int on_instance(berth_plugin *self, const berth_event_instance_changed *event, berth_error *err) {
    const berth_launch_terms *terms = event->instance->terms;
    return terms && terms->pool->block ? synced(self, err) : 0;
}

static int read_settings(const berth_plugin *self, follower *all, berth_error *err) {
    berth_provider_options *options = &all->options;
    if (berth_setting_duration(self, "poll_interval", "1m", &all->poll_interval, err) ||
        berth_setting_duration(self, "termination_lead", "30m", &options->termination_lead, err) ||
        berth_setting_duration(self, "drain_lead", "10m", &all->ahead.drain, err) ||
        berth_setting_duration(self, "warning_lead", "10m", &all->ahead.warning, err) ||
        berth_setting_duration(self, "backoff", "0", &options->first_backoff, err) ||
        berth_setting_duration(self, "request_timeout", "0", &options->timeout, err))
        return -1;
    const char *aware = berth_setting(self, "aware", "true");
    all->ahead.ignored = g_str_equal(aware, "false");
    if (!all->ahead.ignored && !g_str_equal(aware, "true"))
        return berth_fail(err, "setting \"aware\" must be true or false, not \"%s\"", aware);
    return all->poll_interval ? 0 : berth_fail(err, "setting \"poll_interval\" must be more than 0");
}

static int check(berth_plugin *self, berth_error *err) {
    return read_settings(self, &(follower){0}, err) ? -1 : berth_provider_check(self, err);
}

static void close_provider(void *provider) { ((berth_provider *)provider)->close(provider); }

static int start(berth_plugin *self, berth_error *err) {
    follower all = {0};
    if (read_settings(self, &all, err) || berth_provider_check(self, err)) return -1;
    all.providers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_provider);
    all.trackers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_tracker);
    berth_set_data(self, g_memdup2(&all, sizeof all));
    return 0;
}

static void stop(berth_plugin *self) {
    follower *all = berth_data(self);
    all->stopping = true;
    g_hash_table_destroy(all->providers);
    g_hash_table_destroy(all->trackers);
    g_free(all);
}

BERTH_PLUGIN(.name = "capacity-blocks", .provides = BERTH_PROVIDES_BLOCKS | BERTH_PROVIDES_SIMULATION,
             .kind = BERTH_PLUGIN_KIND_ACTS, .splits = true,
             .settings = BERTH_SETTINGS("region", "poll_interval", "termination_lead", "drain_lead", "warning_lead",
                                        "backoff", "request_timeout", "aware"),
             .check = check, .start = start, .stop = stop, .synced = synced, .wake = wake,
             .handlers = BERTH_HANDLERS(BERTH_ON(event_instance_changed, on_instance),
                                        {BERTH_EVENT_CONFIG_APPLIED, on_config},
                                        {BERTH_EVENT_CONFIG_DELETED, on_config}));

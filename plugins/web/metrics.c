/* What /metrics reports. No label names a job, a user or a node, so the number of series follows the configuration and
 * not the load. A series whose labels are from a fixed list is there even at 0, so that an alert can rely on it. */
#include "web.h"

enum { MS_PER_SECOND = 1000, SECONDS_PER_HOUR = 3600 };

static double whole(const char *resource, berth_amount amount) {
    return (double)amount / (double)berth_resource_scale(resource);
}

static void add_status(exposition *out, const berth_reply_status *status) {
    exposition_add(out, "berth_build_info", WORDS("version", status->version), 1, "The version of the host.");
    exposition_add(out, "berth_events_total", NULL, (double)status->seq, "Events recorded.");
    exposition_add(out, "berth_rounds_total", NULL, (double)status->rounds, "Rounds run.");
    exposition_add(out, "berth_disk_full", NULL, status->disk_full, "Whether the journal's disk is full.");
}

/* A cohort counts what lies below it, so it has families of its own, and a sum over any family is meaningful. */
static void add_queue(exposition *out, const berth_queue_view *queue) {
#define FAMILY(name) (queue->cohort ? "berth_cohort_" name : "berth_queue_" name)
    const char *kind = queue->cohort ? "cohort" : "queue";
    const char *const *labels = WORDS(kind, queue->name);
    exposition_add(out, FAMILY("pending_jobs"), labels, (double)queue->pending, "Jobs that wait.");
    exposition_add(out, FAMILY("running_jobs"), labels, (double)queue->running, "Jobs that hold quota.");
    if (!queue->cohort) exposition_add(out, "berth_queue_active", labels, !queue->inactive, "Whether it admits jobs.");
    for (uint32_t i = 0; i < queue->quotas.count; i++) {
        const berth_quota_view *q = queue->quotas.items[i];
        const char *const *slot = WORDS(kind, queue->name, "flavor", q->flavor, "resource", q->resource);
        exposition_add(out, FAMILY("quota"), slot, whole(q->resource, q->quota), "What it owns.");
        exposition_add(out, FAMILY("used"), slot, whole(q->resource, q->used), "What is charged to it.");
        exposition_add(out, FAMILY("borrowed"), slot, whole(q->resource, q->borrowed), "Use beyond the quota.");
    }
#undef FAMILY
}

static void add_wait(exposition *out, const berth_state *state, const berth_queue_sample *sample) {
    if (!berth_find_queue(state, sample->queue)) return; /* It is a cohort's. */
    exposition_add(out, "berth_queue_longest_wait_seconds", WORDS("queue", sample->queue),
                   (double)sample->longest_wait / MS_PER_SECOND, "The age of the oldest job in line.");
}

static void add_amounts(exposition *out, const char *name, const char *state, const berth_amounts *amounts,
                        const char *help) {
    for (uint32_t i = 0; i < amounts->count; i++) {
        const berth_named_amount *each = &amounts->items[i];
        exposition_add(out, name, WORDS("state", state, "resource", each->name), whole(each->name, each->value), help);
    }
}

static void add_nodes(exposition *out, const berth_node_tally *tally) {
    exposition_add(out, "berth_nodes", WORDS("state", tally->state), (double)tally->nodes, "Nodes.");
    add_amounts(out, "berth_nodes_capacity", tally->state, &tally->capacity, "What nodes have.");
    add_amounts(out, "berth_nodes_used", tally->state, &tally->used, "What admitted jobs use on nodes.");
}

static void add_pool(exposition *out, const berth_pool_view *pool) {
    const berth_named_amount phases[] = {
        {"starting", pool->starting}, {"ready", pool->ready}, {"terminating", pool->terminating}};
    for (size_t i = 0; i < G_N_ELEMENTS(phases); i++)
        exposition_add(out, "berth_pool_machines", WORDS("pool", pool->name, "phase", phases[i].name),
                       (double)phases[i].value, "Machines of the pool.");
    exposition_add(out, "berth_pool_active", WORDS("pool", pool->name), !pool->obstacle,
                   "Whether it may launch machines.");
    exposition_add(out, "berth_pool_paused", WORDS("pool", pool->name), pool->paused_until != 0,
                   "Whether it is paused after a failure.");
    exposition_add(out, "berth_pool_unreachable", WORDS("pool", pool->name), pool->problem != NULL,
                   "Whether its provider cannot be asked.");
}

static void add_block(exposition *out, const berth_block_view *block) {
    const char *const *labels = WORDS("block", block->id);
    exposition_add(out, "berth_block_machines", labels, (double)block->size, "Machines that the block holds.");
    exposition_add(out, "berth_block_busy_machines", labels, (double)block->busy, "Those of them that have jobs.");
    if (!block->end) return;
    exposition_add(out, "berth_block_start_timestamp_seconds", labels, (double)block->start / MS_PER_SECOND,
                   "When the block starts.");
    exposition_add(out, "berth_block_end_timestamp_seconds", labels, (double)block->end / MS_PER_SECOND,
                   "When the block ends.");
}

static void add_usage(exposition *out, const berth_reply_usage *usage) {
    for (uint32_t i = 0; i < usage->accounts.count; i++) {
        const berth_account *account = usage->accounts.items[i];
        const char *const *labels = WORDS("queue", account->queue, "flavor", account->flavor);
        exposition_add(out, "berth_queue_gpu_seconds_total", labels, account->gpu_hours * SECONDS_PER_HOUR,
                       "GPU time used.");
        exposition_add(out, "berth_queue_cpu_seconds_total", labels, account->cpu_hours * SECONDS_PER_HOUR,
                       "CPU time used.");
        /* No counter: a lower price lowers it for running jobs, which Prometheus would take for a reset. */
        exposition_add(out, "berth_queue_cost", labels, account->cost, "The price of what jobs have used.");
    }
    for (uint32_t i = 0; i < usage->bills.count; i++) {
        const berth_bill *bill = usage->bills.items[i];
        exposition_add(out, "berth_pool_cost_total", WORDS("pool", bill->pool), bill->cost,
                       "The price of the pool's machines.");
    }
}

/* The labels are the first columns of `berth budgets`. */
static void add_budget(exposition *out, const berth_budget_view *budget, berth_arena *arena) {
    const char *const *labels =
        WORDS("owner", berth_format(arena, "%s/%s", budget->is_cohort ? "cohort" : "queue", budget->owner), "period",
              budget->grant ? berth_format(arena, "grant/%s", budget->grant) : "month", "unit",
              budget->unit == BERTH_BUDGET_UNIT_COST ? "cost" : "gpu-hours");
    exposition_add(out, "berth_budget_amount", labels, budget->amount, "How much the budget is.");
    exposition_add(out, "berth_budget_left", labels, budget->left, "What is neither spent nor held.");
    exposition_add(out, "berth_budget_exhausted", labels, budget->standing == BERTH_BUDGET_STANDING_EXHAUSTED,
                   "Whether it is spent, or stops jobs.");
}

static void add_plugin(exposition *out, const berth_plugin_view *plugin) {
    const char *const *words = WORDS("starting", "standby", "shadow", "ok", "failing", "silent", "unknown", "absent");
    for (; *words; words++)
        exposition_add(out, "berth_plugins", WORDS("plugin", plugin->name, "health", *words),
                       g_str_equal(plugin->health, *words), "Copies of the plugin.");
}

static void add_stage(exposition *out, const berth_stage_latency *stage) {
    exposition_histogram(out, "berth_stage_latency_seconds", WORDS("stage", stage->stage), &stage->bounds_us,
                         &stage->counts, stage->sum_us, "How long a stage takes to answer.");
}

/* These requests have no filter, and so cannot be refused. */
static const void *query(berth_plugin *self, berth_topic topic, const void *request, berth_time now) {
    berth_error err;
    const void *reply = berth_query(berth_replica(self), topic, request, now, berth_scratch(self), &err);
    if (!reply) g_error("%s", err.message);
    return reply;
}

const char *metrics_text(berth_plugin *self, const berth_reply_status *status, const berth_reply_plugins *plugins,
                         berth_time now, berth_arena *arena) {
    const berth_reply_queues *queues = query(self, BERTH_REQUEST_QUEUE_LIST, &(berth_request_queue_list){0}, now);
    const berth_reply_nodes *nodes = query(self, BERTH_REQUEST_NODE_LIST, &(berth_request_node_list){.limit = 1}, now);
    const berth_reply_fleet *fleet =
        query(self, BERTH_REQUEST_FLEET_LIST, &(berth_request_fleet_list){.brief = true}, now);
    const berth_reply_budgets *budgets = query(self, BERTH_REQUEST_BUDGET_LIST, &(berth_request_budget_list){0}, now);
    const berth_reply_samples *waits = query(self, BERTH_REQUEST_QUEUE_SAMPLE, &(berth_request_queue_sample){0}, now);
    exposition *out = exposition_new(arena);
    add_status(out, status);
    for (uint32_t i = 0; i < queues->queues.count; i++) add_queue(out, queues->queues.items[i]);
    for (uint32_t i = 0; i < waits->samples.count; i++) add_wait(out, berth_replica(self), waits->samples.items[i]);
    for (uint32_t i = 0; i < nodes->tallies.count; i++) add_nodes(out, nodes->tallies.items[i]);
    for (uint32_t i = 0; i < fleet->pools.count; i++) add_pool(out, fleet->pools.items[i]);
    for (uint32_t i = 0; i < fleet->blocks.count; i++) add_block(out, fleet->blocks.items[i]);
    for (uint32_t i = 0; i < budgets->budgets.count; i++) add_budget(out, budgets->budgets.items[i], arena);
    for (uint32_t i = 0; i < plugins->plugins.count; i++) add_plugin(out, plugins->plugins.items[i]);
    for (uint32_t i = 0; i < plugins->stages.count; i++) add_stage(out, plugins->stages.items[i]);
    add_usage(out, query(self, BERTH_REQUEST_USAGE_READ, &(berth_request_usage_read){0}, now));
    return exposition_end(out);
}

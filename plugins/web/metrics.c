/* The host's replies in Prometheus's text format. Samples with equal labels are summed, so no series appears twice.
 * No label names a job, a user or a node: the number of series follows the configuration, not the load. */
#include "web.h"

#include "model/codec.h"

typedef struct {
    const char *help;
    GTree *samples; /* from labels, as they are written, to a double */
} family;

struct metrics {
    berth_arena *arena;
    GTree *families; /* by name */
};

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static int by_text(const void *a, const void *b) { return strcmp(a, b); }

metrics *metrics_new(void) {
    metrics *self = g_new(metrics, 1);
    *self = (metrics){.arena = berth_arena_new(), .families = g_tree_new(by_text)};
    return self;
}

/* `pairs` alternates names and values. */
static const char *label_text(metrics *self, const char *const *pairs) {
    if (!pairs) return "";
    g_autoptr(GString) text = g_string_new(NULL);
    for (; *pairs; pairs += 2) {
        g_string_append_printf(text, "%s%s=\"", text->len ? "," : "", pairs[0]);
        g_autofree char *value = g_utf8_make_valid(pairs[1] ? pairs[1] : "", -1);
        for (const char *c = value; *c; c++) {
            if (strchr("\\\"\n", *c)) g_string_append_c(text, '\\');
            g_string_append_c(text, *c == '\n' ? 'n' : *c);
        }
        g_string_append_c(text, '"');
    }
    return berth_format(self->arena, "{%s}", text->str);
}

static void add(metrics *self, const char *name, const char *const *pairs, double value, const char *help) {
    family *group = g_tree_lookup(self->families, name);
    if (!group) {
        group = berth_alloc(self->arena, sizeof *group);
        *group = (family){.help = help, .samples = g_tree_new(by_text)};
        g_tree_insert(self->families, (char *)name, group);
    }
    const char *labels = label_text(self, pairs);
    double *sum = g_tree_lookup(group->samples, labels);
    if (!sum) g_tree_insert(group->samples, (char *)labels, sum = berth_alloc(self->arena, sizeof *sum));
    *sum += value;
}

static double whole(const char *resource, berth_amount amount) {
    return (double)amount / (double)berth_resource_scale(resource);
}

static void add_status(metrics *self, const berth_reply_status *status) {
    add(self, "build_info", LABELS("version", status->version), 1, "The version of the host.");
    add(self, "events_total", NULL, (double)status->seq, "Events recorded.");
    add(self, "rounds_total", NULL, (double)status->rounds, "Rounds run.");
}

static void add_queue(metrics *self, const berth_queue_view *queue) {
    const char *kind = queue->cohort ? "cohort" : "queue";
    const char *const *labels = LABELS("queue", queue->name, "kind", kind);
    add(self, "queue_pending_jobs", labels, (double)queue->pending, "Jobs that wait.");
    add(self, "queue_running_jobs", labels, (double)queue->running, "Jobs that hold quota.");
    for (uint32_t i = 0; i < queue->quotas.count; i++) {
        const berth_quota_view *q = queue->quotas.items[i];
        const char *const *slot =
            LABELS("queue", queue->name, "kind", kind, "flavor", q->flavor, "resource", q->resource);
        add(self, "queue_quota", slot, whole(q->resource, q->quota), "What the queue owns.");
        add(self, "queue_used", slot, whole(q->resource, q->used), "What is charged to the queue.");
        add(self, "queue_borrowed", slot, whole(q->resource, q->borrowed), "Use beyond the quota.");
    }
}

static void add_amounts(metrics *self, const char *name, const char *state, const berth_amounts *amounts,
                        const char *help) {
    for (uint32_t i = 0; i < amounts->count; i++) {
        const berth_named_amount *each = &amounts->items[i];
        add(self, name, LABELS("state", state, "resource", each->name), whole(each->name, each->value), help);
    }
}

static void add_node(metrics *self, const berth_node_view *node) {
    bool off = node->instance && node->instance->phase == BERTH_INSTANCE_PHASE_OFF;
    const char *state = off ? "off" : codec_words_node_state[node->state];
    add(self, "nodes", LABELS("state", state), 1, "Nodes.");
    add_amounts(self, "nodes_capacity", state, &node->capacity, "What nodes have.");
    add_amounts(self, "nodes_used", state, &node->used, "What admitted jobs use on nodes.");
}

static void add_fleet(metrics *self, const berth_reply_fleet *fleet) {
    for (uint32_t i = 0; i < fleet->pools.count; i++) {
        const berth_pool_view *pool = fleet->pools.items[i];
        const berth_named_amount phases[] = {
            {"starting", pool->starting}, {"ready", pool->ready}, {"terminating", pool->terminating}};
        for (size_t j = 0; j < G_N_ELEMENTS(phases); j++)
            add(self, "pool_machines", LABELS("pool", pool->name, "phase", phases[j].name), (double)phases[j].value,
                "Machines of the pool.");
    }
    for (uint32_t i = 0; i < fleet->blocks.count; i++) {
        const berth_block_view *block = fleet->blocks.items[i];
        const char *const *labels = LABELS("block", block->id);
        add(self, "block_machines", labels, (double)block->size, "Machines that the block holds.");
        add(self, "block_busy_machines", labels, (double)block->busy, "Machines of the block that have jobs.");
        add(self, "block_end_timestamp_seconds", labels, (double)block->end / 1000, "When the block ends.");
    }
}

static void add_usage(metrics *self, const berth_reply_usage *usage) {
    for (uint32_t i = 0; i < usage->accounts.count; i++) {
        const berth_account *account = usage->accounts.items[i];
        const char *const *labels = LABELS("queue", account->queue, "flavor", account->flavor);
        add(self, "queue_gpu_seconds_total", labels, account->gpu_hours * 3600, "GPU time used.");
        add(self, "queue_cpu_seconds_total", labels, account->cpu_hours * 3600, "CPU time used.");
        add(self, "queue_cost_total", labels, account->cost, "The price of what jobs used.");
    }
    for (uint32_t i = 0; i < usage->bills.count; i++) {
        const berth_bill *bill = usage->bills.items[i];
        add(self, "pool_cost_total", LABELS("pool", bill->pool), bill->cost, "The price of the pool's machines.");
    }
}

static void add_plugin(metrics *self, const berth_plugin_view *plugin) {
    add(self, "plugins", LABELS("plugin", plugin->name, "health", plugin->health), 1, "Copies of the plugin.");
}

void metrics_add(metrics *self, berth_topic request, const void *reply) {
    const berth_reply_queues *queues = reply;
    const berth_reply_nodes *nodes = reply;
    const berth_reply_plugins *plugins = reply;
    switch (request) {
    case BERTH_REQUEST_HOST_STATUS: add_status(self, reply); break;
    case BERTH_REQUEST_FLEET_LIST: add_fleet(self, reply); break;
    case BERTH_REQUEST_USAGE_READ: add_usage(self, reply); break;
    case BERTH_REQUEST_QUEUE_LIST:
        for (uint32_t i = 0; i < queues->queues.count; i++) add_queue(self, queues->queues.items[i]);
        break;
    case BERTH_REQUEST_NODE_LIST:
        for (uint32_t i = 0; i < nodes->nodes.count; i++) add_node(self, nodes->nodes.items[i]);
        break;
    case BERTH_REQUEST_PLUGIN_LIST:
        for (uint32_t i = 0; i < plugins->plugins.count; i++) add_plugin(self, plugins->plugins.items[i]);
        break;
    default: g_assert_not_reached();
    }
}

static gboolean write_family(void *name, void *value, void *text) {
    const family *group = value;
    g_string_append_printf(text, "# HELP berth_%s %s\n# TYPE berth_%s %s\n", (char *)name, group->help, (char *)name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
    for (GTreeNode *at = g_tree_node_first(group->samples); at; at = g_tree_node_next(at)) {
        char digits[G_ASCII_DTOSTR_BUF_SIZE];
        g_string_append_printf(text, "berth_%s%s %s\n", (char *)name, (char *)g_tree_node_key(at),
                               g_ascii_formatd(digits, sizeof digits, "%.15g", *(double *)g_tree_node_value(at)));
    }
    return FALSE;
}

char *metrics_text(const metrics *self) {
    GString *text = g_string_new(NULL);
    g_tree_foreach(self->families, write_family, text);
    return g_string_free(text, FALSE);
}

void metrics_free(metrics *self) {
    for (GTreeNode *at = g_tree_node_first(self->families); at; at = g_tree_node_next(at))
        g_tree_destroy(((family *)g_tree_node_value(at))->samples);
    g_tree_destroy(self->families);
    berth_arena_free(self->arena);
    g_free(self);
}

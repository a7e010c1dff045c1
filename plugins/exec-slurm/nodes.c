/* Lists Slurm's nodes at each poll, and reports those that belong to no pool when they have changed.
 * A listing that fails changes nothing. */
#include "nodes.h"

#include <inttypes.h>

enum { COMPLAINT_INTERVAL = 10 * 60 * 1000 };

static void complain(executor *self, const char *text) {
    struct slurm_nodes *nodes = self->nodes;
    if (berth_now(self->plugin) >= nodes->complaints_expire) {
        g_hash_table_remove_all(nodes->complaints);
        nodes->complaints_expire = berth_now(self->plugin) + COMPLAINT_INTERVAL;
    }
    if (g_hash_table_add(nodes->complaints, g_strdup(text))) berth_log_at(self->plugin, BERTH_LOG_WARNING, "%s", text);
}

static void on_controlled(berth_plugin *plugin, const command_result *result, void *context) {
    if (result->failure)
        complain(berth_data(plugin),
                 berth_format(berth_scratch(plugin), "cannot %s: %s", (const char *)context, result->failure));
}

void nodes_control(executor *self, const char *const *argv) {
    commands_run(self->commands, &(command){.argv = argv}, on_controlled, g_strjoinv(" ", (char **)argv + 1), g_free);
}

const char *nodes_join(const executor *self, const berth_strings *names) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < names->count; i++) g_string_append_printf(text, "%s%s", i ? "," : "", names->items[i]);
    return berth_format(berth_scratch(self->plugin), "%s", text->str);
}

/* Slurm rounds a job's request up, so its allocations less Berth's own figures would not be the foreign jobs'. They
 * are measured while Berth has had no job on the node for a whole poll, and otherwise can only shrink. */
static void measure_foreign(slurm_node *node, const slurm_node *before, const berth_node *ours) {
    node->had_jobs = ours && berth_node_jobs(ours)->count;
    if (!node->had_jobs && !(before && before->had_jobs))
        node->foreign = node->allocated;
    else if (before)
        node->foreign = (node_amounts){.cpu = MIN(before->foreign.cpu, node->allocated.cpu),
                                       .memory = MIN(before->foreign.memory, node->allocated.memory),
                                       .gpu = MIN(before->foreign.gpu, node->allocated.gpu)};
}

static berth_node_state state_of(const slurm_node *node, const berth_node *ours) {
    if (node->flags & NODE_DOWN) return BERTH_NODE_STATE_LOST;
    if (node->flags & (NODE_DRAIN | NODE_INVALID | NODE_MAINTENANCE) || !node->partitions.count)
        return BERTH_NODE_STATE_DRAINED;
    if (node->flags & NODE_UNKNOWN) return ours ? berth_node_config(ours)->state : BERTH_NODE_STATE_DRAINED;
    return node->flags & NODE_SILENT && !(node->flags & NODE_POWERING_UP) ? BERTH_NODE_STATE_DRAINED
                                                                          : BERTH_NODE_STATE_READY;
}

static void describe(const executor *self, const slurm_node *node, berth_node_spec *spec) {
    berth_arena *scratch = berth_scratch(self->plugin);
    *spec = (berth_node_spec){.name = node->name,
                              .labels = node->labels,
                              .state = state_of(node, berth_find_node(berth_replica(self->plugin), node->name))};
    BERTH_PUSH(scratch, spec->capacity, (berth_named_amount){"cpu", MAX(0, node->total.cpu - node->foreign.cpu)});
    BERTH_PUSH(scratch, spec->capacity,
               (berth_named_amount){"memory", MAX(0, node->total.memory - node->foreign.memory)});
    if (node->total.gpu > node->foreign.gpu)
        BERTH_PUSH(scratch, spec->capacity,
                   (berth_named_amount){self->config.gpu, node->total.gpu - node->foreign.gpu});
}

static char *checksum_of(const berth_request_node_report *report) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < report->nodes.count; i++) {
        const berth_node_spec *node = report->nodes.items[i];
        g_string_append_printf(text, "\n%s %d", node->name, (int)node->state);
        for (uint32_t k = 0; k < node->capacity.count; k++)
            g_string_append_printf(text, " %" PRId64, node->capacity.items[k].value);
        for (uint32_t k = 0; k < node->labels.count; k++)
            g_string_append_printf(text, ",%s=%s", node->labels.items[k].name, node->labels.items[k].value);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}

static void on_reported(berth_plugin *plugin, const void *reply, const berth_error *refusal, void *context) {
    executor *self = context;
    const berth_reply_done *done = reply;
    for (uint32_t i = 0; done && i < done->warnings.count; i++)
        berth_log_at(plugin, BERTH_LOG_WARNING, "%s", done->warnings.items[i]);
    if (refusal) {
        g_clear_pointer(&self->nodes->reported, g_free);
        if (!g_str_equal(refusal->code, "unavailable"))
            complain(self, berth_format(berth_scratch(plugin), "Slurm's nodes were refused: %s", refusal->message));
    } else if (!self->nodes_known) {
        self->nodes_known = true;
        poll_by(self, berth_now(plugin));
    }
}

static void report_fixed_nodes(executor *self) {
    const node_listing *listing = &self->nodes->listing;
    berth_pool_spec_list pools = cloud_pools(self);
    berth_request_node_report report = {0};
    for (uint32_t i = 0; i < listing->all.count; i++) {
        const slurm_node *node = listing->all.items[i];
        const berth_node *known = berth_find_node(berth_replica(self->plugin), node->name);
        if (known && berth_node_pool(known)) continue;
        if (!(node->flags & NODE_FUTURE) && !berth_label_of(&node->labels, CREATED_FEATURE) &&
            !cloud_pool_of(&pools, node->name))
            describe(self, node, BERTH_ADD(berth_scratch(self->plugin), report.nodes));
    }
    g_autofree char *last = self->nodes->reported;
    self->nodes->reported = checksum_of(&report);
    if (!self->nodes_known || g_strcmp0(last, self->nodes->reported))
        berth_request(self->plugin, BERTH_REQUEST_NODE_REPORT, &report, on_reported, self);
}

static void on_listed(berth_plugin *plugin, const command_result *result, void *context) {
    executor *self = context;
    berth_error err;
    json_t *document = command_json(result, "nodes", &err);
    if (!document) {
        complain(self, berth_format(berth_scratch(plugin), "Slurm's nodes are kept as last seen: %s", err.message));
        return;
    }
    node_listing listing = listing_read(json_object_get(document, "nodes"));
    json_decref(document);
    for (uint32_t i = 0; i < listing.all.count; i++) {
        slurm_node *node = listing.all.items[i];
        measure_foreign(node, g_hash_table_lookup(self->nodes->listing.by_name, node->name),
                        berth_find_node(berth_replica(plugin), node->name));
    }
    listing_free(&self->nodes->listing);
    self->nodes->listing = listing;
    report_fixed_nodes(self);
    cloud_tend(self);
    reservations_tend(self);
}

void nodes_tend(executor *self) {
    commands_run(self->commands, &(command){.argv = ARGV("sinfo", "--all", "--json")}, on_listed, self, NULL);
}

static bool has_all(const node_listing *listing, const char *partition, const berth_strings *names) {
    for (uint32_t i = 0; i < names->count; i++) {
        const slurm_node *node = g_hash_table_lookup(listing->by_name, names->items[i]);
        bool found = false;
        for (uint32_t k = 0; node && k < node->partitions.count; k++)
            found |= g_str_equal(node->partitions.items[k], partition);
        if (!found) return false;
    }
    return true;
}

const char *nodes_partition(const executor *self, const berth_strings *names, const char *preferred) {
    const node_listing *listing = &self->nodes->listing;
    if (preferred && has_all(listing, preferred, names)) return preferred;
    const slurm_node *first = names->count ? g_hash_table_lookup(listing->by_name, names->items[0]) : NULL;
    for (uint32_t i = 0; first && i < first->partitions.count; i++)
        if (has_all(listing, first->partitions.items[i], names)) return first->partitions.items[i];
    return NULL;
}

int nodes_start(executor *self, berth_error *err G_GNUC_UNUSED) {
    self->nodes = g_new(struct slurm_nodes, 1);
    *self->nodes = (struct slurm_nodes){.listing = listing_read(NULL),
                                        .reserved = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                                        .complaints = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return 0;
}

void nodes_stop(executor *self) {
    listing_free(&self->nodes->listing);
    g_hash_table_destroy(self->nodes->reserved);
    g_hash_table_destroy(self->nodes->complaints);
    g_free(self->nodes->reported);
    g_clear_pointer(&self->nodes, g_free);
}

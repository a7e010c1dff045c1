/* Lists Slurm's nodes at each poll, and reports those that belong to no pool when they have changed.
 * A listing that fails changes nothing. */
#include "nodes.h"
#include "jobs.h"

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

static berth_node_state state_of(const slurm_node *node, const berth_node *ours) {
    if (node->flags & NODE_DOWN) return BERTH_NODE_STATE_LOST;
    if (node->flags & (NODE_DRAIN | NODE_INVALID | NODE_MAINTENANCE) || !node->partitions.count)
        return BERTH_NODE_STATE_DRAINED;
    if (node->flags & NODE_UNKNOWN) return ours ? berth_node_config(ours)->state : BERTH_NODE_STATE_DRAINED;
    return node->flags & NODE_SILENT && !(node->flags & NODE_POWERING_UP) ? BERTH_NODE_STATE_DRAINED
                                                                          : BERTH_NODE_STATE_READY;
}

/* Slurm starts no job that would run into a reservation. The minutes are rounded down the more, the more there are,
 * so that the node's description seldom changes. A job from `berth submit` tolerates no taint, so there is none while
 * no other job needs it. */
static void describe_reservation(const executor *self, const slurm_node *node, berth_time longest,
                                 berth_node_spec *spec) {
    berth_arena *scratch = berth_scratch(self->plugin);
    const berth_time left = MAX(0, node->reserved_from - berth_now(self->plugin));
    if (!node->reservation || left > berth_add(longest, 60000)) return;
    int64_t unit = 1;
    while (left / 60000 / unit > 64) unit *= 2;
    *BERTH_ADD(scratch, spec->taints) =
        (berth_taint){.key = RESERVED_TAINT,
                      .value = berth_format(scratch, "%" PRId64, left / 60000 / unit * unit),
                      .effect = "NoSchedule"};
    if (!left) BERTH_PUSH(scratch, spec->labels, (berth_label){RESERVATION_LABEL, node->reservation});
}

static void describe(const executor *self, const slurm_node *node, berth_time longest, berth_node_spec *spec) {
    berth_arena *scratch = berth_scratch(self->plugin);
    *spec = (berth_node_spec){.name = node->name,
                              .state = state_of(node, berth_find_node(berth_replica(self->plugin), node->name))};
    for (uint32_t i = 0; i < node->labels.count; i++) BERTH_PUSH(scratch, spec->labels, node->labels.items[i]);
    BERTH_PUSH(scratch, spec->labels, (berth_label){FIXED_LABEL, "true"});
    for (uint32_t i = 0; i < node->partitions.count; i++)
        BERTH_PUSH(scratch, spec->labels,
                   (berth_label){berth_format(scratch, PARTITION_LABEL "%s", node->partitions.items[i]), "true"});
    describe_reservation(self, node, longest, spec);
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
        if (node->taints.count) g_string_append_printf(text, " !%s", node->taints.items[0]->value);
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

void nodes_report(executor *self, berth_time longest) {
    const node_listing *listing = &self->nodes->listing;
    if (!self->nodes->listed || !self->nodes->partitions.count) return;
    berth_request_node_report report = {0};
    reservations_mark(self);
    for (uint32_t i = 0; i < listing->all.count; i++)
        if (listing->all.items[i]->is_fixed && !(listing->all.items[i]->flags & NODE_FUTURE))
            describe(self, listing->all.items[i], longest, BERTH_ADD(berth_scratch(self->plugin), report.nodes));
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
        jobs_tend(self);
        return;
    }
    node_listing listing = listing_read(json_object_get(document, "nodes"));
    json_decref(document);
    const berth_pool_spec_list pools = cloud_pools(self);
    for (uint32_t i = 0; i < listing.all.count; i++) {
        slurm_node *node = listing.all.items[i];
        const berth_node *ours = berth_find_node(berth_replica(plugin), node->name);
        node->had_jobs = ours && berth_node_jobs(ours)->count;
        node->is_fixed = !(ours && berth_node_pool(ours)) && !berth_label_of(&node->labels, CREATED_FEATURE) &&
                         !cloud_pool_of(&pools, node->name);
    }
    listing_free(&self->nodes->listing);
    self->nodes->listing = listing;
    self->nodes->listed = true;
    cloud_tend(self);
    partitions_read(self);
}

/* From 23.02 on, sinfo's JSON is a summary. */
void nodes_tend(executor *self) {
    const char *const *old = ARGV("sinfo", "--all", "--json"), *const *current =
                                                                   ARGV("scontrol", "--all", "show", "nodes", "--json");
    commands_run(self->commands, &(command){.argv = self->release < 2302 ? old : current}, on_listed, self, NULL);
}

int nodes_start(executor *self, berth_error *err G_GNUC_UNUSED) {
    self->nodes = g_new(struct slurm_nodes, 1);
    *self->nodes = (struct slurm_nodes){.listing = listing_read(NULL),
                                        .partition_arena = berth_arena_new(),
                                        .reservation_arena = berth_arena_new(),
                                        .reserved = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                                        .complaints = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return 0;
}

void nodes_stop(executor *self) {
    listing_free(&self->nodes->listing);
    g_hash_table_destroy(self->nodes->reserved);
    g_hash_table_destroy(self->nodes->complaints);
    berth_arena_free(self->nodes->partition_arena);
    berth_arena_free(self->nodes->reservation_arena);
    g_free(self->nodes->reported);
    g_clear_pointer(&self->nodes, g_free);
}

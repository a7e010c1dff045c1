/* The ledger's side of nodes: checking their descriptions and changing their states. */
#include "host/ledger/rules.h"

enum { MAX_NODE_RESOURCES = 64, MAX_DEVICES = 4096 };

static int check_capacity(const berth_node_spec *node, berth_error *err) {
    const char *gpu = NULL;
    if (!*node->name) return berth_fail(err, "has an empty name");
    if (node->capacity.count > MAX_NODE_RESOURCES)
        return berth_fail_as(err, "limit", "has more than %d resources", MAX_NODE_RESOURCES);
    for (uint32_t i = 0; i < node->capacity.count; i++) {
        const berth_named_amount *each = &node->capacity.items[i];
        if (!each->value || !berth_resource_is_gpu(each->name)) continue;
        if (gpu) return berth_fail(err, "has both %s and %s, but a node can have one kind of GPU", gpu, each->name);
        if (each->value % BERTH_DEVICE) return berth_fail(err, "has a fraction of a GPU");
        if (each->value / BERTH_DEVICE > MAX_DEVICES)
            return berth_fail_as(err, "limit", "has more than %d GPUs", MAX_DEVICES);
        if (node->device_ids.count && node->device_ids.count != each->value / BERTH_DEVICE)
            return berth_fail(err, "must have as many device ids as GPUs");
        gpu = each->name;
    }
    return 0;
}

int nodes_check(const berth_node_spec_list *nodes, berth_error *err) {
    for (uint32_t i = 0; i < nodes->count; i++) {
        const berth_node_spec *node = nodes->items[i];
        if (check_capacity(node, err)) return source_blame_object(node->source, "node", node->name, err);
    }
    return 0;
}

static const berth_node *lost_node_of(const berth_job *job) {
    for (uint32_t i = 0; i < job->grant->place_count; i++)
        if (berth_node_status(job->grant->places[i].node) == BERTH_NODE_STATE_LOST) return job->grant->places[i].node;
    return NULL;
}

static void evict_stranded(ledger *self, const berth_job *job) {
    ledger_evict(self, job, "NodeLost", NULL,
                 berth_format(self->scratch, "evicted because node %s was lost", lost_node_of(job)->name));
}

static bool has_lost_node(const berth_job *job, G_GNUC_UNUSED const void *unused) { return lost_node_of(job); }

void ledger_vacate(ledger *self) {
    if (!g_hash_table_size(self->state->nodes.by_name)) return;
    const berth_jobs stranded = ledger_admitted(self, has_lost_node, NULL);
    for (uint32_t i = 0; i < stranded.count; i++) evict_stranded(self, stranded.items[i]);
}

void ledger_vacate_nodes(ledger *self, const berth_strings *names) {
    berth_integers ids = {0};
    for (uint32_t i = 0; i < names->count; i++) {
        const berth_node *node = g_hash_table_lookup(self->state->nodes.by_name, names->items[i]);
        for (uint32_t k = 0; node && berth_node_status(node) == BERTH_NODE_STATE_LOST && k < node->jobs.count; k++)
            BERTH_PUSH(self->scratch, ids, node->jobs.items[k]->id);
    }
    integers_sort(ids.items, ids.count);
    for (uint32_t i = 0; i < ids.count; i++) evict_stranded(self, berth_find_job(self->state, ids.items[i]));
}

int ledger_change_nodes(ledger *self, const berth_request_node_change *request, berth_error *err) {
    const char *reason = request->reason && *request->reason ? request->reason : NULL;
    if (reason && request->state == BERTH_NODE_STATE_READY) return berth_fail(err, "a ready node keeps no reason");
    if (reason && strlen(reason) > MOST_REASON_BYTES)
        return berth_fail_as(err, "limit", "the reason is longer than %d bytes", MOST_REASON_BYTES);
    berth_strings changed = {0};
    for (uint32_t i = 0; i < request->nodes.count; i++) {
        const berth_node *node = berth_find_node(self->state, request->nodes.items[i]);
        if (!node)
            return berth_fail_as(err, "not-found", "there is no node \"%s\" (nodes: %s)", request->nodes.items[i],
                                 ledger_known(self, BERTH_OBJECT_KIND_NODE));
        if (request->state < node->spec->state)
            return berth_fail_as(err, "conflict",
                                 "node \"%s\" is described as %s; apply a description that says otherwise", node->name,
                                 codec_words_node_state[node->spec->state]);
        if (node->out_of_reach && request->state == BERTH_NODE_STATE_READY)
            return berth_fail_as(err, "conflict", "%s", ledger_unreached_nodes(self));
        if (node->marked != request->state || (reason && g_strcmp0(reason, node->reason)))
            BERTH_PUSH(self->scratch, changed, node->name);
    }
    if (request->state == BERTH_NODE_STATE_READY) ledger_lift_drains(self, &request->nodes);
    if (!changed.count) return 0;
    EMIT(self, node_changed, .nodes = changed, .state = request->state, .reason = reason);
    ledger_vacate_nodes(self, &changed);
    return 0;
}

/* Reports the cluster's own Nodes, each less what foreign pods ask of it. */
#include "nodes_view.h"

#include <berth/fleet.h>

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const berth_node_spec *const *)a)->name, (*(const berth_node_spec *const *)b)->name);
}

/* Without the resources that it has none of, since a Node may list several kinds of GPU at 0. */
static berth_node_spec *working_copy(const kube_nodes *self, const known_node *known, berth_arena *arena) {
    const berth_node_spec *spec = known->spec;
    berth_node_spec *copy = berth_alloc(arena, sizeof *copy);
    *copy = (berth_node_spec){.name = spec->name, .labels = spec->labels, .taints = spec->taints, .state = spec->state};
    if (spec->state == BERTH_NODE_STATE_LOST && !node_is_lost(self, known)) copy->state = BERTH_NODE_STATE_DRAINED;
    for (uint32_t i = 0; i < spec->capacity.count; i++)
        if (spec->capacity.items[i].value) BERTH_PUSH(arena, copy->capacity, spec->capacity.items[i]);
    return copy;
}

static berth_node_spec_list own_nodes(const kube_nodes *self, berth_arena *arena) {
    berth_instance_list instances = berth_all_instances(berth_replica(self->plugin), arena);
    g_autoptr(GHashTable) machines = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < instances.count; i++)
        if (instances.items[i]->id) g_hash_table_add(machines, (char *)instances.items[i]->id);
    berth_node_spec_list specs = {0};
    GHashTableIter each;
    void *value = NULL;
    for (g_hash_table_iter_init(&each, self->nodes); g_hash_table_iter_next(&each, NULL, &value);) {
        const known_node *known = value;
        if (known->spec && !known->is_marked && !(known->instance && g_hash_table_contains(machines, known->instance)))
            BERTH_PUSH(arena, specs, working_copy(self, known, arena));
    }
    if (specs.count) qsort(specs.items, specs.count, sizeof(berth_node_spec *), compare_names);
    return specs;
}

static void subtract(berth_amounts *capacity, const GArray *requests) {
    for (guint i = 0; i < requests->len; i++) {
        const berth_named_amount *request = &g_array_index(requests, berth_named_amount, i);
        berth_amount *left = (berth_amount *)berth_amount_of(capacity, request->name);
        if (left) *left = MAX(0, *left - request->value);
    }
}

static void allow_for_foreign_pods(const kube_nodes *self, const berth_node_spec_list *specs) {
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < specs->count; i++)
        g_hash_table_insert(by_name, (char *)specs->items[i]->name, specs->items[i]);
    GHashTableIter each;
    void *value = NULL;
    for (g_hash_table_iter_init(&each, self->pods); g_hash_table_iter_next(&each, NULL, &value);) {
        const known_pod *pod = value;
        berth_node_spec *spec = g_hash_table_lookup(by_name, pod->node);
        if (spec && pod_is_foreign(self, pod)) subtract(&spec->capacity, pod->requests);
    }
}

static char *digest_of(const berth_node_spec_list *specs) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < specs->count; i++) {
        const berth_node_spec *spec = specs->items[i];
        g_string_append_printf(text, "\n%s %d", spec->name, spec->state);
        for (uint32_t k = 0; k < spec->labels.count; k++)
            g_string_append_printf(text, " %s=%s", spec->labels.items[k].name, spec->labels.items[k].value);
        for (uint32_t k = 0; k < spec->capacity.count; k++)
            g_string_append_printf(text, " %s:%" G_GINT64_FORMAT, spec->capacity.items[k].name,
                                   spec->capacity.items[k].value);
        for (uint32_t k = 0; k < spec->taints.count; k++) {
            const berth_taint *taint = spec->taints.items[k];
            g_string_append_printf(text, " %s,%s,%s", taint->key, taint->value ? taint->value : "",
                                   taint->effect ? taint->effect : "");
        }
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}

/* "unavailable" is followed by `synced` or by `stop`. */
static void on_reported(berth_plugin *plugin, const void *reply, const berth_error *refusal, void *context) {
    if (refusal && g_str_equal(refusal->code, "unavailable")) return;
    kube_nodes *self = context;
    if (refusal) {
        berth_log_at(plugin, BERTH_LOG_WARNING, "the report of Nodes was refused: %s", refusal->message);
        return;
    }
    const berth_strings *warnings = &((const berth_reply_done *)reply)->warnings;
    for (uint32_t i = 0; i < warnings->count; i++) berth_log_at(plugin, BERTH_LOG_WARNING, "%s", warnings->items[i]);
    if (self->is_reported) return;
    self->is_reported = true;
    self->hooks.reported(self->hooks.context);
}

void nodes_report(kube_nodes *self) {
    berth_node_spec_list specs = own_nodes(self, berth_scratch(self->plugin));
    allow_for_foreign_pods(self, &specs);
    g_autofree char *before = self->told;
    self->told = digest_of(&specs);
    if (g_strcmp0(before, self->told) != 0)
        berth_request(self->plugin, BERTH_REQUEST_NODE_REPORT, &(berth_request_node_report){.nodes = specs},
                      on_reported, self);
}

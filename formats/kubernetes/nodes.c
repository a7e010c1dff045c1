/* Reads a Node, as a cluster reports it. Only a Ready condition can make it lost: one written by hand has none. */
#include "formats/kubernetes/kubernetes.h"

static berth_node_state read_state(reader *r, const manifest *m) {
    if (manifest_find(r, node_get(r, m->status, "conditions"), "type", "Ready") &&
        !manifest_condition(r, m, "Ready", true))
        return BERTH_NODE_STATE_LOST;
    bool cordoned = node_boolean(r, node_get(r, m->spec, "unschedulable"), false);
    return cordoned ? BERTH_NODE_STATE_DRAINED : BERTH_NODE_STATE_READY;
}

static berth_amounts read_capacity(reader *r, const manifest *m) {
    nodes entries = node_entries(r, node_get(r, m->status, "allocatable"));
    if (!entries.count) entries = node_entries(r, node_get(r, m->status, "capacity"));
    if (!entries.count) node_warn(r, m->root, "it has no status.allocatable, so it has no room for pods");
    berth_amounts capacity = {0};
    NODE_EACH(r, entry, entries) {
        const char *resource = node_resource(r, entry, entry->key);
        BERTH_PUSH(r->arena, capacity, (berth_named_amount){resource, node_amount(r, entry, resource)});
    }
    return capacity;
}

void manifest_read_node(reader *r, const manifest *m) {
    node_warn_unknown(
        r, m->spec,
        WORDS("taints", "unschedulable", "podCIDR", "podCIDRs", "providerID", "externalID", "configSource"));
    berth_node_spec *machine = berth_alloc(r->arena, sizeof *machine);
    machine->name = m->id.name;
    machine->source = node_source(r, m->root);
    machine->labels = node_labels(r, node_get(r, m->metadata, "labels"));
    machine->taints = manifest_taints(r, node_get(r, m->spec, "taints"));
    machine->capacity = read_capacity(r, m);
    machine->state = read_state(r, m);
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_NODE, machine);
}

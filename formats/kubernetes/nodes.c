/* Reads a Node, as a cluster reports it. Only a Ready condition can make it lost: one written by hand has none. */
#include "formats/kubernetes/kinds.h"

static berth_node_state read_state(reader *r, const manifest *m) {
    if (manifest_find(r, datum_get(r, m->status, "conditions"), "type", "Ready") &&
        !manifest_condition(r, m, "Ready", true))
        return BERTH_NODE_STATE_LOST;
    bool cordoned = datum_boolean(r, datum_get(r, m->spec, "unschedulable"), false);
    return cordoned ? BERTH_NODE_STATE_DRAINED : BERTH_NODE_STATE_READY;
}

static berth_amounts read_capacity(reader *r, const manifest *m) {
    datum_list entries = datum_entries(r, datum_get(r, m->status, "allocatable"));
    if (!entries.count) entries = datum_entries(r, datum_get(r, m->status, "capacity"));
    if (!entries.count) datum_warn(r, m->root, "it has no status.allocatable, so it has no room for pods");
    berth_amounts capacity = {0};
    DATUM_EACH(r, entry, entries) {
        const char *resource = datum_resource(r, entry, entry->key);
        BERTH_PUSH(r->arena, capacity, (berth_named_amount){resource, datum_amount(r, entry, resource)});
    }
    return capacity;
}

/* A node's devices are of one kind. The most numerous is taken for them, since another is mostly built into the CPU. */
static void keep_one_kind_of_gpu(reader *r, const manifest *m, berth_amounts *capacity) {
    const berth_named_amount *kept = NULL;
    berth_named_amount *const end = capacity->items + capacity->count;
    for (const berth_named_amount *each = capacity->items; each < end; each++) {
        if (!berth_resource_is_gpu(each->name)) continue;
        if (!kept || each->value > kept->value ||
            (each->value == kept->value && g_str_equal(each->name, "nvidia.com/gpu")))
            kept = each;
    }
    for (berth_named_amount *each = capacity->items; kept && each < end; each++) {
        if (each == kept || !each->value || !berth_resource_is_gpu(each->name)) continue;
        datum_warn(r, m->root, "its %s is not used: a node has one kind of GPU, which here is %s", each->name,
                   kept->name);
        each->value = 0;
    }
}

berth_node_spec *manifest_node(reader *r, const manifest *m) {
    datum_warn_unknown(
        r, m->spec,
        WORDS("taints", "unschedulable", "podCIDR", "podCIDRs", "providerID", "externalID", "configSource"));
    berth_node_spec *machine = berth_alloc(r->arena, sizeof *machine);
    machine->name = m->id.name;
    machine->source = datum_source(r, m->root);
    machine->labels = datum_labels(r, datum_get(r, m->metadata, "labels"));
    machine->taints = manifest_taints(r, datum_get(r, m->spec, "taints"));
    machine->capacity = read_capacity(r, m);
    if (machine->capacity.count) keep_one_kind_of_gpu(r, m, &machine->capacity);
    machine->state = read_state(r, m);
    return machine;
}

void manifest_read_node(reader *r, const manifest *m) {
    catalog_define(r, &m->id, BERTH_OBJECT_KIND_NODE, manifest_node(r, m));
}

/* A node that names its flavors carries their labels too, so that a selector which chooses the flavor also matches the
 * node. They are added last, since a later file may define the flavor. */
#include "formats/input/catalog.h"

#include <glib.h>
#include <string.h>

enum { MAX_NODES_MIB = 256 };

static int inherit_labels(berth_arena *arena, berth_node_spec *machine, const berth_flavor *flavor, berth_error *err) {
    for (uint32_t i = 0; i < flavor->labels.count; i++) {
        berth_label label = flavor->labels.items[i];
        const char *own = berth_label_of(&machine->labels, label.name);
        if (!own)
            BERTH_PUSH(arena, machine->labels, label);
        else if (!g_str_equal(own, label.value))
            return berth_fail(err, "%s: node \"%s\" has the label %s=%s, but its flavor \"%s\" has %s=%s",
                              machine->source, machine->name, label.name, own, flavor->name, label.name, label.value);
    }
    if (machine->labels.count <= INPUT_MAX_LABELS) return 0;
    return berth_fail(err, "%s: node \"%s\" has more than %d labels with those of its flavors", machine->source,
                      machine->name, INPUT_MAX_LABELS);
}

/* With an allowance for what frames it in a message. */
static size_t text_size(const char *text) { return text ? strlen(text) + 8 : 0; }

static size_t lists_size(const berth_node_spec *machine) {
    size_t size = 0;
    for (uint32_t i = 0; i < machine->labels.count; i++)
        size += text_size(machine->labels.items[i].name) + text_size(machine->labels.items[i].value);
    for (uint32_t i = 0; i < machine->taints.count; i++) {
        const berth_taint *taint = machine->taints.items[i];
        size += text_size(taint->key) + text_size(taint->value) + text_size(taint->effect);
    }
    for (uint32_t i = 0; i < machine->capacity.count; i++) size += text_size(machine->capacity.items[i].name);
    for (uint32_t i = 0; i < machine->flavors.count; i++) size += text_size(machine->flavors.items[i]);
    for (uint32_t i = 0; i < machine->device_ids.count; i++) size += text_size(machine->device_ids.items[i]);
    return size;
}

int catalog_finish_nodes(input *in, berth_error *err) {
    g_autoptr(GHashTable) flavors = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < in->config.flavors.count; i++)
        g_hash_table_insert(flavors, (char *)in->config.flavors.items[i]->name, in->config.flavors.items[i]);
    size_t each = 0, total = 0;
    for (uint32_t i = 0; i < in->config.nodes.count; i++) {
        berth_node_spec *machine = in->config.nodes.items[i];
        const berth_node_spec *before = i ? in->config.nodes.items[i - 1] : NULL;
        const bool of_one_entry = before && before->source == machine->source;
        if (of_one_entry) machine->labels = before->labels;
        machine->labels.capacity = 0; /* the list is shared until it grows */
        for (uint32_t k = 0; !of_one_entry && k < machine->flavors.count; k++)
            if (inherit_labels(in->arena, machine, g_hash_table_lookup(flavors, machine->flavors.items[k]), err))
                return -1;
        if (!of_one_entry) each = lists_size(machine);
        total += each;
        if (total > (size_t)MAX_NODES_MIB << 20)
            return berth_fail(err, "%s: the nodes, written out one by one, take more than the limit of %d MiB",
                              machine->source, MAX_NODES_MIB);
    }
    return 0;
}

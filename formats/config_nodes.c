/* Reads the nodes of berth.cfg. A node that names its flavors carries their labels too, so that a selector which
 * chooses the flavor also matches the node; those are added last, since a later file may define the flavor. */
#include "formats/config.h"

#include "formats/manifests.h"

enum { MAX_NODES = 100000 };

static void add_flavor(reader *r, const node *value, berth_node_spec *machine) {
    const char *flavor = node_name(r, value, "");
    for (uint32_t i = 0; i < machine->flavors.count; i++)
        if (g_str_equal(machine->flavors.items[i], flavor))
            node_fail(r, value, "flavor \"%s\" is listed twice", flavor);
    catalog_require(r, value, BERTH_OBJECT_KIND_FLAVOR, flavor);
    BERTH_PUSH(r->arena, machine->flavors, flavor);
}

static void read_flavors(reader *r, const node *entry, berth_node_spec *machine) {
    const node *one = node_get(r, entry, "flavor"), *several = node_get(r, entry, "flavors");
    if (one && several) node_fail(r, one, "\"flavor\" cannot be given beside \"flavors\"; move it inside");
    if (one) add_flavor(r, one, machine);
    NODE_EACH(r, item, node_items_up_to(r, several, MANIFEST_MAX_ENTRIES)) { add_flavor(r, item, machine); }
}

static berth_strings read_device_ids(reader *r, const node *list) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    berth_strings ids = node_strings(r, list);
    for (uint32_t i = 0; i < ids.count; i++)
        if (!g_hash_table_add(seen, (char *)ids.items[i]))
            node_fail(r, list, "device_ids: \"%.64s\" is listed twice", ids.items[i]);
    return ids;
}

void config_read_node(reader *r, const node *entry) {
    identity id = config_begin_entry(
        r, entry, "node", WORDS("name", "count", "capacity", "flavor", "flavors", "labels", "taints", "device_ids"));
    berth_node_spec pattern = {.name = id.name, .source = node_source(r, entry)};
    pattern.capacity = config_amounts(r, node_need(r, entry, "capacity"));
    pattern.labels = config_labels(r, node_get(r, entry, "labels"));
    pattern.taints = config_taints(r, node_get(r, entry, "taints"));
    pattern.device_ids = read_device_ids(r, node_get(r, entry, "device_ids"));
    read_flavors(r, entry, &pattern);
    const node *numbered = node_get(r, entry, "count");
    int64_t count = node_integer(r, numbered, 1, MAX_NODES, 1);
    if (r->in->config.nodes.count + count > MAX_NODES) node_fail(r, entry, "more than %d nodes in all", MAX_NODES);
    for (int i = 1; i <= count && !r->failed; i++) {
        berth_node_spec *machine = berth_alloc(r->arena, sizeof *machine);
        *machine = pattern;
        if (numbered) id.name = machine->name = berth_format(r->arena, "%s-%d", pattern.name, i);
        r->subject = berth_format(r->arena, "node \"%s\"", id.name);
        catalog_define(r, &id, BERTH_OBJECT_KIND_NODE, machine);
    }
}

static int inherit_labels(berth_arena *arena, berth_node_spec *machine, const berth_flavor *flavor, berth_error *err) {
    machine->labels.capacity = 0; /* the nodes of one entry share their list until it grows */
    for (uint32_t i = 0; i < flavor->labels.count; i++) {
        berth_label label = flavor->labels.items[i];
        const char *own = berth_label_of(&machine->labels, label.name);
        if (!own)
            BERTH_PUSH(arena, machine->labels, label);
        else if (!g_str_equal(own, label.value))
            return berth_fail(err, "%s: node \"%s\" has the label %s=%s, but its flavor \"%s\" has %s=%s",
                              machine->source, machine->name, label.name, own, flavor->name, label.name, label.value);
    }
    return 0;
}

int config_label_nodes(input *in, berth_error *err) {
    g_autoptr(GHashTable) flavors = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < in->config.flavors.count; i++)
        g_hash_table_insert(flavors, (char *)in->config.flavors.items[i]->name, in->config.flavors.items[i]);
    for (uint32_t i = 0; i < in->config.nodes.count; i++) {
        berth_node_spec *machine = in->config.nodes.items[i];
        for (uint32_t k = 0; k < machine->flavors.count; k++)
            if (inherit_labels(in->arena, machine, g_hash_table_lookup(flavors, machine->flavors.items[k]), err))
                return -1;
    }
    return 0;
}

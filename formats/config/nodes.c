/* Reads the nodes of berth.cfg. */
#include "formats/config/budgets.h"

#include "formats/kubernetes/kubernetes.h"

static void add_flavor(reader *r, const datum *value, berth_node_spec *machine) {
    const char *flavor = datum_name(r, value, "");
    for (uint32_t i = 0; i < machine->flavors.count; i++)
        if (g_str_equal(machine->flavors.items[i], flavor))
            datum_fail(r, value, "flavor \"%s\" is listed twice", flavor);
    catalog_require(r, value, BERTH_OBJECT_KIND_FLAVOR, flavor);
    BERTH_PUSH(r->arena, machine->flavors, flavor);
}

static void read_flavors(reader *r, const datum *entry, berth_node_spec *machine) {
    const datum *one = datum_get(r, entry, "flavor"), *several = datum_get(r, entry, "flavors");
    datum_refuse_together(r, several, one);
    if (one) add_flavor(r, one, machine);
    DATUM_EACH(r, item, datum_items_up_to(r, several, MANIFEST_MAX_ENTRIES)) { add_flavor(r, item, machine); }
}

static berth_strings read_device_ids(reader *r, const datum *list) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    berth_strings ids = datum_strings(r, list);
    for (uint32_t i = 0; i < ids.count; i++)
        if (!g_hash_table_add(seen, (char *)ids.items[i]))
            datum_fail(r, list, "device_ids: \"%.64s\" is listed twice", ids.items[i]);
    return ids;
}

void config_read_node(reader *r, const datum *entry) {
    object_identity id = config_begin_entry(
        r, entry, "node",
        WORDS("name", "count", "capacity", "flavor", "flavors", "labels", "taints", "device_ids", "price"));
    berth_node_spec pattern = {.name = id.name, .source = datum_source(r, entry)};
    pattern.capacity = datum_amounts(r, datum_need(r, entry, "capacity"));
    pattern.labels = config_labels(r, datum_get(r, entry, "labels"));
    pattern.taints = config_taints(r, datum_get(r, entry, "taints"));
    pattern.device_ids = read_device_ids(r, datum_get(r, entry, "device_ids"));
    pattern.price = config_price(r, datum_get(r, entry, "price"));
    pattern.is_free = datum_get(r, entry, "price") && !(pattern.price > 0);
    read_flavors(r, entry, &pattern);
    const datum *numbered = datum_get(r, entry, "count");
    int64_t count = datum_integer(r, numbered, 1, INPUT_MAX_NODES, 1);
    if (r->in->config.nodes.count + count > INPUT_MAX_NODES)
        datum_fail(r, entry, "more than %d nodes in all", INPUT_MAX_NODES);
    for (int i = 1; i <= count && !r->failed; i++) {
        berth_node_spec *machine = berth_alloc(r->arena, sizeof *machine);
        *machine = pattern;
        if (numbered) id.name = machine->name = berth_format(r->arena, "%s-%d", pattern.name, i);
        r->subject = berth_format(r->arena, "node \"%s\"", id.name);
        catalog_define(r, &id, BERTH_OBJECT_KIND_NODE, machine);
    }
}

/* Reads what Slurm says of nodes. */
#include "nodes.h"

#include <string.h>

static unsigned flag_named(const char *name) {
    static const struct {
        const char *name;
        node_flag flag;
    } known[] = {{"down", NODE_DOWN},
                 {"error", NODE_DOWN},
                 {"unknown", NODE_UNKNOWN},
                 {"future", NODE_FUTURE},
                 {"DRAIN", NODE_DRAIN},
                 {"FAIL", NODE_DRAIN},
                 {"NOT_RESPONDING", NODE_SILENT},
                 {"REBOOT_ISSUED", NODE_SILENT},
                 {"INVALID_REG", NODE_INVALID},
                 {"MAINTENANCE", NODE_MAINTENANCE},
                 {"COMPLETING", NODE_COMPLETING},
                 {"CLOUD", NODE_CLOUD},
                 {"DYNAMIC_NORM", NODE_DYNAMIC},
                 {"POWER_DOWN", NODE_POWER_DOWN_ASKED},
                 {"POWERING_DOWN", NODE_POWERING_DOWN},
                 {"POWERED_DOWN", NODE_POWERED_DOWN},
                 {"POWERING_UP", NODE_POWERING_UP}};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (name && !g_ascii_strcasecmp(name, known[i].name)) return known[i].flag;
    return 0;
}

static void add_label(berth_arena *arena, berth_labels *labels, const char *name, const char *value) {
    if (!*name || berth_label_of(labels, name)) return;
    berth_label label = {berth_format(arena, "%s", name), berth_format(arena, "%s", value)};
    BERTH_PUSH(arena, *labels, label);
}

static void read_features(berth_arena *arena, const char *text, berth_labels *labels) {
    g_auto(GStrv) features = g_strsplit(text, ",", -1);
    for (char **each = features; *each; each++) {
        char *equals = strchr(*each, '=');
        if (equals) *equals = '\0';
        add_label(arena, labels, *each, equals ? equals + 1 : "true");
    }
}

/* The text is such as "gpu:a100:2(IDX:0,3),gpu:t4:1,nic:2". `type`, unless NULL, gets the GPUs' type if they have one
 * in common. */
static berth_amount read_gpus(const GRegex *pattern, const char *text, char **type) {
    berth_amount count = 0;
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pattern, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *kind = g_match_info_fetch(match, 1), *number = g_match_info_fetch(match, 2);
        if (type && !*type)
            *type = g_steal_pointer(&kind);
        else if (type && !g_str_equal(*type, kind))
            **type = '\0';
        count = berth_add(count, g_ascii_strtoll(number, NULL, 10));
    }
    return berth_multiply(count, BERTH_DEVICE);
}

berth_amount gpus_in(const node_listing *self, const char *gres) { return read_gpus(self->gpus, gres, NULL); }

bool node_in_any(const slurm_node *node, const berth_strings *partitions) {
    for (uint32_t i = 0; i < partitions->count; i++)
        if (list_has(&node->partitions, partitions->items[i])) return true;
    return false;
}

static node_amounts read_amounts(const json_t *record, const char *cpus, const char *megabytes, berth_amount gpu) {
    return (node_amounts){.cpu = berth_multiply(member_number(record, cpus), berth_resource_scale("cpu")),
                          .memory = berth_multiply(member_number(record, megabytes), 1 << 20),
                          .gpu = gpu};
}

static void read_node(berth_arena *arena, const json_t *record, const GRegex *gpus, slurm_node *node) {
    g_autofree char *type = NULL;
    *node = (slurm_node){
        .name = berth_format(arena, "%s", member_text(record, "name")),
        .address = berth_format(arena, "%s", member_text(record, "address")),
        .reason = berth_format(arena, "%s", member_text(record, "reason")),
        .flags = flag_named(member_text(record, "state")),
        .slurmd_started = berth_multiply(member_number(record, "slurmd_start_time"), 1000),
        .total = read_amounts(record, "cpus", "real_memory", read_gpus(gpus, member_text(record, "gres"), &type)),
        .allocated = read_amounts(record, "alloc_cpus", "alloc_memory",
                                  read_gpus(gpus, member_text(record, "gres_used"), NULL))};
    node->cpus_per_core = MAX(1, member_number(record, "cpus") /
                                     MAX(1, member_number(record, "sockets") * member_number(record, "cores")));
    /* From 23.02 on, the features are a list, and the state is one with its flags. */
    const json_t *features = json_object_get(record, "features"), *state = json_object_get(record, "state");
    read_features(arena, member_text(record, "features"), &node->labels);
    for (size_t i = 1; i < json_array_size(features); i++)
        if (json_is_string(json_array_get(features, i)))
            read_features(arena, json_string_value(json_array_get(features, i)), &node->labels);
    if (type && *type) add_label(arena, &node->labels, "gpu-type", type);
    const json_t *flags = json_is_array(state) ? state : json_object_get(record, "state_flags"),
                 *partitions = json_object_get(record, "partitions");
    for (size_t i = 0; i < json_array_size(flags); i++)
        node->flags |= flag_named(json_string_value(json_array_get(flags, i)));
    for (size_t i = 0; i < json_array_size(partitions); i++) {
        const char *name = json_string_value(json_array_get(partitions, i));
        if (name) BERTH_PUSH(arena, node->partitions, berth_format(arena, "%s", name));
    }
}

node_listing listing_read(const json_t *nodes) {
    node_listing self = {.arena = berth_arena_new(), .by_name = g_hash_table_new(g_str_hash, g_str_equal)};
    self.gpus = g_regex_new("(?:^|,)gpu:(?:(\\(null\\)|[^:,(]+):)?(\\d+)(?=$|[,(])", 0, 0, NULL);
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        /* The place of a deleted node is listed without a name. */
        if (!*member_text(json_array_get(nodes, i), "name")) continue;
        slurm_node *node = BERTH_ADD(self.arena, self.all);
        read_node(self.arena, json_array_get(nodes, i), self.gpus, node);
        g_hash_table_insert(self.by_name, (char *)node->name, node);
    }
    return self;
}

void listing_free(node_listing *self) {
    g_regex_unref(self->gpus);
    g_hash_table_destroy(self->by_name);
    berth_arena_free(self->arena);
}

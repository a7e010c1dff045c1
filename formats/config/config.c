/* Reads berth.cfg: the host's settings, its plugins and the files to import. Every key is checked against a list. */
#include "formats/config/config.h"

#include "bus/wire/wire.h"
#include "formats/tree/text_file.h"

static void read_settings(reader *r, const node *root, host_settings *s) {
    s->executor = node_name(r, node_get(r, root, "executor"), s->executor);
    s->retention = node_duration(r, node_get(r, root, "retention"), s->retention);
    s->retained_jobs = node_integer(r, node_get(r, root, "retained_jobs"), 0, INT32_MAX, s->retained_jobs);
    const node *bytes = node_get(r, root, "retained_bytes");
    if (bytes) s->retained_bytes = node_amount(r, bytes, "memory");
    s->snapshot_events = node_integer(r, node_get(r, root, "snapshot_events"), 1, INT32_MAX, s->snapshot_events);
    s->max_jobs = node_integer(r, node_get(r, root, "max_jobs"), 1, INT32_MAX, s->max_jobs);
    s->submit_rate = node_integer(r, node_get(r, root, "submit_rate"), 1, INT32_MAX, s->submit_rate);
    s->submit_burst = node_integer(r, node_get(r, root, "submit_burst"), 1, INT32_MAX, s->submit_burst);
    s->max_failed_starts = node_integer(r, node_get(r, root, "max_failed_starts"), 1, INT32_MAX, s->max_failed_starts);
    s->start_backoff = node_duration(r, node_get(r, root, "start_backoff"), s->start_backoff);
    s->claim_timeout = config_positive_duration(r, node_get(r, root, "claim_timeout"), s->claim_timeout);
    s->round_timeout = config_positive_duration(r, node_get(r, root, "round_timeout"), s->round_timeout);
    s->plugin_timeout = config_positive_duration(r, node_get(r, root, "plugin_timeout"), s->plugin_timeout);
}

static void read_plugins(reader *r, const node *list, host_settings *settings) {
    g_autoptr(GHashTable) sources = g_hash_table_new(g_str_hash, g_str_equal);
    NODE_EACH(r, entry, node_items(r, list)) {
        identity id =
            config_begin_entry(r, entry, "plugin", WORDS("name", "path", "runs", "replicas", "enabled", "settings"));
        plugin_setting plugin = {.name = id.name, .source = node_source(r, entry)};
        const char *earlier = g_hash_table_lookup(sources, id.name);
        if (earlier) node_fail(r, entry, "defined twice, first at %s", earlier);
        g_hash_table_insert(sources, (char *)id.name, (char *)plugin.source);
        plugin.path = config_path(r, node_get(r, entry, "path"));
        plugin.replicas = node_integer(r, node_get(r, entry, "replicas"), 1, MOST_REPLICAS, 1);
        plugin.runs = node_word(r, node_get(r, entry, "runs"), WORDS("host", "process", "elsewhere"),
                                plugin.path || plugin.replicas > 1 ? RUNS_IN_PROCESS : RUNS_IN_HOST);
        plugin.settings = node_labels(r, node_get(r, entry, "settings"));
        if (node_boolean(r, node_get(r, entry, "enabled"), true))
            BERTH_PUSH(r->arena, settings->plugins, plugin);
        else
            BERTH_PUSH(r->arena, settings->disabled, plugin.name);
    }
    r->subject = NULL;
}

static const char *read_tcp_address(reader *r, const node *value) {
    const char *address = node_text(r, value, NULL);
    if (address && !wire_is_tcp(address))
        node_fail(r, value, "%s must be an address such as \"tcp://127.0.0.1:7420\", not \"%s\"", value->key, address);
    return address;
}

static void read_bus(reader *r, const node *section, bus_settings *bus) {
    node_refuse_unknown(r, section, WORDS("group", "listen", "events", "secret_key", "keys"));
    bus->group = node_text(r, node_get(r, section, "group"), NULL);
    bus->listen = read_tcp_address(r, node_get(r, section, "listen"));
    bus->events = read_tcp_address(r, node_get(r, section, "events"));
    bus->secret_key = config_path(r, node_get(r, section, "secret_key"));
    bus->keys = config_path(r, node_get(r, section, "keys"));
    if ((bus->listen || bus->events) && !(bus->secret_key && bus->keys))
        node_fail(r, section,
                  "TCP always needs CURVE: set secret_key to the host's .key file (see `berth help keygen`), and keys "
                  "to the file of keys to let in");
}

static void read_imports(reader *r, const node *list) {
    NODE_EACH(r, item, node_items(r, list)) {
        const char *path = config_path(r, item);
        berth_error cause;
        if (path && input_read_manifests(r->in, path, &cause)) node_fail(r, item, "import: %s", cause.message);
    }
}

int input_read_config(input *in, const char *path, berth_error *err) {
    reader r = {.in = in, .arena = in->arena, .file = text_file_name(path), .err = err};
    berth_arena *scratch = berth_arena_new();
    const node *root = config_parse(&r, path, scratch);
    node_refuse_unknown(&r, root,
                        WORDS("executor", "plugins", "import", "flavors", "cohorts", "queues", "local_queues",
                              "priority_classes", "share_rule", "retention", "retained_jobs", "retained_bytes",
                              "snapshot_events", "max_jobs", "max_failed_starts", "start_backoff", "round_timeout",
                              "plugin_timeout", "claim_timeout", "nodes", "order", "half_life", "fleet", "bus",
                              "simulation", "submit_rate", "submit_burst"));
    read_settings(&r, root, &in->settings);
    read_bus(&r, node_get(&r, root, "bus"), &in->settings.bus);
    read_plugins(&r, node_get(&r, root, "plugins"), &in->settings);
    read_imports(&r, node_get(&r, root, "import"));
    config_read_objects(&r, root);
    config_read_fleet(&r, node_get(&r, root, "fleet"));
    config_read_simulation(&r, node_get(&r, root, "simulation"));
    berth_arena_free(scratch);
    return r.failed ? -1 : 0;
}

/* Reads berth.cfg: the host's settings, its plugins and the files to import. Every key is checked against a list. */
#include "formats/config/sections.h"

#include "formats/config/reservations.h"
#include "formats/kubernetes/kubernetes.h"

/* No message quotes it, since it may hold a password. */
static const char *read_journal(reader *r, const datum *value) {
    const char *address = datum_text(r, value, "sqlite");
    if (g_str_has_prefix(address, "postgresql://") || g_str_has_prefix(address, "postgres://")) return address;
    if (!g_str_equal(address, "sqlite"))
        datum_fail(r, value, "journal must be \"sqlite\", or an address that starts with postgresql://");
    return NULL;
}

static void read_settings(reader *r, const datum *root, host_settings *s) {
    s->journal = read_journal(r, datum_get(r, root, "journal"));
    s->executor = datum_name(r, datum_get(r, root, "executor"), s->executor);
    s->retention = datum_duration(r, datum_get(r, root, "retention"), s->retention);
    s->retained_jobs = datum_integer(r, datum_get(r, root, "retained_jobs"), 0, INT32_MAX, s->retained_jobs);
    const datum *bytes = datum_get(r, root, "retained_bytes");
    if (bytes) s->retained_bytes = datum_amount(r, bytes, "memory");
    s->snapshot_events = datum_integer(r, datum_get(r, root, "snapshot_events"), 1, INT32_MAX, s->snapshot_events);
    s->max_jobs = datum_integer(r, datum_get(r, root, "max_jobs"), 1, INT32_MAX, s->max_jobs);
    s->submit_rate = datum_integer(r, datum_get(r, root, "submit_rate"), 1, INT32_MAX, s->submit_rate);
    s->submit_burst = datum_integer(r, datum_get(r, root, "submit_burst"), 1, INT32_MAX, s->submit_burst);
    s->max_node_failures = datum_integer(r, datum_get(r, root, "max_node_failures"), 0, 10, s->max_node_failures);
    s->max_failed_starts =
        datum_integer(r, datum_get(r, root, "max_failed_starts"), 1, INT32_MAX, s->max_failed_starts);
    s->start_backoff = datum_duration(r, datum_get(r, root, "start_backoff"), s->start_backoff);
    s->claim_timeout = config_positive_duration(r, datum_get(r, root, "claim_timeout"), s->claim_timeout);
    s->max_grace = datum_duration(r, datum_get(r, root, "max_grace"), s->max_grace);
    const datum *fallback = datum_get(r, root, "fallback_after");
    s->fallback_after = g_str_equal(datum_text(r, fallback, ""), "never")
                            ? BERTH_NEVER
                            : config_positive_duration(r, fallback, s->fallback_after);
    s->round_timeout = config_positive_duration(r, datum_get(r, root, "round_timeout"), s->round_timeout);
    s->plugin_timeout = config_positive_duration(r, datum_get(r, root, "plugin_timeout"), s->plugin_timeout);
}

static void read_plugins(reader *r, const datum *list, host_settings *settings) {
    g_autoptr(GHashTable) sources = g_hash_table_new(g_str_hash, g_str_equal);
    DATUM_EACH(r, entry, datum_items(r, list)) {
        object_identity id =
            config_begin_entry(r, entry, "plugin", WORDS("name", "path", "runs", "replicas", "enabled", "settings"));
        plugin_setting plugin = {.name = id.name, .source = datum_source(r, entry)};
        const char *earlier = g_hash_table_lookup(sources, id.name);
        if (earlier) datum_fail(r, entry, "defined twice, first at %s", earlier);
        g_hash_table_insert(sources, (char *)id.name, (char *)plugin.source);
        plugin.path = config_path(r, datum_get(r, entry, "path"));
        plugin.replicas = datum_integer(r, datum_get(r, entry, "replicas"), 1, MOST_REPLICAS, 1);
        plugin.runs = datum_word(r, datum_get(r, entry, "runs"), WORDS("host", "process", "elsewhere"),
                                 plugin.path || plugin.replicas > 1 ? RUNS_IN_PROCESS : RUNS_IN_HOST);
        plugin.settings = datum_labels(r, datum_get(r, entry, "settings"));
        if (datum_boolean(r, datum_get(r, entry, "enabled"), true))
            BERTH_PUSH(r->arena, settings->plugins, plugin);
        else
            BERTH_PUSH(r->arena, settings->disabled, plugin.name);
    }
    r->subject = NULL;
}

static const char *read_tcp_address(reader *r, const datum *value) {
    const char *address = datum_text(r, value, NULL);
    if (address && !g_str_has_prefix(address, "tcp://"))
        datum_fail(r, value, "%s must be an address such as \"tcp://127.0.0.1:7420\", not \"%s\"", value->key, address);
    return address;
}

static void read_bus(reader *r, const datum *section, bus_settings *bus) {
    datum_refuse_unknown(r, section, WORDS("group", "listen", "events", "secret_key", "keys"));
    bus->group = datum_text(r, datum_get(r, section, "group"), NULL);
    bus->listen = read_tcp_address(r, datum_get(r, section, "listen"));
    bus->events = read_tcp_address(r, datum_get(r, section, "events"));
    bus->secret_key = config_path(r, datum_get(r, section, "secret_key"));
    bus->keys = config_path(r, datum_get(r, section, "keys"));
    if ((bus->listen || bus->events) && !(bus->secret_key && bus->keys))
        datum_fail(r, section,
                   "TCP always needs CURVE: set secret_key to the host's .key file (see `berth help keygen`), and keys "
                   "to the file of keys to let in");
}

static void read_imports(reader *r, const datum *list) {
    DATUM_EACH(r, item, datum_items(r, list)) {
        const char *path = config_path(r, item);
        berth_error cause;
        if (path && input_read_manifests(r->in, path, &cause)) datum_fail(r, item, "import: %s", cause.message);
    }
}

int input_read_config(input *in, const char *path, berth_error *err) {
    reader r = input_reader(in, path, err);
    berth_arena *scratch = berth_arena_new();
    const datum *root = config_parse(&r, path, scratch);
    datum_refuse_unknown(&r, root,
                         WORDS("executor", "journal", "plugins", "import", "flavors", "cohorts", "queues",
                               "local_queues", "priority_classes", "share_rule", "retention", "retained_jobs",
                               "retained_bytes", "snapshot_events", "max_jobs", "max_failed_starts",
                               "max_node_failures", "start_backoff", "round_timeout", "plugin_timeout", "claim_timeout",
                               "nodes", "order", "half_life", "fleet", "bus", "reservations", "simulation",
                               "submit_rate", "submit_burst", "max_grace", "fallback_after"));
    in->has_content |= root && root->children.count;
    read_settings(&r, root, &in->settings);
    read_bus(&r, datum_get(&r, root, "bus"), &in->settings.bus);
    read_plugins(&r, datum_get(&r, root, "plugins"), &in->settings);
    read_imports(&r, datum_get(&r, root, "import"));
    config_read_objects(&r, root);
    config_read_fleet(&r, datum_get(&r, root, "fleet"));
    config_read_reservations(&r, datum_get(&r, root, "reservations"));
    config_read_simulation(&r, datum_get(&r, root, "simulation"));
    berth_arena_free(scratch);
    return r.failed ? -1 : 0;
}

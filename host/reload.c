/* Reads the host's files again. All that can fail comes before the first change, so objects and keys change together
 * or not at all. The settings stay those of the start. */
#include "bus/log.h"
#include "host/local_node.h"
#include "host/loop.h"

#include <sys/stat.h>

/* A pipe has nothing more to give, and opening one could block the host. */
static int check_rereadable(const char *path, berth_error *err) {
    struct stat file;
    if (!g_str_equal(path, "-") && (stat(path, &file) || S_ISREG(file.st_mode))) return 0;
    return berth_fail(err, "%s: only a regular file can be read again; use `berth apply`", path);
}

static int read_files(const host_options *options, input *in, berth_error *err) {
    if (options->config && (check_rereadable(options->config, err) || input_read_config(in, options->config, err)))
        return -1;
    for (char **path = options->files; path && *path; path++)
        if (check_rereadable(*path, err) || input_read_manifests(in, *path, err)) return -1;
    if (options->executor) in->settings.executor = options->executor;
    return input_finish(in, err);
}

static void warn_if(bool changed, input *in, const char *name) {
    if (changed)
        BERTH_PUSH(in->arena, in->warnings, berth_format(in->arena, "%s has changed, which takes a restart", name));
}

static const plugin_setting *find_plugin(const host_settings *settings, const char *name) {
    for (uint32_t i = settings->plugins.count; i-- > 0;)
        if (g_str_equal(settings->plugins.items[i].name, name)) return &settings->plugins.items[i];
    return NULL;
}

static bool plugins_differ(const plugin_setting *a, const plugin_setting *b) {
    bool differ = !a || g_strcmp0(a->path, b->path) != 0 || a->runs != b->runs ||
                  MAX(1, a->replicas) != MAX(1, b->replicas) || a->settings.count != b->settings.count;
    for (uint32_t i = 0; !differ && i < a->settings.count; i++)
        differ = g_strcmp0(a->settings.items[i].value, berth_label_of(&b->settings, a->settings.items[i].name)) != 0;
    return differ;
}

static void warn_of_plugin(bool changed, input *in, const char *name) {
    warn_if(changed, in, berth_format(in->arena, "plugin \"%s\"", name));
}

static void warn_of_missing(const berth_strings *names, const berth_strings *among, input *in) {
    for (uint32_t i = 0; i < names->count; i++) {
        bool found = false;
        for (uint32_t k = 0; k < among->count; k++) found |= g_str_equal(names->items[i], among->items[k]);
        warn_of_plugin(!found, in, names->items[i]);
    }
}

static void compare_plugins(const host_settings *old, input *in) {
    const host_settings *fresh = &in->settings;
    for (uint32_t i = 0; i < fresh->plugins.count; i++) {
        const plugin_setting *each = &fresh->plugins.items[i];
        warn_of_plugin(plugins_differ(find_plugin(old, each->name), each), in, each->name);
    }
    for (uint32_t i = 0; i < old->plugins.count; i++)
        warn_of_plugin(!find_plugin(fresh, old->plugins.items[i].name), in, old->plugins.items[i].name);
    warn_of_missing(&old->disabled, &fresh->disabled, in);
    warn_of_missing(&fresh->disabled, &old->disabled, in);
}

#define COMPARE_NUMBER(field) warn_if(old->field != in->settings.field, in, #field)
#define COMPARE_TEXT(field) warn_if(g_strcmp0(old->field, in->settings.field) != 0, in, #field)

static void compare_settings(const host_settings *old, input *in) {
    COMPARE_TEXT(executor);
    COMPARE_NUMBER(retention);
    COMPARE_NUMBER(retained_jobs);
    COMPARE_NUMBER(retained_bytes);
    COMPARE_NUMBER(snapshot_events);
    COMPARE_NUMBER(max_jobs);
    COMPARE_NUMBER(submit_rate);
    COMPARE_NUMBER(submit_burst);
    COMPARE_NUMBER(max_failed_starts);
    COMPARE_NUMBER(start_backoff);
    COMPARE_NUMBER(claim_timeout);
    COMPARE_NUMBER(round_timeout);
    COMPARE_NUMBER(plugin_timeout);
    COMPARE_TEXT(bus.group);
    COMPARE_TEXT(bus.listen);
    COMPARE_TEXT(bus.events);
    COMPARE_TEXT(bus.secret_key);
    COMPARE_TEXT(bus.keys);
    compare_plugins(old, in);
}

static void warn_unless_running(const roster *plugins, const char *name, input *in) {
    if (!roster_named(plugins, name) && !roster_expected(plugins, name))
        BERTH_PUSH(in->arena, in->warnings,
                   berth_format(in->arena, "the pools need plugin \"%s\", which takes a restart", name));
}

static int reload(host *self, input *in, berth_error *err) {
    const host_settings *running = &self->options->input->settings;
    ledger *books = self->ledger;
    if (read_files(self->options, in, err)) return -1;
    const cloud_needs cloud = lineup_cloud_needs(in, books->state, books->scratch);
    compare_settings(running, in);
    in->settings.executor = running->executor;
    const bool is_node = local_node_describe(in, books->state, self->options->local_node);
    keyring *keys = keyring_read(running->bus.keys, self->state_dir, err);
    if (!keys || host_apply_objects(books, in, err)) {
        keyring_free(keys);
        return -1;
    }
    keys_change(self->hub, keys);
    if (!is_node && local_node_retire(books, in, err)) BERTH_PUSH(in->arena, in->warnings, err->message);
    if (cloud.fleet) warn_unless_running(self->roster, "fleet-manager", in);
    if (cloud.blocks) warn_unless_running(self->roster, "capacity-blocks", in);
    return 0;
}

void host_reload(host *self) {
    self->reload_wanted = false;
    log_at(BERTH_LOG_DEBUG, "berth", "reading the files again");
    input *in = input_new();
    berth_error err;
    if (reload(self, in, &err)) {
        log_at(BERTH_LOG_ERROR, "berth", "not reloaded: %s; the old configuration stays in force", err.message);
    } else {
        host_commit(self);
        for (uint32_t i = 0; i < in->warnings.count; i++)
            log_at(BERTH_LOG_WARNING, "berth", "warning: %s", in->warnings.items[i]);
        log_at(BERTH_LOG_INFO, "berth", "reloaded (queues: %u)", g_hash_table_size(self->ledger->state->queues));
    }
    berth_arena_clear(self->ledger->scratch);
    input_free(in);
    host_pump(self);
}

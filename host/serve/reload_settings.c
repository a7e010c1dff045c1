/* Names the settings that a reload has read and cannot apply. */
#include "host/serve/host.h"

static void warn_if(bool changed, input *in, const char *name) {
    if (changed)
        BERTH_PUSH(in->arena, in->warnings, berth_format(in->arena, "%s has changed, which takes a restart", name));
}

static const plugin_setting *find_plugin(const host_settings *settings, const char *name) {
    for (uint32_t i = 0; i < settings->plugins.count; i++)
        if (g_str_equal(settings->plugins.items[i].name, name)) return &settings->plugins.items[i];
    return NULL;
}

static bool entries_differ(const plugin_setting *a, const plugin_setting *b) {
    if (!a || !b) return a != b;
    bool differ = g_strcmp0(a->path, b->path) != 0 || a->runs != b->runs || a->replicas != b->replicas ||
                  a->settings.count != b->settings.count;
    for (uint32_t i = 0; !differ && i < a->settings.count; i++)
        differ = g_strcmp0(a->settings.items[i].value, berth_label_of(&b->settings, a->settings.items[i].name)) != 0;
    return differ;
}

static void add_names(GStrvBuilder *names, const host_settings *settings) {
    for (uint32_t i = 0; i < settings->plugins.count; i++) g_strv_builder_add(names, settings->plugins.items[i].name);
    for (uint32_t i = 0; i < settings->disabled.count; i++) g_strv_builder_add(names, settings->disabled.items[i]);
}

static void compare_plugins(const host_settings *old, input *in) {
    const host_settings *fresh = &in->settings;
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    add_names(all, old);
    add_names(all, fresh);
    g_auto(GStrv) names = g_strv_builder_end(all);
    for (char **name = names; *name; name++)
        if (!g_strv_contains((const char *const *)name + 1, *name))
            warn_if(strings_have(&old->disabled, *name) != strings_have(&fresh->disabled, *name) ||
                        entries_differ(find_plugin(old, *name), find_plugin(fresh, *name)),
                    in, berth_format(in->arena, "plugin \"%s\"", *name));
}

#define COMPARE_NUMBER(field) warn_if(old->field != in->settings.field, in, #field)
#define COMPARE_TEXT(field) warn_if(g_strcmp0(old->field, in->settings.field) != 0, in, #field)

void reload_compare_settings(const host_settings *old, input *in) {
    COMPARE_TEXT(executor);
    COMPARE_TEXT(journal);
    COMPARE_NUMBER(retention);
    COMPARE_NUMBER(retained_jobs);
    COMPARE_NUMBER(retained_bytes);
    COMPARE_NUMBER(snapshot_events);
    COMPARE_NUMBER(max_jobs);
    COMPARE_NUMBER(submit_rate);
    COMPARE_NUMBER(submit_burst);
    COMPARE_NUMBER(max_failed_starts);
    COMPARE_NUMBER(max_node_failures);
    COMPARE_NUMBER(start_backoff);
    COMPARE_NUMBER(claim_timeout);
    COMPARE_NUMBER(max_grace);
    COMPARE_NUMBER(fallback_after);
    COMPARE_NUMBER(round_timeout);
    COMPARE_NUMBER(plugin_timeout);
    COMPARE_TEXT(bus.group);
    COMPARE_TEXT(bus.listen);
    COMPARE_TEXT(bus.events);
    COMPARE_TEXT(bus.secret_key);
    COMPARE_TEXT(bus.keys);
    compare_plugins(old, in);
}

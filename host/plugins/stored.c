/* Changes of plugins outlast the host. Each remembers the entry of berth.cfg that it replaced, and gives way when the
 * operator edits that. */
#include "host/plugins/hosted.h"

#include <inttypes.h>

const plugin_setting *stored_configured(const plugins *self, const char *name) {
    for (guint i = 0; i < self->configured->len; i++)
        if (g_str_equal(g_array_index(self->configured, plugin_setting, i).name, name))
            return &g_array_index(self->configured, plugin_setting, i);
    return NULL;
}

/* A checksum, since events are public and a path says little. */
static char *fingerprint(const plugin_setting *entry) {
    if (!entry) return NULL;
    g_autoptr(GString) text = g_string_new(entry->path);
    g_string_append_printf(text, "\n%d\n%" PRId64, entry->runs, MAX(1, entry->replicas));
    for (uint32_t i = 0; i < entry->settings.count; i++)
        g_string_append_printf(text, "\n%s=%s", entry->settings.items[i].name, entry->settings.items[i].value);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

/* Events are public, so they hold only what differs from berth.cfg. */
static berth_labels difference(const berth_labels *settings, const plugin_setting *entry, berth_arena *arena) {
    const berth_labels base = entry ? entry->settings : (berth_labels){0};
    berth_labels changes = {0};
    for (uint32_t i = 0; i < settings->count; i++)
        if (g_strcmp0(settings->items[i].value, berth_label_of(&base, settings->items[i].name)))
            BERTH_PUSH(arena, changes, settings->items[i]);
    for (uint32_t i = 0; i < base.count; i++)
        if (!berth_label_of(settings, base.items[i].name))
            BERTH_PUSH(arena, changes, (berth_label){base.items[i].name, ""});
    return changes;
}

static void tell(const plugins *self, const berth_plugin_change *change, const char *verb, bool wakes, bool at_once) {
    const berth_event_plugin_changed event = {
        .plugin = change->name, .verb = verb, .change = (berth_plugin_change *)change, .wakes = wakes};
    self->setup.on_event(self->setup.context, BERTH_EVENT_PLUGIN_CHANGED, &event, at_once);
}

static bool still_holds(const plugins *self, const berth_plugin_change *change) {
    g_autofree char *entry = fingerprint(stored_configured(self, change->name));
    const bool is_edited = g_strcmp0(entry, change->replaces) != 0;
    /* With no entry to go back to, a file that is missing is waited for: it may be a hook that jobs must not get past.
     */
    if (!is_edited && (!entry || !change->path || loader_provides(change->path) >= 0)) return true;
    log_at(BERTH_LOG_WARNING, "berth", "plugin \"%s\" runs as berth.cfg says again, since %s %s", change->name,
           is_edited ? "its entry there" : change->path, is_edited ? "has changed" : "cannot be read");
    if (is_edited) tell(self, &(berth_plugin_change){.name = change->name}, "reset", true, false);
    return false;
}

GArray *stored_selection(const plugins *self, guint *first_changed, berth_arena *arena) {
    g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(plugin_setting));
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    GTree *changes = self->hub->state->plugins;
    for (GTreeNode *at = g_tree_node_first(changes); at; at = g_tree_node_next(at)) {
        const berth_plugin_change *change = records_get(changes, g_tree_node_key(at));
        if (!still_holds(self, change)) continue;
        const bool is_plain = !change->path && change->replicas == 1;
        const plugin_setting setting = {
            .name = g_intern_string(change->name),
            .path = change->path,
            .runs = is_plain ? RUNS_IN_HOST : RUNS_IN_PROCESS,
            .replicas = change->replicas,
            .settings = changeover_merge(stored_configured(self, change->name), &change->settings, arena)};
        g_array_append_val(changed, setting);
        g_hash_table_add(names, (char *)setting.name);
    }
    GArray *all = g_array_new(FALSE, FALSE, sizeof(plugin_setting));
    for (guint i = 0; i < self->configured->len; i++)
        if (!g_hash_table_contains(names, g_array_index(self->configured, plugin_setting, i).name))
            g_array_append_val(all, g_array_index(self->configured, plugin_setting, i));
    *first_changed = all->len;
    return g_array_append_vals(all, changed->data, changed->len);
}

void stored_record(plugins *self, const char *name, const char *verb, bool wakes) {
    const hosted *plugin = hosted_named(self, name);
    g_autofree char *entry = fingerprint(stored_configured(self, name)), *built_in = loader_built_in(name);
    berth_plugin_change change = {.name = name, .replaces = entry};
    for (guint i = 0; i < self->hosted->len; i++) {
        const hosted *each = self->hosted->pdata[i];
        change.replicas += !each->retired && g_str_equal(each->setting.name, name);
    }
    if (plugin && !g_str_equal(plugin->path, built_in)) change.path = plugin->path;
    berth_arena *arena = berth_arena_new();
    if (plugin) change.settings = difference(&plugin->setting.settings, stored_configured(self, name), arena);
    tell(self, &change, verb, wakes, true);
    berth_arena_free(arena);
}

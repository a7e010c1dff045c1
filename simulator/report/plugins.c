/* Says which plugins a run had of its own, so that two columns can be told apart. */
#include "simulator/report/tally.h"

static json_t *text_of(const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

json_t *report_plugins(const host_settings *settings) {
    json_t *all = json_object();
    for (uint32_t i = 0; i < settings->plugins.count; i++) {
        const plugin_setting *each = &settings->plugins.items[i];
        if (!each->path && !each->settings.count) continue;
        g_autoptr(GString) given = g_string_new(NULL);
        for (uint32_t k = 0; k < each->settings.count; k++)
            g_string_append_printf(given, "%s%s=%s", k ? "," : "", each->settings.items[k].name,
                                   each->settings.items[k].value);
        json_object_set_new(
            all, each->name,
            json_pack("{so so}", "path", text_of(each->path), "settings", text_of(given->len ? given->str : NULL)));
    }
    return all;
}

void tally_note_plugins(tally *self, const host_settings *settings) { self->plugins = report_plugins(settings); }

/* The plugins as `berth plugins` shows them: those on the bus, then those that should be. */
#include "host/plugins/hosted.h"

/* A stage stands by only while it arrives, or once the host has given up on it. */
static bool is_benched(const peer *each, const hosted *plugin) {
    return each->standby && each->part == PEER_SERVES && each->said->kind == BERTH_PLUGIN_KIND_DECIDES &&
           !(plugin && plugin->arriving);
}

static const char *health_word(const peer *each, const hosted *plugin) {
    if (each->part == PEER_SHADOWS) return "shadow";
    if (is_benched(each, plugin)) return "failing";
    if (each->standby) return "standby";
    if (!each->ready) return "starting";
    if (!each->answers) return "unknown";
    return each->silence ? "silent" : "ok";
}

static const char *place_word(const hosted *plugin) {
    if (!plugin) return "elsewhere";
    if (plugin->local) return "loop";
    return plugin->thread ? "thread" : "process";
}

static void describe(const plugins *self, const peer *each, berth_plugin_view *view, berth_arena *arena) {
    const hosted *plugin = hosted_as(self, each);
    *view = (berth_plugin_view){.name = plugin ? plugin->setting.name : each->said->name,
                                .kind = each->said->kind,
                                .pid = each->said->pid,
                                .runs = place_word(plugin),
                                .ready = each->ready,
                                .active = each->ready && !each->standby,
                                .machine = each->channel->remote ? each->said->machine : NULL,
                                .path = plugin ? plugin->path : NULL,
                                .health = health_word(each, plugin),
                                .asked = each->asked,
                                .hook = each->said->hook,
                                .lag = each->answers ? MAX(0, each->asked_seq - each->answered_seq) : 0,
                                .latency_us = each->latency};
    if (is_benched(each, plugin)) view->fault = "it kept failing, and takes no part in rounds";
    for (int topic = 1; topic < CODEC_TOPICS; topic++)
        if (each->handles[topic]) BERTH_PUSH(arena, view->topics, codec_topics[topic].name);
}

static bool has_joined(const hub *bus, const char *name) {
    for (guint i = 0; i < bus->peers->len; i++)
        if (g_str_equal(((const peer *)bus->peers->pdata[i])->post, name)) return true;
    return false;
}

berth_plugin_view_list plugins_view(const plugins *self, berth_arena *arena) {
    berth_plugin_view_list views = {0};
    for (guint i = 0; i < self->hub->peers->len; i++) {
        berth_plugin_view *view = BERTH_ADD(arena, views);
        describe(self, self->hub->peers->pdata[i], view, arena);
    }
    for (guint i = 0; i < self->expected->len; i++) {
        const char *name = g_array_index(self->expected, plugin_setting, i).name;
        if (has_joined(self->hub, name)) continue;
        berth_plugin_view *view = BERTH_ADD(arena, views);
        *view = (berth_plugin_view){.name = name, .runs = place_word(NULL), .health = "absent"};
    }
    for (guint i = 0; i < self->hosted->len; i++) {
        const hosted *each = self->hosted->pdata[i];
        if (!each->is_restored || !each->backoff || each->retired || has_joined(self->hub, each->setting.name))
            continue;
        *BERTH_ADD(arena, views) = (berth_plugin_view){
            .name = each->setting.name, .runs = place_word(each), .path = each->path, .health = "absent"};
    }
    return views;
}

/* What `berth plan` and `berth simulate` share. Sockets exist only if a plugin runs in a process, and are private. */
#include "simulator/replay/virtual.h"

#include <glib/gstdio.h>

/* Nobody could join from elsewhere, so such a plugin gets a process here. One that acts would act on the real world. */
static bool adapt(input *in, plugin_setting *plugin) {
    if (lineup_can_be_simulated(plugin->name)) {
        *plugin = (plugin_setting){.name = plugin->name, .settings = plugin->settings, .source = plugin->source};
        return true;
    }
    berth_error unloadable;
    g_autofree char *path = lineup_path(plugin);
    const berth_plugin_descriptor *descriptor = loader_open(path, &unloadable);
    if (!descriptor && plugin->runs == RUNS_ELSEWHERE) {
        lineup_blame(plugin, &unloadable);
        BERTH_PUSH(in->arena, in->warnings,
                   berth_format(in->arena, "%s; it runs elsewhere, and is left out here", unloadable.message));
        return false;
    }
    if (plugin->runs == RUNS_ELSEWHERE) plugin->runs = RUNS_IN_PROCESS;
    return !descriptor || descriptor->kind == BERTH_PLUGIN_KIND_DECIDES;
}

static void keep_to_itself(input *in) {
    host_settings *settings = &in->settings;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < settings->plugins.count; i++)
        if (adapt(in, &settings->plugins.items[i])) settings->plugins.items[kept++] = settings->plugins.items[i];
    settings->plugins.count = kept;
    settings->bus = (bus_settings){0};
    /* No one waits for the next try of a round, so only a plugin that hangs is worth giving up for. */
    settings->round_timeout = MAX(settings->round_timeout, settings->plugin_timeout);
}

static bool needs_sockets(const host_options *options) {
    bool any = options->isolate;
    for (uint32_t i = 0; i < options->input->settings.plugins.count; i++)
        any |= options->input->settings.plugins.items[i].runs == RUNS_IN_PROCESS;
    return any;
}

static void remove_sockets(const char *socket_dir) {
    g_autofree char *control = g_build_filename(socket_dir, WIRE_CONTROL_SOCKET, NULL);
    g_autofree char *events = g_build_filename(socket_dir, WIRE_EVENTS_SOCKET, NULL);
    (void)g_unlink(control);
    (void)g_unlink(events);
    (void)g_rmdir(socket_dir);
}

int virtual_open(host *self, const host_options *options, berth_time now, berth_error *err) {
    *self = (host){.options = options, .virtual_time = true, .virtual_start = now, .signal_fd = -1};
    keep_to_itself(options->input);
    g_autoptr(GError) failure = NULL;
    if (needs_sockets(options) && !(self->socket_dir = g_dir_make_tmp("berth-XXXXXX", &failure)))
        return berth_fail(err, "%s", failure->message);
    return host_open(self, self->socket_dir, err);
}

int virtual_load(host *self, berth_error *err) {
    if (host_load_input(self, err)) return -1;
    berth_topic missing = rounds_missing_stage(self);
    return missing ? berth_fail(err, "no plugin handles %s", codec_topics[missing].name) : 0;
}

int virtual_round(host *self, berth_error *err) {
    rounds_open(self);
    for (host_pump(self); self->rounds.open;)
        if (host_turn(self, *self->failure.code, err)) return -1;
    return 0;
}

void virtual_close(host *self) {
    host_close(self);
    if (self->socket_dir) remove_sockets(self->socket_dir);
    g_free(self->socket_dir);
}

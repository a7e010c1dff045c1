/* What `berth plan` and `berth simulate` share. Sockets exist only if a plugin runs in a process, and are private. */
#include "host/virtual.h"

#include <glib/gstdio.h>

/* Nobody could join, so it runs a built-in plugin itself wherever the configuration wants it. */
static void bring_home(plugin_setting *plugin) {
    g_autofree char *path = loader_built_in(plugin->name);
    if (plugin->runs == RUNS_ELSEWHERE && g_file_test(path, G_FILE_TEST_EXISTS)) plugin->runs = RUNS_IN_PROCESS;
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
    host_settings *settings = &options->input->settings;
    *self = (host){.options = options, .virtual_time = true, .virtual_start = now, .signal_fd = -1};
    memset(&settings->bus, 0, sizeof settings->bus);
    for (uint32_t i = 0; i < settings->plugins.count; i++) bring_home(&settings->plugins.items[i]);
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

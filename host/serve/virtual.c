/* What `berth plan` and `berth simulate` share. Sockets exist only if a plugin runs in a process, and are private. */
#include "host/serve/hooks/hooks.h"

#include <glib/gstdio.h>

static void keep_to_itself(input *in, bool is_simulation) {
    host_settings *settings = &in->settings;
    plugins_disarm(in);
    settings->executor = is_simulation ? plugins_simulated_executor() : NULL;
    for (uint32_t i = 0; is_simulation && i < in->config.flavors.count; i++)
        in->config.flavors.items[i]->executor = NULL;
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

static int open_privately(host *self, berth_error *err) {
    const host_options *options = self->options;
    keep_to_itself(options->input, options->cloud);
    if (options->cloud && !options->input->settings.executor)
        return berth_fail(err, "no installed executor provides a simulation");
    g_autoptr(GError) failure = NULL;
    if (needs_sockets(options) && !(self->socket_dir = g_dir_make_tmp("berth-XXXXXX", &failure)))
        return berth_fail(err, "%s", failure->message);
    return host_open(self, self->socket_dir, err);
}

host *virtual_open(const host_options *options, berth_time now, berth_error *err) {
    host *self = g_new(host, 1);
    *self = (host){.options = options, .virtual_time = true, .virtual_start = now, .signal_fd = -1};
    if (open_privately(self, err)) virtual_close(g_steal_pointer(&self));
    return self;
}

void virtual_close(host *self) {
    host_close(self);
    if (self->socket_dir) remove_sockets(self->socket_dir);
    g_free(self->socket_dir);
    g_free(self);
}

ledger *virtual_ledger(const host *self) { return self->ledger; }

int virtual_load(host *self, berth_error *err) {
    if (host_load_input(self, err)) return -1;
    const berth_topic missing = hub_missing_stage(self->hub);
    return missing ? berth_fail(err, "no plugin handles %s", codec_topics[missing].name) : 0;
}

int virtual_review(host *self, berth_submission *job, const char *user, berth_arena *arena, berth_error *err) {
    return review_at_once(self, &(berth_submission_list){&job, 1, 0}, user, arena, err);
}

int virtual_advance(host *self, berth_error *err) {
    self->upkeep_at = ledger_upkeep(self->ledger);
    host_commit(self);
    for (host_pump(self); hooks_are_busy(self) && !*self->failure.code;)
        if (host_turn(self, false, err)) return -1;
    if (!*self->failure.code) return host_has_round_due(self);
    *err = self->failure;
    return -1;
}

int virtual_round(host *self, berth_error *err) {
    rounds_open(&self->rounds, self->ledger->now);
    for (host_pump(self); self->rounds.open;)
        if (host_turn(self, *self->failure.code, err)) return -1;
    return 0;
}

berth_time virtual_next_timer(const host *self) {
    berth_time next = MIN(self->upkeep_at, hooks_next_timer(self));
    for (guint i = 0; i < self->hub->local->len; i++)
        next = MIN(next, ((const channel *)self->hub->local->pdata[i])->local->wake_at);
    return next;
}

berth_plugin_view_list virtual_plugins(const host *self, berth_arena *arena) {
    return plugins_view(self->plugins, arena);
}

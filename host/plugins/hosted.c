/* Starts and ends the plugins that the host runs. Waking a thread costs more than deciding, so decision plugins
 * in the host are called from its loop. Those that act may wait for the world, and get a thread each. */
#include "host/plugins/hosted.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void *run_thread(void *data) {
    hosted *plugin = data;
    runtime_serve(plugin->runtime, plugin->stop_fd);
    /* A closed socket would take it off the bus before the host has read why it has given up. */
    while (eventfd_read(plugin->stop_fd, &(eventfd_t){0}) < 0 && errno == EINTR) continue;
    runtime_free(plugin->runtime);
    g_atomic_int_set(&plugin->thread_ended, true);
    return NULL;
}

hosted *hosted_new(plugins *self, const plugin_setting *setting) {
    hosted *plugin = g_new(hosted, 1);
    *plugin = (hosted){.owner = self,
                       .setting = *setting,
                       .arena = berth_arena_new(),
                       .path = selection_path(setting),
                       .stop_fd = -1,
                       .pidfd = -1,
                       .restart_at = BERTH_NEVER};
    plugin->setting.path = plugin->path;
    plugin->setting.settings = (berth_labels){0};
    for (uint32_t i = 0; i < setting->settings.count; i++)
        BERTH_PUSH(plugin->arena, plugin->setting.settings,
                   (berth_label){berth_format(plugin->arena, "%s", setting->settings.items[i].name),
                                 berth_format(plugin->arena, "%s", setting->settings.items[i].value)});
    g_ptr_array_add(self->hosted, plugin);
    return plugin;
}

static void hosted_free(void *data) {
    hosted *plugin = data;
    if (plugin->thread) {
        eventfd_write(plugin->stop_fd, 1);
        g_thread_join(plugin->thread);
        close(plugin->stop_fd);
    }
    supervisor_end(plugin);
    berth_arena_free(plugin->arena);
    g_free(plugin->path);
    g_free(plugin);
}

int hosted_launch(plugins *self, hosted *plugin, berth_error *err) {
    const berth_time *clock = self->setup.clock;
    if (script_is(plugin->path)) plugin->setting.runs = RUNS_IN_PROCESS;
    if (plugin->setting.runs == RUNS_IN_PROCESS) return supervisor_spawn(plugin, err);
    const berth_plugin_descriptor *descriptor = loader_open(plugin->path, err);
    if (!descriptor) return -1;
    if (clock || descriptor->kind == BERTH_PLUGIN_KIND_DECIDES) {
        plugin->descriptor = descriptor;
        /* The ledger's state is ahead of the disk, so one that acts must not see it while there is one. */
        const bool borrows = descriptor->kind == BERTH_PLUGIN_KIND_DECIDES || !self->hub->has_disk;
        plugin->local = hub_add_local(self->hub, descriptor, clock, borrows);
        plugin->local->name = plugin->setting.name;
        return 0;
    }
    /* A standby on a second thread would guard against nothing. */
    if (hosted_named(self, plugin->setting.name) != plugin) return supervisor_spawn(plugin, err);
    if ((plugin->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0) return berth_fail(err, "%s", g_strerror(errno));
    plugin->descriptor = descriptor;
    plugin->runtime = runtime_new(descriptor, hub_dial(self->hub->context, HUB_INPROC), NULL, NULL);
    plugin->thread = g_thread_new(plugin->setting.name, run_thread, plugin);
    return 0;
}

static int launch_replicas(plugins *self, plugin_setting *setting, bool is_restored, berth_error *err) {
    if (setting->runs == RUNS_ELSEWHERE) {
        g_array_append_vals(self->expected, setting, 1);
        return 0;
    }
    const bool reads_virtual_clock = self->setup.cloud && selection_provides(setting) & BERTH_PROVIDES_SIMULATION;
    const bool has_hung = self->setup.hung && g_strv_contains(self->setup.hung, setting->name);
    if ((self->setup.isolate && !reads_virtual_clock) || has_hung) setting->runs = RUNS_IN_PROCESS;
    for (int64_t i = 0; i < MAX(1, setting->replicas); i++) {
        hosted *plugin = hosted_new(self, setting);
        plugin->is_restored = is_restored;
        if (is_restored && setting->runs == RUNS_IN_PROCESS)
            supervisor_keep(plugin);
        else if (hosted_launch(self, plugin, err))
            return selection_blame(setting, err);
    }
    return 0;
}

/* Those that the host starts with are not worth an event each. */
static void note_peer(void *context, const peer *who) {
    plugins *self = context;
    const berth_request_plugin_join *said = who->said;
    if (self->setup.clock || (!*self->setup.started && hosted_as(self, who))) return;
    if (!who->farewell) {
        const berth_event_plugin_joined event = {.plugin = who->post,
                                                 .kind = said->kind,
                                                 .pid = said->pid,
                                                 .machine = who->channel->remote ? said->machine : NULL};
        self->setup.on_event(self->setup.context, BERTH_EVENT_PLUGIN_JOINED, &event, false);
        return;
    }
    if (!hosted_as(self, who))
        log_at(BERTH_LOG_WARNING, "berth", "plugin \"%s\" has left the bus: %s", who->post, who->farewell);
    const berth_event_plugin_left event = {.plugin = who->post, .pid = said->pid, .cause = who->farewell};
    self->setup.on_event(self->setup.context, BERTH_EVENT_PLUGIN_LEFT, &event, false);
}

plugins *plugins_start(const plugins_setup *setup, berth_error *err) {
    if (selection_check(setup->settings, setup->wanted, err)) return NULL;
    plugins *self = g_new(plugins, 1);
    *self = (plugins){.setup = *setup,
                      .hub = setup->hub,
                      .settings = setup->settings,
                      .address = setup->socket_dir ? wire_address(setup->socket_dir, WIRE_CONTROL_SOCKET, err) : NULL,
                      .hosted = g_ptr_array_new_with_free_func(hosted_free),
                      .expected = g_array_new(FALSE, FALSE, sizeof(plugin_setting))};
    posts_open(self);
    self->benched = g_hash_table_new(NULL, NULL);
    self->configured = selection_make(setup->settings, setup->wanted);
    self->hub->on_peer = note_peer;
    self->hub->on_peer_context = self;
    guint first_changed = 0;
    berth_arena *arena = berth_arena_new();
    g_autoptr(GArray) selected = stored_selection(self, &first_changed, arena);
    for (guint i = 0; self && i < selected->len; i++)
        if (launch_replicas(self, &g_array_index(selected, plugin_setting, i), i >= first_changed, err))
            plugins_stop(g_steal_pointer(&self));
    berth_arena_free(arena);
    if (self) fallback_open(self);
    return self;
}

void plugins_stop(plugins *self) {
    if (!self) return;
    self->hub->on_peer = NULL;
    changeover_discard(self);
    g_array_unref(self->configured);
    g_hash_table_destroy(self->benched);
    g_ptr_array_unref(self->hosted);
    g_array_unref(self->expected);
    posts_close(self);
    g_free(self->address);
    g_free(self);
}

int hosted_add(plugins *self, const char *name, peer_part part, const char *path, const berth_labels *settings,
               berth_error *err) {
    plugin_setting setting = {
        .name = g_intern_string(name), .path = path, .runs = RUNS_IN_PROCESS, .settings = *settings};
    hosted *plugin = hosted_new(self, &setting);
    plugin->arriving = true;
    plugin->part = part;
    if (supervisor_spawn(plugin, err) == 0) return 0;
    g_ptr_array_remove(self->hosted, plugin);
    return -1;
}

void hosted_retire(plugins *self, hosted *plugin) {
    if (plugin->local) hub_remove_local(self->hub, plugin->local);
    if (!plugin->pid && !plugin->thread) {
        g_ptr_array_remove(self->hosted, plugin);
        return;
    }
    hub_drop(self->hub, hosted_peer(self, plugin), "it was retired");
    if (plugin->thread)
        eventfd_write(plugin->stop_fd, 1);
    else
        kill(plugin->pid, SIGTERM);
    plugin->retired = true;
    plugin->arriving = plugin->leaving = false;
    plugin->absence = 0;
}

static bool is(const hosted *plugin, const channel *from, const char *name, int64_t pid) {
    if (from->remote) return false;
    if (plugin->local || from->local) return plugin->local == from;
    return plugin->descriptor ? pid == getpid() && g_str_equal(plugin->descriptor->name, name)
                              : pid && pid == plugin->pid;
}

hosted *hosted_find(const plugins *self, const channel *from, const char *name, int64_t pid) {
    for (guint i = 0; i < self->hosted->len; i++)
        if (is(self->hosted->pdata[i], from, name, pid)) return self->hosted->pdata[i];
    return NULL;
}

hosted *hosted_as(const plugins *self, const peer *joined) {
    return hosted_find(self, joined->channel, joined->said->name, joined->said->pid);
}

hosted *hosted_named(const plugins *self, const char *name) {
    for (guint i = 0; i < self->hosted->len; i++) {
        hosted *each = self->hosted->pdata[i];
        if (!each->retired && !each->arriving && g_str_equal(each->setting.name, name)) return each;
    }
    return NULL;
}

const plugin_setting *hosted_elsewhere(const plugins *self, const char *name) {
    for (guint i = 0; i < self->expected->len; i++) {
        const plugin_setting *each = &g_array_index(self->expected, plugin_setting, i);
        if (g_str_equal(each->name, name)) return each;
    }
    return NULL;
}

peer *hosted_peer(const plugins *self, const hosted *plugin) {
    for (guint i = 0; i < self->hub->peers->len; i++) {
        peer *each = self->hub->peers->pdata[i];
        if (is(plugin, each->channel, each->said->name, each->said->pid)) return each;
    }
    return NULL;
}

bool plugins_expects(const plugins *self, const char *name) {
    for (guint i = 0; i < self->hosted->len; i++) {
        const hosted *each = self->hosted->pdata[i];
        if (!each->retired && g_str_equal(each->setting.name, name)) return true;
    }
    return hosted_elsewhere(self, name);
}

const char *plugins_laggard(const plugins *self) {
    for (guint i = 0; i < self->hosted->len; i++) {
        const hosted *each = self->hosted->pdata[i];
        const peer *joined = hosted_peer(self, each);
        if ((!joined || !joined->ready) && !(each->is_restored && each->backoff)) return each->setting.name;
    }
    return NULL;
}

int plugins_provide(plugins *self, uint32_t wanted, berth_error *err) {
    if (!(wanted & ~self->setup.wanted)) return 0;
    if (selection_check(self->settings, wanted, err)) return -1;
    self->setup.wanted |= wanted;
    g_autoptr(GArray) selected = selection_make(self->settings, self->setup.wanted);
    for (guint i = 0; i < selected->len; i++) {
        plugin_setting each = g_array_index(selected, plugin_setting, i);
        if (stored_configured(self, each.name)) continue;
        g_array_append_val(self->configured, each);
        /* In a process, so that its failure to start is not the host's. */
        if (each.runs == RUNS_IN_HOST) each.runs = RUNS_IN_PROCESS;
        if (!hosted_named(self, each.name) && launch_replicas(self, &each, false, err)) return -1;
    }
    return 0;
}

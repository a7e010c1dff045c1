/* Starts and ends the plugins of the lineup. Waking a thread costs more than deciding, so decision plugins
 * in the host are called from its loop. Those that act may wait for the world, and get a thread each. */
#include "host/plugins/posts.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void *run_thread(void *data) {
    member *plugin = data;
    runtime_serve(plugin->runtime, plugin->stop_fd);
    /* A closed socket would take it off the bus before the host has read why it has given up. */
    while (poll(&(struct pollfd){.fd = plugin->stop_fd, .events = POLLIN}, 1, -1) < 0) {
    }
    runtime_free(plugin->runtime);
    g_atomic_int_set(&plugin->thread_ended, true);
    return NULL;
}

static member *member_new(roster *self, const plugin_setting *setting) {
    member *plugin = g_new(member, 1);
    *plugin = (member){.setting = *setting,
                       .arena = berth_arena_new(),
                       .path = lineup_path(setting),
                       .stop_fd = -1,
                       .pidfd = -1,
                       .restart_at = BERTH_NEVER};
    plugin->setting.path = plugin->path;
    plugin->setting.settings = (berth_labels){0};
    for (uint32_t i = 0; i < setting->settings.count; i++)
        BERTH_PUSH(plugin->arena, plugin->setting.settings,
                   (berth_label){berth_format(plugin->arena, "%s", setting->settings.items[i].name),
                                 berth_format(plugin->arena, "%s", setting->settings.items[i].value)});
    g_ptr_array_add(self->members, plugin);
    return plugin;
}

static void member_free(void *data) {
    member *plugin = data;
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

static int launch(roster *self, member *plugin, const berth_time *clock, berth_error *err) {
    if (plugin->setting.runs == RUNS_IN_PROCESS) return supervisor_spawn(self, plugin, err);
    const berth_plugin_descriptor *descriptor = loader_open(plugin->path, err);
    if (!descriptor) return -1;
    if (clock || descriptor->kind == BERTH_PLUGIN_KIND_DECIDES) {
        plugin->descriptor = descriptor;
        /* The ledger's state is ahead of the disk, so one that acts must not see it while there is one. */
        const bool borrows = descriptor->kind == BERTH_PLUGIN_KIND_DECIDES || !self->hub->has_disk;
        plugin->local = hub_add_local(self->hub, descriptor, clock, borrows);
        return 0;
    }
    /* A standby on a second thread would guard against nothing. */
    if (roster_named(self, plugin->setting.name) != plugin) return supervisor_spawn(self, plugin, err);
    if ((plugin->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0) return berth_fail(err, "%s", g_strerror(errno));
    plugin->descriptor = descriptor;
    plugin->runtime = runtime_new(descriptor, hub_dial(self->hub->context, HUB_INPROC), NULL, NULL);
    plugin->thread = g_thread_new(plugin->setting.name, run_thread, plugin);
    return 0;
}

static int launch_replicas(roster *self, const plugin_setting *setting, const berth_time *clock, berth_error *err) {
    if (setting->runs == RUNS_ELSEWHERE) {
        g_array_append_vals(self->expected, setting, 1);
        return 0;
    }
    for (int64_t i = 0; i < MAX(1, setting->replicas); i++)
        if (launch(self, member_new(self, setting), clock, err)) return lineup_blame(setting, err);
    return 0;
}

roster *roster_start(hub *bus, const char *socket_dir, const GArray *lineup, const berth_time *clock,
                     berth_error *err) {
    roster *self = g_new(roster, 1);
    *self = (roster){.hub = bus,
                     .address = socket_dir ? wire_address(socket_dir, WIRE_CONTROL_SOCKET, err) : NULL,
                     .members = g_ptr_array_new_with_free_func(member_free),
                     .expected = g_array_new(FALSE, FALSE, sizeof(plugin_setting))};
    holders_open(self);
    for (guint i = 0; self && i < lineup->len; i++)
        if (launch_replicas(self, &g_array_index(lineup, plugin_setting, i), clock, err))
            roster_stop(g_steal_pointer(&self));
    return self;
}

void roster_stop(roster *self) {
    if (!self) return;
    g_ptr_array_unref(self->members);
    g_array_unref(self->expected);
    holders_close(self);
    g_free(self->address);
    g_free(self);
}

int roster_add(roster *self, const char *name, const char *path, const berth_labels *settings, berth_error *err) {
    plugin_setting setting = {
        .name = g_intern_string(name), .path = path, .runs = RUNS_IN_PROCESS, .settings = *settings};
    member *plugin = member_new(self, &setting);
    plugin->arriving = true;
    if (supervisor_spawn(self, plugin, err) == 0) return 0;
    g_ptr_array_remove(self->members, plugin);
    return -1;
}

void roster_retire(roster *self, member *plugin) {
    if (plugin->local) hub_remove_local(self->hub, plugin->local);
    if (!plugin->pid && !plugin->thread) {
        g_ptr_array_remove(self->members, plugin);
        return;
    }
    g_ptr_array_remove(self->hub->peers, roster_peer(self, plugin));
    if (plugin->thread)
        eventfd_write(plugin->stop_fd, 1);
    else
        kill(plugin->pid, SIGTERM);
    plugin->retired = true;
    plugin->arriving = plugin->leaving = false;
    plugin->absence = 0;
}

static bool is(const member *plugin, const channel *from, const char *name, int64_t pid) {
    if (from->remote) return false;
    if (plugin->local || from->local) return plugin->local == from;
    return plugin->descriptor ? pid == getpid() && g_str_equal(plugin->descriptor->name, name)
                              : pid && pid == plugin->pid;
}

member *roster_find(const roster *self, const channel *from, const char *name, int64_t pid) {
    for (guint i = 0; i < self->members->len; i++)
        if (is(self->members->pdata[i], from, name, pid)) return self->members->pdata[i];
    return NULL;
}

member *roster_member(const roster *self, const peer *joined) {
    return roster_find(self, joined->channel, joined->name, joined->pid);
}

member *roster_named(const roster *self, const char *name) {
    for (guint i = 0; i < self->members->len; i++) {
        member *each = self->members->pdata[i];
        if (!each->retired && !each->arriving && g_str_equal(each->setting.name, name)) return each;
    }
    return NULL;
}

const plugin_setting *roster_expected(const roster *self, const char *name) {
    for (guint i = 0; i < self->expected->len; i++) {
        const plugin_setting *each = &g_array_index(self->expected, plugin_setting, i);
        if (g_str_equal(each->name, name)) return each;
    }
    return NULL;
}

peer *roster_peer(const roster *self, const member *plugin) {
    for (guint i = 0; i < self->hub->peers->len; i++) {
        peer *each = self->hub->peers->pdata[i];
        if (is(plugin, each->channel, each->name, each->pid)) return each;
    }
    return NULL;
}

const member *roster_laggard(const roster *self) {
    for (guint i = 0; i < self->members->len; i++) {
        const peer *joined = roster_peer(self, self->members->pdata[i]);
        if (!joined || !joined->ready) return self->members->pdata[i];
    }
    return NULL;
}

/* Decides which plugins run and where, and starts them. Waking a thread costs more than deciding, so decision plugins
 * in the host are called from its loop. Those that act may wait for the world, and get a thread each. */
#include "host/roster.h"

#include <berth/fleet.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const char *const standard[] = {"fair-share", "flavor-assigner", "preemptor", "placer"};

static void enlist(roster *self, const host_settings *settings, plugin_setting setting) {
    for (uint32_t i = 0; i < settings->disabled.count; i++)
        if (g_str_equal(settings->disabled.items[i], setting.name)) return;
    member *plugin = NULL;
    for (guint i = 0; i < self->members->len; i++)
        if (g_str_equal(((member *)self->members->pdata[i])->setting.name, setting.name))
            plugin = self->members->pdata[i];
    if (!plugin) g_ptr_array_add(self->members, plugin = g_new0(member, 1));
    g_free(plugin->path);
    *plugin = (member){.setting = setting,
                       .path = setting.path ? g_strdup(setting.path) : loader_built_in(setting.name),
                       .stop_fd = -1,
                       .pidfd = -1,
                       .restart_at = BERTH_NEVER};
    plugin->setting.name = g_intern_string(setting.name);
}

static void add_needs(cloud_needs *needs, const berth_pool_spec_list *pools) {
    needs->fleet |= pools->count > 0;
    for (uint32_t i = 0; i < pools->count; i++) needs->blocks |= pools->items[i]->block != NULL;
}

cloud_needs roster_cloud_needs(const input *in, const berth_state *stored, berth_arena *arena) {
    cloud_needs needs = {.fleet = berth_all_instances(stored, arena).count > 0};
    /* The ledger refuses pools with this executor, and that is the error to show. */
    if (!g_strcmp0(in->settings.executor, "local")) return needs;
    berth_pool_spec_list pools = berth_all_pools(stored, arena);
    add_needs(&needs, &pools);
    add_needs(&needs, &in->config.pools);
    return needs;
}

static bool is_unused(const char *name, const char *executor, cloud_needs cloud) {
    if (g_str_equal(name, "fleet-manager")) return !cloud.fleet;
    if (g_str_equal(name, "capacity-blocks")) return !cloud.blocks;
    return g_str_has_prefix(name, "exec-") && g_strcmp0(name, executor);
}

static void enlist_all(roster *self, const host_settings *settings, cloud_needs cloud) {
    for (size_t i = 0; i < G_N_ELEMENTS(standard); i++) enlist(self, settings, (plugin_setting){.name = standard[i]});
    g_autofree char *executor = settings->executor ? g_strconcat("exec-", settings->executor, NULL) : NULL;
    if (executor) enlist(self, settings, (plugin_setting){.name = executor});
    if (cloud.fleet) enlist(self, settings, (plugin_setting){.name = "fleet-manager"});
    if (cloud.blocks) enlist(self, settings, (plugin_setting){.name = "capacity-blocks"});
    /* The settings of a plugin that has no work, such as an executor that is not the chosen one, stay in the file,
     * unused. */
    for (uint32_t i = 0; i < settings->plugins.count; i++) {
        const plugin_setting *each = &settings->plugins.items[i];
        if (!is_unused(each->name, executor, cloud)) enlist(self, settings, *each);
    }
}

static void *run_thread(void *data) {
    const member *plugin = data;
    runtime_serve(plugin->runtime, plugin->stop_fd);
    /* A closed socket would take it off the bus before the host has read why it has given up. */
    while (poll(&(struct pollfd){.fd = plugin->stop_fd, .events = POLLIN}, 1, -1) < 0) {
    }
    runtime_free(plugin->runtime);
    return NULL;
}

static int launch(roster *self, member *plugin, bool isolate, const berth_time *clock, berth_error *err) {
    if (isolate || plugin->setting.runs == RUNS_IN_PROCESS) return supervisor_spawn(self, plugin, err);
    if (!(plugin->descriptor = loader_open(plugin->path, err))) return -1;
    if (clock || plugin->descriptor->kind == BERTH_PLUGIN_KIND_DECIDES) {
        plugin->local = hub_add_local(self->hub, plugin->descriptor, clock);
        return 0;
    }
    if ((plugin->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0) return berth_fail(err, "%s", g_strerror(errno));
    plugin->runtime = runtime_new(plugin->descriptor, hub_dial(self->hub->context, HUB_INPROC), NULL);
    plugin->thread = g_thread_new(plugin->setting.name, run_thread, plugin);
    return 0;
}

static void member_free(void *data) {
    member *plugin = data;
    if (plugin->thread) {
        eventfd_write(plugin->stop_fd, 1);
        g_thread_join(plugin->thread);
        close(plugin->stop_fd);
    }
    supervisor_end(plugin);
    g_free(plugin->path);
    g_free(plugin);
}

roster *roster_start(hub *bus, const char *socket_dir, const host_settings *settings, cloud_needs cloud, bool isolate,
                     const berth_time *clock, berth_error *err) {
    roster *self = g_new(roster, 1);
    *self = (roster){bus, socket_dir ? wire_address(socket_dir, WIRE_CONTROL_SOCKET, err) : NULL,
                     g_ptr_array_new_with_free_func(member_free)};
    enlist_all(self, settings, cloud);
    for (guint i = 0; i < self->members->len; i++) {
        member *plugin = self->members->pdata[i];
        if (launch(self, plugin, isolate, clock, err) == 0) continue;
        const char *source = plugin->setting.source;
        berth_fail(err, "%s%splugin \"%s\": %s", source ? source : "", source ? ": " : "", plugin->setting.name,
                   err->message);
        roster_stop(self);
        return NULL;
    }
    return self;
}

void roster_stop(roster *self) {
    if (!self) return;
    g_ptr_array_unref(self->members);
    g_free(self->address);
    g_free(self);
}

member *roster_add_standby(roster *self, const char *name, const char *path, const member *old, berth_error *err) {
    member *plugin = g_new(member, 1);
    *plugin = (member){.setting = {.name = g_intern_string(name), .runs = RUNS_IN_PROCESS},
                       .path = g_strdup(path),
                       .stop_fd = -1,
                       .pidfd = -1,
                       .standby = true};
    if (old) plugin->setting.settings = old->setting.settings;
    if (supervisor_spawn(self, plugin, err)) {
        member_free(plugin);
        return NULL;
    }
    g_ptr_array_add(self->members, plugin);
    return plugin;
}

void roster_retire(roster *self, member *plugin) {
    if (plugin->local) hub_remove_local(self->hub, plugin->local);
    if (!plugin->pid) {
        g_ptr_array_remove(self->members, plugin);
        return;
    }
    hub_drop_process(self->hub, plugin->pid);
    kill(plugin->pid, SIGTERM);
    plugin->retired = true;
    plugin->absence = 0;
}

static bool is(const member *plugin, const char *name, int64_t pid) {
    return plugin->descriptor ? pid == getpid() && g_str_equal(plugin->descriptor->name, name)
                              : pid && pid == plugin->pid;
}

member *roster_find(const roster *self, const char *name, int64_t pid) {
    for (guint i = 0; i < self->members->len; i++)
        if (is(self->members->pdata[i], name, pid)) return self->members->pdata[i];
    return NULL;
}

peer *roster_peer(const roster *self, const member *plugin) {
    for (guint i = 0; i < self->hub->peers->len; i++) {
        peer *each = self->hub->peers->pdata[i];
        if (is(plugin, each->name, each->pid)) return each;
    }
    return NULL;
}

const member *roster_laggard(const roster *self) {
    for (guint i = 0; i < self->members->len; i++) {
        bool ready = false;
        for (guint k = 0; k < self->hub->peers->len; k++) {
            const peer *each = self->hub->peers->pdata[k];
            ready |= each->ready && is(self->members->pdata[i], each->name, each->pid);
        }
        if (!ready) return self->members->pdata[i];
    }
    return NULL;
}

berth_plugin_view_list roster_view(const roster *self, berth_arena *arena) {
    berth_plugin_view_list views = {0};
    for (guint i = 0; i < self->hub->peers->len; i++) {
        const peer *each = self->hub->peers->pdata[i];
        const member *plugin = roster_find(self, each->name, each->pid);
        const char *runs = each->channel->local ? "loop" : plugin && plugin->thread ? "thread" : "process";
        berth_plugin_view *view = BERTH_ADD(arena, views);
        *view = (berth_plugin_view){.name = plugin ? plugin->setting.name : each->name,
                                    .kind = each->kind,
                                    .pid = each->pid,
                                    .runs = runs,
                                    .ready = each->ready,
                                    .path = plugin ? plugin->path : NULL,
                                    .health = health_word(each),
                                    .lag = each->answers ? MAX(0, each->asked_seq - each->answered_seq) : 0,
                                    .latency_us = each->latency};
        for (int topic = 1; topic < CODEC_TOPICS; topic++)
            if (each->handles[topic]) BERTH_PUSH(arena, view->topics, codec_topics[topic].name);
    }
    return views;
}

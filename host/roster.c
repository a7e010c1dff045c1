/* Decides which plugins run and where, and starts them. Waking a thread costs more than deciding, so decision plugins
 * in the host are called from its loop. Those that act may wait for the world, and get a thread each. */
#include "host/holders.h"
#include "host/ledger.h"

#include <berth/fleet.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const char *const standard[] = {"fair-share", "flavor-assigner", "preemptor", "placer"};

static void enlist(GArray *chosen, const host_settings *settings, plugin_setting setting) {
    for (uint32_t i = 0; i < settings->disabled.count; i++)
        if (g_str_equal(settings->disabled.items[i], setting.name)) return;
    setting.name = g_intern_string(setting.name);
    guint at = 0;
    while (at < chosen->len && g_array_index(chosen, plugin_setting, at).name != setting.name) at++;
    if (at == chosen->len) g_array_set_size(chosen, at + 1);
    g_array_index(chosen, plugin_setting, at) = setting;
}

static void add_needs(cloud_needs *needs, const berth_pool_spec_list *pools) {
    needs->fleet |= pools->count > 0;
    for (uint32_t i = 0; i < pools->count; i++) needs->blocks |= pools->items[i]->block != NULL;
}

cloud_needs roster_cloud_needs(const input *in, const berth_state *stored, berth_arena *arena) {
    cloud_needs needs = {.fleet = berth_all_instances(stored, arena).count > 0};
    /* The ledger refuses pools with this executor, and that is the error to show. */
    if (!g_strcmp0(in->settings.executor, "local") && !in->settings.executors.count) return needs;
    berth_pool_spec_list pools = berth_all_pools(stored, arena);
    add_needs(&needs, &pools);
    add_needs(&needs, &in->config.pools);
    return needs;
}

static void add_executor(input *in, const char *name) {
    if (name && !executor_is_configured(&in->settings, name))
        BERTH_PUSH(in->arena, in->settings.executors, berth_format(in->arena, "%s", name));
}

void roster_find_executors(input *in, const berth_state *stored, berth_arena *arena) {
    const berth_flavor_list kept = state_config(stored, arena).flavors;
    for (uint32_t i = 0; i < in->config.flavors.count; i++) add_executor(in, in->config.flavors.items[i]->executor);
    for (uint32_t i = 0; i < kept.count; i++) {
        bool replaced = false;
        for (uint32_t k = 0; k < in->config.flavors.count; k++)
            replaced |= g_str_equal(in->config.flavors.items[k]->name, kept.items[i]->name);
        if (!replaced) add_executor(in, kept.items[i]->executor);
    }
    for (const berth_job *job = stored->oldest; job; job = job->newer)
        if (!job_has_ended(job)) add_executor(in, job->shape->spec->executor);
}

static void enlist_executor(GArray *chosen, const host_settings *settings, const char *name) {
    g_autofree char *plugin = g_strconcat("exec-", name, NULL);
    enlist(chosen, settings, (plugin_setting){.name = plugin});
}

static bool is_unused(const char *name, const host_settings *settings, cloud_needs cloud) {
    if (g_str_equal(name, "fleet-manager")) return !cloud.fleet;
    if (g_str_equal(name, "capacity-blocks")) return !cloud.blocks;
    return g_str_has_prefix(name, "exec-") && !executor_is_configured(settings, name + strlen("exec-"));
}

static void enlist_all(GArray *chosen, const host_settings *settings, cloud_needs cloud) {
    for (size_t i = 0; i < G_N_ELEMENTS(standard); i++) enlist(chosen, settings, (plugin_setting){.name = standard[i]});
    if (settings->executor) enlist_executor(chosen, settings, settings->executor);
    for (uint32_t i = 0; i < settings->executors.count; i++)
        enlist_executor(chosen, settings, settings->executors.items[i]);
    if (cloud.fleet) enlist(chosen, settings, (plugin_setting){.name = "fleet-manager"});
    if (cloud.blocks) enlist(chosen, settings, (plugin_setting){.name = "capacity-blocks"});
    /* The settings of a plugin that has no work, such as an executor that nothing names, stay in the file,
     * unused. */
    for (uint32_t i = 0; i < settings->plugins.count; i++) {
        const plugin_setting *each = &settings->plugins.items[i];
        if (!is_unused(each->name, settings, cloud)) enlist(chosen, settings, *each);
    }
}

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
                       .path = setting->path ? g_strdup(setting->path) : loader_built_in(setting->name),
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

static int launch(roster *self, member *plugin, bool isolate, const berth_time *clock, berth_error *err) {
    if (isolate || plugin->setting.runs == RUNS_IN_PROCESS) return supervisor_spawn(self, plugin, err);
    const berth_plugin_descriptor *descriptor = loader_open(plugin->path, err);
    if (!descriptor) return -1;
    if (clock || descriptor->kind == BERTH_PLUGIN_KIND_DECIDES) {
        plugin->descriptor = descriptor;
        plugin->local = hub_add_local(self->hub, descriptor, clock);
        return 0;
    }
    /* A standby on a second thread would guard against nothing. */
    if (roster_named(self, plugin->setting.name) != plugin) return supervisor_spawn(self, plugin, err);
    if ((plugin->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0) return berth_fail(err, "%s", g_strerror(errno));
    plugin->descriptor = descriptor;
    plugin->runtime = runtime_new(descriptor, hub_dial(self->hub->context, HUB_INPROC), NULL);
    plugin->thread = g_thread_new(plugin->setting.name, run_thread, plugin);
    return 0;
}

static bool has_file(const plugin_setting *setting) {
    for (size_t i = 0; i < G_N_ELEMENTS(standard); i++)
        if (g_str_equal(standard[i], setting->name)) return true;
    return setting->path != NULL;
}

/* No one can join a plan from elsewhere, so it runs those plugins itself if it can. */
static int launch_replicas(roster *self, const plugin_setting *setting, bool isolate, const berth_time *clock,
                           berth_error *err) {
    if (setting->runs == RUNS_ELSEWHERE && !(clock && has_file(setting))) {
        g_array_append_vals(self->expected, setting, 1);
        return 0;
    }
    const char *source = setting->source;
    for (int64_t i = 0; i < MAX(1, setting->replicas); i++)
        if (launch(self, member_new(self, setting), isolate, clock, err))
            return berth_fail(err, "%s%splugin \"%s\": %s", source ? source : "", source ? ": " : "", setting->name,
                              err->message);
    return 0;
}

roster *roster_start(hub *bus, const char *socket_dir, const host_settings *settings, cloud_needs cloud, bool isolate,
                     const berth_time *clock, berth_error *err) {
    roster *self = g_new(roster, 1);
    *self = (roster){.hub = bus,
                     .address = socket_dir ? wire_address(socket_dir, WIRE_CONTROL_SOCKET, err) : NULL,
                     .members = g_ptr_array_new_with_free_func(member_free),
                     .expected = g_array_new(FALSE, FALSE, sizeof(plugin_setting))};
    holders_open(self);
    g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(plugin_setting));
    enlist_all(chosen, settings, cloud);
    for (guint i = 0; self && i < chosen->len; i++)
        if (launch_replicas(self, &g_array_index(chosen, plugin_setting, i), isolate, clock, err))
            roster_stop(g_steal_pointer(&self));
    return self;
}

static int check_plugin(const plugin_setting *setting, berth_error *err) {
    g_autofree char *path = setting->path ? g_strdup(setting->path) : loader_built_in(setting->name);
    const berth_plugin_descriptor *descriptor = loader_open(path, err);
    if (!descriptor || runtime_check_settings(descriptor, &setting->settings, err)) return -1;
    if (!descriptor->check) return 0;
    berth_plugin alone = {.descriptor = descriptor,
                          .scratch = berth_arena_new(),
                          .welcome = &(berth_reply_welcome){.settings = setting->settings}};
    const int result = descriptor->check(&alone, err);
    berth_arena_free(alone.scratch);
    return result;
}

int roster_check(const host_settings *settings, cloud_needs cloud, berth_error *err) {
    g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(plugin_setting));
    enlist_all(chosen, settings, cloud);
    for (guint i = 0; i < chosen->len; i++) {
        const plugin_setting *each = &g_array_index(chosen, plugin_setting, i);
        if (each->runs != RUNS_ELSEWHERE && check_plugin(each, err))
            return berth_fail(err, "%s%splugin \"%s\": %s", each->source ? each->source : "", each->source ? ": " : "",
                              each->name, err->message);
    }
    return 0;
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

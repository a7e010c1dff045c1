/* Works out which plugins a host runs, and where, from its settings and from what it has stored. */
#include "host/plugins/selection.h"
#include "base/source.h"
#include "host/ledger/ledger.h"
#include "host/plugins/plugins.h"

#include <berth/fleet.h>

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

cloud_needs lineup_cloud_needs(const input *in, const berth_state *stored, berth_arena *arena) {
    cloud_needs needs = {.fleet = berth_all_instances(stored, arena).count > 0};
    /* The ledger refuses pools with this executor, and that is the error to show. */
    if (executor_is_local(in->settings.executor) && !in->settings.executors.count) return needs;
    berth_pool_spec_list pools = berth_all_pools(stored, arena);
    add_needs(&needs, &pools);
    add_needs(&needs, &in->config.pools);
    return needs;
}

static void add_executor(input *in, const char *name) {
    if (name && !executor_is_configured(&in->settings, name))
        BERTH_PUSH(in->arena, in->settings.executors, berth_format(in->arena, "%s", name));
}

static gboolean names_executor(G_GNUC_UNUSED void *key, void *each, G_GNUC_UNUSED void *unused) {
    return ((const lane *)each)->spec->executor != NULL;
}

void lineup_find_executors(input *in, const berth_state *stored, berth_arena *arena) {
    const berth_flavor_list kept = state_config(stored, arena).flavors;
    for (uint32_t i = 0; i < in->config.flavors.count; i++) add_executor(in, in->config.flavors.items[i]->executor);
    for (uint32_t i = 0; i < kept.count; i++) {
        bool replaced = false;
        for (uint32_t k = 0; k < in->config.flavors.count; k++)
            replaced |= g_str_equal(in->config.flavors.items[k]->name, kept.items[i]->name);
        if (!replaced) add_executor(in, kept.items[i]->executor);
    }
    if (!g_hash_table_find(stored->lanes, names_executor, NULL)) return;
    for (const berth_job *job = stored->oldest; job; job = job->newer)
        if (!job_has_ended(job)) add_executor(in, job->shape->lane->spec->executor);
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

static GArray *enlist_all(const host_settings *settings, cloud_needs cloud) {
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(plugin_setting));
    for (size_t i = 0; i < G_N_ELEMENTS(standard); i++) enlist(chosen, settings, (plugin_setting){.name = standard[i]});
    if (settings->executor) enlist_executor(chosen, settings, settings->executor);
    for (uint32_t i = 0; i < settings->executors.count; i++)
        enlist_executor(chosen, settings, settings->executors.items[i]);
    if (cloud.fleet) enlist(chosen, settings, (plugin_setting){.name = "fleet-manager"});
    if (cloud.blocks) enlist(chosen, settings, (plugin_setting){.name = "capacity-blocks"});
    /* The settings of a plugin that has no work, such as an executor that nothing names, are not used. */
    for (uint32_t i = 0; i < settings->plugins.count; i++) {
        const plugin_setting *each = &settings->plugins.items[i];
        if (!is_unused(each->name, settings, cloud)) enlist(chosen, settings, *each);
    }
    return chosen;
}

bool lineup_can_be_simulated(const char *name) {
    return g_strv_contains((const char *const[]){"exec-simulated", "fleet-manager", "capacity-blocks", NULL}, name);
}

GArray *lineup_choose(const host_options *options, cloud_needs cloud) {
    GArray *chosen = enlist_all(&options->input->settings, cloud);
    for (guint i = 0; options->isolate && i < chosen->len; i++) {
        plugin_setting *each = &g_array_index(chosen, plugin_setting, i);
        const bool reads_virtual_clock = options->cloud && lineup_can_be_simulated(each->name);
        if (each->runs == RUNS_IN_HOST && !reads_virtual_clock) each->runs = RUNS_IN_PROCESS;
    }
    return chosen;
}

char *lineup_path(const plugin_setting *plugin) {
    return plugin->path ? g_strdup(plugin->path) : loader_built_in(plugin->name);
}

int lineup_blame(const plugin_setting *plugin, berth_error *err) {
    if (!plugin->path && !loader_is_built_in(plugin->name)) {
        g_autofree char *known = loader_built_in_names();
        berth_fail(err, "%s; a plugin that is not built in needs a path in berth.cfg (built in: %s)", err->message,
                   known);
    }
    berth_fail(err, "plugin \"%s\": %s", plugin->name, err->message);
    return source_blame(plugin->source, err);
}

static int check_plugin(const plugin_setting *setting, berth_error *err) {
    g_autofree char *path = lineup_path(setting);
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

int lineup_check(const host_settings *settings, cloud_needs cloud, berth_error *err) {
    g_autoptr(GArray) chosen = enlist_all(settings, cloud);
    for (guint i = 0; i < chosen->len; i++) {
        const plugin_setting *each = &g_array_index(chosen, plugin_setting, i);
        if (each->runs != RUNS_ELSEWHERE && check_plugin(each, err)) return lineup_blame(each, err);
    }
    return 0;
}

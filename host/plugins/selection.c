/* Works out which plugins a host runs, from its settings, from what it has stored and from what each plugin provides.
 * It knows none by name. */
#include "host/plugins/hosted.h"

#include <berth/fleet.h>

#define EXECUTOR "exec-"

enum { FOR_POOLS = BERTH_PROVIDES_MACHINES | BERTH_PROVIDES_BLOCKS };

static const char *executor_named(const char *plugin) {
    return g_str_has_prefix(plugin, EXECUTOR) ? plugin + strlen(EXECUTOR) : NULL;
}

const char *executor_of_plugin(const host_settings *settings, const char *plugin) {
    return executor_named(plugin) ? executor_named(plugin) : settings->executor;
}

char *selection_path(const plugin_setting *plugin) {
    return plugin->path ? g_strdup(plugin->path) : loader_built_in(plugin->name);
}

uint32_t selection_provides(const plugin_setting *plugin) {
    g_autofree char *installed = loader_built_in(plugin->name);
    const int64_t own = plugin->path ? loader_provides(plugin->path) : 0,
                  provides = own > 0 ? own : loader_provides(installed);
    return (uint32_t)MAX(0, provides);
}

int selection_blame(const plugin_setting *plugin, berth_error *err) {
    if (!plugin->path && !loader_is_built_in(plugin->name)) {
        g_autoptr(GList) installed = loader_installed();
        g_autoptr(GString) known = g_string_new(installed ? NULL : "none");
        for (const GList *each = installed; each; each = each->next)
            g_string_append_printf(known, "%s%s", each->prev ? ", " : "", (const char *)each->data);
        berth_fail(err, "%s; a plugin that is not built in needs a path in berth.cfg (built in: %s)", err->message,
                   known->str);
    }
    berth_fail(err, "plugin \"%s\": %s", plugin->name, err->message);
    return source_blame(plugin->source, err);
}

static void enlist(GArray *chosen, const host_settings *settings, plugin_setting setting) {
    if (strings_have(&settings->disabled, setting.name)) return;
    setting.name = g_intern_string(setting.name);
    guint at = 0;
    while (at < chosen->len && g_array_index(chosen, plugin_setting, at).name != setting.name) at++;
    if (at == chosen->len) g_array_set_size(chosen, at + 1);
    g_array_index(chosen, plugin_setting, at) = setting;
}

static void enlist_providers(GArray *chosen, const host_settings *settings, uint32_t wanted) {
    g_autoptr(GList) installed = wanted ? loader_installed() : NULL;
    for (const GList *each = installed; each; each = each->next) {
        const plugin_setting plugin = {.name = each->data};
        if (selection_provides(&plugin) & wanted) enlist(chosen, settings, plugin);
    }
}

static void enlist_executor(GArray *chosen, const host_settings *settings, const char *name) {
    g_autofree char *plugin = g_strconcat(EXECUTOR, name, NULL);
    enlist(chosen, settings, (plugin_setting){.name = plugin});
}

static bool has_work(const plugin_setting *plugin, const host_settings *settings, uint32_t wanted) {
    if (executor_named(plugin->name)) return settings_have_executor(settings, executor_named(plugin->name));
    const uint32_t for_pools = selection_provides(&(plugin_setting){.name = plugin->name}) & FOR_POOLS;
    return !for_pools || for_pools & wanted;
}

GArray *selection_make(const host_settings *settings, uint32_t wanted) {
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(plugin_setting));
    for (uint32_t stage = BERTH_PROVIDES_ORDER; stage & BERTH_PROVIDES_STAGE; stage <<= 1)
        enlist_providers(chosen, settings, wanted & stage);
    if (settings->executor) enlist_executor(chosen, settings, settings->executor);
    for (uint32_t i = 0; i < settings->executors.count; i++)
        enlist_executor(chosen, settings, settings->executors.items[i]);
    enlist_providers(chosen, settings, wanted & BERTH_PROVIDES_MACHINES);
    enlist_providers(chosen, settings, wanted & BERTH_PROVIDES_BLOCKS);
    for (uint32_t i = 0; i < settings->plugins.count; i++)
        if (has_work(&settings->plugins.items[i], settings, wanted))
            enlist(chosen, settings, settings->plugins.items[i]);
    return chosen;
}

static int check_provided(const host_settings *settings, uint32_t what, const char *deed, berth_error *err) {
    g_autoptr(GArray) chosen = selection_make(settings, what);
    const char *provider = NULL;
    for (guint i = 0; i < chosen->len; i++) {
        const plugin_setting *each = &g_array_index(chosen, plugin_setting, i);
        if (!(selection_provides(each) & what)) continue;
        if (provider)
            return berth_fail(err, "both \"%s\" and \"%s\" would %s; remove or disable one", provider, each->name,
                              deed);
        provider = each->name;
    }
    /* One that is disabled or runs elsewhere is the operator's choice. */
    bool is_arranged = settings->disabled.count;
    for (uint32_t i = 0; i < settings->plugins.count; i++)
        is_arranged |= settings->plugins.items[i].runs == RUNS_ELSEWHERE;
    return provider || is_arranged ? 0 : berth_fail(err, "no installed plugin would %s; install Berth again", deed);
}

int selection_check(const host_settings *settings, uint32_t wanted, berth_error *err) {
    g_autoptr(GList) installed = loader_installed();
    for (const GList *each = installed; each; each = each->next) {
        g_autofree char *path = loader_built_in(each->data);
        if (loader_provides(path) < 0)
            return berth_fail(err, "%s is damaged or cannot be read; install it again, or remove it", path);
    }
    if (wanted & BERTH_PROVIDES_MACHINES &&
        check_provided(settings, BERTH_PROVIDES_MACHINES, "launch and release the pools' machines", err))
        return -1;
    return wanted & BERTH_PROVIDES_BLOCKS
               ? check_provided(settings, BERTH_PROVIDES_BLOCKS, "follow Capacity Blocks", err)
               : 0;
}

static uint32_t wanted_by(const berth_pool_spec_list *pools) {
    uint32_t wanted = 0;
    for (uint32_t i = 0; i < pools->count; i++) wanted |= pools->items[i]->block ? FOR_POOLS : BERTH_PROVIDES_MACHINES;
    return wanted;
}

uint32_t plugins_wanted(const input *in, const berth_state *stored, berth_arena *arena) {
    const uint32_t wanted =
        BERTH_PROVIDES_STAGE | (berth_all_instances(stored, arena).count ? BERTH_PROVIDES_MACHINES : 0);
    /* The ledger refuses pools with such an executor, and that is the error to show. */
    if (strings_have(&in->settings.local_executors, in->settings.executor) && !in->settings.executors.count)
        return wanted;
    berth_pool_spec_list pools = berth_all_pools(stored, arena);
    for (uint32_t i = 0; i < stored->nodes.with_terms.count; i++)
        BERTH_PUSH(arena, pools, node_terms(stored->nodes.with_terms.items[i])->pool);
    return wanted | wanted_by(&pools) | wanted_by(&in->config.pools);
}

static void add_executor(input *in, const char *name) {
    if (name && !settings_have_executor(&in->settings, name))
        BERTH_PUSH(in->arena, in->settings.executors, berth_format(in->arena, "%s", name));
}

static gboolean names_executor(G_GNUC_UNUSED void *key, void *each, G_GNUC_UNUSED void *unused) {
    return ((const lane *)each)->spec->executor != NULL;
}

static void find_executors(input *in, const berth_state *stored, berth_arena *arena) {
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

static void note_executor(input *in, const plugin_setting *plugin) {
    const char *name = executor_named(plugin->name);
    const uint32_t provides = name ? selection_provides(plugin) : 0;
    if (provides & BERTH_PROVIDES_OWN_NODE) BERTH_PUSH(in->arena, in->settings.local_executors, name);
    if (provides) BERTH_PUSH(in->arena, in->settings.provided, (berth_named_amount){name, provides});
    if (provides & BERTH_PROVIDES_NODES) BERTH_PUSH(in->arena, in->settings.engines, name);
    in->settings.has_engine |= provides & BERTH_PROVIDES_NODES && !g_strcmp0(name, in->settings.executor);
}

void plugins_survey(input *in, const berth_state *stored, berth_arena *arena) {
    if (in->settings.executor) find_executors(in, stored, arena);
    g_autoptr(GList) installed = loader_installed();
    for (const GList *each = installed; each; each = each->next)
        note_executor(in, &(plugin_setting){.name = each->data});
    for (uint32_t i = 0; i < in->settings.plugins.count; i++) note_executor(in, &in->settings.plugins.items[i]);
}

const char *plugins_simulated_executor(void) {
    g_autoptr(GList) installed = loader_installed();
    for (const GList *each = installed; each; each = each->next)
        if (executor_named(each->data) &&
            selection_provides(&(plugin_setting){.name = each->data}) & BERTH_PROVIDES_SIMULATION)
            return executor_named(each->data);
    return NULL;
}

/* Nobody could join from elsewhere, so such a plugin gets a process here. One that acts would act on the real world. */
static bool adapt(input *in, plugin_setting *plugin) {
    if (selection_provides(plugin) & BERTH_PROVIDES_SIMULATION) {
        const bool is_able = plugin->path && MAX(0, loader_provides(plugin->path)) & BERTH_PROVIDES_SIMULATION;
        *plugin = (plugin_setting){.name = plugin->name,
                                   .path = is_able ? plugin->path : NULL,
                                   .settings = plugin->settings,
                                   .source = plugin->source};
        return true;
    }
    berth_error unloadable;
    g_autofree char *path = selection_path(plugin);
    const berth_plugin_descriptor *descriptor = loader_open(path, &unloadable);
    if (!descriptor && plugin->runs == RUNS_ELSEWHERE) {
        selection_blame(plugin, &unloadable);
        BERTH_PUSH(in->arena, in->warnings,
                   berth_format(in->arena, "%s; it runs elsewhere, and is left out here", unloadable.message));
        return false;
    }
    if (plugin->runs == RUNS_ELSEWHERE) plugin->runs = RUNS_IN_PROCESS;
    return !descriptor || descriptor->kind == BERTH_PLUGIN_KIND_DECIDES;
}

void plugins_disarm(input *in) {
    host_settings *settings = &in->settings;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < settings->plugins.count; i++)
        if (adapt(in, &settings->plugins.items[i])) settings->plugins.items[kept++] = settings->plugins.items[i];
    settings->plugins.count = kept;
}

static int check_plugin(const plugin_setting *setting, berth_error *err) {
    g_autofree char *path = selection_path(setting);
    if (script_is(path) && g_file_test(path, G_FILE_TEST_EXISTS))
        return script_open(path, &setting->settings, err) ? 0 : -1;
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

int plugins_check(const host_settings *settings, uint32_t wanted, berth_error *err) {
    if (selection_check(settings, wanted, err)) return -1;
    g_autoptr(GArray) chosen = selection_make(settings, wanted);
    for (guint i = 0; i < chosen->len; i++) {
        const plugin_setting *each = &g_array_index(chosen, plugin_setting, i);
        if (each->runs != RUNS_ELSEWHERE && check_plugin(each, err)) return selection_blame(each, err);
    }
    return 0;
}

/* Reads exec-local's settings, finds its shim and prepares its directories. */
#include "settings.h"

#include "delegation.h"

#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static int read_signal(const char *text, int *number, berth_error *err) {
    static const struct {
        const char *name;
        int number;
    } known[] = {{"TERM", SIGTERM}, {"INT", SIGINT},   {"HUP", SIGHUP},   {"QUIT", SIGQUIT},
                 {"USR1", SIGUSR1}, {"USR2", SIGUSR2}, {"XCPU", SIGXCPU}, {"KILL", SIGKILL}};
    const char *name = g_ascii_strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (g_ascii_strcasecmp(name, known[i].name) == 0) {
            *number = known[i].number;
            return 0;
        }
        g_string_append_printf(names, "%s%s", i ? ", " : "", known[i].name);
    }
    return berth_fail(err, "setting \"signal\": \"%s\" is not one of %s", text, names->str);
}

static int read_cgroups(const berth_plugin *plugin, bool *wanted, berth_error *err) {
    const char *given = berth_setting(plugin, "cgroups", NULL), *text = given ? given : g_getenv("BERTH_CGROUPS");
    *wanted = !text || !*text || g_str_equal(text, "auto");
    if (*wanted || g_str_equal(text, "off")) return 0;
    return berth_fail(err, "%s: \"%s\" is not one of auto, off", given ? "setting \"cgroups\"" : "BERTH_CGROUPS", text);
}

/* Without NVIDIA's library, the host's CUDA_VISIBLE_DEVICES is all that is known. */
static void find_gpus(const berth_plugin *plugin, berth_arena *arena, settings *loaded) {
    berth_strings warnings = {0};
    const char *visible = g_getenv("CUDA_VISIBLE_DEVICES");
    loaded->gpus = berth_machine_gpus(arena, &warnings);
    loaded->lists_gpus = loaded->gpus.count || visible;
    for (uint32_t i = 0; i < warnings.count; i++) berth_log_at(plugin, BERTH_LOG_DEBUG, "%s", warnings.items[i]);
    g_auto(GStrv) entries = g_strsplit(visible && !loaded->gpus.count && !warnings.count ? visible : "", ",", 0);
    for (char **entry = entries; *entry && g_ascii_isalnum(*g_strstrip(*entry)); entry++)
        BERTH_PUSH(arena, loaded->gpus,
                   (berth_gpu){.uuid = berth_format(arena, "%s", *entry),
                               .minor = (unsigned)g_ascii_strtoull(*entry, NULL, 10)});
}

static int find_shim(berth_arena *arena, const char **shim, berth_error *err) {
    static const char anchor = 0;
    Dl_info library;
    if (!dladdr(&anchor, &library)) return berth_fail(err, "cannot tell which file the plugin was loaded from");
    g_autofree char *file = g_canonicalize_filename(library.dli_fname, NULL);
    g_autofree char *directory = g_path_get_dirname(file);
    *shim = berth_format(arena, "%s/berth-shim", directory);
    if (access(*shim, X_OK) < 0)
        return berth_fail(err, "cannot run %s, which belongs beside the plugin: %s", *shim, g_strerror(errno));
    return 0;
}

static int make_directory(const char *path, berth_error *err) {
    if (g_mkdir_with_parents(path, 0700) < 0) return berth_fail(err, "cannot create %s: %s", path, g_strerror(errno));
    return 0;
}

/* Users pass through it to the sockets of their own jobs. */
static int make_passage(const char *path, berth_error *err) {
    if (make_directory(path, err) < 0) return -1;
    return chmod(path, 0711) < 0 ? berth_fail(err, "cannot open %s to users: %s", path, g_strerror(errno)) : 0;
}

static int raise_open_files(berth_error *err) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        if (setrlimit(RLIMIT_NOFILE, &files) == 0) return 0;
    }
    return berth_fail(err, "cannot raise the limit on open files: %s", g_strerror(errno));
}

int settings_read(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err) {
    if (read_signal(berth_setting(plugin, "signal", "TERM"), &loaded->signal, err) < 0) return -1;
    if (berth_setting_duration(plugin, "grace", "30s", &loaded->grace, err) < 0) return -1;
    if (berth_output_limit(plugin, &loaded->log_limit, err) < 0) return -1;
    if (read_cgroups(plugin, &loaded->wants_cgroups, err) < 0) return -1;
    return find_shim(arena, &loaded->shim, err);
}

int settings_load(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err) {
    const char *state = berth_state_dir(plugin);
    if (!state) return berth_fail(err, "it must share the host's state directory; run it on the host's machine");
    if (settings_read(plugin, arena, loaded, err) < 0) return -1;
    loaded->run = berth_format(arena, "%s/run", state);
    loaded->logs = berth_format(arena, "%s/logs", state);
    loaded->enter = berth_format(arena, "%s/enter", state);
    if (make_directory(loaded->run, err) < 0 || make_directory(loaded->logs, err) < 0 ||
        make_passage(loaded->enter, err) < 0)
        return -1;
    loaded->limits = berth_own_limits(arena);
    if (raise_open_files(err) < 0) return -1;
    find_gpus(plugin, arena, loaded);
    delegation_take(plugin, arena, loaded);
    return 0;
}

/* Reads exec-local's settings, finds its shim and prepares its directories. */
#include "settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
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

static int raise_open_files(uint64_t *before, berth_error *err) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        *before = files.rlim_cur;
        files.rlim_cur = files.rlim_max;
        if (setrlimit(RLIMIT_NOFILE, &files) == 0) return 0;
    }
    return berth_fail(err, "cannot raise the limit on open files: %s", g_strerror(errno));
}

int settings_read(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err) {
    if (read_signal(berth_setting(plugin, "signal", "TERM"), &loaded->signal, err) < 0) return -1;
    if (berth_setting_duration(plugin, "grace", "30s", &loaded->grace, err) < 0) return -1;
    return find_shim(arena, &loaded->shim, err);
}

int settings_load(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err) {
    const char *state = berth_state_dir(plugin);
    if (!state) return berth_fail(err, "it must share the host's state directory; run it on the host's machine");
    if (settings_read(plugin, arena, loaded, err) < 0) return -1;
    loaded->run = berth_format(arena, "%s/run", state);
    loaded->logs = berth_format(arena, "%s/logs", state);
    if (make_directory(loaded->run, err) < 0 || make_directory(loaded->logs, err) < 0) return -1;
    return raise_open_files(&loaded->open_files, err);
}

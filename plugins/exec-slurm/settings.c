/* Reads exec-slurm's settings, and checks that Slurm's commands are there. */
#include "settings.h"

#include <berth/output.h>
#include <glib.h>

static const char *absolute(berth_arena *arena, const char *path) {
    if (!path) return NULL;
    g_autofree char *whole = g_canonicalize_filename(path, NULL);
    return berth_format(arena, "%s", whole);
}

static int read_span(const berth_plugin *plugin, const char *name, const char *otherwise, berth_time least,
                     berth_time *span, berth_error *err) {
    const berth_time most = (berth_time)365 * 24 * 3600 * 1000;
    if (berth_setting_duration(plugin, name, otherwise, span, err) < 0) return -1;
    if (*span < least || *span > most)
        return berth_fail(err, "setting \"%s\" must be between %dms and 365d", name, (int)least);
    return 0;
}

static int read_choice(const berth_plugin *plugin, berth_arena *arena, const char *name, const char *const *choices,
                       const char **chosen, berth_error *err) {
    *chosen = berth_format(arena, "%s", berth_setting(plugin, name, choices[0]));
    if (g_strv_contains(choices, *chosen)) return 0;
    g_autofree char *list = g_strjoinv(", ", (GStrv)choices);
    return berth_fail(err, "setting \"%s\": \"%s\" is not one of %s", name, *chosen, list);
}

static int find_commands(const settings *config, berth_arena *arena, berth_error *err) {
    for (const char *const *name = BERTH_SETTINGS("squeue", "sinfo", "scontrol", "scancel", "sbatch", "sacct"); *name;
         name++) {
        const char *program = config->bin ? berth_format(arena, "%s/%s", config->bin, *name) : *name;
        g_autofree char *found = g_find_program_in_path(program);
        if (!found)
            return berth_fail(
                err, "cannot find %s; install Slurm's commands, or name their folder in the setting \"bin\"", program);
    }
    return 0;
}

int settings_read(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err) {
    const char *source = NULL;
    loaded->conf = absolute(arena, berth_setting(plugin, "conf", g_getenv("SLURM_CONF")));
    loaded->bin = absolute(arena, berth_setting(plugin, "bin", NULL));
    loaded->gpu = berth_format(arena, "%s", berth_setting(plugin, "gpu_resource", "nvidia.com/gpu"));
    if (read_choice(plugin, arena, "signal", BERTH_SETTINGS("TERM", "INT", "HUP", "QUIT", "USR1", "USR2"),
                    &loaded->signal, err) < 0 ||
        read_choice(plugin, arena, "queue_from", BERTH_SETTINGS("account", "partition"), &source, err) < 0 ||
        read_span(plugin, "poll_interval", "2s", 50, &loaded->poll, err) < 0 ||
        read_span(plugin, "command_timeout", "1m", 1000, &loaded->command_timeout, err) < 0 ||
        berth_output_limit(plugin, &loaded->log_limit, err) < 0 ||
        read_span(plugin, "grace", "30s", 0, &loaded->grace, err) < 0 ||
        read_span(plugin, "start_timeout", "5m", 1000, &loaded->start_timeout, err) < 0)
        return -1;
    loaded->queue_from_partition = g_str_equal(source, "partition");
    if (!berth_resource_is_gpu(loaded->gpu))
        return berth_fail(err, "setting \"gpu_resource\" must be \"gpu\" or end in \"/gpu\", not \"%s\"", loaded->gpu);
    return 0;
}

int settings_load(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err) {
    if (settings_read(plugin, arena, loaded, err) < 0) return -1;
    if (loaded->conf && !g_file_test(loaded->conf, G_FILE_TEST_IS_REGULAR))
        return berth_fail(err, "%s is not a file; give the path of slurm.conf in the setting \"conf\"", loaded->conf);
    return find_commands(loaded, arena, err);
}

/* exec-slurm's settings. docs/operators/slurm.md describes them. */
#pragma once

#include <berth/plugin.h>

typedef struct {
    const char *conf;   /* slurm.conf, or NULL for Slurm's default */
    const char *bin;    /* the folder of Slurm's commands, or NULL to search PATH */
    const char *signal; /* the warning's, by name */
    const char *gpu;    /* the resource that Slurm's GPUs count as */
    bool queue_from_partition;
    berth_time poll, command_timeout, grace, start_timeout;
    int64_t log_limit;
} settings;

#define SETTING_NAMES                                                                                                  \
    "conf", "bin", "signal", "gpu_resource", "queue_from", "poll_interval", "command_timeout", "grace",                \
        "start_timeout", "log_limit"

int settings_read(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err);
/* Also looks for slurm.conf and Slurm's commands. */
int settings_load(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err);

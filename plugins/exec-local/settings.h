/* What exec-local learns once, at its start. */
#pragma once

#include <berth/machine.h>
#include <berth/output.h>

typedef struct {
    const char *shim, *run, *logs, *enter; /* absolute paths */
    int signal;
    berth_time grace;
    int64_t log_limit;    /* bytes for an attempt; 0 is none */
    berth_amounts limits; /* the host's own, for a job whose submitter gave none */
    berth_gpus gpus;
    bool lists_gpus; /* those are all that NVIDIA's driver may give */
    bool wants_cgroups, confines_devices;
    const char *cgroup; /* under which pods get theirs, or NULL */
} settings;

/* Fills in what berth.cfg says, and the shim. */
int settings_read(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err);
/* Also surveys the machine, creates the directories, and raises the process's limit on descriptors, since each attempt
 * takes one. */
int settings_load(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err);

/* What exec-local learns once, at its start. */
#pragma once

#include <berth/plugin.h>

typedef struct {
    const char *shim, *run, *logs; /* absolute paths */
    int signal;
    berth_time grace;
    uint64_t open_files; /* the soft limit that pods get */
} settings;

/* Fills in the signal, the grace and the shim. */
int settings_read(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err);
/* Also creates the directories, and raises the process's limit on descriptors, since each attempt takes one. */
int settings_load(const berth_plugin *plugin, berth_arena *arena, settings *loaded, berth_error *err);

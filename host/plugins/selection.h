/* The plugins that a host is to run. */
#pragma once

#include "host/serve/serve.h"
#include "model/core/core.h"

#include <glib.h>

/* Which of the plugins that talk to EC2 have work. */
typedef struct {
    bool fleet, blocks;
} cloud_needs;

/* Fills in the `executors` of the settings. */
void lineup_find_executors(input *in, const berth_state *stored, berth_arena *arena);
cloud_needs lineup_cloud_needs(const input *in, const berth_state *stored, berth_arena *arena);
/* A plugin_setting for each of the standard plugins, the executors, those of the `cloud` and those of the settings. */
GArray *lineup_choose(const host_options *options, cloud_needs cloud);
/* Opens the files of those that would be started here, and checks their settings. */
int lineup_check(const host_settings *settings, cloud_needs cloud, berth_error *err);

/* Whether it is one of the built-in plugins that act, but can do so on a simulated world. */
bool lineup_can_be_simulated(const char *name);
/* The plugin's file, for g_free. */
char *lineup_path(const plugin_setting *plugin);
/* Names the plugin, and where it is configured, before the error's message. Returns -1. */
int lineup_blame(const plugin_setting *plugin, berth_error *err);

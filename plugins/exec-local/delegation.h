/* The part of the cgroup tree in which pods get theirs. */
#pragma once

#include "settings.h"

/* Prepares it if there is one, fills in `cgroup` and `confines_devices`, and logs what is not enforced. */
void delegation_take(const berth_plugin *plugin, berth_arena *arena, settings *config);

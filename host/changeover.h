/* Changing the plugins of a live host. */
#pragma once

#include "host/roster.h"

typedef struct host host;

/* A change of plugins, under way if it has an `asker`. */
typedef struct {
    member *old, *fresh; /* either may be NULL */
    channel *asker;
    GBytes *tag;
    berth_error failure; /* of `fresh`, if it has a code */
} changeover;

/* Begins to remove the plugin `name`, to add one from `path`, or both. Unless this fails, `asker` is answered later. */
int changeover_begin(host *self, const char *name, bool removes, const char *path, channel *asker, GBytes *tag,
                     berth_error *err);
/* Notes what a member joins as. Fails if it is retired, or is a standby that cannot take its place. */
int changeover_admit(host *self, member *plugin, const berth_request_plugin_join *request, berth_error *err);
/* Completes the change or gives it up, if the time has come. */
void changeover_tend(host *self);
void changeover_discard(host *self);

/* Changing the plugins of a live host. */
#pragma once

#include "host/plugins/plugins.h"

typedef struct host host;

/* A change of the members that are `arriving` or `leaving`, under way if it has an `asker`. */
typedef struct {
    const char *name;
    bool replaces;       /* a newcomer that acts must take the post, and not merely stand by */
    bool handing_over;   /* the holder has been told to make way */
    berth_time deadline; /* for that */
    channel *asker;
    GBytes *tag;
    berth_error failure; /* of a newcomer, if it has a code */
} changeover;

typedef enum { CHANGE_LOAD, CHANGE_UNLOAD, CHANGE_SWAP, CHANGE_SCALE } change_verb;

typedef struct {
    change_verb verb;
    const char *name;
    const char *path;      /* this and `settings` are for a load or a swap */
    berth_labels settings; /* an empty value removes one */
    int64_t replicas;      /* for scaling */
} change_order;

/* Unless this fails, `asker` is answered later. */
int changeover_begin(host *self, const change_order *order, channel *asker, GBytes *tag, berth_error *err);
/* Notes what a member joins as. Fails if it is retired, or is arriving and cannot take its place. */
int changeover_admit(host *self, member *plugin, const berth_request_plugin_join *request, berth_error *err);
/* Completes the change or gives it up, if the time has come, and fills vacant posts. */
void changeover_tend(host *self);
void changeover_discard(host *self);

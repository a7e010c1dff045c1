/* The plugin's hold on a shim, whichever host started it. It costs one descriptor. */
#pragma once

#include "files.h"

typedef struct {
    int alive;   /* readable when the shim has news or has ended; -1 if there is no shim */
    pid_t child; /* 0 unless it is this process that must reap it */
} shim_link;

#define NO_SHIM ((shim_link){.alive = -1})

/* Whether one more would leave the process enough descriptors for its clients and its journal. */
bool shim_has_room(int any_descriptor);
/* Nothing has been started if this fails. The code is "unavailable" if that may pass. */
int shim_spawn(const settings *config, attempt_id id, GVariant *plan, shim_link *link, berth_error *err);
/* Gives NO_SHIM unless the attempt's shim lives. */
int shim_adopt(const settings *config, attempt_id id, shim_link *link, berth_error *err);
/* Takes the news, and says whether the shim lives. */
bool shim_lives(const shim_link *link);
/* May be repeated. */
int shim_ask_to_stop(const settings *config, attempt_id id, berth_error *err);
/* Lets go of a shim that has ended. Returns its wait status if it was a child, or else -1. */
int shim_reap(shim_link *link);

/* A host with no disk, whose clock its caller sets. */
#pragma once

#include "host/serve/host.h"

/* Starts the plugins. Whatever happens, virtual_close follows. */
int virtual_open(host *self, const host_options *options, berth_time now, berth_error *err);
/* Applies the input. Fails unless every stage has a plugin. */
int virtual_load(host *self, berth_error *err);
/* Runs one round to its end. */
int virtual_round(host *self, berth_error *err);
void virtual_close(host *self);

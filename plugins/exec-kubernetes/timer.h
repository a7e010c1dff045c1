/* A timer of its own for each part of the plugin, which has only one `wake`. */
#pragma once

#include <berth/plugin.h>

typedef struct timer timer;

timer *timer_new(berth_plugin *plugin, void (*ring)(void *context), void *context);
void timer_free(timer *self);
/* Rings once, after this span or at the time asked for earlier, whichever comes first. */
void timer_within(timer *self, berth_time span);

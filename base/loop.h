/* Tasks on GLib's main loop, on which the host and every plugin's runtime wait. */
#pragma once

#include <berth/values.h>

#include <glib.h>

/* Work that waits for a descriptor, a time or both. The loop asks `fd` and `patience` before every wait, so whoever
 * changes their answers need tell nobody. Either may be NULL. */
typedef struct {
    int (*fd)(void *data);              /* it runs when this is readable; -1 for none */
    berth_time (*patience)(void *data); /* or after this many milliseconds, which may be negative or BERTH_NEVER */
    void (*run)(void *data);            /* may find nothing to do */
} loop_task;

/* The task must outlive the source, which lasts until loop_remove. Tasks that are due together run in the order in
 * which they were added. */
GSource *loop_add(GMainContext *loop, const loop_task *task, void *data);
/* Takes NULL too, and may be called from the task itself. */
void loop_remove(GSource *source);

/* Milliseconds on a clock that is never set. */
static inline berth_time monotonic_now(void) { return g_get_monotonic_time() / 1000; }
/* The patience of a task that is due at this time of that clock. */
static inline berth_time loop_until(berth_time due) { return due == BERTH_NEVER ? due : due - monotonic_now(); }

/* A state that holds a job only from its admission until it leaves, and the part of the history that keeps it so. */
#pragma once

#include "model/core/state.h"

/* Whether such a state needs the event, which has just been applied to the whole state. If so, it fills the entry,
 * which lasts until the next event. */
bool excerpt_describe(const berth_state *state, const berth_event *event, berth_excerpt_entry *entry);
/* Returns 1, or 0 if the event turns out to be about a job that was waiting. */
int excerpt_apply(berth_state *state, const berth_excerpt_entry *entry, berth_error *err);
/* Drops the event's job, if it has left. That is apart from the fold, so that the plugin can be told in between. */
void excerpt_forget(berth_state *state, const berth_event *event);

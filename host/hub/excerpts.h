/* The history as a plugin that is `admitted_only` gets it: the events of each batch that concern it, as one
 * state.excerpt. */
#pragma once

#include "model/core/core.h"

typedef struct {
    GString *entries; /* of the batch under way, encoded; NULL until a plugin has asked for excerpts */
    uint32_t count;
    int64_t seq; /* of the last excerpt */
} excerpts;

/* From now on, if not already. */
void excerpts_start(excerpts *self);
void excerpts_clear(excerpts *self);
/* Takes an event that has just been applied. */
void excerpts_note(excerpts *self, const berth_state *state, const berth_event *event);
/* The excerpt up to `seq`. NULL if it would be empty, unless `even_empty` and the last was an earlier one. */
GBytes *excerpts_cut(excerpts *self, int64_t seq, bool even_empty);

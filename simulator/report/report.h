/* What a simulation came to. docs/users/simulate.md defines each figure. */
#pragma once

#include "simulator/replay/replay.h"

#include <jansson.h>

typedef struct tally tally;

/* The label, which is copied, names the configuration. */
tally *tally_new(const char *label);
void tally_free(tally *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tally, tally_free)

/* Fills the tally, which is for one simulation and outlasts its state. */
spectator tally_spectator(tally *self);

/* The path and the settings of each plugin that has either, by name. */
json_t *report_plugins(const host_settings *settings);
/* Once, after the simulation, which has taken out of the settings what it did not run. */
void tally_note_plugins(tally *self, const host_settings *settings);

/* These take tallies whose simulations have ended. `other` is NULL unless two are compared. */
void report_print_table(const tally *first, const tally *other);
/* One run's object, or {"runs": [first, other]}. */
json_t *report_json(const tally *first, const tally *other);
int report_write_html(const tally *first, const tally *other, const char *path, berth_error *err);
int report_write_jobs(const tally *first, const tally *other, const char *path, berth_error *err);

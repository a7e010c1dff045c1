/* The scans of lines, which the host carries from one round to the next. They are not journalled: without them, jobs
 * get a turn again that has changed nothing before. */
#pragma once

#include "model/core/core.h"

GTree *scans_new(void);
/* Those that still hold, by queue. */
berth_scan_list scans_current(GTree *scans, const berth_state *state, berth_arena *arena);
/* Returns whether one of them has moved on, which takes another round. */
bool scans_update(GTree *scans, const berth_state *state, const berth_scan_list *news);

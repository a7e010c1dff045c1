/* What a shim is to run. */
#pragma once

#include "files.h"

/* The plan of protocol.h for the job's latest attempt, which then has its GPUs. NULL if the job cannot be run, with
 * the code "unavailable" if that may pass. */
GVariant *plan_attempt(const settings *config, const berth_state *state, const berth_job *job,
                       const berth_record *record, berth_arena *arena, berth_error *err);

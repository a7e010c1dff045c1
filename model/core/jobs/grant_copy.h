/* A short way to the grant of a job's copy, for restoring a snapshot. */
#pragma once

#include "model/core/state.h"

/* The grant of the job before, at other places, and ready for grant_charge. NULL if it takes grant_new to make it. */
grant *grant_copy(const berth_job *original, const berth_assignment_list *pod_sets);

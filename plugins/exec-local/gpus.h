/* Which of this machine's GPUs each attempt has. */
#pragma once

#include "files.h"

typedef struct {
    bool amd;
    berth_amount share; /* of each */
    berth_gpus devices;
} pod_gpus;

typedef BERTH_LIST(pod_gpus) gang_gpus; /* by rank */

bool gpus_wanted(const berth_job *job);
/* Gives each pod of the job's latest attempt the GPUs of its place or, if it has none, some that are free, and keeps
 * them from others until gpus_release. Fails with the code "unavailable" while other attempts are in the way. */
int gpus_take(const settings *config, const berth_state *state, const berth_job *job, berth_arena *arena,
              gang_gpus *taken, berth_error *err);
void gpus_release(const settings *config, attempt_id id);
/* Adds the variables that show a pod its GPUs, and no others. */
void gpus_add_variables(const pod_gpus *own, berth_arena *arena, berth_strings *variables);

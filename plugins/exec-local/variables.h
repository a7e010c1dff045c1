/* The environment of pods. Of variables with one name, Berth's own beat the command's, which beat those for
 * distributed training, which beat the submitter's. */
#pragma once

#include <berth/model.h>

typedef struct {
    const berth_job *job;
    const berth_record *record;
    int64_t size; /* pods in all sets */
    berth_arena *arena;
} variable_source;

/* All that the pods of a set have alike, each name once. A gang's MASTER_PORT is left for the shim to add. */
berth_strings variables_of_set(const variable_source *from, uint32_t set);
/* Those that give a pod its rank. */
berth_strings variables_of_rank(const variable_source *from, uint32_t set, int64_t rank);

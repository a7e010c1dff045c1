/* The flags that say when a job runs, how often, and in what surroundings. */
#pragma once

#include "cli/common/common.h"

/* As they were given. */
typedef struct {
    const char *array, *begin, *retries, *errors, *directory, *signal;
    char **after, **after_failure, **after_any, **retry_on, **variables, **outputs;
    const char *output; /* set by batch_flags_take_format */
} batch_flags;

/* --output names the format of the results if it is "json" or "table", and otherwise a file. */
int batch_flags_take_format(cli *self, batch_flags *given);
/* They replace what the job has, but for its variables and the dependencies of a manifest, to which they add. */
int batch_flags_apply(cli *self, const batch_flags *given, berth_submission *job);

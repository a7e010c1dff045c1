/* The text that a command's script had at submission, as a file that only the job's user can read. */
#pragma once

#include "pod.h"

/* A fresh name for the directory of the plan's scripts, to be freed, or NULL if it has none. */
char *script_directory(GVariant *plan);
/* Writes those of all pods. Sets errno if it fails. */
bool script_write_all(const GPtrArray *pods, const pod_terms *terms);
/* What the pod executes: its command or, for a script, the interpreter. To be freed. */
char **script_command(const pod *self);

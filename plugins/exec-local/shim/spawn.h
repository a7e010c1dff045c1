/* Starts the processes of pods. */
#pragma once

#include "pod.h"

typedef struct {
    char *cause;  /* why some pod is not running, to be freed; NULL if all are */
    int shortage; /* the errno, if nothing is amiss but what may pass, or else 0 */
} spawn_failure;

/* Runs each pod's command for its present index, and sets its `leader` if that could be executed. No command runs
 * unless all have a process. */
spawn_failure spawn_pods(const GPtrArray *pods);
/* Runs another command as a part of the pod, in a child of the shim that has its three streams. `terminal` is the value
 * for TERM, or NULL. An obstacle goes to its standard error. */
_Noreturn void spawn_beside(const pod *self, char **argv, const char *terminal, pid_t shim);

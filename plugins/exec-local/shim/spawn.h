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

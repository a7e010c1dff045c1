/* What a process takes on to be one of a pod's. */
#pragma once

#include "pod.h"

/* These two are for a child of the shim, and set errno if they fail. ENOENT means that there is no such account. */
bool identity_assume_user(const pod_terms *terms);
bool identity_assume_limits(const pod_terms *terms);
/* Gives the user a pipe or terminal that the shim has made, so that names such as /dev/stdout work. */
bool identity_hand_over(const pod_terms *terms, int fd);
/* To be freed. */
char **identity_environment(const pod *self);

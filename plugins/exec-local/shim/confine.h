/* A pod's cgroup. Each function does nothing for a pod that has none. */
#pragma once

#include "pod.h"

/* Makes it, with the pod's limits. Sets errno if it fails. */
bool confine_prepare(const pod *self);
/* Moves the calling process in. Sets errno if it fails. */
bool confine_enter(const pod *self);
/* How many of its processes the kernel has killed for lack of memory. */
gint64 confine_memory_kills(const pod *self);
/* Says which memory ran out. To be freed. */
char *confine_describe_kill(const pod *self, const char *who);
/* Adds what the pod used, kills what is left of it, and removes the cgroup. */
void confine_end(const pod *self, gint64 *peak_memory, gint64 *cpu_microseconds);

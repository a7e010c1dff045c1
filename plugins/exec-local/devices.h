/* Which GPUs the processes of a cgroup may open. The shim is linked with this too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Closes to the cgroup all of NVIDIA's GPUs but those with these minor numbers, and AMD's unless `amd`. Other devices
 * stay as they are. Sets errno if it fails. */
bool devices_restrict(const char *cgroup, const uint32_t *minors, size_t count, bool amd);
/* Whether this process has the privilege for that. */
bool devices_can_restrict(void);

/* What the machine gives the calling process: its GPUs and its limits. */
#ifndef BERTH_MACHINE_H
#define BERTH_MACHINE_H

#include <berth/values.h>

typedef struct {
    const char *uuid, *product;
    unsigned minor; /* of its device file, /dev/nvidiaMINOR */
} berth_gpu;

typedef BERTH_LIST(berth_gpu) berth_gpus;

/* The NVIDIA devices that work and that the process's CUDA_VISIBLE_DEVICES allows; none if there is no driver. What is
 * amiss is added to `warnings`, in the arena. */
BERTH_API berth_gpus berth_machine_gpus(berth_arena *arena, berth_strings *warnings);

/* The process's soft limits, as the `limits` of a submission has them. */
BERTH_API berth_amounts berth_own_limits(berth_arena *arena);
/* The RLIMIT_ constant for the name of one of those, or -1. */
BERTH_API int berth_limit_resource(const char *name);

#endif

/* Stands in for libnvidia-ml.so.1. It has STAND_IN_GPUS devices, of which the one numbered STAND_IN_BROKEN has fallen
 * off the bus. Without STAND_IN_GPUS its driver is not loaded. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device);
int nvmlDeviceGetUUID(void *device, char *uuid, unsigned length);
int nvmlDeviceGetName(void *device, char *name, unsigned length);
int nvmlDeviceGetMinorNumber(void *device, unsigned *minor);
#pragma GCC visibility pop

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, INSUFFICIENT_SIZE = 7, DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15 };

/* A device's handle points at the letter that its UUID starts with. */
static const char letters[] = "abcdef";

static long setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : -1;
}

int nvmlInit_v2(void) { return setting("STAND_IN_GPUS") < 0 ? DRIVER_NOT_LOADED : SUCCESS; }

int nvmlShutdown(void) { return SUCCESS; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = (unsigned)setting("STAND_IN_GPUS");
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    if (index >= strlen(letters)) return INVALID_ARGUMENT;
    *device = (void *)&letters[index];
    return index == setting("STAND_IN_BROKEN") ? GPU_IS_LOST : SUCCESS;
}

int nvmlDeviceGetUUID(void *device, char *uuid, unsigned length) {
    return snprintf(uuid, length, "GPU-%c0000000-0000-0000-0000-000000000000", *(char *)device) < (int)length
               ? SUCCESS
               : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetName(void *device, char *name, unsigned length) {
    if (!device) return INVALID_ARGUMENT;
    return snprintf(name, length, "Stand-in GPU 80GB") < (int)length ? SUCCESS : INSUFFICIENT_SIZE;
}

/* The device files are numbered backwards, since their order need not be that of the indices. */
int nvmlDeviceGetMinorNumber(void *device, unsigned *minor) {
    *minor = (unsigned)(setting("STAND_IN_GPUS") - 1 - ((char *)device - letters));
    return SUCCESS;
}

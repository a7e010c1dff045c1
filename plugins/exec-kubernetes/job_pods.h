/* The pods of admitted Jobs. They are followed apart from their Jobs, because they outlast a Job that is deleted. */
#pragma once

#include "mirror.h"

typedef struct job_pods job_pods;

typedef struct {
    /* The pods with this value of the label berth/job have changed. */
    void (*changed)(void *context, const char *label);
    void (*current)(void *context, bool is_current);
    void *context;
} job_pods_hooks;

typedef struct {
    int64_t all, live;        /* live pods have not ended, and may be terminating */
    int64_t up;               /* those that are ready or have succeeded */
    berth_optional exit_code; /* of the latest that failed by itself */
} pod_tally;

job_pods *job_pods_start(api *server, const job_pods_hooks *hooks);
/* Only after api_free. Accepts NULL. */
void job_pods_stop(job_pods *self);
bool job_pods_are_current(const job_pods *self);
pod_tally job_pods_of(const job_pods *self, const char *namespace_, const char *label);

/* A process that submits a job, and cancels it once this one is gone, however that comes about. */
#pragma once

#include "cli/common/common.h"

#include <sys/types.h>

typedef struct {
    pid_t pid;
    int link;
    berth_job_id job;
    const char *key;
    berth_optional exit_code; /* of the command, if that has run to its end */
} guardian;

/* Returns once the request's one job is queued. */
int guardian_start(cli *self, berth_request_job_submit *request, guardian *started);
/* Cancels the job now, unless it has ended, and sends the guardian away. If that fails, it is left to do so. */
int guardian_finish(cli *self, const guardian *it);

/* The flags that describe a job, and the request that they make. `submit` and `run` share them. */
#pragma once

#include "cli/common/common.h"

/* A job that somebody attends has none of the flags for arrays, retries, files and the like, and is never a script. */
typedef enum { SUBMISSION_ATTENDED, SUBMISSION_BATCH } submission_kind;

/* In place of cli_parse. It reads the job's flags, the command's `own` (which may be NULL) and the operands, and fills
 * in the whole request, with a key and this process's environment, directory, umask and limits. Without -f, that has
 * one submission, which has a command if there are operands or an image. */
int submission_read(cli *self, submission_kind kind, const GOptionEntry *own, berth_request_job_submit *request);
/* Sends it, again if the host is lost, and prints the warnings. The reply is in the arena. */
const berth_reply_submitted *submission_send(cli *self, const berth_request_job_submit *request);

/* The half of exec-slurm that keeps Slurm's jobs and Berth's in step. */
#pragma once

#include "executor.h"

void jobs_start(executor *self);
void jobs_stop(executor *self);
/* Reads Slurm's queue, acts on the differences and ends the poll. */
void jobs_tend(executor *self);
/* Has later polls look at one of Berth's jobs, or at all that are this executor's. */
void jobs_note(executor *self, berth_job_id id);
void jobs_note_all(executor *self);
void jobs_retry_refused(executor *self);
/* The same, but at a bounded rate, for a job that has left the line. */
void jobs_retry_refused_soon(executor *self);

/* What the command of a job from `berth submit` asks of the executor while it runs. It comes from the job's record,
 * since others can change what is on a Job or a pod. */
#pragma once

#include <berth/plugin.h>

typedef struct job_terms job_terms;

/* Fails, naming the option, if Kubernetes or this machine cannot do what the record asks. */
int terms_check(berth_plugin *plugin, const berth_record *record, berth_error *err);
/* Without a record it asks for nothing. */
job_terms *terms_new(berth_plugin *plugin, const berth_record *record);
/* These take NULL too. */
void terms_free(job_terms *self);
const berth_warning_signal *terms_warning(const job_terms *self);
/* Makes the files of an attempt's output ready. */
int terms_begin_output(const job_terms *self, const berth_job *job, berth_error *err);
int terms_write_output(const job_terms *self, const berth_job *job, int64_t rank, const char *bytes, size_t size,
                       berth_error *err);

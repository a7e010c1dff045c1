/* How an executor gives its pods' output to `berth logs`. It writes into the host's state directory, within a limit,
 * and the host serves that to whoever may see the job, for as long as it keeps the job. */
#ifndef BERTH_OUTPUT_H
#define BERTH_OUTPUT_H

#include <berth/plugin.h>

typedef struct berth_output berth_output;

typedef struct {
    berth_job_id job;
    int64_t attempt, rank; /* ranks count from 0, through the pod sets in order */
    int64_t pods;          /* how many share the limit */
    int64_t limit;         /* in bytes, for the attempt; 0 is none */
} berth_output_spec;

/* Reads the plugin's setting "log_limit". */
BERTH_API int berth_output_limit(const berth_plugin *plugin, int64_t *limit, berth_error *err);
/* Creates a pod's log, or goes on at the end of the one that is there. Fails if berth_state_dir is NULL. */
BERTH_API berth_output *berth_output_open(const berth_plugin *plugin, const berth_output_spec *spec, berth_error *err);
/* Keeps what the limit and the disk allow: the start and the end. Readers see it at once. Write the last of it before
 * reporting the attempt's end, where `berth logs --follow` stops. */
BERTH_API void berth_output_write(berth_output *self, const char *bytes, int64_t size);
/* How many bytes have been written, kept or not, also before it was opened. A copy of a file goes on from there. */
BERTH_API int64_t berth_output_size(const berth_output *self);
/* Its first file. One that adds a dot and a word to this name is the plugin's own, and is removed with the log. */
BERTH_API const char *berth_output_path(const berth_output *self);
/* Leaves a trace of the last bytes if they were not kept. */
BERTH_API void berth_output_end(berth_output *self);
/* Does that, and frees it. Takes NULL too. */
BERTH_API void berth_output_close(berth_output *self);

/* Removes a job's logs. Call it on event.job.forgotten. */
BERTH_API void berth_output_remove(const berth_plugin *plugin, berth_job_id job);
/* Removes those of the jobs that were forgotten while no executor was there to hear of it. Call it in `synced`. */
BERTH_API void berth_output_prune(berth_plugin *plugin);

/* For a program that writes on behalf of a plugin, these are the steps of berth_output_open: */

/* Empties the logs of earlier attempts, but for the first and as many of the latest as the limit holds. */
BERTH_API void berth_output_trim(const berth_plugin *plugin, const berth_output_spec *spec);
/* A log that starts afresh in a job's directory, STATE/logs/JOB. It touches no file. */
BERTH_API berth_output *berth_output_new(const char *directory, const berth_output_spec *spec);
/* Creates its first file. Sets errno if it fails. */
BERTH_API bool berth_output_begin(berth_output *self);

#endif

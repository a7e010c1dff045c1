/* Copies the output of a job's attempts from STATE/logs/ID/ATTEMPT.RANK.log to standard output, as it grows. */
#pragma once

#include <berth/values.h>
#include <glib.h>

enum { EVERY_RANK = -1 };

typedef struct log_reader log_reader;

/* If `labelled`, whole lines are written, each after its rank; otherwise the bytes as they are. */
log_reader *log_reader_new(const char *state_dir, berth_job_id job, int64_t rank, bool labelled);
void log_reader_free(log_reader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(log_reader, log_reader_free)

/* Copies what is new, by rank. Returns how many logs the attempt has, or -1. */
int log_reader_copy(log_reader *self, int64_t attempt, berth_error *err);
/* The same, with unfinished lines too. The reader is then ready for another attempt. */
int log_reader_finish(log_reader *self, int64_t attempt, berth_error *err);

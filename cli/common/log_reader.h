/* Copies the output of a job's attempts from the host to standard output, as it grows. */
#pragma once

#include "bus/client/client.h"

enum { EVERY_RANK = -1 };

typedef struct log_reader log_reader;

/* If `labelled`, whole lines are written, each after its rank; otherwise the bytes as they are. */
log_reader *log_reader_new(client *host, berth_job_id job, int64_t rank, bool labelled);
void log_reader_free(log_reader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(log_reader, log_reader_free)

/* Copies what is new, by rank. While the host is away, nothing is. */
int log_reader_copy(log_reader *self, int64_t attempt, berth_error *err);
/* Copies the rest, with unfinished lines too, and returns how many logs the attempt has, or -1. The reader is then
 * ready for another attempt. */
int log_reader_finish(log_reader *self, int64_t attempt, berth_error *err);

/* The files of attempts and the logs of jobs. protocol.h says what an attempt's files mean. */
#pragma once

#include "settings.h"

#include <glib.h>
#include <sys/types.h>

typedef struct {
    berth_job_id job;
    int64_t number;
} attempt_id;

/* What a shim has written. */
typedef struct {
    bool exists, started, ended;
    pid_t session;
    berth_report end;
} receipt;

/* `kind` is "alive", "stop" or "claim", which is the receipt. Both results are to be freed. */
char *run_file(const settings *config, attempt_id id, const char *kind);
char *log_directory(const settings *config, berth_job_id job);

/* A receipt that does not exist is no error. */
int receipt_read(const settings *config, attempt_id id, berth_arena *arena, receipt *found, berth_error *err);
/* An array of the attempt_id of every run file. */
GArray *run_files_list(const settings *config);
void run_files_remove(const settings *config, attempt_id id);

void logs_remove(const settings *config, berth_job_id job);
/* The jobs that have logs. */
berth_integers logs_list(const settings *config, berth_arena *arena);

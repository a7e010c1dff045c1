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
    guint64 tag;         /* 0 if its processes have none */
    const char *cgroups; /* the same, with NULL */
    const char *scripts; /* their directory, or NULL */
    berth_report end;
} receipt;

/* Says that the action on the path failed with that errno. The code is "unavailable" if that may pass. Returns -1. */
int fail_for(int cause, const char *action, const char *path, berth_error *err);

/* `kind` is "alive", "stop", "gpus" or "claim", which is the receipt. The results are to be freed. */
char *run_file(const settings *config, attempt_id id, const char *kind);
char *entry_socket(const settings *config, attempt_id id);
char *log_directory(const settings *config, berth_job_id job);

/* A receipt that does not exist is no error. */
int receipt_read(const settings *config, attempt_id id, berth_arena *arena, receipt *found, berth_error *err);
/* An array of the attempt_id of every run file. */
GArray *run_files_list(const settings *config);
void run_file_remove(const settings *config, attempt_id id, const char *kind);
void run_files_remove(const settings *config, attempt_id id);

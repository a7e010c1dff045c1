/* What users write of batch work: arrays, dependencies, times and signals, in Berth's forms and in Slurm's.
 * Errors name the text and the cause, and the caller adds the place. Results live in the arena. */
#pragma once

#include <berth/messages.h>

enum { BATCH_MAX_TASKS = 100000, BATCH_MAX_RETRIES = 1000, BATCH_MAX_SCRIPT = 1 << 20 };

/* values.c */

/* "0-99", "1,3,5-9:2" or "0-999%20". */
int batch_parse_array(const char *text, berth_arena *arena, berth_array_spec **array, berth_error *err);
/* Appends a dependency for each word of "prepare,fetch": a job's name or, if `has_ids` and it is a number, its id. */
void batch_add_dependencies(const char *text, berth_ending on, bool has_ids, berth_arena *arena, berth_submission *job);
/* Appends those of "1,75". */
int batch_parse_exit_codes(const char *text, berth_arena *arena, berth_integers *codes, berth_error *err);
/* "USR1@120s". As in Slurm, a bare number counts seconds, and the default is 60. */
int batch_parse_signal(const char *text, berth_arena *arena, berth_warning_signal **warning, berth_error *err);
/* A name for a file of output, as berth_job_file_name takes it. */
int batch_parse_pattern(const char *text, berth_arena *arena, const char **pattern, berth_error *err);
/* "USR1", or NULL if it has no name. */
const char *batch_signal_name(int64_t number);

/* times.c */

/* Which way to look from the present for a time that is not given in full, such as "16:00". */
typedef enum { BATCH_AHEAD, BATCH_BACK } batch_direction;

/* RFC 3339; a local date, time of day or both; "now+1h"; a word such as "tomorrow"; or, looking back, a span. */
int batch_parse_time(const char *text, berth_time now, batch_direction direction, berth_time *time, berth_error *err);

/* script.c */

/* A script, and what its #SBATCH lines say that has no place in a submission. */
typedef struct {
    const char *path, *text;
    bool has_pods; /* the command line says how many pods run it */
    /* The rest is set by batch_read_script. */
    const char *partition, *account;
    int64_t tasks; /* of each pod */
    bool has_cpus_per_task;
    bool keeps_environment; /* false for --export without ALL */
    berth_strings warnings;
} batch_script;

/* What #SBATCH lines call GPUs, until the caller gives them the queue's name for those. */
#define BATCH_GPU "gpu"

/* Whether any line of the text starts with #SBATCH. */
bool batch_has_directives(const char *text);
/* Gives the job, which has one command and one pod set that asks for nothing, what the #SBATCH lines say. Fails, with
 * file and line, for any that cannot be honoured. */
int batch_read_script(batch_script *script, berth_submission *job, berth_arena *arena, berth_error *err);

/* script_variables.c */

/* Sets those of Slurm's variables that the script reads and that have a value here, and warns of the rest. It comes
 * last, since the values follow the job. `directory` is the submitter's. */
void batch_set_variables(batch_script *script, berth_submission *job, const char *directory, berth_arena *arena);

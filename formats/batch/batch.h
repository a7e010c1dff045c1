/* What users write of batch work: arrays, dependencies, times and signals, in Berth's forms and in Slurm's.
 * Errors name the text and the cause, and the caller adds the place. Results live in the arena. */
#pragma once

#include <berth/messages.h>

enum { BATCH_MAX_TASKS = 100000, BATCH_MAX_RETRIES = 1000 };

/* values.c */

/* "0-99", "1,3,5-9:2" or "0-999%20". */
int batch_parse_array(const char *text, berth_arena *arena, berth_array_spec **array, berth_error *err);
/* Appends those of "1,75". */
int batch_parse_exit_codes(const char *text, berth_arena *arena, berth_integers *codes, berth_error *err);
/* "USR1@120s". As in Slurm, a bare number counts seconds, and the default is 60. */
int batch_parse_signal(const char *text, berth_arena *arena, berth_warning_signal **warning, berth_error *err);
/* "USR1", or NULL if it has no name. */
const char *batch_signal_name(int64_t number);

/* times.c */

/* Which way to look from the present for a time that is not given in full, such as "16:00". */
typedef enum { BATCH_AHEAD, BATCH_BACK } batch_direction;

/* RFC 3339; a local date, time of day or both; "now+1h"; a word such as "tomorrow"; or, looking back, a span. */
int batch_parse_time(const char *text, berth_time now, batch_direction direction, berth_time *time, berth_error *err);

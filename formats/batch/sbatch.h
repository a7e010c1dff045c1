/* What the readers of a script's #SBATCH lines share. */
#pragma once

#include "formats/batch/batch.h"

#include <glib.h>

/* A number that an option gave, and the option's line. Both are 0 if none did. */
typedef struct {
    int64_t value;
    uint32_t line;
} sbatch_amount;

/* A script that is being read. What decides the size of pods is gathered first, since options come in any order. */
typedef struct {
    batch_script *script;
    berth_submission *job;
    berth_command *command;
    berth_pod_set *pods;
    berth_arena *arena;
    berth_error *err;
    uint32_t line;
    sbatch_amount nodes, tasks, tasks_per_node, cpus_per_task, cpus_per_gpu;
    sbatch_amount memory, memory_per_cpu, memory_per_gpu, gpus, gpus_per_node, gpus_per_task;
    const char *gpu_type, *constraint;
    berth_strings wanted_nodes, excluded_nodes;
    uint32_t wanted_line;
} sbatch;

/* `value` is NULL for an option that was given none. The caller adds the place and the option to an error. */
typedef int sbatch_reader(sbatch *self, const char *value, void *field);

typedef struct {
    const char *name;
    char letter;
    enum { SBATCH_NEEDS_VALUE, SBATCH_MAY_HAVE_VALUE, SBATCH_HAS_NO_VALUE } form;
    sbatch_reader *read; /* NULL if it cannot be honoured */
    size_t offset;       /* of its field in `sbatch` */
    const char *instead; /* advice, if it cannot be honoured; may be NULL */
} sbatch_option;

/* values.c */

/* Digits alone, within the bounds. */
bool batch_read_number(const char *text, int64_t least, int64_t most, int64_t *number);

/* script.c */

void sbatch_warn(batch_script *script, berth_arena *arena, uint32_t line, const char *format, ...) BERTH_PRINTF(4, 5);
/* The matches of a pattern in the lines that are not comments: its first group, and the line. Each text comes once. */
berth_amounts sbatch_search(const char *text, const char *pattern, berth_arena *arena);

/* sbatch_options.c */

/* By its whole name or, as sbatch allows, by a beginning that no other has. NULL if there is none. */
const sbatch_option *sbatch_option_named(const char *name);
const sbatch_option *sbatch_option_lettered(char letter);

/* sbatch_sizes.c */

sbatch_reader sbatch_read_count, sbatch_read_nodes, sbatch_read_memory, sbatch_read_gpus, sbatch_read_gres;
/* Makes pods of all that. An error has its place. */
int sbatch_size_pods(sbatch *self);

/* sbatch_places.c */

sbatch_reader sbatch_read_hosts, sbatch_read_constraint;
void sbatch_place_pods(sbatch *self);

/* What an executor tells a job about itself. */
#include "model/core/state.h"

#include <inttypes.h>

const berth_task *berth_job_task(const berth_job *job) { return job->rare->task.array ? &job->rare->task : NULL; }

int64_t berth_job_retries(const berth_job *job) {
    return job->rare->conditions && job->rare->conditions->retry ? job->rare->conditions->retry->most : 0;
}

static void set_number(berth_labels *variables, const char *name, int64_t value, berth_arena *arena) {
    BERTH_PUSH(arena, *variables, (berth_label){name, berth_format(arena, "%" PRId64, value)});
}

/* Scripts that were written for Slurm read its names. */
berth_labels berth_job_variables(const berth_job *job, berth_arena *arena) {
    berth_labels variables = {0};
    const berth_task *task = berth_job_task(job);
    if (berth_label_of(&berth_job_tags(job)->annotations, "berth/slurm-job-id") &&
        g_strcmp0(berth_job_executor(job), "slurm") != 0) {
        set_number(&variables, "SLURM_JOB_ID", job->id, arena);
        set_number(&variables, "SLURM_JOBID", job->id, arena);
    }
    if (!task) return variables;
    set_number(&variables, "BERTH_ARRAY_ID", task->array, arena);
    set_number(&variables, "BERTH_ARRAY_INDEX", task->index, arena);
    set_number(&variables, "BERTH_ARRAY_SIZE", task->size, arena);
    set_number(&variables, "SLURM_ARRAY_JOB_ID", task->array, arena);
    set_number(&variables, "SLURM_ARRAY_TASK_ID", task->index, arena);
    set_number(&variables, "SLURM_ARRAY_TASK_COUNT", task->size, arena);
    return variables;
}

/* A name is one part of a path, whatever it holds. */
static void append_name(GString *path, const char *name) {
    for (; *name; name++) g_string_append_c(path, *name == '/' ? '_' : *name);
}

static bool append_field(GString *path, const berth_job *job, char letter, int width, int64_t rank) {
    const berth_task *task = &job->rare->task;
    switch (letter) {
    case 'j': g_string_append_printf(path, "%0*" PRId64, width, job->id); return true;
    case 'A': g_string_append_printf(path, "%0*" PRId64, width, task->array ? task->array : job->id); return true;
    case 'a': g_string_append_printf(path, "%0*" PRId64, width, task->index); return true;
    case 't': g_string_append_printf(path, "%0*" PRId64, width, rank); return true;
    case 'x': append_name(path, job->name); return true;
    case 'u': append_name(path, job->user); return true;
    case '%': g_string_append_c(path, '%'); return true;
    default: return false;
    }
}

const char *berth_job_file_name(const berth_job *job, const char *pattern, int64_t rank, berth_arena *arena) {
    g_autoptr(GString) path = g_string_new(NULL);
    for (const char *at = pattern; *at; at++) {
        const int padded = *at == '%' && g_ascii_isdigit(at[1]);
        if (*at == '%' && append_field(path, job, at[1 + padded], padded ? at[1] - '0' : 0, rank))
            at += 1 + padded;
        else
            g_string_append_c(path, *at);
    }
    return berth_format(arena, "%s", path->str);
}

/* Entering a running job. Each executor has a program for that, which looks after the terminal and passes on the exit
 * status: berth-shim, srun or kubectl. What the user may enter is for the other end to decide. */
#pragma once

#include "cli/common/common.h"

typedef struct {
    const berth_job_view *job;
    int64_t rank;
    berth_strings command; /* none means the job's shell */
} entry;

/* Fails if the job could not be entered from here, even once it runs. */
int entry_check(cli *self, const berth_job_view *job);
/* The command line that enters it, in the arena, or NULL. This process's environment is changed to suit. */
char **entry_command(cli *self, entry wanted);
/* The job as it is now, in that arena. */
const berth_job_view *entry_look_up(cli *self, berth_job_id id, berth_arena *arena);

/* For entry_slurm.c and entry_kubernetes.c, which add to the program's name all that comes before the command: */

typedef int entry_arguments(cli *self, const entry *wanted, bool has_terminal, berth_strings *argv);
entry_arguments entry_slurm, entry_kubernetes;

#define ENTRY_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
void entry_add(cli *self, berth_strings *argv, const char *const *words);
/* Runs a program to its end, and gives the lines that it printed, to be freed, or NULL. */
char **entry_ask(cli *self, const char *const *argv);

/* The script that `berth submit` is given in place of a command. */
#pragma once

#include "cli/common/common.h"
#include "formats/batch/batch.h"

/* Reads the file that the command names, if it is a script to keep, and otherwise leaves `script->text` NULL.
 * `directory` is that of --chdir, or NULL. */
int script_find(cli *self, const berth_command *what, const char *directory, batch_script *script);
/* Gives the job the script, and what its #SBATCH lines say. `queue` is that of -q, or NULL. */
int script_apply(cli *self, batch_script *script, const char *queue, berth_submission *job);
/* Once the flags have had their say: settles the environment, and prints the warnings. */
void script_finish(cli *self, batch_script *script, berth_request_job_submit *request);

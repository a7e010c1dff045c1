/* berth exec: becomes the program that enters a running job. */
#include "cli/entry.h"

#include <errno.h>
#include <unistd.h>

static int run(cli *self) {
    const char *pod = NULL;
    const GOptionEntry options[] = {OPTION_TEXT("pod", 0, &pod, "N", "Enter the pod of this rank (default: 0)"), {0}};
    entry wanted = {0};
    berth_job_id id = 0;
    if (cli_parse(self, options) || cli_integer(self, "--pod", pod, 0, &wanted.rank)) return -1;
    if (!self->operands.count) return cli_usage(self, "a job id is needed");
    if (cli_job_id(self, "a job id", self->operands.items[0], &id)) return -1;
    wanted.command = (berth_strings){.items = self->operands.items + 1, .count = self->operands.count - 1};
    wanted.job = entry_look_up(self, id, self->arena);
    char **argv = wanted.job ? entry_command(self, wanted) : NULL;
    if (!argv) return -1;
    execvp(argv[0], argv);
    return berth_fail(self->err, "cannot run %s: %s", argv[0], g_strerror(errno));
}

const command command_exec = {
    .name = "exec",
    .operands = "ID [-- COMMAND...]",
    .summary = "Run a shell or a command inside a running job",
    .details = "It has the job's user, directory, environment and GPUs, and ends with the job at the latest.\n"
               "It gets a terminal if input and output are one, and its exit status is passed on.\n"
               "On Slurm this takes srun, and on Kubernetes kubectl.",
    .examples = "berth exec 12\n"
                "berth exec 12 --pod 1 -- nvidia-smi",
    .run = run,
};

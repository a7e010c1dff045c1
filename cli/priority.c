/* berth priority: changes the priority of jobs. */
#include "cli/common/common.h"

/* GOption would read a negative number as options, so it is taken off the end first. */
static const char *take_negative_number(char **argv) {
    char **last = argv + g_strv_length(argv) - 1;
    const char *word = *last;
    if (word[0] != '-' || !g_ascii_isdigit(word[1])) return NULL;
    *last = NULL;
    return word;
}

static int run(cli *self) {
    const char *priority = take_negative_number(self->argv);
    if (cli_parse(self, NULL)) return -1;
    if (!priority && self->operands.count) priority = self->operands.items[--self->operands.count];
    if (self->operands.count == 0) return cli_usage(self, "a job id and a priority are needed");
    berth_request_job_prioritize request = {0};
    if (cli_job_ids(self, &request.jobs) || cli_integer(self, "the priority", priority, INT64_MIN, &request.priority))
        return -1;
    return cli_tell(self, BERTH_REQUEST_JOB_PRIORITIZE, &request);
}

const command command_priority = {
    .name = "priority",
    .operands = "ID... PRIORITY",
    .summary = "Change the priority of jobs",
    .details = "Higher goes first, and may preempt lower where the queue allows it. It may be negative.",
    .examples = "berth priority 12 100\n"
                "berth priority 13 14 -5",
    .run = run,
};

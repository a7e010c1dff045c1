/* berth hold: takes jobs out of the line, or stops queues from admitting. */
#include "cli/common/common.h"

static int run(cli *self) {
    char **queues = NULL;
    const GOptionEntry options[] = {
        OPTION_LIST("queue", 'q', &queues, "QUEUE", "Hold this queue instead of jobs; may be repeated"), {0}};
    if (cli_parse(self, options)) return -1;
    if (queues && self->operands.count) return cli_usage(self, "give job ids or -q, not both");
    if (queues)
        return cli_tell(self, BERTH_REQUEST_QUEUE_HOLD, &(berth_request_queue_hold){.queues = cli_strings(queues)});
    berth_request_job_hold request = {0};
    return cli_job_ids(self, &request.jobs) ? -1 : cli_tell(self, BERTH_REQUEST_JOB_HOLD, &request);
}

const command command_hold = {
    .name = "hold",
    .operands = "[ID]...",
    .summary = "Keep jobs, or whole queues, from being admitted",
    .details = "A held job that is running is evicted. A held queue still accepts jobs, and those that run go on.\n"
               "`berth release` undoes it.",
    .examples = "berth hold 12 13\n"
                "berth hold -q vision",
    .run = run,
};

/* berth hold: takes jobs out of the line, or stops queues from admitting. */
#include "cli/filter.h"

static int run(cli *self) {
    char **queues = NULL;
    const GOptionEntry options[] = {OPTION_LIST("queue", 'q', &queues, "QUEUE",
                                                "Hold this queue, and may be repeated; with a filter, hold its jobs"),
                                    {0}};
    berth_request_job_hold request = {0};
    if (filter_parse(self, options, &request.matching)) return -1;
    if (queues && !request.matching && !self->operands.count)
        return cli_tell(self, BERTH_REQUEST_QUEUE_HOLD, &(berth_request_queue_hold){.queues = cli_strings(queues)});
    if (filter_choose(self, queues, &request.matching, &request.jobs)) return -1;
    return filter_tell(self, BERTH_REQUEST_JOB_HOLD, &request, request.matching);
}

const command command_hold = {
    .name = "hold",
    .operands = "[ID]...",
    .summary = "Keep jobs, or whole queues, from being admitted",
    .details = "A held job that is running is evicted. A held queue still accepts jobs, and those that run go on.\n"
               "`berth release` undoes it.",
    .examples = "berth hold 12 13\n"
                "berth hold --user ada --state pending\n"
                "berth hold -q vision",
    .run = run,
};

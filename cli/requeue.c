/* berth requeue: runs jobs again. */
#include "cli/filter.h"

static int run(cli *self) {
    char **queues = NULL;
    const GOptionEntry options[] = {OPTION_QUEUE_FILTER(&queues), {0}};
    berth_request_job_requeue request = {0};
    if (filter_parse(self, options, &request.matching) || filter_choose(self, queues, &request.matching, &request.jobs))
        return -1;
    return filter_tell(self, BERTH_REQUEST_JOB_REQUEUE, &request, request.matching);
}

const command command_requeue = {
    .name = "requeue",
    .operands = "[ID]...",
    .summary = "Run jobs again",
    .details = "A job that has failed goes back in line under its id, and one that runs is stopped first.\n"
               "Of an array, only the tasks that have failed run again.",
    .examples = "berth requeue 12\n"
                "berth requeue --state failed --since today",
    .run = run,
};

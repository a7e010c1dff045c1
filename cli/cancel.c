/* berth cancel: ends jobs for good. */
#include "cli/filter.h"

static int run(cli *self) {
    char **queues = NULL;
    const GOptionEntry options[] = {OPTION_QUEUE_FILTER(&queues), {0}};
    berth_request_job_cancel request = {0};
    if (filter_parse(self, options, &request.matching) || filter_choose(self, queues, &request.matching, &request.jobs))
        return -1;
    return filter_tell(self, BERTH_REQUEST_JOB_CANCEL, &request, request.matching);
}

const command command_cancel = {
    .name = "cancel",
    .operands = "[ID]...",
    .summary = "End jobs for good",
    .details =
        "A running job is told to stop, and is killed after its grace period. `berth wait` returns once it has.\n"
        "Give the ids of jobs, arrays or tasks (ID_INDEX), or else filters as for `berth jobs`.",
    .examples = "berth cancel 12 13\n"
                "berth cancel --name 'sweep-*' --state pending",
    .run = run,
};

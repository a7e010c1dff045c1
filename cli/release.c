/* berth release: undoes berth hold. */
#include "cli/common/common.h"

static int run(cli *self) {
    char **queues = NULL;
    berth_request_gate_open opening = {0};
    const GOptionEntry options[] = {
        OPTION_LIST("queue", 'q', &queues, "QUEUE", "Release this queue instead of jobs; may be repeated"),
        OPTION_TEXT("gate", 0, &opening.gate, "NAME", "Let admitted jobs through this gate instead"),
        {0}};
    if (cli_parse(self, options)) return -1;
    if (queues && self->operands.count) return cli_usage(self, "give job ids or -q, not both");
    if (queues && opening.gate) return cli_usage(self, "give --gate or -q, not both");
    if (opening.gate) return cli_job_ids(self, &opening.jobs) ? -1 : cli_tell(self, BERTH_REQUEST_GATE_OPEN, &opening);
    if (queues)
        return cli_tell(self, BERTH_REQUEST_QUEUE_RELEASE,
                        &(berth_request_queue_release){.queues = cli_strings(queues)});
    berth_request_job_release request = {0};
    return cli_job_ids(self, &request.jobs) ? -1 : cli_tell(self, BERTH_REQUEST_JOB_RELEASE, &request);
}

const command command_release = {
    .name = "release",
    .operands = "[ID]...",
    .summary = "Let held jobs or queues be admitted again",
    .details = "A released job has its old place in line.",
    .examples = "berth release 12 13\n"
                "berth release -q vision\n"
                "berth release --gate budget 14",
    .run = run,
};

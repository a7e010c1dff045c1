/* berth release: undoes berth hold. */
#include "cli/filter.h"

static int run(cli *self) {
    char **queues = NULL;
    berth_request_gate_open opening = {0};
    const GOptionEntry options[] = {
        OPTION_LIST("queue", 'q', &queues, "QUEUE", "Release this queue, and may be repeated; with a filter, its jobs"),
        OPTION_TEXT("gate", 0, &opening.gate, "NAME", "Let admitted jobs through this gate instead"),
        {0}};
    berth_request_job_release request = {0};
    if (filter_parse(self, options, &request.matching)) return -1;
    if (opening.gate && (queues || request.matching))
        return cli_usage(self, "give --gate or %s, not both", queues ? "-q" : "filters");
    if (opening.gate) return cli_job_ids(self, &opening.jobs) ? -1 : cli_tell(self, BERTH_REQUEST_GATE_OPEN, &opening);
    if (queues && !request.matching && !self->operands.count)
        return cli_tell(self, BERTH_REQUEST_QUEUE_RELEASE,
                        &(berth_request_queue_release){.queues = cli_strings(queues)});
    if (filter_choose(self, queues, &request.matching, &request.jobs)) return -1;
    return filter_tell(self, BERTH_REQUEST_JOB_RELEASE, &request, request.matching);
}

const command command_release = {
    .name = "release",
    .operands = "[ID]...",
    .summary = "Let held jobs or queues be admitted again",
    .details = "A released job has its old place in line.",
    .examples = "berth release 12 13\n"
                "berth release --user ada\n"
                "berth release -q vision\n"
                "berth release --gate budget 14",
    .run = run,
};

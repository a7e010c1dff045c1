/* berth cancel: ends jobs for good. */
#include "cli/common/common.h"

static int run(cli *self) {
    berth_request_job_cancel request = {0};
    if (cli_parse(self, NULL) || cli_job_ids(self, &request.jobs)) return -1;
    return cli_tell(self, BERTH_REQUEST_JOB_CANCEL, &request);
}

const command command_cancel = {
    .name = "cancel",
    .operands = "ID...",
    .summary = "End jobs for good",
    .details = "A running job is told to stop, and is killed after its grace period. `berth wait` returns once it has.",
    .examples = "berth cancel 12 13",
    .run = run,
};

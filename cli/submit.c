/* berth submit: queues a command, a script, or the jobs of manifests. */
#include "base/terminal.h"
#include "cli/submission.h"

#include <inttypes.h>
#include <stdio.h>

static int fail_with_key(cli *self, const char *advice, const char *key) {
    return berth_fail(self->err, "%s; %s, repeat the command with --idempotency-key %s", self->err->message, advice,
                      key);
}

static int deliver(cli *self, const berth_request_job_submit *request, berth_integers *ids) {
    const berth_reply_submitted *reply = submission_send(self, request);
    if (!reply)
        return g_str_equal(self->err->code, CLIENT_LOST) ? fail_with_key(self, "to retry safely", request->key) : -1;
    if (self->json) output_line(codec_json(&codec_reply_submitted, reply));
    for (uint32_t i = 0; i < reply->jobs.count; i++) {
        if (!self->json) printf("%" PRId64 "\n", reply->jobs.items[i]);
        BERTH_PUSH(self->arena, *ids, reply->jobs.items[i]);
    }
    return terminal_flush(self->err) ? fail_with_key(self, "the jobs are queued; to see their ids", request->key) : 0;
}

static int rehearse(cli *self, const berth_request_job_submit *request) {
    for (uint32_t i = 0; i < request->submissions.count; i++) {
        if (i && !self->json) putchar('\n');
        if (cli_explain(self, &(berth_request_job_explain){.submission = request->submissions.items[i],
                                                           .ignore_image = request->ignore_image}))
            return -1;
    }
    return 0;
}

static int run(cli *self) {
    gboolean dry_run = false, waits = false;
    const GOptionEntry options[] = {
        OPTION_FLAG("dry-run", 0, &dry_run, "Queue nothing, and say what `berth explain` would"),
        OPTION_FLAG("wait", 0, &waits, "Wait for the job to end, and exit with its status"),
        {0}};
    berth_request_job_submit request = {0};
    berth_integers ids = {0};
    if (submission_read(self, SUBMISSION_BATCH, options, &request)) return -1;
    if (dry_run) return rehearse(self, &request);
    if (deliver(self, &request, &ids)) return -1;
    return waits ? cli_wait(self, ids, &self->status) : 0;
}

const command command_submit = {
    .name = "submit",
    .operands = "[--] COMMAND|SCRIPT [ARGUMENT]...",
    .summary = "Queue a command, a script, or the jobs of manifests",
    .details = "Prints the id of each new job once it is on disk. The command runs without a shell, in this\n"
               "directory and with this environment, umask and limits. The simulated executor needs none.\n"
               "In a container it gets none of these, and without a command the image's own runs.\n"
               "A script is kept as it is now, up to 1 MiB, and its #SBATCH lines are honoured or refused.\n"
               "Options override what those lines, or the manifests of -f, say.",
    .examples = "berth submit -- make test\n"
                "berth submit -q vision -r cpu=4,memory=8Gi --pods 2 --time-limit 2h -- ./train.sh\n"
                "berth submit --wait job.sh\n"
                "berth submit --after $(berth submit --array 0-99%20 --retries 2 trial.sh) report.sh\n"
                "berth submit --dry-run -r nvidia.com/gpu=8 --pods 4 --require-topology rack -- ./train.sh\n"
                "berth submit --image busybox -- echo hello\n"
                "berth submit -f job.yaml --ignore-image",
    .has_json = true,
    .options_first = true,
    .run = run,
};

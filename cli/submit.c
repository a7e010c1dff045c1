/* berth submit: queues a command, or the jobs of manifests. Every request has a key, so sending it again is safe. */
#include "base/terminal.h"
#include "cli/common/common.h"
#include "formats/tree/tree.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    const char *queue, *namespace_, *name, *pods, *copies, *priority, *priority_class;
    const char *time_limit, *duration, *grace, *key, *require_topology, *prefer_topology, *block_wait, *image,
        *executor;
    char **requests, **files, **selectors, **tolerations;
    gboolean hold, ignore_image, non_preemptible, checkpoints, dry_run;
} flags;

static int parse(cli *self, flags *given) {
    const GOptionEntry options[] = {
        OPTION_TEXT("queue", 'q', &given->queue, "QUEUE",
                    "A local queue of the namespace, or a queue (default: default)"),
        OPTION_TEXT("namespace", 'n', &given->namespace_, "NAME", "The namespace (default: default)"),
        OPTION_LIST("requests", 'r', &given->requests, "LIST",
                    "What each pod needs, such as cpu=2,memory=1Gi (default: cpu=1)"),
        OPTION_TEXT("pods", 0, &given->pods, "N", "Start N pods, together or not at all"),
        OPTION_TEXT("copies", 0, &given->copies, "N", "Make N independent jobs"),
        OPTION_TEXT("name", 0, &given->name, "NAME", "A name to show (default: the program's)"),
        OPTION_TEXT("priority", 0, &given->priority, "P", "Higher goes first (default: 0)"),
        OPTION_TEXT("priority-class", 0, &given->priority_class, "NAME",
                    "Take the priority from a WorkloadPriorityClass"),
        OPTION_TEXT("time-limit", 0, &given->time_limit, "SPAN", "Fail an attempt that runs longer, such as 2h"),
        OPTION_TEXT("grace", 0, &given->grace, "SPAN", "The time between the signal to stop and the kill"),
        OPTION_TEXT("duration", 0, &given->duration, "SPAN", "How long the job runs under the simulated executor"),
        OPTION_LIST("selector", 0, &given->selectors, "KEY=VALUE", "Run only where this label is; may be repeated"),
        OPTION_LIST("tolerate", 0, &given->tolerations, "KEY[=VALUE]", "Tolerate this taint; may be repeated"),
        OPTION_TEXT("require-topology", 0, &given->require_topology, "KEY",
                    "Keep all pods to one value of this node label"),
        OPTION_TEXT("prefer-topology", 0, &given->prefer_topology, "KEY", "The same, if there is room for that"),
        OPTION_FLAG("non-preemptible", 0, &given->non_preemptible, "Never evict this job for another"),
        OPTION_FLAG("checkpoints", 0, &given->checkpoints, "It saves its work, so a Capacity Block may end under it"),
        OPTION_TEXT("wait-for-block", 0, &given->block_wait, "SPAN",
                    "Buy no machines if a Capacity Block starts within this time"),
        OPTION_FLAG("dry-run", 0, &given->dry_run, "Queue nothing, and say what `berth explain` would"),
        OPTION_FLAG("hold", 0, &given->hold, "Keep the job out of the line until `berth release`"),
        OPTION_TEXT("idempotency-key", 0, &given->key, "TEXT",
                    "A repeat with the same key prints the same ids and adds no job"),
        OPTION_TEXT("image", 0, &given->image, "IMAGE", "Run the command in this container image, on Kubernetes"),
        OPTION_TEXT("executor", 0, &given->executor, "NAME", "Which of the host's executors runs it, such as slurm"),
        OPTION_LIST("file", 'f', &given->files, "FILE", "Submit Job and Workload manifests; may be repeated"),
        OPTION_FLAG("ignore-image", 0, &given->ignore_image,
                    "Run the commands of manifests without their container images"),
        {0}};
    if (cli_parse(self, options)) return -1;
    /* It travels as text, in which all stray bytes would become one character, and so two keys one. */
    if (given->key && !g_utf8_validate(given->key, -1, NULL))
        return cli_usage(self, "--idempotency-key must be UTF-8, not \"%s\"", given->key);
    if (given->require_topology && given->prefer_topology)
        return cli_usage(self, "give --require-topology or --prefer-topology, not both");
    return given->image && given->ignore_image ? cli_usage(self, "give --image or --ignore-image, not both") : 0;
}

static int read_pod_set(cli *self, const flags *given, berth_pod_set *pods) {
    *pods = (berth_pod_set){.name = "main", .count = 1};
    char *standard[] = {"cpu=1", NULL};
    for (char **list = given->requests ? given->requests : standard; *list; list++)
        if (quantity_parse_list(*list, self->arena, &pods->requests, self->err))
            return cli_usage(self, "--requests: %s", self->err->message);
    return cli_integer(self, "--pods", given->pods, 1, &pods->count);
}

static int from_command_line(cli *self, const flags *given, berth_submission_list *jobs) {
    berth_submission *job = BERTH_ADD(self->arena, *jobs);
    job->spec = berth_alloc(self->arena, sizeof *job->spec);
    *job->spec = (berth_job_spec){.namespace_ = "default", .queue = "default"};
    if (self->operands.count || given->image) {
        g_autofree char *program = g_path_get_basename(self->operands.count ? self->operands.items[0] : given->image);
        g_autofree char *name = terminal_text(program);
        job->name = berth_format(self->arena, "%s", name);
        *BERTH_ADD(self->arena, job->commands) = (berth_command){.argv = self->operands, .image = given->image};
    }
    return read_pod_set(self, given, BERTH_ADD(self->arena, job->spec->pod_sets));
}

static int from_files(cli *self, const flags *given, berth_submission_list *jobs) {
    if (self->operands.count || given->requests || given->pods || given->image)
        return cli_usage(self, "with -f, the manifests give the image, the command, the requests and the pods");
    self->input->keeps_manifests = !given->ignore_image;
    if (cli_read_files(self, NULL, given->files)) return -1;
    const berth_object_list others = cli_objects(self);
    if (others.count)
        return berth_fail(self->err,
                          "%s \"%s\" is not a job: give it to `berth apply -f`, and only jobs to `berth submit`",
                          codec_words_object_kind[others.items[0]->kind], others.items[0]->name);
    if (self->input->config.policy)
        return berth_fail(self->err, "a Configuration is not a job: give it to `berth apply -f`");
    *jobs = self->input->jobs;
    return jobs->count ? 0 : berth_fail(self->err, "the files hold no job to submit");
}

static int add_selector(cli *self, const char *text, berth_labels *selector) {
    const berth_label wanted = cli_label(self, text);
    if (!*wanted.name || !wanted.value) return cli_usage(self, "--selector must be KEY=VALUE, not \"%s\"", text);
    berth_labels others = {0};
    for (uint32_t i = 0; i < selector->count; i++)
        if (!g_str_equal(selector->items[i].name, wanted.name)) BERTH_PUSH(self->arena, others, selector->items[i]);
    BERTH_PUSH(self->arena, others, wanted);
    *selector = others;
    return 0;
}

static int add_toleration(cli *self, const char *text, berth_toleration_list *tolerations) {
    const berth_label taint = cli_label(self, text);
    if (!*taint.name) return cli_usage(self, "--tolerate must be KEY or KEY=VALUE, not \"%s\"", text);
    *BERTH_ADD(self->arena, *tolerations) = (berth_toleration){
        .key = taint.name,
        .value = taint.value,
        .operator_ = taint.value ? BERTH_TOLERATION_OPERATOR_EQUAL : BERTH_TOLERATION_OPERATOR_EXISTS};
    return 0;
}

static int apply_placement(cli *self, const flags *given, berth_job_spec *spec) {
    for (uint32_t i = 0; i < spec->pod_sets.count; i++) {
        for (char **text = given->selectors; text && *text; text++)
            if (add_selector(self, *text, &spec->pod_sets.items[i]->node_selector)) return -1;
        for (char **text = given->tolerations; text && *text; text++)
            if (add_toleration(self, *text, &spec->pod_sets.items[i]->tolerations)) return -1;
    }
    if (!given->require_topology && !given->prefer_topology) return 0;
    spec->topology_required = given->require_topology;
    spec->topology = given->require_topology ? given->require_topology : given->prefer_topology;
    return 0;
}

/* Flags win over what a manifest says. */
static int apply_flags(cli *self, const flags *given, berth_submission *job) {
    berth_job_spec *spec = job->spec;
    if (given->queue) {
        spec->queue = given->queue;
        spec->local_queue = NULL;
    }
    if (given->namespace_) spec->namespace_ = given->namespace_;
    if (given->executor) spec->executor = given->executor;
    if (given->name) job->name = given->name;
    if (given->priority_class) {
        job->priority_class = given->priority_class;
        job->priority.set = false;
    }
    if (given->priority) job->priority.set = true;
    if (given->grace) spec->grace.set = true;
    if (given->hold) job->held = true;
    if (given->non_preemptible) spec->non_preemptible = true;
    if (given->checkpoints) spec->checkpoints = true;
    if (apply_placement(self, given, spec) || cli_integer(self, "--copies", given->copies, 1, &job->copies) ||
        cli_integer(self, "--priority", given->priority, INT64_MIN, &job->priority.value) ||
        cli_duration(self, "--time-limit", given->time_limit, &spec->time_limit) ||
        cli_duration(self, "--wait-for-block", given->block_wait, &spec->block_wait) ||
        cli_duration(self, "--duration", given->duration, &spec->duration))
        return -1;
    return cli_duration(self, "--grace", given->grace, &spec->grace.value);
}

static int fail_with_key(cli *self, const char *advice, const char *key) {
    return berth_fail(self->err, "%s; %s, repeat the command with --idempotency-key %s", self->err->message, advice,
                      key);
}

static int deliver(cli *self, const berth_request_job_submit *request) {
    const berth_reply_submitted *reply =
        client_insist(self->host, BERTH_REQUEST_JOB_SUBMIT, request, CLI_PATIENCE_MS, self->arena, self->err);
    if (!reply)
        return g_str_equal(self->err->code, CLIENT_LOST) ? fail_with_key(self, "to retry safely", request->key) : -1;
    terminal_warn(&reply->warnings);
    if (self->json) output_line(codec_json(&codec_reply_submitted, reply));
    for (uint32_t i = 0; !self->json && i < reply->jobs.count; i++) printf("%" PRId64 "\n", reply->jobs.items[i]);
    return terminal_flush(self->err) ? fail_with_key(self, "the jobs are queued; to see their ids", request->key) : 0;
}

static int rehearse(cli *self, const flags *given, const berth_submission_list *jobs) {
    for (uint32_t i = 0; i < jobs->count; i++) {
        if (i && !self->json) putchar('\n');
        if (cli_explain(
                self, &(berth_request_job_explain){.submission = jobs->items[i], .ignore_image = given->ignore_image}))
            return -1;
    }
    return 0;
}

static int run(cli *self) {
    flags given = {0};
    berth_request_job_submit request = {.environment = cli_strings(environ)};
    if (parse(self, &given) || (given.files ? from_files : from_command_line)(self, &given, &request.submissions))
        return -1;
    for (uint32_t i = 0; i < request.submissions.count; i++)
        if (apply_flags(self, &given, request.submissions.items[i])) return -1;
    if (given.dry_run) return rehearse(self, &given, &request.submissions);
    g_autofree char *directory = get_current_dir_name();
    if (!directory) return berth_fail(self->err, "cannot find the working directory: %s", g_strerror(errno));
    g_autofree char *fresh_key = g_uuid_string_random();
    request.directory = directory;
    request.key = given.key ? given.key : fresh_key;
    request.ignore_image = given.ignore_image;
    return deliver(self, &request);
}

const command command_submit = {
    .name = "submit",
    .operands = "[--] COMMAND...",
    .summary = "Queue a command, or the jobs of manifests",
    .details = "Prints the id of each new job once it is on disk. The command runs without a shell, in this\n"
               "directory and with this environment. Under the simulated executor it may be left out.\n"
               "In a container it gets neither, and without a command the image's own runs.\n"
               "With -f, options override what the manifests say.",
    .examples = "berth submit -- make test\n"
                "berth submit -q vision -r cpu=4,memory=8Gi --pods 2 --time-limit 2h -- ./train.sh\n"
                "berth wait $(berth submit --copies 100 -- ./trial.sh)\n"
                "berth submit --dry-run -r nvidia.com/gpu=8 --pods 4 --require-topology rack -- ./train.sh\n"
                "berth submit --image busybox -- echo hello\n"
                "berth submit -f job.yaml --ignore-image",
    .has_json = true,
    .options_first = true,
    .run = run,
};

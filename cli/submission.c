/* Turns flags, a command or manifests into a request. Every request has a key, so sending it again is safe. */
#include "cli/submission.h"

#include "base/terminal.h"
#include "cli/batch_flags.h"
#include "cli/script.h"
#include "formats/tree/tree.h"

#include <berth/machine.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* The values of the flags that take more than setting one field. */
typedef struct {
    const char *queue, *pods, *priority_class, *key, *require_topology, *prefer_topology, *image;
    char **requests, **files, **selectors, **tolerations, **labels, **annotations;
    gboolean ignore_image;
    batch_flags batch;
} flags;

typedef enum { AS_SWITCH, AS_TEXT, AS_LIST, AS_NUMBER, AS_OPTIONAL } flag_form;

typedef struct {
    const char *name;
    char letter;
    enum { IN_SPEC, IN_JOB, IN_FLAGS } within;
    size_t offset;
    flag_form form;
    const char *value; /* as the help calls it; a number that it calls SPAN is a duration */
    const char *help;
    int64_t least; /* of any other number */
    bool batch;    /* whether only SUBMISSION_BATCH has it */
} flag;

/* The type of the field says how the flag is read, and one that is not listed here does not compile. */
/* clang-format off */
#define FIELD(place, type, field) place, offsetof(type, field), _Generic(((type *)0)->field, bool: AS_SWITCH, \
    gboolean: AS_SWITCH, const char *: AS_TEXT, char **: AS_LIST, int64_t: AS_NUMBER, berth_optional: AS_OPTIONAL)
/* clang-format on */
#define SPEC(field) FIELD(IN_SPEC, berth_job_spec, field)
#define JOB(field) FIELD(IN_JOB, berth_submission, field)
#define OWN(field) FIELD(IN_FLAGS, flags, field)

/* A line with SPEC or JOB is all that a flag needs. The help, the man page and the completion follow. */
static const flag all_flags[] = {
    {"queue", 'q', OWN(queue), "QUEUE", .help = "A local queue of the namespace, or a queue (default: default)"},
    {"namespace", 'n', SPEC(namespace_), "NAME", .help = "The namespace (default: default)"},
    {"requests", 'r', OWN(requests), "LIST",
     .help = "What each pod needs, such as cpu=2,memory=1Gi (cpu is 1 unless named)"},
    {"pods", 0, OWN(pods), "N", .help = "Start N pods, together or not at all"},
    {"copies", 0, JOB(copies), "N", .help = "Make N independent jobs", .least = 1, .batch = true},
    {"array", 0, OWN(batch.array), "INDICES", .batch = true,
     .help = "Make one array with a task for each index, such as 1,5-9 or 0-999%20 (20 at once)"},
    {"after", 0, OWN(batch.after), "IDS", .help = "Start once these jobs or arrays have succeeded"},
    {"after-failure", 0, OWN(batch.after_failure), "IDS", .help = "Start once they have ended without success"},
    {"after-any", 0, OWN(batch.after_any), "IDS", .help = "Start once they have ended in any way"},
    {"begin", 0, OWN(batch.begin), "TIME", .help = "Start no earlier, such as now+1h, 16:00 or 2030-01-31T16:00"},
    {"retries", 0, OWN(batch.retries), "N", .help = "Run it again after a failure, up to N times", .batch = true},
    {"retry-on", 0, OWN(batch.retry_on), "CODES", .help = "Retry only after these exit statuses", .batch = true},
    {"output", 'o', OWN(batch.outputs), "PATTERN", .batch = true,
     .help = "A file for its output, such as out-%j.txt; or json, to print the ids as that"},
    {"error", 0, OWN(batch.errors), "PATTERN", .help = "Write the standard error to this file", .batch = true},
    {"env", 0, OWN(batch.variables), "NAME[=VALUE]", .help = "Set this variable, or pass it on; may be repeated"},
    {"chdir", 0, OWN(batch.directory), "DIR", .help = "Run in this directory"},
    {"signal", 0, OWN(batch.signal), "SIGNAL", .help = "Warn of the time limit, such as USR1@120s before it",
     .batch = true},
    {"name", 0, JOB(name), "NAME", .help = "A name to show (default: the program's)"},
    {"label", 'l', OWN(labels), "KEY=VALUE", .help = "Give the job this label; may be repeated"},
    {"annotation", 0, OWN(annotations), "KEY=VALUE", .help = "The same for a note that nothing selects by"},
    {"priority", 0, JOB(priority), "P", .help = "Higher goes first (default: 0)", .least = INT64_MIN},
    {"priority-class", 0, OWN(priority_class), "NAME", .help = "Take the priority from a WorkloadPriorityClass"},
    {"time-limit", 0, SPEC(time_limit), "SPAN", .help = "Fail an attempt that runs longer, such as 2h"},
    {"grace", 0, SPEC(grace), "SPAN", .help = "The time between the signal to stop and the kill"},
    {"duration", 0, SPEC(duration), "SPAN", .help = "How long the job runs under the simulated executor"},
    {"selector", 0, OWN(selectors), "KEY=VALUE", .help = "Run only where this label is; may be repeated"},
    {"tolerate", 0, OWN(tolerations), "KEY[=VALUE]", .help = "Tolerate this taint; may be repeated"},
    {"require-topology", 0, OWN(require_topology), "KEY", .help = "Keep all pods to one value of this node label"},
    {"prefer-topology", 0, OWN(prefer_topology), "KEY", .help = "The same, if there is room for that"},
    {"non-preemptible", 0, SPEC(non_preemptible), .help = "Never evict this job for another; it may not borrow"},
    {"checkpoints", 0, SPEC(checkpoints), .help = "It saves its work, so a Capacity Block may end under it"},
    {"wait-for-block", 0, SPEC(block_wait), "SPAN",
     .help = "Buy no machines for this long while a Capacity Block may take it"},
    {"hold", 0, JOB(held), .help = "Keep the job out of the line until `berth release`", .batch = true},
    {"idempotency-key", 0, OWN(key), "TEXT", .help = "A repeat with the same key prints the same ids and adds no job",
     .batch = true},
    {"image", 0, OWN(image), "IMAGE", .help = "Run the command in this container image, on Kubernetes"},
    {"executor", 0, SPEC(executor), "NAME", .help = "Which of the host's executors runs it, such as slurm"},
    {"file", 'f', OWN(files), "FILE", .help = "Submit Job and Workload manifests; may be repeated", .batch = true},
    {"ignore-image", 0, OWN(ignore_image), .help = "Run the commands of manifests without their container images",
     .batch = true},
};

enum { FLAGS = G_N_ELEMENTS(all_flags) };

/* What was given for a flag that sets a field. */
typedef struct {
    const char *text;
    gboolean is_on;
} flag_value;

static GOptionEntry option_of(const flag *each, flags *given, flag_value *value) {
    void *own = each->within == IN_FLAGS ? (char *)given + each->offset : NULL;
    if (each->form == AS_SWITCH)
        return (GOptionEntry)OPTION_FLAG(each->name, each->letter, own ? own : &value->is_on, each->help);
    if (each->form == AS_LIST) return (GOptionEntry)OPTION_LIST(each->name, each->letter, own, each->value, each->help);
    return (GOptionEntry)OPTION_TEXT(each->name, each->letter, own ? own : &value->text, each->value, each->help);
}

static int set_field(cli *self, const flag *each, const char *text, berth_submission *job) {
    void *field = (each->within == IN_SPEC ? (char *)job->spec : (char *)job) + each->offset;
    int64_t *number = field;
    switch (each->form) {
    case AS_SWITCH: *(bool *)field = true; return 0;
    case AS_TEXT: *(const char **)field = text; return 0;
    case AS_OPTIONAL:
        ((berth_optional *)field)->set = true;
        number = &((berth_optional *)field)->value;
        break;
    case AS_NUMBER: break;
    case AS_LIST: g_assert_not_reached();
    }
    const char *what = berth_format(self->arena, "--%s", each->name);
    return g_str_equal(each->value, "SPAN") ? cli_duration(self, what, text, number)
                                            : cli_integer(self, what, text, each->least, number);
}

static int parse(cli *self, submission_kind kind, const GOptionEntry *own, flags *given, flag_value *values) {
    GOptionEntry options[FLAGS + 1] = {0};
    for (size_t i = 0, count = 0; i < FLAGS; i++)
        if (kind == SUBMISSION_BATCH || !all_flags[i].batch)
            options[count++] = option_of(&all_flags[i], given, &values[i]);
    if (cli_parse(self, cli_join_options(self, options, own)) || batch_flags_take_format(self, &given->batch))
        return -1;
    /* It travels as text, in which all stray bytes would become one character, and so two keys one. */
    if (given->key && !g_utf8_validate(given->key, -1, NULL))
        return cli_usage(self, "--idempotency-key must be UTF-8, not \"%s\"", given->key);
    if (given->require_topology && given->prefer_topology)
        return cli_usage(self, "give --require-topology or --prefer-topology, not both");
    return given->image && given->ignore_image ? cli_usage(self, "give --image or --ignore-image, not both") : 0;
}

static bool names_alike(const berth_amounts *requests, const char *resource) {
    for (uint32_t i = 0; i < requests->count; i++)
        if (berth_resource_is_gpu(resource) && berth_resource_is_gpu(requests->items[i].name)) return true;
    return berth_amount_of(requests, resource);
}

/* -r wins over a script for each resource that it names. */
static int read_pod_set(cli *self, const flags *given, berth_pod_set *pods) {
    berth_amounts requests = {0};
    for (char **list = given->requests; list && *list; list++)
        if (quantity_parse_list(*list, self->arena, &requests, self->err))
            return cli_usage(self, "--requests: %s", self->err->message);
    for (uint32_t i = 0; i < pods->requests.count; i++)
        if (!names_alike(&requests, pods->requests.items[i].name))
            BERTH_PUSH(self->arena, requests, pods->requests.items[i]);
    if (!requests.count) BERTH_PUSH(self->arena, requests, (berth_named_amount){"cpu", berth_resource_scale("cpu")});
    pods->requests = requests;
    return cli_integer(self, "--pods", given->pods, 1, &pods->count);
}

/* `script` is NULL if the command cannot be one. */
static int from_command_line(cli *self, const flags *given, batch_script *script, berth_submission_list *jobs) {
    berth_submission *job = BERTH_ADD(self->arena, *jobs);
    job->spec = berth_alloc(self->arena, sizeof *job->spec);
    *job->spec = (berth_job_spec){.namespace_ = "default", .queue = "default"};
    job->default_cpu = true;
    berth_pod_set *pods = BERTH_ADD(self->arena, job->spec->pod_sets);
    *pods = (berth_pod_set){.name = "main", .count = 1};
    if (!self->operands.count && !given->image) return read_pod_set(self, given, pods);
    g_autofree char *program = g_path_get_basename(self->operands.count ? self->operands.items[0] : given->image);
    g_autofree char *name = terminal_text(program);
    job->name = berth_format(self->arena, "%s", name);
    berth_command *what = BERTH_ADD(self->arena, job->commands);
    *what = (berth_command){.argv = self->operands, .image = given->image};
    if (script && script_find(self, what, given->batch.directory, script)) return -1;
    if (script && script->text && script_apply(self, script, given->queue, job)) return -1;
    return read_pod_set(self, given, pods);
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

static int add_label(cli *self, const char *option, const char *text, berth_labels *selector) {
    const berth_label wanted = cli_label(self, text);
    if (!*wanted.name || !wanted.value) return cli_usage(self, "%s must be KEY=VALUE, not \"%s\"", option, text);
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
            if (add_label(self, "--selector", *text, &spec->pod_sets.items[i]->node_selector)) return -1;
        for (char **text = given->tolerations; text && *text; text++)
            if (add_toleration(self, *text, &spec->pod_sets.items[i]->tolerations)) return -1;
    }
    if (!given->require_topology && !given->prefer_topology) return 0;
    spec->topology_required = given->require_topology;
    spec->topology = given->require_topology ? given->require_topology : given->prefer_topology;
    return 0;
}

/* Flags win over what a manifest says. */
static int apply_flags(cli *self, const flags *given, const flag_value *values, berth_submission *job) {
    berth_job_spec *spec = job->spec;
    if (given->queue) {
        spec->queue = given->queue;
        spec->local_queue = NULL;
    }
    if (given->priority_class) {
        job->priority_class = given->priority_class;
        job->priority.set = false;
    }
    for (size_t i = 0; i < FLAGS; i++)
        if ((values[i].text || values[i].is_on) && set_field(self, &all_flags[i], values[i].text, job)) return -1;
    for (char **text = given->labels; text && *text; text++)
        if (add_label(self, "--label", *text, &job->labels)) return -1;
    for (char **text = given->annotations; text && *text; text++)
        if (add_label(self, "--annotation", *text, &job->annotations)) return -1;
    return apply_placement(self, given, spec) ? -1 : batch_flags_apply(self, &given->batch, job);
}

static int describe_process(cli *self, berth_request_job_submit *request) {
    g_autofree char *directory = get_current_dir_name();
    if (!directory) return berth_fail(self->err, "cannot find the working directory: %s", g_strerror(errno));
    request->directory = berth_format(self->arena, "%s", directory);
    request->environment = cli_strings(environ);
    request->umask = (berth_optional){.set = true, .value = umask(0777)};
    umask((mode_t)request->umask.value);
    request->limits = berth_own_limits(self->arena);
    return 0;
}

int submission_read(cli *self, submission_kind kind, const GOptionEntry *own, berth_request_job_submit *request) {
    flags given = {0};
    flag_value values[FLAGS] = {0};
    if (parse(self, kind, own, &given, values) || describe_process(self, request)) return -1;
    batch_script script = {.has_pods = given.pods};
    if (given.files ? from_files(self, &given, &request->submissions)
                    : from_command_line(self, &given, kind == SUBMISSION_BATCH ? &script : NULL, &request->submissions))
        return -1;
    for (uint32_t i = 0; i < request->submissions.count; i++)
        if (apply_flags(self, &given, values, request->submissions.items[i])) return -1;
    if (script.text) script_finish(self, &script, request);
    g_autofree char *fresh_key = g_uuid_string_random();
    request->key = berth_format(self->arena, "%s", given.key ? given.key : fresh_key);
    request->ignore_image = given.ignore_image;
    return 0;
}

const berth_reply_submitted *submission_send(cli *self, const berth_request_job_submit *request) {
    const berth_reply_submitted *reply =
        client_insist(self->host, BERTH_REQUEST_JOB_SUBMIT, request, CLI_PATIENCE_MS, self->arena, self->err);
    if (reply) terminal_warn(&reply->warnings);
    return reply;
}

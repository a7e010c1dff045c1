/* Gives Slurm an attempt of a job from `berth submit`, as a held batch job of its submitter's. The command and the
 * environment travel quoted in the script, which only its owner can read, and so cannot steer sbatch. */
#include "nodes.h"
#include "tracking.h"

#include <berth/nodes.h>
#include <inttypes.h>
#include <string.h>

static int64_t rounded_up(const berth_pod_set *pods, const char *resource, int64_t unit) {
    const berth_amount *amount = berth_amount_of(&pods->requests, resource);
    return amount ? *amount / unit + (*amount % unit != 0) : 0;
}

/* sbatch refuses a script with a DOS line break, and reads a line such as `#PBS` as its options even within quotes. */
static void append_word(GString *script, const char *word) {
    g_autofree char *quoted = g_shell_quote(word);
    g_autoptr(GString) text = g_string_new(quoted);
    g_string_replace(text, "\n", "''\n''", 0);
    g_string_append_printf(script, " %s", text->str);
}

/* A shell can pass on only its own kind of names, and Slurm's variables must be those of the new job. */
static void append_exports(GString *script, const berth_strings *entries) {
    g_autoptr(GRegex) passed =
        g_regex_new("^(?!SLURM|SRUN_|CUDA_VISIBLE_DEVICES=)[A-Za-z_][A-Za-z0-9_]*=", G_REGEX_RAW, 0, NULL);
    for (uint32_t i = 0; i < entries->count; i++) {
        if (!g_regex_match(passed, entries->items[i], 0, NULL)) continue;
        g_string_append(script, "command export");
        append_word(script, entries->items[i]);
        g_string_append_c(script, '\n');
    }
}

const char *pod_log_name(const tracked *it, const char *rank, berth_arena *arena) {
    return berth_format(arena, "berth-%" PRId64 ".%" PRId64 ".%s.log", it->id, it->attempt, rank);
}

static const char *log_name(const tracked *it, const char *rank, berth_arena *arena) {
    return berth_format(arena, "--output=%s", pod_log_name(it, rank, arena));
}

static char *write_script(const tracked *it, const berth_job *job, const berth_record *record, uint32_t size,
                          berth_arena *arena) {
    const berth_command *what = record->commands.items[0];
    berth_strings own = {0};
    BERTH_PUSH(arena, own, berth_format(arena, "BERTH_JOB_ID=%" PRId64, it->id));
    BERTH_PUSH(arena, own, berth_format(arena, "BERTH_JOB_NAME=%s", berth_job_name(job)));
    BERTH_PUSH(arena, own, berth_format(arena, "BERTH_QUEUE=%s", berth_queue_config(berth_job_queue(job))->name));
    BERTH_PUSH(arena, own, berth_format(arena, "BERTH_ATTEMPT=%" PRId64, it->attempt));
    BERTH_PUSH(arena, own, berth_format(arena, "BERTH_POD_SET=%s", berth_job_wants(job)->pod_sets.items[0]->name));
    BERTH_PUSH(arena, own, berth_format(arena, "BERTH_SIZE=%u", size));
    GString *script = g_string_new("#!/bin/sh\nset -- \"$(command -v srun || echo srun)\"\nunset TZ\n");
    append_exports(script, &record->environment);
    append_exports(script, &what->environment);
    append_exports(script, &own);
    g_string_append_printf(
        script,
        "exec \"$1\" --kill-on-bad-exit=1 --cpus-per-task=\"$SLURM_CPUS_PER_TASK\" --open-mode=append %s /bin/sh -c",
        log_name(it, "%t", arena));
    append_word(script, "export BERTH_RANK=$SLURM_PROCID JOB_COMPLETION_INDEX=$SLURM_PROCID "
                        "BERTH_NODE=$SLURMD_NODENAME; exec \"$@\"");
    append_word(script, "berth");
    for (uint32_t i = 0; i < what->argv.count; i++) append_word(script, what->argv.items[i]);
    g_string_append_c(script, '\n');
    return g_string_free(script, FALSE);
}

static const char *working_directory(const berth_record *record, berth_arena *arena) {
    const char *own = record->commands.items[0]->directory, *submitters = record->directory ? record->directory : "/";
    if (!own || !*own) return submitters;
    return g_path_is_absolute(own) ? own : berth_format(arena, "%s/%s", submitters, own);
}

static void add_resources(const executor *self, const berth_job_spec *spec, berth_strings *argv, berth_arena *arena) {
    const berth_pod_set *pods = spec->pod_sets.items[0];
    int64_t memory = rounded_up(pods, "memory", 1 << 20), gpus = rounded_up(pods, self->config.gpu, BERTH_DEVICE);
    int64_t cpus = rounded_up(pods, "cpu", berth_resource_scale("cpu"));
    BERTH_PUSH(arena, *argv, berth_format(arena, "--cpus-per-task=%" PRId64, MAX(cpus, 1)));
    if (memory) BERTH_PUSH(arena, *argv, berth_format(arena, "--mem=%" PRId64 "M", memory));
    if (gpus) BERTH_PUSH(arena, *argv, berth_format(arena, "--gres=gpu:%" PRId64, gpus));
    if (spec->time_limit)
        BERTH_PUSH(arena, *argv, berth_format(arena, "--time=%" PRId64, (spec->time_limit - 1) / 60000 + 1));
}

static void on_submitted(executor *self, tracked *it, const berth_job *job G_GNUC_UNUSED,
                         const command_result *result) {
    if (result->unanswered)
        berth_log_at(self->plugin, BERTH_LOG_WARNING, "job %" PRId64 ": %s; trying again", it->id, result->failure);
    else if (result->failure)
        attempt_reject(self, it, result->failure);
    else
        poll_by(self, berth_now(self->plugin));
}

/* The default comes first. A job without a time limit goes where one would end it only if that is the default. */
static berth_strings usable_partitions(const executor *self, const berth_job_spec *spec, int64_t uid,
                                       berth_arena *arena) {
    const berth_pod_set *pods = spec->pod_sets.items[0];
    berth_strings names = {0};
    for (int is_default = 1; is_default >= 0; is_default--) {
        const partition_use use = {.uid = uid,
                                   .time_limit = spec->time_limit || is_default ? spec->time_limit : BERTH_NEVER,
                                   .nodes = pods->count,
                                   .cpus = rounded_up(pods, "cpu", berth_resource_scale("cpu")),
                                   .megabytes = rounded_up(pods, "memory", 1 << 20)};
        for (uint32_t i = 0; i < self->nodes->partitions.count; i++) {
            const berth_labels *each = self->nodes->partitions.items[i];
            if (g_str_equal(row_text(each, "Default"), "YES") == is_default && !partition_objection(each, &use, arena))
                BERTH_PUSH(arena, names, row_text(each, "PartitionName"));
        }
    }
    return names;
}

static int submit(executor *self, tracked *it, const berth_job *job, const berth_record *record, berth_error *err) {
    berth_arena *arena = berth_scratch(self->plugin);
    berth_strings nodes = {0}, argv = {0};
    const char *partition = NULL;
    const berth_strings allowed = usable_partitions(self, berth_job_wants(job), record->uid.value, arena);
    if (attempt_nodes(self, job, &allowed, &nodes, &partition, err) < 0) return -1;
    if (!record->uid.set) return berth_fail(err, "its submitter has no account to run it as");
    if (record->commands.count != 1) return berth_fail(err, "exec-slurm runs jobs of one pod set only");
    if (record->commands.items[0]->completions > nodes.count)
        return berth_fail(err, "exec-slurm runs each pod once, but it has more completions than pods");
    for (const char *const *word =
             ARGV("sbatch", "--hold", "--no-requeue", "--ntasks-per-node=1", "--open-mode=append",
                  log_name(it, "0", arena), berth_format(arena, "--job-name=%s", berth_job_name(job)),
                  berth_format(arena, "--comment=%s", mark_of(job, arena)),
                  berth_format(arena, "--chdir=%s", working_directory(record, arena)),
                  berth_format(arena, "--partition=%s", partition), berth_format(arena, "--nodes=%u", nodes.count));
         *word; word++)
        BERTH_PUSH(arena, argv, *word);
    add_resources(self, berth_job_wants(job), &argv, arena);
    BERTH_PUSH(arena, argv, NULL);
    g_autofree char *script = write_script(it, job, record, nodes.count, arena);
    /* Slurm passes sbatch's umask and limits on to the job, as far as the site lets it. */
    const command sbatch = {
        .argv = argv.items, .input = script, .uid = record->uid, .umask = record->umask, .limits = record->limits};
    step_run(self, it, &sbatch, on_submitted);
    return 0;
}

/* No job stops being followed during a poll. */
static void on_record(berth_plugin *plugin, const void *reply, const berth_error *refusal, void *context) {
    executor *self = berth_data(plugin);
    tracked *it = context;
    const berth_job *job = berth_find_job(berth_replica(plugin), it->id);
    berth_error err;
    if (job && berth_job_attempt(job) == it->attempt && berth_job_may_start(job)) {
        if (reply && submit(self, it, job, ((const berth_reply_record *)reply)->record, &err) < 0)
            attempt_reject(self, it, err.message);
        if (!reply && !g_str_equal(refusal->code, "unavailable")) attempt_reject(self, it, refusal->message);
    }
    step_end(self);
}

void submission_begin(executor *self, tracked *it) {
    step_begin(self);
    berth_request(self->plugin, BERTH_REQUEST_RECORD_FETCH, &(berth_request_record_fetch){.job = it->id}, on_record,
                  it);
}

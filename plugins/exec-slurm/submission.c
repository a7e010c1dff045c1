/* Gives Slurm an attempt of a job from `berth submit`, as a held batch job of its submitter's. The command and the
 * environment travel quoted in the script, which only its owner can read, and so cannot steer sbatch. */
#include "nodes.h"
#include "tracking.h"

#include <berth/nodes.h>
#include <inttypes.h>

static int64_t rounded_up(const berth_pod_set *pods, const char *resource, int64_t unit) {
    const berth_amount *amount = berth_amount_of(&pods->requests, resource);
    return amount ? *amount / unit + (*amount % unit != 0) : 0;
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

static void run_sbatch(executor *self, tracked *it, const launch *what, const char *partition) {
    berth_arena *arena = berth_scratch(self->plugin);
    const char *port = what->port ? berth_format(arena, PORT_MARK "%d", what->port) : "";
    berth_strings argv = {0};
    for (const char *const *word = ARGV("sbatch", "--hold", "--no-requeue", "--ntasks-per-node=1", "--output=/dev/null",
                                        berth_format(arena, "--job-name=%s", berth_job_name(what->job)),
                                        berth_format(arena, "--comment=%s%s", mark_of(what->job, arena), port),
                                        berth_format(arena, "--chdir=%s", launch_directory(what, arena)),
                                        berth_format(arena, "--partition=%s", partition),
                                        berth_format(arena, "--nodes=%u", what->nodes.count));
         *word; word++)
        BERTH_PUSH(arena, argv, *word);
    add_resources(self, berth_job_wants(what->job), &argv, arena);
    BERTH_PUSH(arena, argv, NULL);
    g_autofree char *script = batch_script_write(self, what);
    /* Slurm passes sbatch's umask and limits on to the job, as far as the site lets it. */
    const berth_record *record = what->record;
    const command sbatch = {
        .argv = argv.items, .input = script, .uid = record->uid, .umask = record->umask, .limits = record->limits};
    step_run(self, it, &sbatch, on_submitted);
}

static int submit(executor *self, tracked *it, const berth_job *job, const berth_record *record, berth_error *err) {
    launch what = {.job = job, .record = record};
    const char *partition = NULL;
    const berth_strings allowed =
        usable_partitions(self, berth_job_wants(job), record->uid.value, berth_scratch(self->plugin));
    if (attempt_nodes(self, job, &allowed, &what.nodes, &partition, err) < 0) return -1;
    if (!record->uid.set) return berth_fail(err, "its submitter has no account to run it as");
    if (record->commands.count != 1) return berth_fail(err, "exec-slurm runs jobs of one pod set only");
    if (record->commands.items[0]->completions > what.nodes.count)
        return berth_fail(err, "exec-slurm runs each pod once, but it has more completions than pods");
    if (batch_script_check(record->commands.items[0], err) < 0) {
        attempt_report(self, it, (berth_report){.outcome = BERTH_OUTCOME_FAILED, .message = err->message});
        return 0;
    }
    if (output_files_begin(self, it, &what, false, err) < 0) return -1;
    it->has_files = true;
    if (what.nodes.count > 1) what.port = launch_take_port(self->jobs->queue, it->id);
    run_sbatch(self, it, &what, partition);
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

/* Slurm's variables for a script. Only those that it names are set: libraries take others, such as SLURM_NTASKS, as a
 * sign that they run under Slurm, and then look for more. */
#include "formats/batch/sbatch.h"

#include <inttypes.h>

static void add_number(berth_labels *known, const char *name, int64_t value, berth_arena *arena) {
    BERTH_PUSH(arena, *known, (berth_label){name, berth_format(arena, "%" PRId64, value)});
}

static void add_sizes(berth_labels *known, const batch_script *script, const berth_pod_set *pods, berth_arena *arena) {
    enum { WHOLE = 1000, MEBIBYTE = 1 << 20 };
    const berth_amount *cpu = berth_amount_of(&pods->requests, "cpu");
    const int64_t cpus = MAX(cpu ? *cpu / WHOLE : 1, 1);
    add_number(known, "SLURM_CPUS_ON_NODE", cpus, arena);
    add_number(known, "SLURM_JOB_CPUS_PER_NODE", cpus, arena);
    add_number(known, "SLURM_CPUS_PER_TASK", MAX(cpus / script->tasks, 1), arena);
    add_number(known, "SLURM_JOB_NUM_NODES", pods->count, arena);
    add_number(known, "SLURM_NNODES", pods->count, arena);
    add_number(known, "SLURM_NTASKS", berth_multiply(script->tasks, pods->count), arena);
    add_number(known, "SLURM_NPROCS", berth_multiply(script->tasks, pods->count), arena);
    add_number(known, "SLURM_NTASKS_PER_NODE", script->tasks, arena);
    for (uint32_t i = 0; i < pods->requests.count; i++) {
        const berth_named_amount *each = &pods->requests.items[i];
        if (g_str_equal(each->name, "memory")) add_number(known, "SLURM_MEM_PER_NODE", each->value / MEBIBYTE, arena);
        if (berth_resource_is_gpu(each->name)) add_number(known, "SLURM_GPUS_ON_NODE", each->value / WHOLE, arena);
    }
}

static berth_labels known_variables(const batch_script *script, const berth_submission *job, const char *directory,
                                    berth_arena *arena) {
    berth_labels known = {0};
    BERTH_PUSH(arena, known, (berth_label){"SLURM_SUBMIT_DIR", directory});
    BERTH_PUSH(arena, known, (berth_label){"SLURM_JOB_NAME", job->name});
    BERTH_PUSH(arena, known, (berth_label){"SLURM_JOB_PARTITION", job->spec->queue});
    if (script->account) BERTH_PUSH(arena, known, (berth_label){"SLURM_JOB_ACCOUNT", script->account});
    add_sizes(&known, script, job->spec->pod_sets.items[0], arena);
    if (!job->array) return known;
    add_number(&known, "SLURM_ARRAY_TASK_MIN", job->array->indices.items[0], arena);
    add_number(&known, "SLURM_ARRAY_TASK_MAX", job->array->indices.items[job->array->indices.count - 1], arena);
    return known;
}

static bool is_set(const berth_strings *environment, const char *name) {
    for (uint32_t i = 0; i < environment->count; i++)
        if (g_str_has_prefix(environment->items[i], name) && environment->items[i][strlen(name)] == '=') return true;
    return false;
}

static bool is_set_by_executor(const berth_submission *job, const char *name) {
    static const char *const OF_TASKS[] = {"SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_TASK_COUNT", NULL};
    return job->array && g_strv_contains(OF_TASKS, name);
}

/* The id is not known yet, so an annotation asks the executor for it. An srun would take it for that of a Slurm job. */
static bool ask_for_id(const batch_script *script, berth_submission *job, const char *name, berth_arena *arena) {
    static const char KEY[] = "berth/slurm-job-id";
    if (!g_str_equal(name, "SLURM_JOB_ID") && !g_str_equal(name, "SLURM_JOBID")) return false;
    if (sbatch_search(script->text, "\\b(srun)\\b", arena).count) return false;
    if (!berth_label_of(&job->annotations, KEY)) BERTH_PUSH(arena, job->annotations, (berth_label){KEY, "true"});
    return true;
}

static const char *advice_for(const char *name) {
    static const char *const OURS[][2] = {
        {"SLURM_JOB_ID", "; use $BERTH_JOB_ID"},         {"SLURM_JOBID", "; use $BERTH_JOB_ID"},
        {"SLURM_PROCID", "; use $BERTH_RANK"},           {"SLURM_NODEID", "; use $BERTH_RANK"},
        {"SLURM_RESTART_COUNT", "; use $BERTH_ATTEMPT"}, {"SLURM_ARRAY_TASK_ID", " without --array"}};
    for (size_t i = 0; i < G_N_ELEMENTS(OURS); i++)
        if (g_str_equal(OURS[i][0], name)) return OURS[i][1];
    return "";
}

void batch_set_variables(batch_script *script, berth_submission *job, const char *directory, berth_arena *arena) {
    const berth_labels known = known_variables(script, job, directory, arena);
    berth_strings *environment = &job->commands.items[0]->environment;
    berth_amounts named = sbatch_search(script->text, "\\b(SLURM_[A-Z_]+)\\b(?!=)", arena);
    /* The programs that scripts start size their pools of threads by this one. */
    if (script->has_cpus_per_task) BERTH_PUSH(arena, named, (berth_named_amount){"SLURM_CPUS_PER_TASK", 0});
    for (uint32_t i = 0; i < named.count; i++) {
        const char *name = named.items[i].name, *value = berth_label_of(&known, name);
        if (is_set(environment, name) || is_set_by_executor(job, name) || ask_for_id(script, job, name, arena))
            continue;
        if (value)
            BERTH_PUSH(arena, *environment, berth_format(arena, "%s=%s", name, value));
        else
            sbatch_warn(script, arena, (uint32_t)named.items[i].value, "Berth does not set %s%s", name,
                        advice_for(name));
    }
}

/* Turns Slurm's nodes, tasks, CPUs, memory and GPUs into pods: one for each node, as large as all of its tasks. */
#include "base/strings.h"
#include "formats/batch/sbatch.h"
#include "formats/tree/tree.h"

#include <inttypes.h>

enum { MEBIBYTE = 1 << 20 };

static int set_count(const sbatch *self, const char *text, int64_t least, sbatch_amount *amount) {
    amount->line = self->line;
    if (batch_read_number(text, least, INT32_MAX, &amount->value)) return 0;
    return berth_fail(self->err, "\"%.64s\" is not a whole number from %" PRId64, text, least);
}

int sbatch_read_count(sbatch *self, const char *value, void *field) { return set_count(self, value, 1, field); }

/* Of a range, the job takes the fewest. */
int sbatch_read_nodes(sbatch *self, const char *value, void *field) {
    g_autofree char *copy = g_strdup(value);
    char *most = copy;
    if (set_count(self, strsep(&most, "-"), 1, field)) return -1;
    return most ? set_count(self, most, self->nodes.value, &(sbatch_amount){0}) : 0;
}

/* Digits and one of Slurm's binary suffixes, or else in `unit`. -1 if the text is no such thing. */
static int64_t scaled(const char *text, int64_t unit) {
    static const char SUFFIXES[] = "KMGT";
    g_autofree char *digits = g_strndup(text, strspn(text, G_CSET_DIGITS));
    const char *rest = text + strlen(digits), *suffix = *rest ? strchr(SUFFIXES, g_ascii_toupper(*rest)) : NULL;
    if (suffix) {
        unit = (int64_t)1 << 10 * (suffix - SUFFIXES + 1);
        rest += !g_ascii_strcasecmp(rest + 1, "B") ? 2 : !g_ascii_strcasecmp(rest + 1, "iB") ? 3 : 1;
    }
    int64_t number = 0;
    return !*rest && batch_read_number(digits, 0, INT64_MAX / unit, &number) ? number * unit : -1;
}

int sbatch_read_memory(sbatch *self, const char *value, void *field) {
    const int64_t bytes = scaled(value, MEBIBYTE);
    if (bytes < 0) return berth_fail(self->err, "\"%.64s\" is not a size such as 4000 (MiB), 500M or 16G", value);
    if (bytes == 0) return berth_fail(self->err, "Berth cannot honour 0, for all of a node's memory; give a size");
    *(sbatch_amount *)field = (sbatch_amount){bytes, self->line};
    return 0;
}

/* [TYPE:]COUNT */
int sbatch_read_gpus(sbatch *self, const char *value, void *field) {
    if (strchr(value, ',')) return berth_fail(self->err, "Berth cannot honour several types of GPU in one job");
    const char *colon = strchr(value, ':');
    if (colon) self->gpu_type = berth_format(self->arena, "%.*s", (int)(colon - value), value);
    return set_count(self, colon ? colon + 1 : value, 0, field);
}

/* NAME[:TYPE][:COUNT] */
static int add_gres(sbatch *self, const char *entry) {
    const berth_strings parts = strings_split(self->arena, entry, ":");
    const char *last = parts.count > 1 ? parts.items[parts.count - 1] : "";
    const bool has_count = parts.count == 3 || scaled(last, 1) >= 0 || *last == '-';
    const int64_t count = has_count ? scaled(last, 1) : 1;
    const char *type = parts.count - has_count == 2 ? parts.items[1] : NULL;
    if (parts.count == 0 || parts.count > 3 || count < 0 || g_str_has_suffix(entry, ":") ||
        !quantity_is_resource_name(parts.items[0]))
        return berth_fail(self->err, "\"%.64s\" is not a resource such as gpu:2 or gpu:a100:2", entry);
    const bool is_gpu = g_str_equal(parts.items[0], BATCH_GPU);
    if (is_gpu ? self->gpus_per_node.line == self->line
               : type || berth_amount_of(&self->pods->requests, parts.items[0]))
        return berth_fail(self->err, "Berth cannot honour \"%.64s\": only GPUs have a type, and a job has one", entry);
    if (is_gpu) {
        self->gpus_per_node = (sbatch_amount){count, self->line};
        self->gpu_type = type;
    } else {
        BERTH_PUSH(self->arena, self->pods->requests,
                   (berth_named_amount){parts.items[0], berth_multiply(count, berth_resource_scale(parts.items[0]))});
    }
    return 0;
}

int sbatch_read_gres(sbatch *self, const char *value, void *field G_GNUC_UNUSED) {
    const berth_strings entries = strings_split(self->arena, value, ",");
    self->pods->requests.count = 0;
    for (uint32_t i = 0; i < entries.count && g_ascii_strcasecmp(value, "none") != 0; i++)
        if (add_gres(self, entries.items[i])) return -1;
    return 0;
}

#define fail_at(self, line, format, ...)                                                                               \
    berth_fail((self)->err, "%s:%u: " format, (self)->script->path, (uint32_t)(line), __VA_ARGS__)

static int64_t share(int64_t total, int64_t parts) { return (total + parts - 1) / parts; }

/* Without --nodes, there are as many as the list of nodes or the tasks need. */
static int count_nodes(sbatch *self) {
    const int64_t listed = self->wanted_nodes.count, tasks = self->tasks.value, each = self->tasks_per_node.value;
    if (!self->nodes.line && listed) self->nodes = (sbatch_amount){listed, self->wanted_line};
    if (!self->nodes.line) self->nodes = (sbatch_amount){tasks && each ? share(tasks, each) : 1, self->tasks.line};
    if (tasks) self->nodes.value = MIN(self->nodes.value, tasks);
    if (listed && listed < self->nodes.value)
        return fail_at(self, self->wanted_line, "#SBATCH --nodelist must name all %" PRId64 " nodes, or more",
                       self->nodes.value);
    if (each && tasks > each * self->nodes.value)
        return fail_at(self, self->tasks.line, "#SBATCH --ntasks: %" PRId64 " is more than --ntasks-per-node allows",
                       tasks);
    self->script->tasks = tasks ? share(tasks, self->nodes.value) : MAX(each, 1);
    return 0;
}

static void ask(sbatch *self, const char *resource, int64_t count) {
    if (count)
        BERTH_PUSH(self->arena, self->pods->requests,
                   (berth_named_amount){resource, berth_multiply(count, berth_resource_scale(resource))});
}

static int add_requests(sbatch *self) {
    const int64_t tasks = self->script->tasks;
    const int64_t for_job = share(self->gpus.value, self->nodes.value), for_tasks = self->gpus_per_task.value * tasks;
    const int64_t gpus = MAX(self->gpus_per_node.value, MAX(for_job, for_tasks));
    const int64_t cpus = MAX(tasks * MAX(self->cpus_per_task.value, 1), berth_multiply(self->cpus_per_gpu.value, gpus));
    if (!!self->memory.line + !!self->memory_per_cpu.line + !!self->memory_per_gpu.line > 1)
        return fail_at(self, MAX(self->memory_per_cpu.line, self->memory_per_gpu.line),
                       "#SBATCH has more than one of %s", "--mem, --mem-per-cpu and --mem-per-gpu");
    if (!gpus && (self->cpus_per_gpu.line || self->memory_per_gpu.line))
        return fail_at(self, MAX(self->cpus_per_gpu.line, self->memory_per_gpu.line), "#SBATCH %s needs GPUs",
                       self->cpus_per_gpu.line > self->memory_per_gpu.line ? "--cpus-per-gpu" : "--mem-per-gpu");
    /* One CPU that nobody asked for is left to the host, which knows whether the queue has any. */
    ask(self, "cpu", cpus > 1 || self->cpus_per_task.line ? cpus : 0);
    ask(self, "memory",
        self->memory.value + berth_multiply(self->memory_per_cpu.value, cpus) +
            berth_multiply(self->memory_per_gpu.value, gpus));
    ask(self, BATCH_GPU, gpus);
    self->script->has_cpus_per_task = self->cpus_per_task.line;
    return 0;
}

/* Slurm runs a script once, and its launchers start the tasks. Berth runs it in every pod, and has no launcher. */
static int check_launchers(sbatch *self) {
    const berth_amounts found =
        sbatch_search(self->script->text, "(?:^|[\\s;&|(`/])(srun|mpirun|mpiexec)(?=\\s|$)", self->arena);
    const berth_amount *srun = berth_amount_of(&found, "srun");
    const int64_t nodes = self->script->has_pods ? 1 : self->nodes.value;
    if (nodes > 1 && found.count)
        return fail_at(self, found.items[0].value,
                       "%s cannot start tasks on the %" PRId64 " nodes of #SBATCH --nodes (line %u): Berth runs the "
                       "whole script on each. Start the program itself, which gets RANK, WORLD_SIZE and MASTER_ADDR",
                       found.items[0].name, nodes, self->nodes.line);
    if (srun && self->script->tasks > 1)
        return fail_at(self, *srun,
                       "srun cannot start the %" PRId64 " tasks of #SBATCH --ntasks: Berth runs the script once, with "
                       "the CPUs of all. Start them with mpirun, torchrun or &, or make an array",
                       self->script->tasks);
    if (srun)
        sbatch_warn(self->script, self->arena, (uint32_t)*srun,
                    "srun works only if the executor is Slurm; elsewhere, remove the word and leave the program");
    if (nodes > 1)
        sbatch_warn(self->script, self->arena, self->nodes.line,
                    "the script runs on each of the %" PRId64 " nodes, where Slurm would run it on the first; "
                    "$BERTH_RANK tells them apart, and --pods says that this is meant",
                    nodes);
    return 0;
}

int sbatch_size_pods(sbatch *self) {
    if (count_nodes(self) || add_requests(self) || check_launchers(self)) return -1;
    self->pods->count = self->nodes.value;
    self->job->spec->apart = self->nodes.value > 1 && !self->script->has_pods;
    return 0;
}

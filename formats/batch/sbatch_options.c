/* The options of sbatch, and what each means in Berth. Those that have no faithful meaning are refused. */
#include "base/strings.h"
#include "formats/batch/sbatch.h"

#define UNUSED G_GNUC_UNUSED

static int accept(sbatch *self UNUSED, const char *value UNUSED, void *field UNUSED) { return 0; }

static int need_utf8(const sbatch *self, const char *value) {
    return g_utf8_validate(value, -1, NULL) ? 0 : berth_fail(self->err, "\"%.64s\" is not UTF-8", value);
}

static int read_name(sbatch *self, const char *value, void *field UNUSED) {
    self->job->name = value;
    return need_utf8(self, value);
}

static int read_partition(sbatch *self, const char *value, void *field UNUSED) {
    self->script->partition = value;
    return strchr(value, ',') ? berth_fail(self->err, "a job is in one queue, so name one of %.64s", value) : 0;
}

static int read_account(sbatch *self, const char *value, void *field UNUSED) {
    self->script->account = value;
    return need_utf8(self, value);
}

static int read_comment(sbatch *self, const char *value, void *field UNUSED) {
    self->job->annotations.count = 0;
    BERTH_PUSH(self->arena, self->job->annotations, (berth_label){"slurm/comment", value});
    return need_utf8(self, value);
}

/* MINUTES[:SECONDS], HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]]. */
static int read_time(sbatch *self, const char *value, void *field UNUSED) {
    enum { DAYS, HOURS, MINUTES, UNITS = 4, LONGEST_DAYS = 36525, SECOND = 1000 };
    static const int64_t SECONDS_IN[UNITS] = {86400, 3600, 60, 1};
    self->job->spec->time_limit = 0;
    if (!g_ascii_strcasecmp(value, "unlimited") || !g_ascii_strcasecmp(value, "infinite") || g_str_equal(value, "-1"))
        return 0;
    g_auto(GStrv) parts = g_strsplit_set(value, "-:", 0);
    const guint count = g_strv_length(parts);
    const char *dash = strrchr(value, '-');
    const guint first = dash ? DAYS : count > 2 ? HOURS : MINUTES;
    bool valid = first + count <= UNITS && (!dash || dash == value + strlen(parts[0]));
    int64_t seconds = 0;
    for (guint i = 0; valid && i < count && first + i < UNITS; i++) {
        int64_t part = 0;
        valid = batch_read_number(parts[i], 0, INT32_MAX, &part);
        seconds += part * SECONDS_IN[first + i];
    }
    if (!valid || seconds > LONGEST_DAYS * SECONDS_IN[DAYS])
        return berth_fail(self->err, "\"%.64s\" is not a time limit such as 90 (minutes), 1:30:00 or 2-12", value);
    self->job->spec->time_limit = seconds * SECOND;
    return 0;
}

static int read_array(sbatch *self, const char *value, void *field UNUSED) {
    return batch_parse_array(value, self->arena, &self->job->array, self->err);
}

static int read_begin(sbatch *self, const char *value, void *field UNUSED) {
    return batch_parse_time(value, g_get_real_time() / G_TIME_SPAN_MILLISECOND, BATCH_AHEAD, &self->job->begin,
                            self->err);
}

/* TYPE:ID[:ID]..., or an id alone for afterany. */
static int add_dependencies(sbatch *self, const char *text) {
    static const char *const TYPES[] = {
        [BERTH_ENDING_SUCCESS] = "afterok", [BERTH_ENDING_FAILURE] = "afternotok", [BERTH_ENDING_ANY] = "afterany"};
    const berth_strings parts = strings_split(self->arena, text, ":");
    const bool has_type = !g_ascii_isdigit(*text);
    size_t on = has_type ? 0 : BERTH_ENDING_ANY;
    while (has_type && on < G_N_ELEMENTS(TYPES) && (parts.count < 2 || !g_str_equal(parts.items[0], TYPES[on]))) on++;
    if (on == G_N_ELEMENTS(TYPES))
        return berth_fail(self->err, "Berth cannot honour \"%.64s\"; it has afterok:ID, afternotok:ID and afterany:ID",
                          text);
    for (uint32_t i = has_type; i < parts.count; i++) {
        berth_dependency *dependency = BERTH_ADD(self->arena, self->job->after);
        dependency->on = (berth_ending)on;
        if (!batch_read_number(parts.items[i], 1, INT64_MAX, &dependency->job))
            return berth_fail(self->err, "\"%.64s\" is not a job's id; give variables and tasks to --after instead",
                              parts.items[i]);
    }
    return 0;
}

static int read_dependency(sbatch *self, const char *value, void *field UNUSED) {
    if (strchr(value, '?')) return berth_fail(self->err, "Berth cannot honour \"?\"; all dependencies must be met");
    const berth_strings all = strings_split(self->arena, value, ",");
    self->job->after.count = 0;
    for (uint32_t i = 0; i < all.count; i++)
        if (add_dependencies(self, all.items[i])) return -1;
    return 0;
}

/* The name of a file is settled without its node, so the rank has to keep the files of several apart. */
static int read_pattern(sbatch *self, const char *value, const char **pattern) {
    g_autoptr(GString) text = g_string_new(value);
    for (char *at = text->str; (at = strchr(at, '%')) && at[1]; at += 2) {
        if (at[1] != 'N') continue;
        at[1] = 't';
        sbatch_warn(self->script, self->arena, self->line, "%%N stands for the pod's rank, not for its node");
    }
    return batch_parse_pattern(text->str, self->arena, pattern, self->err);
}

static int read_output(sbatch *self, const char *value, void *field UNUSED) {
    return read_pattern(self, value, &self->command->output);
}

static int read_errors(sbatch *self, const char *value, void *field UNUSED) {
    return read_pattern(self, value, &self->command->errors);
}

static int read_directory(sbatch *self, const char *value, void *field UNUSED) {
    self->command->directory = value;
    return 0;
}

static int read_export(sbatch *self, const char *value, void *field UNUSED) {
    const berth_strings entries = strings_split(self->arena, value, ",");
    self->script->keeps_environment = false;
    self->command->environment.count = 0;
    for (uint32_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        if (*entry == '=') return berth_fail(self->err, "\"%.64s\" names no variable", entry);
        self->script->keeps_environment |= !g_ascii_strcasecmp(entry, "ALL");
        if (!strchr(entry, '=') && g_getenv(entry)) entry = berth_format(self->arena, "%s=%s", entry, g_getenv(entry));
        if (strchr(entry, '=')) BERTH_PUSH(self->arena, self->command->environment, entry);
    }
    return 0;
}

/* Without B:, Slurm spares the script's shell, which a signal that it does not trap would kill. */
static int read_signal(sbatch *self, const char *value, void *field UNUSED) {
    const char *colon = strchr(value, ':');
    if (colon && value + strspn(value, "BRbr") != colon)
        return berth_fail(self->err, "\"%.64s\" is not a signal such as B:USR1@120", value);
    const bool for_shell = colon && strpbrk(value, "Bb") && strpbrk(value, "Bb") < colon;
    if (!for_shell && !sbatch_search(self->script->text, "\\b(trap|exec)\\s", self->arena).count)
        sbatch_warn(self->script, self->arena, self->line,
                    "the signal goes to the script's shell, as with B:; trap it, or start the program with exec");
    return batch_parse_signal(colon ? colon + 1 : value, self->arena, &self->command->warning, self->err);
}

static int read_hold(sbatch *self, const char *value UNUSED, void *field UNUSED) {
    self->job->held = true;
    return 0;
}

static int read_priority(sbatch *self, const char *value, void *field UNUSED) {
    self->job->priority.set = true;
    if (g_ascii_string_to_signed(value, 10, -INT32_MAX, INT32_MAX, &self->job->priority.value, NULL)) return 0;
    return berth_fail(self->err, "\"%.64s\" is not a whole number of 32 bits", value);
}

static int read_nice(sbatch *self, const char *value, void *field) {
    if (read_priority(self, value ? value : "100", field)) return -1;
    self->job->priority.value *= -1;
    return 0;
}

static int read_requeue(sbatch *self, const char *value UNUSED, void *field UNUSED) {
    self->job->spec->non_preemptible = false;
    return 0;
}

static int read_no_requeue(sbatch *self, const char *value UNUSED, void *field UNUSED) {
    self->job->spec->non_preemptible = true;
    sbatch_warn(self->script, self->arena, self->line,
                "--no-requeue keeps the job from being evicted, but it still runs again if its node is lost");
    return 0;
}

static int accept_only(const sbatch *self, const char *value, const char *honoured) {
    if (!g_ascii_strcasecmp(value, honoured)) return 0;
    return berth_fail(self->err, "Berth cannot honour \"%.64s\", only %s; remove it, or write ##SBATCH", value,
                      honoured);
}

static int read_kill_on_invalid(sbatch *self, const char *value, void *field UNUSED) {
    return accept_only(self, value, "yes");
}

static int read_open_mode(sbatch *self, const char *value, void *field UNUSED) {
    return accept_only(self, value, "append");
}

#define SIZE(name, letter, reader, field)                                                                              \
    { name, letter, SBATCH_NEEDS_VALUE, reader, offsetof(sbatch, field), NULL }
#define NO_MAIL "Berth sends no mail, and `berth wait` tells of the end"

static const sbatch_option OPTIONS[] = {
    {"account", 'A', .read = read_account},
    {"array", 'a', .read = read_array},
    {"begin", 'b', .read = read_begin},
    {"chdir", 'D', .read = read_directory},
    {"comment", .read = read_comment},
    {"constraint", 'C', .read = sbatch_read_constraint},
    {"dependency", 'd', .read = read_dependency},
    {"error", 'e', .read = read_errors},
    {"export", .read = read_export},
    {"gres", .read = sbatch_read_gres},
    {"hold", 'H', SBATCH_HAS_NO_VALUE, .read = read_hold},
    {"job-name", 'J', .read = read_name},
    {"kill-on-invalid-dep", .read = read_kill_on_invalid},
    {"nice", 0, SBATCH_MAY_HAVE_VALUE, .read = read_nice},
    {"no-requeue", 0, SBATCH_HAS_NO_VALUE, .read = read_no_requeue},
    {"open-mode", .read = read_open_mode},
    {"output", 'o', .read = read_output},
    {"parsable", 0, SBATCH_HAS_NO_VALUE, .read = accept},
    {"partition", 'p', .read = read_partition},
    {"priority", .read = read_priority},
    {"quiet", 'Q', SBATCH_HAS_NO_VALUE, .read = accept},
    {"requeue", 0, SBATCH_HAS_NO_VALUE, .read = read_requeue},
    {"signal", .read = read_signal},
    {"time", 't', .read = read_time},
    {"verbose", 'v', SBATCH_HAS_NO_VALUE, .read = accept},
    {"wait-all-nodes", .read = accept},
    {"workdir", .read = read_directory},
    SIZE("cpus-per-gpu", 0, sbatch_read_count, cpus_per_gpu),
    SIZE("cpus-per-task", 'c', sbatch_read_count, cpus_per_task),
    SIZE("exclude", 'x', sbatch_read_hosts, excluded_nodes),
    SIZE("gpus", 'G', sbatch_read_gpus, gpus),
    SIZE("gpus-per-node", 0, sbatch_read_gpus, gpus_per_node),
    SIZE("gpus-per-task", 0, sbatch_read_gpus, gpus_per_task),
    SIZE("mem", 0, sbatch_read_memory, memory),
    SIZE("mem-per-cpu", 0, sbatch_read_memory, memory_per_cpu),
    SIZE("mem-per-gpu", 0, sbatch_read_memory, memory_per_gpu),
    SIZE("nodelist", 'w', sbatch_read_hosts, wanted_nodes),
    SIZE("nodes", 'N', sbatch_read_nodes, nodes),
    SIZE("ntasks", 'n', sbatch_read_count, tasks),
    SIZE("ntasks-per-node", 0, sbatch_read_count, tasks_per_node),
    SIZE("tasks-per-node", 0, sbatch_read_count, tasks_per_node),

    {"clusters", 'M', .instead = "--connect names another host"},
    {"container", .instead = "--image names a container image"},
    {"exclusive", .instead = "for a whole node, ask for all of its CPUs or GPUs"},
    {"input", 'i', .instead = "the script can redirect its own input"},
    {"licenses", 'L', .instead = "-r asks for any resource that has quota"},
    {"mail-type", .instead = NO_MAIL},
    {"mail-user", .instead = NO_MAIL},
    {"qos", 'q', .instead = "--priority-class is the nearest to a QOS"},
    {"switches", .instead = "--require-topology keeps pods together"},
    {"test-only", .instead = "--dry-run queues nothing"},
    {"wait", 'W', .instead = "give --wait to `berth submit`"},
    /* clang-format off */
    {.name = "core-spec", 'S'}, {.name = "distribution", 'm'}, {.name = "extra-node-info", 'B'},
    {.name = "no-kill", 'k'}, {.name = "nodefile", 'F'}, {.name = "overcommit", 'O'}, {.name = "oversubscribe", 's'},
    {.name = "acctg-freq"}, {.name = "batch"}, {.name = "bb"}, {.name = "bbf"}, {.name = "cluster-constraint"},
    {.name = "contiguous"}, {.name = "cores-per-socket"}, {.name = "cpu-freq"}, {.name = "deadline"},
    {.name = "delay-boot"}, {.name = "export-file"}, {.name = "extra"}, {.name = "get-user-env"}, {.name = "gid"},
    {.name = "gpu-bind"}, {.name = "gpu-freq"}, {.name = "gpus-per-socket"}, {.name = "gres-flags"}, {.name = "hint"},
    {.name = "mcs-label"}, {.name = "mem-bind"}, {.name = "mincpus"}, {.name = "network"}, {.name = "ntasks-per-core"},
    {.name = "ntasks-per-gpu"}, {.name = "ntasks-per-socket"}, {.name = "power"},
    {.name = "prefer"}, {.name = "profile"}, {.name = "propagate"}, {.name = "reboot"}, {.name = "reservation"},
    {.name = "sockets-per-node"}, {.name = "spread-job"}, {.name = "thread-spec"}, {.name = "threads-per-core"},
    {.name = "time-min"}, {.name = "tmp"}, {.name = "uid"}, {.name = "use-min-nodes"}, {.name = "wckey"},
    {.name = "wrap"},
    /* clang-format on */
};

const sbatch_option *sbatch_option_named(const char *name) {
    const sbatch_option *found = NULL;
    int begun = 0;
    for (const sbatch_option *each = OPTIONS; each < OPTIONS + G_N_ELEMENTS(OPTIONS); each++) {
        if (g_str_equal(each->name, name)) return each;
        if (g_str_has_prefix(each->name, name) && !begun++) found = each;
    }
    return begun == 1 ? found : NULL;
}

const sbatch_option *sbatch_option_lettered(char letter) {
    for (const sbatch_option *each = OPTIONS; letter && each < OPTIONS + G_N_ELEMENTS(OPTIONS); each++)
        if (each->letter == letter) return each;
    return NULL;
}

/* Reads what `sacct -P` prints, by its header. A job becomes a pod for each of its nodes, with an even part of what it
 * had. Slurm's priorities are results of its own policy, so they are not taken. */
#include "formats/traces/reader.h"

#include <math.h>

enum { MINUTE = 60 * TRACE_SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR, MEBIBYTE = 1 << 20 };

/* Of a whole job. */
typedef struct {
    int64_t machines, cpus, memory, gpus, typed_gpus;
} allocation;

static bool is_known(const trace_table *rows, const char *column) {
    const char *text = trace_cell(rows, column);
    return text && !g_strv_contains(WORDS("Unknown", "None", "UNLIMITED", "Partition_Limit", "INVALID"), text);
}

static const char *first_known(const trace_table *rows, const char *const *columns) {
    while (*columns && !is_known(rows, *columns)) columns++;
    return *columns;
}

/* [[D-]HH:]MM:SS */
static berth_time clock_span(trace_table *rows, const char *column) {
    const char *text = trace_cell(rows, column), *dash = strchr(text, '-');
    g_autofree char *days = dash ? g_strndup(text, (size_t)(dash - text)) : g_strdup("0");
    g_auto(GStrv) parts = g_strsplit(dash ? dash + 1 : text, ":", 3);
    guint64 whole_days = 0, seconds = 0, part = 0;
    bool valid = g_strv_length(parts) >= (dash ? 3 : 2) &&
                 g_ascii_string_to_unsigned(days, 10, 0, TRACE_MAX_SPAN / DAY, &whole_days, NULL);
    for (char **each = parts; valid && *each; each++) {
        valid = g_ascii_string_to_unsigned(*each, 10, 0, 99, &part, NULL);
        seconds = seconds * 60 + part;
    }
    if (!valid) trace_cell_refuse(rows, column, "a span such as 1-02:30:00");
    return (berth_time)(whole_days * DAY + seconds * TRACE_SECOND);
}

/* A number with one of Slurm's binary suffixes, or else in `unit`. -1 if it is none. */
static int64_t scaled(const char *text, int64_t unit) {
    static const char SUFFIXES[] = "KMGTP";
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    const char *suffix = *end ? strchr(SUFFIXES, *end) : NULL;
    number *= suffix ? pow(1024, (double)(suffix - SUFFIXES + 1)) : (double)unit;
    return end != text && !end[suffix != NULL] && number >= 0 && number < 0x1p60 ? llround(number) : -1;
}

static int64_t count_in(trace_table *rows, const char *column) {
    const int64_t count = column ? scaled(trace_cell(rows, column), 1) : 0;
    if (count < 0) trace_cell_refuse(rows, column, "a count");
    return count;
}

static int64_t *field_of(allocation *had, const char *name) {
    if (g_str_equal(name, "node")) return &had->machines;
    if (g_str_equal(name, "cpu")) return &had->cpus;
    if (g_str_equal(name, "mem")) return &had->memory;
    if (g_str_equal(name, "gres/gpu")) return &had->gpus;
    return g_str_has_prefix(name, "gres/gpu:") ? &had->typed_gpus : NULL;
}

static void read_tres(trace_table *rows, const char *column, allocation *had) {
    g_auto(GStrv) entries = g_strsplit(trace_cell(rows, column), ",", 0);
    for (char **entry = entries; *entry; entry++) {
        char *value = *entry;
        int64_t *field = field_of(had, strsep(&value, "="));
        const int64_t amount = value && field ? scaled(value, field == &had->memory ? MEBIBYTE : 1) : 0;
        if (!value || amount < 0) trace_cell_refuse(rows, column, "a list such as cpu=4,mem=16G,node=1,gres/gpu=2");
        if (field) *field = berth_add(*field, amount);
    }
}

static allocation read_allocation(trace_table *rows) {
    allocation had = {0};
    const char *tres = first_known(rows, WORDS("AllocTRES", "ReqTRES"));
    if (tres) read_tres(rows, tres, &had);
    if (!had.machines) had.machines = count_in(rows, first_known(rows, WORDS("NNodes", "AllocNodes", "ReqNodes")));
    if (!had.cpus) had.cpus = count_in(rows, first_known(rows, WORDS("AllocCPUS", "NCPUS", "ReqCPUS")));
    if (had.machines > TRACE_MAX_PODS) trace_fail(rows->from, "a job may have at most %d nodes", TRACE_MAX_PODS);
    had.machines = MAX(had.machines, 1);
    return had;
}

static bool has_start_and_end(const trace_table *rows) {
    return trace_table_has(rows, "Start") && trace_table_has(rows, "End");
}

static berth_time read_duration(trace_table *rows) {
    if (is_known(rows, "ElapsedRaw")) return trace_cell_span(rows, "ElapsedRaw", TRACE_NEEDED);
    if (is_known(rows, "Elapsed")) return clock_span(rows, "Elapsed");
    if (!has_start_and_end(rows))
        trace_cell_refuse(rows, trace_table_has(rows, "Elapsed") ? "Elapsed" : "ElapsedRaw", "how long the job ran");
    const berth_time start = trace_cell_date(rows, "Start"), span = trace_cell_date(rows, "End") - start;
    if (span < 0) trace_cell_refuse(rows, "End", "no earlier than Start (or add the column Elapsed)");
    return span;
}

static berth_time read_time_limit(trace_table *rows) {
    if (is_known(rows, "Timelimit")) return clock_span(rows, "Timelimit");
    return is_known(rows, "TimelimitRaw") ? trace_cell_integer(rows, "TimelimitRaw", 0, INT32_MAX, 0) * MINUTE : 0;
}

static const char *why_left_out(const trace_table *rows) {
    const char *state = trace_cell(rows, "State");
    if ((trace_table_has(rows, "Start") && !is_known(rows, "Start")) || g_strcmp0(state, "PENDING") == 0 ||
        (trace_table_has(rows, "AllocTRES") && !trace_table_has(rows, "Start") && !trace_cell(rows, "AllocTRES")))
        return "never started";
    const bool ended = trace_table_has(rows, "End") ? is_known(rows, "End")
                                                    : !state || !g_strv_contains(WORDS("RUNNING", "SUSPENDED"), state);
    return ended ? NULL : "had not ended";
}

static void add_job(trace_table *rows, const char *id) {
    trace_reader *self = rows->from;
    const allocation had = read_allocation(rows);
    if (had.cpus <= 0) {
        trace_leave_out(self, "had no CPUs");
        return;
    }
    const char *tenant = trace_cell(rows, trace_table_has(rows, "Account") ? "Account" : "Partition");
    const berth_time at = trace_cell_date(rows, "Submit");
    berth_submission *job = trace_add(self, at, read_duration(rows), id, trace_cell(rows, "User"), tenant);
    trace_pods(job)->count = had.machines;
    job->spec->apart = had.machines > 1;
    job->spec->time_limit = read_time_limit(rows);
    trace_ask(self, job, "cpu", berth_multiply(had.cpus, berth_resource_scale("cpu")) / had.machines);
    trace_ask(self, job, "memory", had.memory / had.machines);
    trace_spread_gpus(self, job, MAX(had.gpus ? had.gpus : had.typed_gpus, 0));
}

static void need_one_of(trace_table *rows, const char *const *columns) {
    for (const char *const *column = columns; *column; column++)
        if (trace_table_has(rows, *column)) return;
    trace_fail(rows->from,
               "the header has no column \"%s\"; run sacct -a -X -P -o "
               "JobID,User,Account,Submit,Start,End,Elapsed,Timelimit,AllocTRES",
               columns[0]);
}

void trace_read_sacct(trace_table *rows) {
    rows->from->dated = true;
    rows->loose = "JobName";
    need_one_of(rows, WORDS("JobID", "JobIDRaw"));
    need_one_of(rows, WORDS("Submit"));
    need_one_of(rows, WORDS("AllocTRES", "ReqTRES", "AllocCPUS", "NCPUS", "ReqCPUS"));
    if (!has_start_and_end(rows)) need_one_of(rows, WORDS("Elapsed", "ElapsedRaw"));
    bool steps = false, jobs = false;
    while (trace_table_next(rows)) {
        const char *id = trace_cell(rows, trace_table_has(rows, "JobID") ? "JobID" : "JobIDRaw");
        const bool is_step = id && strchr(id, '.');
        *(is_step ? &steps : &jobs) = true;
        if (is_step) continue;
        const char *reason = why_left_out(rows);
        if (reason)
            trace_leave_out(rows->from, reason);
        else
            add_job(rows, id);
    }
    if (steps && !jobs) trace_fail(rows->from, "every JobID has a point, which makes it a step and not a job");
}

/* Reads what `sacct` prints, by its header. A job becomes a pod for each of its nodes, with an even part of what it
 * had. Slurm's priorities are results of its own policy, so they are not taken. */
#include "formats/traces/sacct.h"

enum { MINUTE = 60 * TRACE_SECOND };

typedef struct {
    trace_table *rows;
    const char *id, *arrival, *tenant; /* columns; the first and the last may be NULL */
    GHashTable *seen;                  /* runs, by job and time */
    bool warned_of_cut;
} export;

static const char *first_column(const trace_table *rows, const char *const *columns) {
    while (*columns && !trace_table_has(rows, *columns)) columns++;
    return *columns;
}

/* A state may go on, as in "CANCELLED by 1001", or be cut. */
static bool state_is(const trace_table *rows, const char *const *states) {
    const char *state = trace_cell(rows, "State");
    while (state && *states && g_ascii_strncasecmp(state, *states, MIN(strlen(*states), 6)) != 0) states++;
    return state && *states;
}

static bool has_start_and_end(const trace_table *rows) {
    return trace_table_has(rows, "Start") && trace_table_has(rows, "End");
}

static berth_time read_duration(trace_table *rows) {
    if (sacct_knows(rows, "ElapsedRaw")) return trace_cell_span(rows, "ElapsedRaw", TRACE_NEEDED);
    if (sacct_knows(rows, "Elapsed")) {
        const berth_time span = sacct_span(rows, "Elapsed");
        if (span > TRACE_MAX_SPAN) trace_cell_refuse(rows, "Elapsed", "a span of at most 100 years");
        return span;
    }
    if (!has_start_and_end(rows))
        trace_cell_refuse(rows, trace_table_has(rows, "Elapsed") ? "Elapsed" : "ElapsedRaw", "how long the job ran");
    const berth_time start = trace_cell_date(rows, "Start"), span = trace_cell_date(rows, "End") - start;
    if (span < 0) trace_cell_refuse(rows, "End", "no earlier than Start (or add the column Elapsed)");
    return span;
}

/* Slurm lets a job run a little past its limit, so only its state tells whether the limit ended it. */
static berth_time read_time_limit(trace_table *rows, berth_time duration) {
    const char *raw = sacct_first_known(rows, WORDS("TimelimitRaw", "TimelimitR")); /* as a fixed width cuts it */
    const berth_time limit = sacct_knows(rows, "Timelimit") ? sacct_span(rows, "Timelimit")
                             : raw                          ? trace_cell_integer(rows, raw, 0, UINT32_MAX, 0) * MINUTE
                                                            : 0;
    if (!limit || limit > TRACE_MAX_SPAN) return 0;
    return trace_cell(rows, "State") && !state_is(rows, WORDS("TIMEOUT")) ? MAX(limit, duration) : limit;
}

static const char *why_left_out(trace_table *rows, const char *id) {
    static const char NEVER_STARTED[] = "never started";
    if ((trace_table_has(rows, "Start") && !sacct_knows(rows, "Start")) || state_is(rows, WORDS("PENDING")) ||
        (id && strchr(id, '[')) || !g_strcmp0(trace_cell(rows, "NodeList"), "None assigned"))
        return NEVER_STARTED;
    if ((trace_table_has(rows, "End") && !sacct_knows(rows, "End")) || state_is(rows, WORDS("RUNNING", "SUSPENDED")))
        return "had not ended";
    /* Older versions give a job that is cancelled while it waits a Start equal to its End. */
    const bool doubtful = state_is(rows, WORDS("CANCELLED", "DEADLINE", "REVOKED")) ||
                          (trace_table_has(rows, "AllocTRES") && !trace_cell(rows, "AllocTRES"));
    return doubtful && !read_duration(rows) ? NEVER_STARTED : NULL;
}

/* Exports of adjacent periods both list the jobs that cross from one to the other. A requeued job has other times. */
static bool is_repeated(export *self, const char *id, berth_time at) {
    const char *start = trace_cell(self->rows, "Start"), *cluster = trace_cell(self->rows, "Cluster");
    return id && !trace_cell_is_cut(self->rows, self->id) &&
           !g_hash_table_add(self->seen, g_strdup_printf("%s %" G_GINT64_FORMAT " %s %s", id, at, start ? start : "",
                                                         cluster ? cluster : ""));
}

static const char *read_name(export *self, const char *column) {
    trace_reader *from = self->rows->from;
    if (!self->warned_of_cut && trace_cell_is_cut(self->rows, column)) {
        datum_warn(&from->base, &from->place, "%s is cut short, so names that start alike count as one; run sacct -P",
                   column);
        self->warned_of_cut = true;
    }
    return trace_cell(self->rows, column);
}

static void add_job(export *self, const char *id) {
    trace_table *rows = self->rows;
    trace_reader *from = rows->from;
    const allocation had = sacct_allocation(rows);
    const berth_time at = trace_cell_date(rows, self->arrival), duration = read_duration(rows);
    if (had.cpus <= 0 || is_repeated(self, id, at)) {
        trace_leave_out(from, had.cpus <= 0 ? "had no CPUs" : "stood in an earlier row too");
        return;
    }
    const char *user = read_name(self, "User"), *tenant = read_name(self, self->tenant);
    berth_submission *job = trace_add(from, at, duration, id, user, tenant);
    trace_pods(job)->count = had.machines;
    job->spec->apart = had.machines > 1;
    job->spec->time_limit = read_time_limit(rows, duration);
    trace_ask(from, job, "cpu", berth_multiply(had.cpus, berth_resource_scale("cpu")) / had.machines);
    trace_ask(from, job, "memory", had.memory / had.machines);
    trace_spread_gpus(from, job, MAX(had.gpus, 0));
}

/* A step has a point in its id, and no user. */
static bool is_step(const export *self, const char *id) {
    if (id && strchr(id, '.')) return true;
    if (self->id && !trace_cell_is_cut(self->rows, self->id)) return false;
    if (!trace_table_has(self->rows, "User")) trace_cell_refuse(self->rows, self->id, "a job's id");
    return !trace_cell(self->rows, "User");
}

static const char *need_one_of(trace_table *rows, const char *const *columns) {
    const char *found = first_column(rows, columns);
    if (!found) trace_fail(rows->from, "the header has no column \"%s\"; run " TRACE_SACCT_COMMAND, columns[0]);
    return found;
}

static void read_header(export *self) {
    trace_table *rows = self->rows;
    trace_reader *from = rows->from;
    need_one_of(rows, WORDS("JobID", "JobIDRaw", "User"));
    self->id = first_column(rows, WORDS("JobID", "JobIDRaw"));
    self->tenant = first_column(rows, WORDS("Account", "Partition"));
    self->arrival = need_one_of(rows, WORDS("Submit", "Eligible", "Start"));
    need_one_of(rows, WORDS("AllocTRES", "ReqTRES", "AllocCPUS", "NCPUS", "ReqCPUS"));
    if (!has_start_and_end(rows)) need_one_of(rows, WORDS("Elapsed", "ElapsedRaw"));
    if (!trace_table_has(rows, "Submit"))
        datum_warn(&from->base, &from->place, "there is no column Submit, so each job arrives at its %s",
                   self->arrival ? self->arrival : "");
    if (!first_column(rows, WORDS("AllocTRES", "ReqTRES", "AllocGRES", "ReqGRES")))
        datum_warn(&from->base, &from->place, "there is no column AllocTRES or AllocGRES, so no job has GPUs");
}

void trace_read_sacct(trace_table *rows) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    export self = {.rows = rows, .seen = seen};
    rows->from->dated = true;
    read_header(&self);
    if (!rows->ruler) trace_table_loosen(rows);
    bool steps = false, jobs = false;
    while (trace_table_next(rows)) {
        const char *id = trace_cell(rows, self.id);
        if (is_step(&self, id)) {
            steps = true;
            continue;
        }
        jobs = true;
        const char *reason = why_left_out(rows, id);
        if (reason)
            trace_leave_out(rows->from, reason);
        else
            add_job(&self, id);
    }
    if (steps && !jobs) trace_fail(rows->from, "every JobID has a point, which makes it a step and not a job");
}

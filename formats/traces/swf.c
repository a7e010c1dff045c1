/* Reads the Standard Workload Format of the Parallel Workloads Archive, in which -1 stands for what is not known.
 * The format says nothing of nodes, so each processor is a pod. */
#include "formats/traces/reader.h"

#include <math.h>

enum { JOB, SUBMIT, WAIT, RUN, CPUS, CPU_TIME, MEMORY, ASKED_CPUS, ASKED_TIME, ASKED_MEMORY, STATUS, USER, GROUP };
enum { FIELDS = 18, FAILED = 0, FIRST_PARTIAL_STATUS = 2, LAST_PARTIAL_STATUS = 4, CANCELLED = 5, KIBIBYTE = 1024 };
/* No trace begins ten years after its own start, and few jobs ask for 256 GiB for each processor. */
enum { FIRST_UNIX_TIME = 315360000, MOST_KIBIBYTES = 1 << 28 };

typedef struct {
    uint32_t line;
    double fields[USER];
    const char *user, *group;
} record;

static void read_comment(trace_reader *self, const char *comment) {
    static const char KEY[] = "UnixStartTime:";
    comment += strspn(comment, "; \t");
    if (!g_str_has_prefix(comment, KEY)) return;
    const berth_time start = berth_multiply(g_ascii_strtoll(comment + strlen(KEY), NULL, 10), TRACE_SECOND);
    if (start > 2 * TRACE_MAX_SPAN) trace_fail(self, "UnixStartTime must be seconds since 1970");
    self->result.load.start = MAX(start, 0);
}

/* Converted logs may have names in place of numbers. */
static const char *named(trace_reader *self, const char *noun, const char *text) {
    char *end = NULL;
    const double number = g_ascii_strtod(text, &end);
    if (*end) return text;
    return number < 0 ? NULL : berth_format(self->base.arena, "%s-%.0f", noun, number);
}

static double read_number(trace_reader *self, int field, const char *text) {
    const bool may_be_large =
        field == JOB || field == CPU_TIME || field == MEMORY || field == ASKED_TIME || field == ASKED_MEMORY;
    char *end = NULL;
    const double value = g_ascii_strtod(text, &end);
    if (!*end && fabs(value) <= (may_be_large ? 1e18 : (double)TRACE_MAX_SPAN / TRACE_SECOND)) return value;
    trace_fail(self, "field %d must be a number of at most %s, not \"%.64s\"", field + 1, may_be_large ? "1e18" : "3e9",
               text);
    return 0;
}

/* Some converters leave out the last fields, which are not read. Then every line must have as many as the first. */
static bool read_record(trace_reader *self, char *line, int *expected, record *result) {
    *result = (record){.line = self->place.line};
    int count = 0;
    for (; line && count < FIELDS; count++) {
        line += strspn(line, " \t");
        const char *text = strsep(&line, " \t");
        if (count < USER) result->fields[count] = read_number(self, count, text);
        if (count == USER) result->user = named(self, "user", text);
        if (count == GROUP) result->group = named(self, "group", text);
    }
    if (!*expected) *expected = count > GROUP ? count : FIELDS;
    if (count != *expected) trace_fail(self, "the line has %d fields, and needs %d", count, *expected);
    return !self->base.failed;
}

/* A job may have run past its limit. Only one that failed or was cancelled can have been ended by it. */
static berth_time time_limit_of(const double *fields) {
    const bool stopped = fields[STATUS] == FAILED || fields[STATUS] == CANCELLED;
    const double limit = (stopped ? fields[ASKED_TIME] : fmax(fields[ASKED_TIME], fields[RUN])) * TRACE_SECOND;
    return fields[ASKED_TIME] > 0 && limit <= (double)TRACE_MAX_SPAN ? llround(limit) : 0;
}

static void add_job(trace_reader *self, const record *given) {
    const double *fields = given->fields;
    self->place.line = given->line;
    const double cpus = fields[CPUS] >= 1 ? fields[CPUS] : fields[ASKED_CPUS];
    if (fields[SUBMIT] < 0 || fields[RUN] < 0 || cpus < 1) {
        trace_leave_out(self, "had no submit time, run time or processors");
        return;
    }
    g_autofree char *name = fields[JOB] < 0 ? NULL : g_strdup_printf("job-%.0f", fields[JOB]);
    berth_submission *job = trace_add(self, llround(fields[SUBMIT] * TRACE_SECOND), llround(fields[RUN] * TRACE_SECOND),
                                      name, given->user, given->group);
    /* Past the limit of pods, each takes several processors. */
    const int64_t each = (int64_t)ceil(cpus / TRACE_MAX_PODS);
    trace_pods(job)->count = (int64_t)ceil(cpus / (double)each);
    job->spec->time_limit = time_limit_of(fields);
    trace_ask(self, job, "cpu", each * berth_resource_scale("cpu"));
    trace_ask(self, job, "memory",
              berth_multiply(each, llround(fmax(fields[ASKED_MEMORY], 0)))); /* in the file's unit */
}

static berth_amount *memory_of(const arrival *each) {
    return (berth_amount *)berth_amount_of(&trace_pods(each->job)->requests, "memory");
}

/* The format has kilobytes, and times from the start of the log. Converters also write bytes, and times since 1970. */
static void settle_units(trace_reader *self) {
    const trace *load = &self->result.load;
    int64_t large_lead = 0;
    self->dated = true;
    for (uint32_t i = 0; i < load->arrivals.count; i++) {
        const berth_amount *memory = memory_of(&load->arrivals.items[i]);
        if (memory) large_lead += *memory >= MOST_KIBIBYTES ? 1 : -1;
        self->dated &= load->arrivals.items[i].at >= (berth_time)FIRST_UNIX_TIME * TRACE_SECOND;
    }
    if (large_lead > 0)
        datum_warn(&self->base, NULL,
                   "requested memory is read as bytes: in the format's KiB, most jobs would ask for 256 GiB or more "
                   "for each processor");
    for (uint32_t i = 0; large_lead <= 0 && i < load->arrivals.count; i++) {
        berth_amount *memory = memory_of(&load->arrivals.items[i]);
        if (memory) *memory = berth_multiply(*memory, KIBIBYTE);
    }
}

/* A job that ran in parts has a line for each, which counts only if no line sums them up. */
static void add_lone_parts(trace_reader *self, const GArray *parts) {
    const trace *load = &self->result.load;
    g_autoptr(GHashTable) whole = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; parts->len && i < load->arrivals.count; i++)
        g_hash_table_add(whole, (char *)load->arrivals.items[i].job->name);
    for (guint i = 0; i < parts->len; i++) {
        const record *part = &g_array_index(parts, record, i);
        g_autofree char *name = g_strdup_printf("job-%.0f", part->fields[JOB]);
        if (!g_hash_table_contains(whole, name)) add_job(self, part);
    }
}

void trace_read_swf(trace_reader *self, char *text) {
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(record));
    int expected = 0;
    for (char *line = NULL; !self->base.failed && (line = strsep(&text, "\n")); self->place.line++) {
        record each;
        if (*g_strstrip(line) == ';') read_comment(self, line);
        if (!*line || *line == ';' || *line == '#' || !read_record(self, line, &expected, &each)) continue;
        if (each.fields[STATUS] >= FIRST_PARTIAL_STATUS && each.fields[STATUS] <= LAST_PARTIAL_STATUS)
            g_array_append_val(parts, each);
        else
            add_job(self, &each);
    }
    add_lone_parts(self, parts);
    settle_units(self);
}

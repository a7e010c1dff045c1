/* Reads the Standard Workload Format of the Parallel Workloads Archive, in which -1 stands for what is not known.
 * The format says nothing of nodes, so each processor is a pod. */
#include "formats/traces/reader.h"

#include <math.h>

enum { JOB, SUBMIT, WAIT, RUN, CPUS, CPU_TIME, MEMORY, ASKED_CPUS, ASKED_TIME, ASKED_MEMORY, STATUS, USER, GROUP };
enum { FIELDS = 18, FIRST_PARTIAL_STATUS = 2, LAST_PARTIAL_STATUS = 4, KIBIBYTE = 1024 };

static void read_comment(trace_reader *self, const char *comment) {
    static const char KEY[] = "UnixStartTime:";
    comment += strspn(comment, "; \t");
    if (!g_str_has_prefix(comment, KEY)) return;
    const berth_time start = berth_multiply(g_ascii_strtoll(comment + strlen(KEY), NULL, 10), TRACE_SECOND);
    if (start < 0 || start > 2 * TRACE_MAX_SPAN) trace_fail(self, "UnixStartTime must be seconds since 1970");
    self->result.load.start = start;
}

static bool read_fields(trace_reader *self, const char *line, double *fields) {
    int count = 0;
    for (char *end = NULL; *line && count < FIELDS; line = end + strspn(end, " \t")) {
        const double value = fields[count++] = g_ascii_strtod(line, &end);
        if ((*end && *end != ' ' && *end != '\t') || !(fabs(value) * TRACE_SECOND <= (double)TRACE_MAX_SPAN)) {
            trace_fail(self, "field %d must be a number of at most 3e9, not \"%.*s\"", count,
                       (int)MIN(strcspn(line, " \t"), 64), line);
            return false;
        }
    }
    if (count < FIELDS) trace_fail(self, "the line has %d fields, and the format has %d", count, FIELDS);
    return count == FIELDS;
}

static const char *numbered(trace_reader *self, const char *noun, double number) {
    return number < 0 ? NULL : berth_format(self->base.arena, "%s-%.0f", noun, number);
}

static void add_job(trace_reader *self, const double *fields) {
    const double cpus = fields[CPUS] >= 1 ? fields[CPUS] : fields[ASKED_CPUS];
    /* The line that sums up a job which ran in parts comes with one for each part. */
    if (fields[STATUS] >= FIRST_PARTIAL_STATUS && fields[STATUS] <= LAST_PARTIAL_STATUS) return;
    if (fields[SUBMIT] < 0 || fields[RUN] < 0 || cpus < 1) {
        trace_leave_out(self, "had no submit time, run time or processors");
        return;
    }
    berth_submission *job = trace_add(self, llround(fields[SUBMIT] * TRACE_SECOND), llround(fields[RUN] * TRACE_SECOND),
                                      numbered(self, "job", fields[JOB]), numbered(self, "user", fields[USER]),
                                      numbered(self, "group", fields[GROUP]));
    /* Past the limit of pods, each takes several processors. */
    const int64_t each = (int64_t)ceil(cpus / TRACE_MAX_PODS);
    trace_pods(job)->count = (int64_t)ceil(cpus / (double)each);
    job->spec->time_limit = llround(fmax(fields[ASKED_TIME], 0) * TRACE_SECOND);
    trace_ask(self, job, "cpu", each * berth_resource_scale("cpu"));
    trace_ask(self, job, "memory", each * llround(fields[ASKED_MEMORY] * KIBIBYTE));
}

void trace_read_swf(trace_reader *self, char *text) {
    for (char *line = NULL; !self->base.failed && (line = strsep(&text, "\n")); self->place.line++) {
        double fields[FIELDS];
        if (*g_strstrip(line) == ';')
            read_comment(self, line);
        else if (*line && *line != '#' && read_fields(self, line, fields))
            add_job(self, fields);
    }
}

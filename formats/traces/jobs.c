/* Collects the jobs of a trace, whatever its format. */
#include "formats/traces/reader.h"

#include <inttypes.h>

trace_reader trace_begin(input *in, const char *path, berth_error *err) {
    return (trace_reader){.base = input_reader(in, path, err), .place = {.line = 1}};
}

static const char *keep(berth_arena *arena, const char *text) { return text ? berth_format(arena, "%s", text) : NULL; }

static void check_room(trace_reader *self, int64_t more) {
    if (self->result.load.arrivals.count + self->tasks + more > TRACE_MAX_JOBS)
        trace_fail(self, "a trace may have at most %d jobs; use a part of it", TRACE_MAX_JOBS);
}

void trace_count_tasks(trace_reader *self, int64_t tasks) {
    self->tasks += tasks - 1;
    check_room(self, 0);
}

berth_submission *trace_add(trace_reader *self, berth_time at, berth_time duration, const char *name, const char *user,
                            const char *tenant) {
    berth_arena *arena = self->base.arena;
    check_room(self, 1);
    berth_submission *job = berth_alloc(arena, sizeof *job);
    *job = (berth_submission){.name = name ? keep(arena, name) : "job",
                              .spec = berth_alloc(arena, sizeof *job->spec),
                              .source = datum_source(&self->base, &self->place)};
    *job->spec = (berth_job_spec){.namespace_ = "default", .queue = keep(arena, tenant), .duration = MAX(duration, 1)};
    *BERTH_ADD(arena, job->spec->pod_sets) = (berth_pod_set){.name = "main", .count = 1};
    BERTH_PUSH(arena, self->result.load.arrivals, (arrival){at, user ? keep(arena, user) : "unknown", job});
    return job;
}

void trace_ask(trace_reader *self, berth_submission *job, const char *resource, berth_amount amount) {
    berth_pod_set *pods = trace_pods(job);
    if (amount > 0) BERTH_PUSH(self->base.arena, pods->requests, (berth_named_amount){resource, amount});
}

void trace_spread_gpus(trace_reader *self, berth_submission *job, int64_t gpus) {
    berth_arena *arena = self->base.arena;
    berth_pod_set *first = trace_pods(job);
    const int64_t each = gpus / first->count, larger = gpus % first->count, one = berth_resource_scale(TRACE_GPU);
    if (larger) {
        berth_pod_set *rest = BERTH_ADD(arena, job->spec->pod_sets);
        *rest = (berth_pod_set){.name = "rest", .count = first->count - larger};
        for (uint32_t i = 0; i < first->requests.count; i++)
            BERTH_PUSH(arena, rest->requests, first->requests.items[i]);
        if (each) BERTH_PUSH(arena, rest->requests, (berth_named_amount){TRACE_GPU, berth_multiply(each, one)});
        first->count = larger;
    }
    trace_ask(self, job, TRACE_GPU, berth_multiply(each + (larger > 0), one));
}

void trace_leave_out(trace_reader *self, const char *reason) {
    berth_amount *count = (berth_amount *)berth_amount_of(&self->left_out, reason);
    if (count)
        ++*count;
    else
        BERTH_PUSH(self->base.arena, self->left_out, (berth_named_amount){reason, 1});
}

static int by_time(const void *a, const void *b, void *unused G_GNUC_UNUSED) {
    const berth_time first = ((const arrival *)a)->at, second = ((const arrival *)b)->at;
    return (first > second) - (first < second);
}

int trace_finish(trace_reader *self, recording *result) {
    reader *r = &self->base;
    trace *load = &self->result.load;
    if (r->failed) return -1;
    for (uint32_t i = 0; i < self->left_out.count; i++) {
        const berth_named_amount *each = &self->left_out.items[i];
        BERTH_PUSH(r->arena, r->in->warnings,
                   berth_format(r->arena, "%s: left out %" PRId64 " %s that %s", r->file, each->value,
                                each->value == 1 ? "job" : "jobs", each->name));
    }
    if (!load->arrivals.count) return berth_fail(r->err, "%s: holds no job to replay", r->file);
    g_qsort_with_data(load->arrivals.items, (int)load->arrivals.count, sizeof(arrival), by_time, NULL); /* stable */
    if (self->dated) load->start = load->arrivals.items[0].at;
    for (uint32_t i = 0; self->dated && i < load->arrivals.count; i++) load->arrivals.items[i].at -= load->start;
    *result = self->result;
    return 0;
}

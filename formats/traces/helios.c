/* Reads SenseTime's Helios traces. Every job is replayed for its duration, however it ended. */
#include "formats/traces/reader.h"

void trace_read_helios(trace_table *rows) {
    trace_reader *self = rows->from;
    self->dated = !trace_table_has(rows, "submit_s") && trace_table_has(rows, "submit_time");
    const char *submit = self->dated ? "submit_time" : "submit_s", *duration = self->dated ? "duration" : "duration_s";
    trace_table_need(rows, WORDS("vc", submit, duration, "gpu_num", "node_num"));
    while (trace_table_next(rows)) {
        const berth_time at = self->dated ? trace_cell_date(rows, submit) : trace_cell_span(rows, submit, TRACE_NEEDED);
        const int64_t gpus = trace_cell_integer(rows, "gpu_num", 0, INT32_MAX, TRACE_NEEDED);
        if (!gpus) {
            trace_leave_out(self, "asked for no GPU");
            continue;
        }
        berth_submission *job = trace_add(self, at, trace_cell_span(rows, duration, TRACE_NEEDED),
                                          trace_cell(rows, "job_id"), trace_cell(rows, "user"), trace_cell(rows, "vc"));
        const int64_t machines = trace_cell_integer(rows, "node_num", 0, TRACE_MAX_PODS, TRACE_NEEDED);
        trace_pods(job)->count = MAX(machines, 1);
        trace_spread_gpus(self, job, gpus);
    }
}

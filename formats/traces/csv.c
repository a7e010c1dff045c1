/* Reads Berth's own CSV of jobs, whose columns follow the options of `berth submit`. */
#include "formats/batch/batch.h"
#include "formats/traces/reader.h"

static bool cell_boolean(trace_table *rows, const char *column) {
    const char *text = trace_cell(rows, column);
    g_autofree char *word = g_ascii_strdown(text ? text : "no", -1);
    if (g_strv_contains(WORDS("true", "yes", "1"), word)) return true;
    if (!g_strv_contains(WORDS("false", "no", "0"), word)) trace_cell_refuse(rows, column, "true or false");
    return false;
}

static void read_requests(trace_table *rows, berth_submission *job) {
    berth_amounts *requests = &trace_pods(job)->requests;
    const char *list = trace_cell(rows, "requests");
    berth_error why;
    if (list && quantity_parse_list(list, rows->from->base.arena, requests, &why))
        trace_fail(rows->from, "requests: %s", why.message);
    for (const char *const *name = WORDS("cpu", "memory", TRACE_GPU); *name; name++)
        trace_ask(rows->from, job, *name, trace_cell_amount(rows, *name));
    if (!requests->count) trace_ask(rows->from, job, "cpu", berth_resource_scale("cpu"));
}

static void read_conditions(trace_table *rows, berth_submission *job) {
    static const char *const AFTER[] = {
        [BERTH_ENDING_SUCCESS] = "after", [BERTH_ENDING_FAILURE] = "after_failure", [BERTH_ENDING_ANY] = "after_any"};
    berth_arena *arena = rows->from->base.arena;
    const char *indices = trace_cell(rows, "array");
    berth_error why;
    if (indices && batch_parse_array(indices, arena, &job->array, &why))
        trace_fail(rows->from, "array: %s", why.message);
    if (job->array) trace_count_tasks(rows->from, job->array->indices.count);
    for (size_t on = 0; on < G_N_ELEMENTS(AFTER); on++) {
        const char *names = trace_cell(rows, AFTER[on]);
        if (names) batch_add_dependencies(names, (berth_ending)on, false, arena, job);
    }
    job->begin = trace_cell_span(rows, "begin", 0);
    const int64_t retries = trace_cell_integer(rows, "retries", 0, BATCH_MAX_RETRIES, 0);
    if (!retries) return;
    job->retry = berth_alloc(arena, sizeof *job->retry);
    job->retry->most = retries;
}

void trace_read_csv(trace_table *rows) {
    trace_table_need(rows, WORDS("submit", "duration"));
    trace_table_warn_unknown(rows,
                             WORDS("submit", "duration", "queue", "name", "user", "pods", "cpu", "memory", TRACE_GPU,
                                   "requests", "priority", "time_limit", "wait_for_block", "checkpoints", "array",
                                   "after", "after_failure", "after_any", "begin", "retries"));
    while (trace_table_next(rows)) {
        const berth_time at = trace_cell_span(rows, "submit", TRACE_NEEDED);
        berth_submission *job =
            trace_add(rows->from, at, trace_cell_span(rows, "duration", TRACE_NEEDED), trace_cell(rows, "name"),
                      trace_cell(rows, "user"), trace_cell(rows, "queue"));
        trace_pods(job)->count = trace_cell_integer(rows, "pods", 1, TRACE_MAX_PODS, 1);
        job->priority = (berth_optional){true, trace_cell_integer(rows, "priority", INT32_MIN, INT32_MAX, 0)};
        job->spec->time_limit = trace_cell_span(rows, "time_limit", 0);
        job->spec->block_wait = trace_cell_span(rows, "wait_for_block", 0);
        job->spec->checkpoints = cell_boolean(rows, "checkpoints");
        read_requests(rows, job);
        read_conditions(rows, job);
    }
}

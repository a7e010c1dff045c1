/* berth jobs: lists jobs, and why those that wait do. */
#include "base/clock.h"
#include "base/table.h"
#include "cli/common/common.h"

#include <inttypes.h>

enum { SECOND = 1000 };

typedef struct {
    table *rows;
    berth_arena *scratch;
    berth_time now;
} listing;

static void add_requests(listing *list, const berth_job_spec *spec) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < spec->pod_sets.count; i++) {
        const berth_pod_set *pods = spec->pod_sets.items[i];
        if (i) g_string_append(text, " + ");
        if (pods->count != 1) g_string_append_printf(text, "%" PRId64 " x ", pods->count);
        if (pods->requests.count == 0) g_string_append(text, "nothing");
        for (uint32_t k = 0; k < pods->requests.count; k++) {
            const berth_named_amount *request = &pods->requests.items[k];
            g_string_append_printf(text, "%s%s=%s", k ? "," : "", request->name,
                                   berth_amount_text(list->scratch, request->name, request->value));
        }
    }
    table_text(list->rows, text->str);
}

static const char *run_time(const listing *list, const berth_job_view *job) {
    if (job->started == 0 || job->state == BERTH_JOB_STATE_PENDING) return "-";
    const berth_time span = MAX((job->ended ? job->ended : list->now) - job->started, 0);
    return berth_duration_text(list->scratch, span < SECOND ? span : span - span % SECOND);
}

/* A job that waits again is no longer where its latest attempt ran. */
static void add_nodes(const listing *list, const berth_job_view *job) {
    g_autofree char *nodes = job->state == BERTH_JOB_STATE_PENDING ? NULL : phrase_nodes(&job->pod_sets);
    table_value(list->rows, nodes);
}

static void add_reason(const listing *list, const berth_job_view *job) {
    g_autofree char *start = job->booked ? phrase_time(job->booked, list->now, list->scratch) : NULL;
    if (start)
        table_format(list->rows, "booked for %s: %s", start, job->reason ? job->reason : "waiting");
    else
        table_text(list->rows, job->reason);
}

static void add_row(const berth_job_view *job, void *context) {
    listing *list = context;
    berth_arena_clear(list->scratch);
    table_number(list->rows, job->id);
    table_value(list->rows, job->name);
    table_value(list->rows, job->queue);
    table_text(list->rows, job->user);
    table_text(list->rows, codec_words_job_state[job->state]);
    table_number(list->rows, job->priority);
    table_number(list->rows, job->attempts);
    table_text(list->rows, run_time(list, job));
    add_requests(list, job->spec);
    add_nodes(list, job);
    add_reason(list, job);
}

static int print_table(cli *self, berth_request_job_list query) {
    g_autoptr(table) rows = table_new("ID NAME QUEUE USER STATE PRIORITY ATTEMPTS TIME REQUESTS NODES REASON");
    listing list = {.rows = rows, .scratch = berth_arena_new(), .now = clock_wall()};
    const int result = cli_each_job(self, query, add_row, &list, NULL);
    berth_arena_free(list.scratch);
    if (result == 0) table_print(rows);
    return result;
}

static void add_element(const berth_job_view *job, void *array) { output_element(array, &codec_job_view, job); }

static int print_json(cli *self, berth_request_job_list query) {
    output_array array = {0};
    if (cli_each_job(self, query, add_element, &array, NULL)) return -1;
    output_end(&array);
    return 0;
}

static int add_test(cli *self, const char *text, berth_selector *selector) {
    const berth_label wanted = cli_label(self, text);
    if (!*wanted.name) return cli_usage(self, "--label must be KEY or KEY=VALUE, not \"%s\"", text);
    berth_requirement *test = BERTH_ADD(self->arena, selector->requirements);
    test->key = wanted.name;
    test->operator_ = wanted.value ? BERTH_LABEL_OPERATOR_IN : BERTH_LABEL_OPERATOR_EXISTS;
    if (wanted.value) BERTH_PUSH(self->arena, test->values, wanted.value);
    return 0;
}

static int run(cli *self) {
    berth_request_job_list query = {0};
    gboolean all = false;
    char **labels = NULL;
    berth_selector selector = {0};
    const GOptionEntry options[] = {
        OPTION_FLAG("all", 'a', &all, "Include jobs that have ended"),
        OPTION_TEXT("queue", 'q', &query.queue, "QUEUE", "Only the jobs of this queue"),
        OPTION_LIST("label", 'l', &labels, "KEY[=VALUE]", "Only the jobs with this label; may be repeated"),
        {0}};
    if (cli_parse(self, options) || (self->operands.count && cli_job_ids(self, &query.jobs))) return -1;
    if (query.queue && query.jobs.count) return cli_usage(self, "give job ids or -q, not both");
    if (labels && query.jobs.count) return cli_usage(self, "give job ids or --label, not both");
    for (char **text = labels; text && *text; text++)
        if (add_test(self, *text, query.labels = &selector)) return -1;
    query.all = all;
    return (self->json ? print_json : print_table)(self, query);
}

const command command_jobs = {
    .name = "jobs",
    .operands = "[ID]...",
    .summary = "List jobs, and why they wait",
    .details = "Lists the jobs that wait or run, or exactly those given. TIME is how long the latest attempt has run.",
    .examples = "berth jobs\n"
                "berth jobs --all -q vision\n"
                "berth jobs 12 -o json",
    .has_json = true,
    .run = run,
};

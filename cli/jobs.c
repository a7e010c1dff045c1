/* berth jobs: lists jobs, and why those that wait do. */
#include "base/clock.h"
#include "base/table.h"
#include "cli/filter.h"

enum { SECOND = 1000 };

typedef struct {
    table *rows;
    berth_arena *scratch;
    berth_time now;
} listing;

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
    g_autofree char *tasks = job->array ? phrase_tasks(job->array) : NULL;
    g_autofree char *start = job->booked ? phrase_time(job->booked, list->now, list->scratch) : NULL;
    const char *reason = job->reason ? job->reason : "";
    if (start) reason = berth_format(list->scratch, "booked for %s: %s", start, *reason ? reason : "waiting");
    table_format(list->rows, "%s%s%s", tasks ? tasks : "", tasks && *reason ? "; " : "", reason);
}

static void add_row(const berth_job_view *job, void *context) {
    listing *list = context;
    berth_arena_clear(list->scratch);
    g_autofree char *id = phrase_id(job), *requests = phrase_requests(job->spec, list->scratch);
    table_text(list->rows, id);
    table_value(list->rows, job->name);
    table_value(list->rows, job->queue);
    table_text(list->rows, job->user);
    table_text(list->rows, codec_words_job_state[job->state]);
    table_number(list->rows, job->priority);
    table_number(list->rows, job->attempts);
    table_text(list->rows, run_time(list, job));
    table_text(list->rows, requests);
    add_nodes(list, job);
    add_reason(list, job);
}

typedef BERTH_LIST(berth_request_job_list) query_list;

static int visit_all(cli *self, const query_list *queries, cli_job_visitor *visit, void *context) {
    for (uint32_t i = 0; i < queries->count; i++)
        if (cli_each_job(self, queries->items[i], visit, context, NULL)) return -1;
    return 0;
}

static int print_table(cli *self, const query_list *queries) {
    g_autoptr(table) rows = table_new("ID NAME QUEUE USER STATE PRIORITY ATTEMPTS TIME REQUESTS NODES REASON");
    listing list = {.rows = rows, .scratch = berth_arena_new(), .now = clock_wall()};
    const int result = visit_all(self, queries, add_row, &list);
    berth_arena_free(list.scratch);
    if (result == 0) table_print(rows);
    return result;
}

static void add_element(const berth_job_view *job, void *array) { output_element(array, &codec_job_view, job); }

static int print_json(cli *self, const query_list *queries) {
    output_array array = {0};
    if (visit_all(self, queries, add_element, &array)) return -1;
    output_end(&array);
    return 0;
}

/* Who asks by date asks about the past, and so about jobs that have ended too. */
static void apply_filter(const berth_job_filter *filter, berth_request_job_list *query) {
    query->user = filter->user;
    query->states = filter->states;
    query->labels = filter->labels;
    query->name = filter->name;
    query->since = filter->since;
    query->until = filter->until;
    query->all |= filter->since || filter->until;
}

/* A query for the tasks of each of those ids. */
static int ask_for_tasks(cli *self, berth_request_job_list query, berth_integers ids, query_list *queries) {
    query.all = true;
    for (uint32_t i = 0; i < ids.count; i++) {
        const berth_request_job_list one = {.jobs = {&ids.items[i], 1, 0}};
        const berth_reply_jobs *reply = cli_ask(self, BERTH_REQUEST_JOB_LIST, &one);
        if (!reply) return -1;
        if (!reply->jobs.items[0]->array)
            return berth_fail(self->err, "job %s is not an array, so it has no --tasks", self->operands.items[i]);
        query.array = ids.items[i];
        BERTH_PUSH(self->arena, *queries, query);
    }
    return 0;
}

static int run(cli *self) {
    berth_request_job_list query = {0};
    gboolean all = false, tasks = false;
    const GOptionEntry options[] = {
        OPTION_FLAG("all", 'a', &all, "Include jobs that have ended"),
        OPTION_FLAG("tasks", 't', &tasks, "List the tasks of arrays, instead of a row for each array"),
        OPTION_TEXT("queue", 'q', &query.queue, "QUEUE", "Only the jobs of this queue"),
        {0}};
    berth_job_filter *filter = NULL;
    berth_integers ids = {0};
    query_list queries = {0};
    if (filter_parse(self, options, &filter)) return -1;
    if (self->operands.count && !tasks && (query.queue || filter))
        return cli_usage(self, "give job ids or %s, not both, unless with --tasks", filter ? "filters" : "-q");
    if (self->operands.count && cli_job_ids(self, &ids)) return -1;
    query.all = all;
    query.fold_arrays = !tasks;
    if (filter) apply_filter(filter, &query);
    if (tasks && ask_for_tasks(self, query, ids, &queries)) return -1;
    query.jobs = ids;
    if (!queries.count) BERTH_PUSH(self->arena, queries, query);
    return (self->json ? print_json : print_table)(self, &queries);
}

const command command_jobs = {
    .name = "jobs",
    .operands = "[ID]...",
    .summary = "List jobs, and why they wait",
    .details = "Lists the jobs that wait or run, or exactly those given. TIME is how long the latest attempt has run.\n"
               "An array is one row, with its counts. --state, --since and --until also find jobs that have ended.",
    .examples = "berth jobs\n"
                "berth jobs --all -q vision\n"
                "berth jobs --user ada --name 'sweep-*' --since yesterday\n"
                "berth jobs --tasks --state failed 20\n"
                "berth jobs 12 -o json",
    .has_json = true,
    .run = run,
};

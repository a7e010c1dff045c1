/* The parameters of each path, read into the bus's request. */
#include "web.h"

enum { USUAL_PAGE = 100, LARGEST_PAGE = 1000 };

static int64_t read_limit(parameters *given) { return parameter_number(given, "limit", 1, LARGEST_PAGE, USUAL_PAGE); }

static int64_t read_count(parameters *given, const char *name) {
    return parameter_number(given, name, 0, INT64_MAX, 0);
}

static bool read_flag(parameters *given, const char *name) { return parameter_number(given, name, 0, 1, 0); }

static berth_job_id read_job(parameters *given) { return parameter_number(given, "job", 1, INT64_MAX, 0); }

void read_nothing(G_GNUC_UNUSED parameters *given, G_GNUC_UNUSED any_request *request) {}

static berth_selector *read_label(parameters *given) {
    const char *text = parameter_text(given, "label");
    if (!text) return NULL;
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    if (!*trimmed) return NULL;
    const char *equals = strchr(trimmed, '=');
    berth_selector *selector = berth_alloc(given->arena, sizeof *selector);
    berth_requirement *test = BERTH_ADD(given->arena, selector->requirements);
    test->key = berth_format(given->arena, "%.*s", (int)strcspn(trimmed, "="), trimmed);
    test->operator_ = equals ? BERTH_LABEL_OPERATOR_IN : BERTH_LABEL_OPERATOR_EXISTS;
    if (equals) BERTH_PUSH(given->arena, test->values, berth_format(given->arena, "%s", equals + 1));
    return selector;
}

/* NULL if nothing asks for one: a plain list need not look at every job. */
static berth_job_search *read_job_search(parameters *given) {
    berth_job_search *search = berth_alloc(given->arena, sizeof *search);
    search->text = parameter_text(given, "search");
    search->queue = parameter_text(given, "queue_like");
    search->user = parameter_text(given, "user_like");
    search->node = parameter_text(given, "node");
    search->sort = parameter_text(given, "sort");
    search->offset = read_count(given, "offset");
    const bool has_offset = MHD_lookup_connection_value(given->connection, MHD_GET_ARGUMENT_KIND, "offset") != NULL;
    return search->text || search->queue || search->user || search->node || search->sort || has_offset ? search : NULL;
}

void read_jobs(parameters *given, any_request *request) {
    berth_request_job_list *jobs = &request->jobs;
    jobs->queue = parameter_text(given, "queue");
    jobs->user = parameter_text(given, "user");
    jobs->states = parameter_list(given, "states");
    jobs->all = read_flag(given, "all");
    jobs->newest_first = read_flag(given, "newest_first");
    jobs->after = read_count(given, "after");
    jobs->limit = read_limit(given);
    jobs->labels = read_label(given);
    jobs->array = read_count(given, "array");
    jobs->fold_arrays = read_flag(given, "fold_arrays");
    jobs->search = read_job_search(given);
}

void read_bookings(parameters *given, any_request *request) { request->jobs.limit = read_limit(given); }

void read_explain(parameters *given, any_request *request) { request->explain.job = read_job(given); }

void read_show(parameters *given, any_request *request) { request->show.job = read_job(given); }

void read_logs(parameters *given, any_request *request) {
    request->logs.job = read_job(given);
    request->logs.attempt = read_count(given, "attempt");
}

void read_log(parameters *given, any_request *request) {
    request->log.job = read_job(given);
    request->log.attempt = parameter_number(given, "attempt", 1, INT64_MAX, 0);
    request->log.rank = read_count(given, "rank");
    request->log.offset = read_count(given, "offset");
}

void read_queues(parameters *given, any_request *request) {
    request->queues.offset = read_count(given, "offset");
    request->queues.limit = read_limit(given);
    request->queues.name = parameter_text(given, "name");
}

void read_series(parameters *given, any_request *request) {
    request->sample.queue = parameter_required(given, "queue");
}

void read_budgets(parameters *given, any_request *request) { request->budgets.queue = parameter_text(given, "queue"); }

void read_shadow(parameters *given, any_request *request) { request->shadow.name = parameter_required(given, "stage"); }

void read_nodes(parameters *given, any_request *request) {
    request->nodes.states = parameter_list(given, "states");
    request->nodes.offset = read_count(given, "offset");
    request->nodes.limit = read_limit(given);
    berth_node_search *search = request->nodes.search = berth_alloc(given->arena, sizeof *search);
    search->name = parameter_text(given, "name");
    search->text = parameter_text(given, "search");
    search->flavor = parameter_text(given, "flavor");
    search->pool = parameter_text(given, "pool");
    search->sort = parameter_text(given, "sort");
}

void read_fleet(G_GNUC_UNUSED parameters *given, any_request *request) { request->fleet.brief = true; }

static void read_period(parameters *given, berth_request_usage_read *usage) {
    usage->from = read_count(given, "from");
    usage->to = read_count(given, "to");
}

void read_usage(parameters *given, any_request *request) {
    request->usage.offset = read_count(given, "offset");
    request->usage.limit = read_limit(given);
    read_period(given, &request->usage);
}

void read_csv(parameters *given, any_request *request) {
    read_period(given, &request->csv.usage);
    request->csv.by = parameter_text(given, "by");
}

void read_ticket(parameters *given, any_request *request) {
    request->redeem.ticket = parameter_required(given, "ticket");
}

void read_cancel(parameters *given, any_request *request) {
    BERTH_PUSH(given->arena, request->cancel.jobs, read_job(given));
}

void read_hold(parameters *given, any_request *request) {
    BERTH_PUSH(given->arena, request->hold.jobs, read_job(given));
}

void read_release(parameters *given, any_request *request) {
    BERTH_PUSH(given->arena, request->release.jobs, read_job(given));
}

void read_requeue(parameters *given, any_request *request) {
    BERTH_PUSH(given->arena, request->requeue.jobs, read_job(given));
}

void read_resume(parameters *given, any_request *request) {
    BERTH_PUSH(given->arena, request->change.nodes, parameter_required(given, "node"));
    request->change.state = BERTH_NODE_STATE_READY;
}

void read_drain(parameters *given, any_request *request) {
    read_resume(given, request);
    const char *reason = parameter_text(given, "reason");
    request->change.state = BERTH_NODE_STATE_DRAINED;
    request->change.reason = reason && *reason ? reason : NULL;
}

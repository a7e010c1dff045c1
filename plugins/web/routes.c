/* What each path answers. The API has no views of its own: it gives the replies of the bus as `-o json` prints them.
 *
 * Lists and explanations are made from the plugin's copy of the state, so that they take no time from the host's loop.
 * The host is still asked for its status first. Its reply follows every event before it, so that copy is then up to
 * date, and a plugin that has lost the host says so instead of showing the past. */
#include "web.h"

#include <berth/timeline.h>

enum { USUAL_PAGE = 100, LARGEST_PAGE = 1000 };

typedef union {
    berth_request_job_list jobs;
    berth_request_job_explain explain;
    berth_request_queue_list queues;
    berth_request_node_list nodes;
    berth_request_fleet_list fleet;
    berth_request_usage_read usage;
} any_request;

typedef struct route {
    const char *path;
    berth_topic topic, reply;
    void (*read)(parameters *given, any_request *request);
    /* Gets the host's status. If there is none, the host answers the request itself. */
    void (*answer)(berth_plugin *self, exchange *asked, const berth_reply_status *status);
} route;

exchange *exchange_new(struct MHD_Connection *connection) {
    berth_arena *arena = berth_arena_new();
    exchange *asked = berth_alloc(arena, sizeof *asked);
    *asked = (exchange){.connection = connection, .arena = arena, .request = berth_alloc(arena, sizeof(any_request))};
    return asked;
}

void exchange_free(exchange *asked) { berth_arena_free(asked->arena); }

static void give_text(exchange *asked, const char *type, const char *body) {
    asked->status = MHD_HTTP_OK;
    asked->type = type;
    asked->body = body;
}

static void give_message(exchange *asked, berth_topic topic, const void *message) {
    give_text(asked, "application/json", berth_json(asked->arena, topic, message));
}

void exchange_refuse(exchange *asked, unsigned status, const char *code, const char *message) {
    give_message(asked, BERTH_REPLY_ERROR, &(berth_reply_error){.code = code, .message = message});
    asked->status = status;
}

static void give_error(exchange *asked, const berth_error *err) {
    unsigned status = g_str_equal(err->code, "invalid")     ? MHD_HTTP_BAD_REQUEST
                      : g_str_equal(err->code, "not-found") ? MHD_HTTP_NOT_FOUND
                      : g_str_equal(err->code, "denied")    ? MHD_HTTP_FORBIDDEN
                                                            : MHD_HTTP_SERVICE_UNAVAILABLE;
    exchange_refuse(asked, status, err->code, err->message);
}

static void on_reply(berth_plugin *self, const void *reply, const berth_error *refusal, void *context) {
    exchange *asked = context;
    if (!reply)
        give_error(asked, refusal);
    else if (asked->host)
        give_text(asked, "text/plain; version=0.0.4; charset=utf-8",
                  metrics_text(self, asked->host, reply, asked->time, asked->arena));
    else if (asked->route->answer)
        asked->route->answer(self, asked, reply);
    else
        give_message(asked, asked->route->reply, reply);
    if (!asked->status) return;
    MHD_resume_connection(asked->connection);
    berth_wake_at(self, berth_now(self));
}

static int64_t read_limit(parameters *given) { return parameter_number(given, "limit", 1, LARGEST_PAGE, USUAL_PAGE); }

static int64_t read_offset(parameters *given) { return parameter_number(given, "offset", 0, INT64_MAX, 0); }

static void read_nothing(G_GNUC_UNUSED parameters *given, G_GNUC_UNUSED any_request *request) {}

static void read_jobs(parameters *given, any_request *request) {
    request->jobs.queue = parameter_text(given, "queue");
    request->jobs.user = parameter_text(given, "user");
    request->jobs.states = parameter_list(given, "states");
    request->jobs.all = parameter_number(given, "all", 0, 1, 0);
    request->jobs.newest_first = parameter_number(given, "newest_first", 0, 1, 0);
    request->jobs.after = parameter_number(given, "after", 0, INT64_MAX, 0);
    request->jobs.limit = read_limit(given);
}

static void read_bookings(parameters *given, any_request *request) { request->jobs.limit = read_limit(given); }

static void read_explain(parameters *given, any_request *request) {
    request->explain.job = parameter_number(given, "job", 1, INT64_MAX, 0);
}

static void read_queues(parameters *given, any_request *request) {
    request->queues.offset = read_offset(given);
    request->queues.limit = read_limit(given);
}

static void read_nodes(parameters *given, any_request *request) {
    request->nodes.states = parameter_list(given, "states");
    request->nodes.offset = read_offset(given);
    request->nodes.limit = read_limit(given);
}

static void read_fleet(G_GNUC_UNUSED parameters *given, any_request *request) { request->fleet.brief = true; }

static void read_usage(parameters *given, any_request *request) {
    request->usage.offset = read_offset(given);
    request->usage.limit = read_limit(given);
}

static void answer_from_state(berth_plugin *self, exchange *asked, G_GNUC_UNUSED const berth_reply_status *status) {
    berth_error err;
    const void *reply =
        berth_query(berth_replica(self), asked->route->topic, asked->request, asked->time, berth_scratch(self), &err);
    if (reply)
        give_message(asked, asked->route->reply, reply);
    else
        give_error(asked, &err);
}

static int by_start(const void *a, const void *b) {
    berth_time first = ((const berth_booked *)a)->booking->start, second = ((const berth_booked *)b)->booking->start;
    return (first > second) - (first < second);
}

static void answer_bookings(berth_plugin *self, exchange *asked, const berth_reply_status *status) {
    berth_request_job_list *request = asked->request;
    berth_bookings all = berth_all_bookings(berth_replica(self), berth_scratch(self));
    berth_reply_jobs page = {.seq = status->seq};
    if (all.count) {
        berth_error err;
        qsort(all.items, all.count, sizeof *all.items, by_start);
        for (uint32_t i = 0; i < MIN(all.count, request->limit); i++)
            BERTH_PUSH(asked->arena, request->jobs, berth_job_number(all.items[i].job));
        page = *(const berth_reply_jobs *)berth_query(berth_replica(self), BERTH_REQUEST_JOB_LIST, request, asked->time,
                                                      berth_scratch(self), &err);
    }
    page.more = all.count > request->limit;
    give_message(asked, BERTH_REPLY_JOBS, &page);
}

static void answer_health(G_GNUC_UNUSED berth_plugin *self, exchange *asked,
                          G_GNUC_UNUSED const berth_reply_status *status) {
    give_text(asked, "text/plain; charset=utf-8", "ok\n");
}

static void answer_metrics(berth_plugin *self, exchange *asked, const berth_reply_status *status) {
    asked->host = berth_copy(asked->arena, BERTH_REPLY_STATUS, status);
    berth_request(self, BERTH_REQUEST_PLUGIN_LIST, asked->request, on_reply, asked);
}

static const route routes[] = {
    {.path = "/healthz", .answer = answer_health},
    {.path = "/metrics", .answer = answer_metrics},
    {"/api/status", BERTH_REQUEST_HOST_STATUS, BERTH_REPLY_STATUS, read_nothing, NULL},
    {"/api/plugins", BERTH_REQUEST_PLUGIN_LIST, BERTH_REPLY_PLUGINS, read_nothing, NULL},
    {"/api/explain", BERTH_REQUEST_JOB_EXPLAIN, BERTH_REPLY_EXPLANATION, read_explain, answer_from_state},
    {"/api/jobs", BERTH_REQUEST_JOB_LIST, BERTH_REPLY_JOBS, read_jobs, answer_from_state},
    {"/api/queues", BERTH_REQUEST_QUEUE_LIST, BERTH_REPLY_QUEUES, read_queues, answer_from_state},
    {"/api/nodes", BERTH_REQUEST_NODE_LIST, BERTH_REPLY_NODES, read_nodes, answer_from_state},
    {"/api/fleet", BERTH_REQUEST_FLEET_LIST, BERTH_REPLY_FLEET, read_fleet, answer_from_state},
    {"/api/usage", BERTH_REQUEST_USAGE_READ, BERTH_REPLY_USAGE, read_usage, answer_from_state},
    {.path = "/api/bookings", .read = read_bookings, .answer = answer_bookings},
};

static void follow(berth_plugin *self, exchange *asked, const route *way) {
    berth_error err;
    parameters given = {.connection = asked->connection, .arena = asked->arena, .err = &err};
    if (way->read) way->read(&given, asked->request);
    if (way->read && parameters_end(&given)) {
        give_error(asked, &err);
        return;
    }
    asked->route = way;
    asked->time = berth_now(self);
    MHD_suspend_connection(asked->connection);
    if (way->answer)
        berth_request(self, BERTH_REQUEST_HOST_STATUS, &(berth_request_host_status){0}, on_reply, asked);
    else
        berth_request(self, way->topic, asked->request, on_reply, asked);
}

void exchange_begin(berth_plugin *self, exchange *asked, const char *path) {
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (!g_str_equal(path, routes[i].path)) continue;
        follow(self, asked, &routes[i]);
        return;
    }
    const asset *file = asset_find(path);
    if (file)
        give_text(asked, file->type, file->text);
    else
        exchange_refuse(asked, MHD_HTTP_NOT_FOUND, "not-found", "there is no such path; the dashboard is at /");
}

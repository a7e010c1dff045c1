/* What each path answers. The API has no views of its own: it gives the replies of the bus as `-o json` prints them.
 *
 * Lists and explanations are made from the plugin's copy of the state, so that they take no time from the host's loop.
 * The host is still asked first who the visitor is, what they may send and to whose jobs they are limited. Its reply
 * follows every event before it, so that copy is then up to date, and a plugin that has lost the host says so instead
 * of showing the past. */
#include "web.h"

#include <berth/timeline.h>

typedef struct route {
    const char *path;
    berth_topic topic, reply;
    reader *read;
    void (*begin)(berth_plugin *self, exchange *asked);
    step *finish; /* gets the topic's reply; without it, that is the answer */
    enum { READS, CHANGES, IS_OPEN } kind;
} route;

static void finish(berth_plugin *self, exchange *asked, const void *reply) {
    if (asked->route->finish)
        asked->route->finish(self, asked, reply);
    else
        exchange_give_message(asked, asked->route->reply, reply);
}

static void ask_host(berth_plugin *self, exchange *asked) {
    exchange_ask(self, asked, asked->route->topic, &asked->request, finish);
}

static void ask_openly(berth_plugin *self, exchange *asked) {
    exchange_ask_as_plugin(self, asked, asked->route->topic, &asked->request, finish);
}

static bool may_send(const berth_reply_identity *who, berth_topic topic) {
    for (uint32_t i = 0; i < who->may.count; i++)
        if (g_str_equal(who->may.items[i], berth_topic_name(topic))) return true;
    return false;
}

static void query(berth_plugin *self, exchange *asked, const void *identity) {
    const berth_reply_identity *who = identity;
    if (!may_send(who, asked->route->topic)) {
        ask_host(self, asked); /* which words the refusal */
        return;
    }
    berth_error err;
    const void *reply = berth_query_for(who->only_user, berth_replica(self), asked->route->topic, &asked->request,
                                        berth_now(self), berth_scratch(self), &err);
    if (reply)
        finish(self, asked, reply);
    else
        exchange_fail(asked, &err);
}

static void ask_who(berth_plugin *self, exchange *asked, step *next) {
    exchange_ask(self, asked, BERTH_REQUEST_LOGIN_CHECK, &(berth_request_login_check){0}, next);
}

static void ask_state(berth_plugin *self, exchange *asked) { ask_who(self, asked, query); }

/* The state has only the totals. */
static void ask_usage(berth_plugin *self, exchange *asked) {
    (asked->request.usage.from || asked->request.usage.to ? ask_host : ask_state)(self, asked);
}

static int by_start(const void *a, const void *b) {
    berth_time first = ((const berth_booked *)a)->booking->start, second = ((const berth_booked *)b)->booking->start;
    return (first > second) - (first < second);
}

static void query_bookings(berth_plugin *self, exchange *asked, const void *identity) {
    const char *only = ((const berth_reply_identity *)identity)->only_user;
    berth_request_job_list *request = &asked->request.jobs;
    berth_bookings all = berth_all_bookings(berth_replica(self), berth_scratch(self));
    if (all.count) qsort(all.items, all.count, sizeof *all.items, by_start);
    for (uint32_t i = 0; i < all.count && !asked->has_more; i++) {
        if (only && !g_str_equal(berth_job_user(all.items[i].job), only)) continue;
        asked->has_more = request->jobs.count == request->limit;
        if (!asked->has_more) BERTH_PUSH(asked->arena, request->jobs, berth_job_number(all.items[i].job));
    }
    /* A request that names no job means all of them, so this asks for those before the first. */
    if (!request->jobs.count) *request = (berth_request_job_list){.newest_first = true, .after = 1};
    query(self, asked, identity);
}

static void ask_bookings(berth_plugin *self, exchange *asked) { ask_who(self, asked, query_bookings); }

static void give_bookings(G_GNUC_UNUSED berth_plugin *self, exchange *asked, const void *reply) {
    berth_reply_jobs page = *(const berth_reply_jobs *)reply;
    page.more = asked->has_more;
    exchange_give_message(asked, BERTH_REPLY_JOBS, &page);
}

static void ask_for_latest_logs(berth_plugin *self, exchange *asked, G_GNUC_UNUSED const void *identity) {
    const berth_job *job = berth_find_job(berth_replica(self), asked->request.logs.job);
    asked->request.logs.attempt = job ? berth_job_attempt(job) : 0;
    ask_host(self, asked);
}

static void ask_logs(berth_plugin *self, exchange *asked) {
    if (asked->request.logs.attempt)
        ask_host(self, asked);
    else
        ask_who(self, asked, ask_for_latest_logs);
}

#define BUS(request, reply) BERTH_REQUEST_##request, BERTH_REPLY_##reply

static const route routes[] = {
    {"/healthz", BUS(HOST_STATUS, STATUS), NULL, ask_openly, give_health, IS_OPEN},
    {"/login", BUS(LOGIN_REDEEM, SECRET), read_ticket, ask_openly, give_session, IS_OPEN},
    {"/metrics", BUS(HOST_STATUS, STATUS), NULL, ask_host, give_metrics, READS},
    {"/api/me", BUS(LOGIN_CHECK, IDENTITY), read_nothing, ask_host, NULL, READS},
    {"/api/status", BUS(HOST_STATUS, STATUS), read_nothing, ask_host, NULL, READS},
    {"/api/plugins", BUS(PLUGIN_LIST, PLUGINS), read_nothing, ask_host, NULL, READS},
    {"/api/shadow", BUS(SHADOW_READ, SHADOW), read_shadow, ask_host, NULL, READS},
    {"/api/reservations", BUS(RESERVATION_LIST, RESERVATIONS), read_nothing, ask_host, NULL, READS},
    {"/api/job", BUS(JOB_SHOW, JOB), read_show, ask_host, NULL, READS},
    {"/api/logs", BUS(LOG_LIST, LOGS), read_logs, ask_logs, NULL, READS},
    {"/api/log", BUS(LOG_READ, LOG), read_log, ask_host, give_log, READS},
    {"/api/explain", BUS(JOB_EXPLAIN, EXPLANATION), read_explain, ask_state, NULL, READS},
    {"/api/jobs", BUS(JOB_LIST, JOBS), read_jobs, ask_state, NULL, READS},
    {"/api/bookings", BUS(JOB_LIST, JOBS), read_bookings, ask_bookings, give_bookings, READS},
    {"/api/queues", BUS(QUEUE_LIST, QUEUES), read_queues, ask_state, NULL, READS},
    {"/api/series", BUS(QUEUE_SAMPLE, SAMPLES), read_series, ask_state, give_series, READS},
    {"/api/budgets", BUS(BUDGET_LIST, BUDGETS), read_budgets, ask_state, NULL, READS},
    {"/api/nodes", BUS(NODE_LIST, NODES), read_nodes, ask_state, NULL, READS},
    {"/api/fleet", BUS(FLEET_LIST, FLEET), read_fleet, ask_state, NULL, READS},
    {"/api/usage", BUS(USAGE_READ, USAGE), read_usage, ask_usage, NULL, READS},
    {"/api/usage.csv", BUS(USAGE_READ, USAGE), read_csv, ask_usage, give_csv, READS},
    {"/api/logout", BUS(LOGIN_END, DONE), read_nothing, ask_host, give_farewell, CHANGES},
    {"/api/cancel", BUS(JOB_CANCEL, DONE), read_cancel, ask_host, NULL, CHANGES},
    {"/api/hold", BUS(JOB_HOLD, DONE), read_hold, ask_host, NULL, CHANGES},
    {"/api/release", BUS(JOB_RELEASE, DONE), read_release, ask_host, NULL, CHANGES},
    {"/api/requeue", BUS(JOB_REQUEUE, DONE), read_requeue, ask_host, NULL, CHANGES},
    {"/api/drain", BUS(NODE_CHANGE, DONE), read_drain, ask_host, NULL, CHANGES},
    {"/api/resume", BUS(NODE_CHANGE, DONE), read_resume, ask_host, NULL, CHANGES},
};

static const route *route_of(const char *path) {
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        if (g_str_equal(path, routes[i].path)) return &routes[i];
    return NULL;
}

/* A preview of a link must not use up its ticket. */
void routes_check_method(exchange *asked, const char *path, const char *method) {
    const route *way = route_of(path);
    const bool changes = way && way->kind == CHANGES, spends = way && way->topic == BERTH_REQUEST_LOGIN_REDEEM;
    if (g_str_equal(method, changes ? "POST" : "GET") || (!changes && !spends && g_str_equal(method, "HEAD"))) return;
    exchange_add_header(asked, "Allow", changes ? "POST" : spends ? "GET" : "GET, HEAD");
    exchange_refuse(asked, MHD_HTTP_METHOD_NOT_ALLOWED, "invalid",
                    changes ? "this path takes POST" : "this path takes GET");
}

static int admit(const server *web, exchange *asked, berth_error *err) {
    const route *way = asked->route;
    if (way->kind != IS_OPEN && visitor_find(web, asked, err)) return -1;
    if (way->kind == CHANGES && visitor_check_origin(web, asked, err)) return -1;
    if (!way->read) return 0;
    parameters given = {.connection = asked->connection, .arena = asked->arena, .err = err};
    way->read(&given, &asked->request);
    return parameters_end(&given);
}

void routes_follow(berth_plugin *self, exchange *asked, const char *path) {
    berth_error err;
    asked->route = route_of(path);
    if (!asked->route) {
        if (!asset_give(asked, path))
            exchange_refuse(asked, MHD_HTTP_NOT_FOUND, "not-found", "there is no such path; the dashboard is at /");
    } else if (admit(berth_data(self), asked, &err)) {
        exchange_fail(asked, &err);
    } else {
        asked->route->begin(self, asked);
    }
}

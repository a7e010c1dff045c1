/* What each path answers. The API passes on the host's replies in the form that `-o json` prints, so it has no views of
 * its own, and only the queries in `routes` can be reached. */
#include "web.h"

#include "cli/output.h"

#include <berth/timeline.h>
#include <inttypes.h>

enum { USUAL_PAGE = 100, LARGEST_PAGE = 1000 };

/* Fills in the body of a request, or answers at once. */
typedef void prepare_fn(berth_plugin *self, exchange *asked, void *request);

typedef struct route {
    const char *path;
    berth_topic topic;
    prepare_fn *prepare;
} route;

static const berth_topic scraped[] = {BERTH_REQUEST_HOST_STATUS, BERTH_REQUEST_QUEUE_LIST, BERTH_REQUEST_NODE_LIST,
                                      BERTH_REQUEST_FLEET_LIST,  BERTH_REQUEST_USAGE_READ, BERTH_REQUEST_PLUGIN_LIST};

static void answer_text(exchange *asked, unsigned status, const char *type, char *body) {
    g_free(asked->body);
    asked->status = status;
    asked->type = type;
    asked->body = body;
}

static void answer_message(exchange *asked, unsigned status, const codec_type *type, const void *message) {
    json_t *json = output_message(type, message);
    char *text = json_dumps(json, JSON_ENSURE_ASCII | JSON_COMPACT);
    answer_text(asked, status, "application/json", g_strconcat(text, "\n", NULL));
    free(text);
    json_decref(json);
}

void answer_refuse(exchange *asked, unsigned status, const char *code, const char *message) {
    answer_message(asked, status, &codec_reply_error, &(berth_reply_error){.code = code, .message = message});
}

static const char *parameter(const exchange *asked, const char *name) {
    return MHD_lookup_connection_value(asked->connection, MHD_GET_ARGUMENT_KIND, name);
}

/* Refuses the request unless the parameter, or `otherwise` in its absence, is in the range. */
static int64_t number(exchange *asked, const char *name, int64_t least, int64_t most, int64_t otherwise) {
    const char *text = parameter(asked, name);
    gint64 value = otherwise;
    if (text ? g_ascii_string_to_signed(text, 10, least, most, &value, NULL) : value >= least) return value;
    g_autofree char *why = g_strdup_printf("%s must be a whole number from %" PRId64 " to %" PRId64, name, least, most);
    answer_refuse(asked, MHD_HTTP_BAD_REQUEST, "invalid", why);
    return 0;
}

static void prepare_jobs(G_GNUC_UNUSED berth_plugin *self, exchange *asked, void *request) {
    berth_request_job_list *list = request;
    list->queue = parameter(asked, "queue");
    list->all = number(asked, "all", 0, 1, 0);
    list->after = number(asked, "after", 0, INT64_MAX, 0);
    list->limit = number(asked, "limit", 1, LARGEST_PAGE, USUAL_PAGE);
}

static void prepare_explanation(G_GNUC_UNUSED berth_plugin *self, exchange *asked, void *request) {
    ((berth_request_job_explain *)request)->job = number(asked, "job", 1, INT64_MAX, 0);
}

/* The replica knows which jobs are booked without a walk through all of them. */
static void prepare_bookings(berth_plugin *self, exchange *asked, void *request) {
    berth_request_job_list *list = request;
    berth_bookings all = berth_all_bookings(berth_replica(self), berth_scratch(self));
    for (uint32_t i = 0; i < all.count; i++)
        BERTH_PUSH(berth_scratch(self), list->jobs, berth_job_number(all.items[i].job));
    if (!all.count) answer_message(asked, MHD_HTTP_OK, &codec_reply_jobs, &(berth_reply_jobs){0});
}

static void prepare_metrics(G_GNUC_UNUSED berth_plugin *self, exchange *asked, G_GNUC_UNUSED void *request) {
    asked->metrics = metrics_new();
}

static const route routes[] = {
    {"/healthz", BERTH_REQUEST_HOST_STATUS, NULL},
    {"/metrics", BERTH_REQUEST_HOST_STATUS, prepare_metrics},
    {"/api/status", BERTH_REQUEST_HOST_STATUS, NULL},
    {"/api/queues", BERTH_REQUEST_QUEUE_LIST, NULL},
    {"/api/jobs", BERTH_REQUEST_JOB_LIST, prepare_jobs},
    {"/api/bookings", BERTH_REQUEST_JOB_LIST, prepare_bookings},
    {"/api/explain", BERTH_REQUEST_JOB_EXPLAIN, prepare_explanation},
    {"/api/nodes", BERTH_REQUEST_NODE_LIST, NULL},
    {"/api/fleet", BERTH_REQUEST_FLEET_LIST, NULL},
    {"/api/usage", BERTH_REQUEST_USAGE_READ, NULL},
    {"/api/plugins", BERTH_REQUEST_PLUGIN_LIST, NULL},
};

static void *empty_request(berth_plugin *self, berth_topic topic) {
    return berth_alloc(berth_scratch(self), codec_topics[topic].type->size);
}

static unsigned status_of(const berth_error *refusal) {
    if (g_str_equal(refusal->code, "invalid")) return MHD_HTTP_BAD_REQUEST;
    if (g_str_equal(refusal->code, "not-found")) return MHD_HTTP_NOT_FOUND;
    return g_str_equal(refusal->code, "denied") ? MHD_HTTP_FORBIDDEN : MHD_HTTP_SERVICE_UNAVAILABLE;
}

static void on_reply(berth_plugin *self, const void *reply, const berth_error *refusal, void *context) {
    exchange *asked = context;
    if (!reply) {
        answer_refuse(asked, status_of(refusal), refusal->code, refusal->message);
    } else if (asked->metrics) {
        metrics_add(asked->metrics, scraped[asked->step++], reply);
        if (asked->step < G_N_ELEMENTS(scraped)) {
            berth_request(self, scraped[asked->step], empty_request(self, scraped[asked->step]), on_reply, asked);
            return;
        }
        answer_text(asked, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", metrics_text(asked->metrics));
    } else if (g_str_equal(asked->route->path, "/healthz")) {
        answer_text(asked, MHD_HTTP_OK, "text/plain", g_strdup("ok\n"));
    } else {
        answer_message(asked, MHD_HTTP_OK, codec_topics[codec_topics[asked->route->topic].reply].type, reply);
    }
    MHD_resume_connection(asked->connection);
    berth_wake_at(self, berth_now(self));
}

static void ask(berth_plugin *self, exchange *asked, const route *way) {
    void *request = empty_request(self, way->topic);
    if (way->prepare) way->prepare(self, asked, request);
    if (asked->status) return;
    asked->route = way;
    MHD_suspend_connection(asked->connection);
    berth_request(self, way->topic, request, on_reply, asked);
}

void answer_begin(berth_plugin *self, exchange *asked, const char *path) {
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (!g_str_equal(path, routes[i].path)) continue;
        ask(self, asked, &routes[i]);
        return;
    }
    const asset *file = asset_find(path);
    if (file)
        answer_text(asked, MHD_HTTP_OK, file->type, g_strdup(file->text));
    else
        answer_refuse(asked, MHD_HTTP_NOT_FOUND, "not-found", "there is no such path; the dashboard is at /");
}

void answer_free(exchange *asked) {
    g_clear_pointer(&asked->metrics, metrics_free);
    g_free(asked->body);
    g_free(asked);
}

/* The parts of the web plugin. */
#pragma once

#include <berth/plugin.h>
#include <berth/query.h>
#include <glib.h>
#include <microhttpd.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The code of a refusal for want of a login. */
#define NO_LOGIN "unauthenticated"

/* proxy.c */
typedef struct {
    const char *header; /* that names the user, or NULL if there is no proxy */
    char *digest;       /* of the secret that it sends */
    berth_role role;
    char **admins;
} proxy_settings;

int proxy_check(berth_plugin *self, berth_error *err);
/* proxy_close follows, even if it fails. */
int proxy_open(berth_plugin *self, proxy_settings *proxy, berth_error *err);
void proxy_close(proxy_settings *proxy);

/* series.c */
typedef struct series series;

series *series_new(berth_plugin *plugin);
void series_free(series *self);
/* And from then on at intervals. */
void series_sample_soon(series *self);
/* `now` has one sample. The result lasts until the next is taken. */
berth_reply_samples series_with_past(const series *self, const berth_reply_samples *now, berth_arena *arena);

/* The plugin's data. */
typedef struct {
    struct MHD_Daemon *daemon;
    int epoll, port;
    char *url; /* by which users reach it, without a slash at the end */
    char **names;
    proxy_settings proxy;
    series *series;
} server;

/* address.c */
/* Fails unless the setting `listen` is ADDRESS:PORT, and `url` an origin. */
int address_check(berth_plugin *self, berth_error *err);
/* A socket that listens there, or -1. Fills in the port, the URL and the names, and logs the address. */
int address_listen(berth_plugin *self, server *web, berth_error *err);
/* Whether a Host header names this server: by number, as localhost, or by one of `names`. */
bool address_is_ours(const char *header, char *const *names);
/* That of a Host header, or -1. */
int address_port(const char *header);

/* exposition.c: samples, in Prometheus's text format */
typedef struct exposition exposition;

exposition *exposition_new(berth_arena *arena);
/* `labels` alternates names and values, and may be NULL. Samples with equal labels are summed. A name that ends in
 * `_total` is a counter's. */
void exposition_add(exposition *self, const char *name, const char *const *labels, double value, const char *help);
/* Takes microseconds and writes seconds. `counts` has one more than `bounds`, and is not cumulative. */
void exposition_histogram(exposition *self, const char *name, const char *const *labels, const berth_integers *bounds,
                          const berth_integers *counts, int64_t sum, const char *help);
/* Frees it. The text is in its arena. */
const char *exposition_end(exposition *self);

/* metrics.c */
const char *metrics_text(berth_plugin *self, const berth_reply_status *status, const berth_reply_plugins *plugins,
                         berth_time now, berth_arena *arena);

/* parameters.c: a query string, read into a request */
typedef struct {
    struct MHD_Connection *connection;
    berth_arena *arena;
    berth_strings known; /* the names that have been asked for */
    berth_error *err;
    bool failed;
} parameters;

/* NULL if it is absent. */
const char *parameter_text(parameters *self, const char *name);
const char *parameter_required(parameters *self, const char *name);
/* The parts between commas. */
berth_strings parameter_list(parameters *self, const char *name);
/* If `otherwise` is below the range, the parameter is required. */
int64_t parameter_number(parameters *self, const char *name, int64_t least, int64_t most, int64_t otherwise);
/* Fails if one was wrong, is repeated, or was never asked for. */
int parameters_end(parameters *self);

/* readers.c */
typedef union {
    berth_request_job_list jobs;
    berth_request_job_explain explain;
    berth_request_job_show show;
    berth_request_log_list logs;
    berth_request_log_read log;
    berth_request_queue_list queues;
    berth_request_queue_sample sample;
    berth_request_budget_list budgets;
    berth_request_shadow_read shadow;
    berth_request_node_list nodes;
    berth_request_fleet_list fleet;
    berth_request_usage_read usage;
    struct {
        berth_request_usage_read usage; /* first, so that it is the request */
        const char *by;
    } csv;
    berth_request_login_redeem redeem;
    berth_request_job_cancel cancel;
    berth_request_job_hold hold;
    berth_request_job_release release;
    berth_request_job_requeue requeue;
    berth_request_node_change change;
} any_request;

typedef void reader(parameters *given, any_request *request);
reader read_nothing, read_jobs, read_bookings, read_explain, read_show, read_logs, read_log, read_queues, read_series,
    read_budgets, read_shadow, read_nodes, read_fleet, read_usage, read_csv, read_ticket, read_cancel, read_hold,
    read_release, read_requeue, read_drain, read_resume;

/* exchange.c */
/* The holder of a secret, or else a user whom the proxy has named. */
typedef struct {
    const char *secret, *user;
    berth_role role;
} visitor;

typedef struct exchange exchange;
/* Gets the host's reply, and either fills in the answer or asks again. */
typedef void step(berth_plugin *self, exchange *asked, const void *reply);

/* One request. Its connection is suspended exactly while the host owes it a reply, so it outlives that reply. */
struct exchange {
    struct MHD_Connection *connection;
    berth_arena *arena;
    const struct route *route;
    visitor who;
    any_request request;
    step *next;                     /* NULL until the host is first asked */
    const berth_reply_status *host; /* kept for the metrics */
    bool has_more;                  /* and this for the bookings */
    unsigned status;                /* 0 until there is an answer */
    const char *type, *body;
    berth_labels headers;
};

exchange *exchange_new(struct MHD_Connection *connection);
void exchange_free(exchange *asked);
/* Of the request; NULL if it is absent. */
const char *exchange_header(const exchange *asked, const char *name);
void exchange_add_header(exchange *asked, const char *name, const char *value);
void exchange_give(exchange *asked, const char *type, const char *body);
void exchange_give_message(exchange *asked, berth_topic topic, const void *message);
void exchange_refuse(exchange *asked, unsigned status, const char *code, const char *message);
void exchange_fail(exchange *asked, const berth_error *err);
/* Asks the host in the visitor's name. A refusal becomes the answer. */
void exchange_ask(berth_plugin *self, exchange *asked, berth_topic topic, const void *request, step *next);
void exchange_ask_as_plugin(berth_plugin *self, exchange *asked, berth_topic topic, const void *request, step *next);

/* visitor.c */
/* Fills in `who`, or fails if the request shows nothing that could identify anyone. */
int visitor_find(const server *web, exchange *asked, berth_error *err);
/* Fails if another site's page could have sent the request. */
int visitor_check_origin(const server *web, const exchange *asked, berth_error *err);
/* Adds the headers that hand the secret to a browser, and send that on to the page. */
void visitor_start_session(const server *web, exchange *asked, const char *secret);
void visitor_end_session(const server *web, exchange *asked);

/* answers.c */
step give_health, give_metrics, give_session, give_farewell, give_log, give_series, give_csv;

/* assets.c */
/* False if there is no such file. */
bool asset_give(exchange *asked, const char *path);

/* routes.c */
/* Fills in a refusal unless the path takes the method. */
void routes_check_method(exchange *asked, const char *path, const char *method);
/* Either fills in the answer, or suspends the connection and resumes it once that is done. */
void routes_follow(berth_plugin *self, exchange *asked, const char *path);

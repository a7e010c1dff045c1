/* The parts of the web plugin. Nothing here changes the host's state. */
#pragma once

#include <berth/plugin.h>
#include <berth/query.h>
#include <glib.h>
#include <microhttpd.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* address.c */
/* Fails unless the setting `listen` is ADDRESS:PORT. */
int address_check(berth_plugin *self, berth_error *err);
/* A socket that listens there, or -1. Logs the address, with the port that it got. */
int address_listen(berth_plugin *self, berth_error *err);
/* Whether a Host header names this server: by number, as localhost, or by one of `names`. */
bool address_is_ours(const char *header, char *const *names);

/* assets.c */
typedef struct {
    const char *path, *type, *text;
} asset;

const asset *asset_find(const char *path);

/* exposition.c: samples, in Prometheus's text format */
typedef struct exposition exposition;

exposition *exposition_new(berth_arena *arena);
/* `labels` alternates names and values, and may be NULL. Samples with equal labels are summed. A name that ends in
 * `_total` is a counter's. */
void exposition_add(exposition *self, const char *name, const char *const *labels, double value, const char *help);
/* Frees it. The text is in its arena. */
/* Takes microseconds and writes seconds. `counts` has one more than `bounds`, and is not cumulative. */
void exposition_histogram(exposition *self, const char *name, const char *const *labels, const berth_integers *bounds,
                          const berth_integers *counts, int64_t sum, const char *help);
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
/* The parts between commas. */
berth_strings parameter_list(parameters *self, const char *name);
/* If `otherwise` is below the range, the parameter is required. */
int64_t parameter_number(parameters *self, const char *name, int64_t least, int64_t most, int64_t otherwise);
/* Fails if one was wrong, is repeated, or was never asked for. */
int parameters_end(parameters *self);

/* routes.c */
/* One request. Its connection is suspended exactly while the host owes it a reply, so it outlives that reply. */
typedef struct {
    struct MHD_Connection *connection;
    berth_arena *arena;
    const struct route *route;
    void *request;
    berth_time time;                /* when the host was first asked */
    const berth_reply_status *host; /* kept for the metrics */
    unsigned status;                /* 0 until there is an answer */
    const char *type, *body;
} exchange;

exchange *exchange_new(struct MHD_Connection *connection);
void exchange_free(exchange *asked);
/* Either fills in the answer, or suspends the connection and resumes it once that is done. */
void exchange_begin(berth_plugin *self, exchange *asked, const char *path);
void exchange_refuse(exchange *asked, unsigned status, const char *code, const char *message);

/* The parts of the web plugin: plugin.c speaks HTTP, address.c decides where and under which names, answers.c asks the
 * host, metrics.c writes Prometheus's format and assets.c holds the dashboard. Nothing here changes the host's state.
 */
#pragma once

#include <berth/plugin.h>
#include <glib.h>
#include <microhttpd.h>

/* Fails unless the setting `listen` is ADDRESS:PORT. */
int address_check(berth_plugin *self, berth_error *err);
/* A socket that listens there, or -1. Logs the address, with the port that it got. */
int address_listen(berth_plugin *self, berth_error *err);
/* Whether a Host header names this server: by number, as localhost, or by one of `names`. */
bool address_is_ours(const char *header, char *const *names);

typedef struct {
    const char *path, *type, *text;
} asset;

const asset *asset_find(const char *path);

typedef struct metrics metrics;

metrics *metrics_new(void);
/* Takes in the host's reply to a request of that topic. */
void metrics_add(metrics *self, berth_topic request, const void *reply);
char *metrics_text(const metrics *self);
void metrics_free(metrics *self);

/* One request. Its connection is suspended exactly while the host owes it a reply, so it outlives that reply. */
typedef struct {
    struct MHD_Connection *connection;
    const struct route *route;
    size_t step;
    metrics *metrics;
    unsigned status; /* 0 until there is an answer */
    const char *type;
    char *body;
} exchange;

/* Either fills in the answer, or suspends the connection and resumes it once that is done. */
void answer_begin(berth_plugin *self, exchange *asked, const char *path);
void answer_refuse(exchange *asked, unsigned status, const char *code, const char *message);
void answer_free(exchange *asked);

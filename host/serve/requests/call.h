/* A request on its way through a handler. A handler fills `reply` and returns 0, or returns 1 if it answers by itself.
 */
#pragma once

#include "host/serve/host.h"

typedef struct {
    host *host;
    channel *from;
    GBytes *tag;
    berth_topic topic;
    void *body, *reply;
    principal who;
} call;

typedef enum {
    ANY_TIME,      /* a plugin's own business */
    ONCE_STARTED,  /* a query */
    BETWEEN_ROUNDS /* a change, or a question about what would happen */
} timing;

/* Among those whose role permits the topic. */
typedef enum { ANYONE, PLUGINS, EXECUTORS } senders;

typedef struct {
    int (*handle)(const call *self, berth_error *err); /* NULL if the topic is no request */
    timing when;
    senders who;
} route;

/* routes.c */
extern const route routes[CODEC_TOPICS];

/* membership.c */
int membership_join(const call *self, berth_error *err);
int membership_load(const call *self, berth_error *err);
int membership_unload(const call *self, berth_error *err);
int membership_swap(const call *self, berth_error *err);
int membership_ready(const call *self, berth_error *err);
int membership_alive(const call *self, berth_error *err);
int membership_fault(const call *self, berth_error *err);
int membership_scale(const call *self, berth_error *err);
int membership_resign(const call *self, berth_error *err);

/* permit.c */
/* Whether the sender's role lets it send the topic at all, */
int permit_topic(const principal *who, berth_topic topic, berth_error *err);
/* and whether it may ask for what the body does. */
int permit_body(const call *self, berth_topic topic, berth_error *err);
/* Says who a request.job.submit is from, or refuses if its commands could not run as that user. */
int permit_submission(const call *self, submitter *from, berth_error *err);
/* The user to whose jobs the sender's view is limited, or NULL if it sees all. */
const char *permit_only_user(const principal *who);

/* key_requests.c */
int keys_list(const call *self, berth_error *err);
int keys_revoke(const call *self, berth_error *err);
int keys_reload(const call *self, berth_error *err);

/* logs.c */
int logs_list(const call *self, berth_error *err);
int logs_read(const call *self, berth_error *err);

/* notices.c */
int notices_publish(const call *self, berth_error *err);

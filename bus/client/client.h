/* A client of the host: requests that wait for their answer. */
#pragma once

#include "bus/client/survey.h"

/* Error codes of the client's own, beside those of reply.error. */
#define CLIENT_NO_HOST "no-host" /* nothing was sent */
#define CLIENT_LOST "lost"       /* the host went away, and may or may not have carried out the request */
#define CLIENT_REWOUND "rewound" /* events that a follower has delivered are no longer in the history */
/* The host's code for a request that it has not carried out, because it does not lead. */
#define CLIENT_NOT_LEADER "not-leader"

/* Twice what it takes to replace a leader that has fallen silent. */
enum { CLIENT_PATIENCE_MS = 15000 };

typedef struct client client;

/* Connects at the first request, and again after the host has been lost. */
client *client_new(const char *state_dir);
void client_free(client *self);
/* Drops the connection, as is needed before a fork. The next request makes another. */
void client_hang_up(client *self);
const char *client_state_dir(const client *self);

/* Talks to the host at `address` instead. TCP needs the client's secret key and the host's public one, in Z85.
 * Each call adds an address. With several, requests go to the one that leads, reads to a follower if none does, and
 * a request that is safe to repeat is sent again after a takeover. */
void client_aim(client *self, const char *address, const char *secret_key, const char *host_key);
bool client_has_several(const client *self);
/* The one that it talks to, or last did. NULL for the host of the state directory. */
const char *client_address(const client *self);
/* How long a request waits for one of several hosts to lead. */
void client_set_patience(client *self, berth_time patience);
berth_time client_patience(const client *self);
/* A new survey of its addresses, which the client must outlive. */
host_survey *client_survey(const client *self);

/* Makes the leader the host that it talks to. If there is none, the next call goes on with the same search. */
int client_find_leader(client *self, berth_time patience, berth_error *err);
/* Of the leader that it found last. */
int64_t client_epoch(const client *self);
/* Whether a later leader than that has shown itself. It does not wait, so call it again and again; client_hang_up ends
 * the asking. */
bool client_leader_is_replaced(client *self);

/* Connects another socket to the host, as the same client. It goes on trying while there is no host. */
int client_connect(const client *self, void *socket, berth_error *err);
/* The same for a SUB socket. `tcp_events` is the address that the host's status gives, or NULL. */
int client_connect_events(const client *self, void *socket, const char *tcp_events, berth_error *err);
/* Whether this is the host's own user or root, on its state directory. Others poll for events. */
bool client_may_subscribe(const client *self);

/* Fails unless a host is listening and, over TCP, lets the client in. */
int client_probe(client *self, berth_error *err);

/* Returns the body of the topic's reply, in the arena. A reply.error becomes the error. */
void *client_request(client *self, berth_topic topic, const void *body, berth_arena *arena, berth_error *err);
/* For a request that is harmless to repeat: if the host is lost, sends it again should the host return within
 * `patience`. If it does not, the code is CLIENT_LOST. */
void *client_insist(client *self, berth_topic topic, const void *body, berth_time patience, berth_arena *arena,
                    berth_error *err);

/* Whether the error is CLIENT_NO_HOST or CLIENT_LOST. */
bool client_host_is_away(const berth_error *err);

/* follower.c */
/* Follows the host's events: each one once and in order, whatever the socket drops and however often the host
 * restarts or is replaced. */

typedef struct follower follower;

/* Follows the topics that start with `prefix`, from the event `from`. The client must outlive the follower. */
follower *follower_new(client *host, const char *prefix, int64_t from, berth_error *err);
void follower_free(follower *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(follower, follower_free)

/* Returns 1 with an event that lasts until the next call, 0 once `timeout` has passed (it may be BERTH_NEVER), or -1.
 * History that is needed and is no longer kept fails with the code "expired", and one that has lost events which the
 * follower had passed with CLIENT_REWOUND. If it has lost only later ones, it returns 0 once, before the time. */
int follower_next(follower *self, berth_time timeout, berth_event *event, berth_error *err);

/* How many event topics start with `prefix`. */
int follower_count_topics(const char *prefix);

/* A client of the host: requests that wait for their answer. */
#pragma once

#include "bus/wire.h"

/* Error codes of the client's own, beside those of reply.error. */
#define CLIENT_NO_HOST "no-host" /* nothing was sent */
#define CLIENT_LOST "lost"       /* the host went away, and may or may not have carried out the request */

typedef struct client client;

/* Connects at the first request, and again after the host has been lost. */
client *client_new(const char *state_dir);
void client_free(client *self);
const char *client_state_dir(const client *self);

/* Fails at once unless a host is listening. */
int client_probe(const client *self, berth_error *err);

/* Returns the body of the topic's reply, in the arena. A reply.error becomes the error. */
void *client_request(client *self, berth_topic topic, const void *body, berth_arena *arena, berth_error *err);
/* For a request that is harmless to repeat: if the host is lost, sends it again should the host return within
 * `patience`. If it does not, the code is CLIENT_LOST. */
void *client_insist(client *self, berth_topic topic, const void *body, berth_time patience, berth_arena *arena,
                    berth_error *err);

/* Whether the error is CLIENT_NO_HOST or CLIENT_LOST. */
bool client_host_is_away(const berth_error *err);

/* One connection to one host. For the files of bus/client. */
#pragma once

#include "bus/wire/wire.h"

/* Where a host listens, and how to get in. */
typedef struct {
    const char *address;
    const char *name;                  /* for errors: the address, or the state directory */
    const char *secret_key, *host_key; /* for TCP */
} endpoint;

/* All NULL while it is closed. */
typedef struct {
    void *context, *socket, *monitor;
    bool is_up; /* over TCP, the handshake is done */
} host_link;

enum { LINK_POLL_ITEMS = 2 };

/* Connects the socket to `address`, with the endpoint's keys if that is TCP. It fails as zmq_connect does. */
int endpoint_connect(const endpoint *self, const char *address, void *socket);
/* The same to the endpoint's own address. */
int endpoint_join(const endpoint *self, void *socket, berth_error *err);
/* Fails unless something listens on a local endpoint. Without `may_wait`, also if that has stopped accepting. */
int endpoint_probe(const endpoint *self, bool may_wait, berth_error *err);

/* With `may_wait` it returns once the link is up. Without, link_check tells later if that has failed. */
int link_open(host_link *self, const endpoint *to, bool may_wait, berth_error *err);
void link_close(host_link *self);
/* Fails if the connection has broken, or could not be made. */
int link_check(host_link *self, const endpoint *to, berth_error *err);
void link_poll_items(const host_link *self, zmq_pollitem_t items[LINK_POLL_ITEMS]);
/* Returns 1 with the answer to `request`, 0 if there is none yet, or -1 if it is a refusal or cannot be read. */
int link_take_reply(host_link *self, berth_topic request, berth_arena *arena, void **body, berth_error *err);

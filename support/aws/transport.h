/* Signed form POSTs to EC2's endpoint, on a plugin's loop. */
#pragma once

#include "support/aws/credentials/credentials.h"

#include <berth/plugin.h>

typedef struct ec2_transport ec2_transport;

typedef struct {
    const char *failure; /* why no whole reply came, or NULL */
    long status;
    const char *body;
    size_t size;
    berth_time retry_after; /* the wait that its headers ask for, or 0 */
} ec2_reply;

typedef void ec2_replied(void *context, const ec2_reply *reply);

/* Reads the endpoint and trust variables. */
ec2_transport *ec2_transport_new(berth_plugin *plugin, const char *region, berth_time timeout, berth_error *err);
/* Drops the requests under way without calling back. */
void ec2_transport_free(ec2_transport *self);
/* `body` must last until the callback. libcurl silently repeats a request whose reused connection dies; `once` takes
 * a new connection, so that every lost reply is reported. */
int ec2_transport_send(ec2_transport *self, const ec2_keys *keys, const char *body, bool once, ec2_replied *replied,
                       void *context, berth_error *err);

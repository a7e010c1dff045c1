/* Signed form POSTs to EC2's endpoint, behind one file descriptor. Times are those of g_get_monotonic_time. */
#pragma once

#include "support/aws/credentials/credentials.h"

typedef struct ec2_transport ec2_transport;

typedef struct {
    const char *failure; /* why no whole reply came, or NULL */
    long status;
    const char *body;
    size_t size;
} ec2_reply;

typedef void ec2_replied(void *context, const ec2_reply *reply);

/* Reads the endpoint and trust variables. `watched` is one more descriptor that makes the transport's readable. */
ec2_transport *ec2_transport_new(const char *region, berth_time timeout, int watched, berth_error *err);
/* Drops the requests under way without calling back. */
void ec2_transport_free(ec2_transport *self);
int ec2_transport_fd(const ec2_transport *self);
/* Makes the descriptor readable from then on, in place of the time last given. BERTH_NEVER cancels. */
void ec2_transport_wake_at(ec2_transport *self, int64_t when);
/* Makes the callbacks. Returns whether the watched descriptor is readable. */
bool ec2_transport_step(ec2_transport *self);
/* `body` must last until the callback. libcurl silently repeats a request whose reused connection dies; `once` takes
 * a new connection, so that every lost reply is reported. */
int ec2_transport_send(ec2_transport *self, const ec2_keys *keys, const char *body, bool once, ec2_replied *replied,
                       void *context, berth_error *err);

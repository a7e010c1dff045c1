/* A link is thrown away as soon as it breaks, so ZeroMQ never delivers a request to a later host unasked, and the next
 * message on a link is always the answer to the last request. */
#include "bus/client/link.h"
#include "bus/client/client.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MONITOR_ADDRESS "inproc://monitor"

static int use_keys(const endpoint *self, void *socket) {
    g_autofree char *public_key = g_strdup(self->secret_key);
    const size_t size = strlen(public_key) + 1;
    wire_keep_alive(socket);
    wire_set(socket, ZMQ_IPV6, strchr(self->address, '[') != NULL);
    return zmq_curve_public(public_key, self->secret_key) ||
           zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, self->host_key, size) ||
           zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, public_key, size) ||
           zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, self->secret_key, size);
}

int endpoint_connect(const endpoint *self, const char *address, void *socket) {
    return (wire_is_tcp(address) && use_keys(self, socket)) || zmq_connect(socket, address) ? -1 : 0;
}

int endpoint_join(const endpoint *self, void *socket, berth_error *err) {
    if (endpoint_connect(self, self->address, socket) == 0) return 0;
    return berth_fail(err, "cannot connect to \"%s\": %s", self->address,
                      errno == EINVAL ? "it is not an address such as tcp://HOST:PORT" : zmq_strerror(errno));
}

/* ZeroMQ would go on trying in silence, so this asks the kernel. */
int endpoint_probe(const endpoint *self, bool may_wait, berth_error *err) {
    struct sockaddr_un peer = {.sun_family = AF_UNIX};
    g_strlcpy(peer.sun_path, self->address + strlen("ipc://"), sizeof peer.sun_path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (may_wait ? 0 : SOCK_NONBLOCK), 0);
    if (probe < 0) return berth_fail(err, "cannot open a socket: %s", g_strerror(errno));
    int cause = connect(probe, (struct sockaddr *)&peer, sizeof peer) == 0 ? 0 : errno;
    close(probe);
    if (cause == ENOENT || cause == ECONNREFUSED)
        return berth_fail_as(err, CLIENT_NO_HOST, "no host is running on %s%s", self->name,
                             may_wait ? " (start one with `berth serve`, or set BERTH_STATE_DIR)" : "");
    if (cause == EAGAIN) return berth_fail_as(err, CLIENT_NO_HOST, "no host answers at %s", self->name);
    if (cause == EACCES)
        return berth_fail_as(err, "denied",
                             "cannot reach the host at %s: %s; only its own user and the members of its bus.group may",
                             peer.sun_path, g_strerror(cause));
    return cause ? berth_fail(err, "cannot reach the host at %s: %s", peer.sun_path, g_strerror(cause)) : 0;
}

/* A host that cannot decrypt the greeting just hangs up, like one that is stopping. */
static int judge(host_link *self, const endpoint *to, uint16_t event, berth_error *err) {
    if (self->is_up) return berth_fail_as(err, CLIENT_NO_HOST, "the host at %s has gone away", to->address);
    switch (event) {
    case ZMQ_EVENT_HANDSHAKE_SUCCEEDED: self->is_up = true; return 0;
    case ZMQ_EVENT_HANDSHAKE_FAILED_AUTH:
        return berth_fail_as(err, "denied",
                             "the host at %s refuses this key: it is not in its keys file, or is revoked", to->address);
    case ZMQ_EVENT_CONNECT_RETRIED: return berth_fail_as(err, CLIENT_NO_HOST, "no host answers at %s", to->address);
    default:
        return berth_fail_as(
            err, CLIENT_NO_HOST,
            "the handshake with %s failed; is that a host's bus.listen, and is --host-key its public key?",
            to->address);
    }
}

int link_check(host_link *self, const endpoint *to, berth_error *err) {
    for (wire_message news; wire_receive(self->monitor, false, &news);) {
        uint16_t event = 0;
        memcpy(&event, zmq_msg_data(&news.name), sizeof event);
        wire_close(&news);
        if (judge(self, to, event, err)) return -1;
    }
    return 0;
}

static int await_handshake(host_link *self, const endpoint *to, berth_error *err) {
    while (!self->is_up) {
        zmq_poll(&(zmq_pollitem_t){.socket = self->monitor, .events = ZMQ_POLLIN}, 1, -1);
        if (link_check(self, to, err)) return -1;
    }
    return 0;
}

int link_open(host_link *self, const endpoint *to, bool may_wait, berth_error *err) {
    const bool is_remote = wire_is_tcp(to->address);
    if (!is_remote && endpoint_probe(to, may_wait, err)) return -1;
    self->context = zmq_ctx_new();
    zmq_ctx_set(self->context, ZMQ_BLOCKY, false);
    self->socket = zmq_socket(self->context, ZMQ_DEALER);
    self->monitor = zmq_socket(self->context, ZMQ_PAIR);
    self->is_up = !is_remote;
    const int events = ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED |
                       (is_remote ? ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH : 0);
    if (zmq_socket_monitor(self->socket, MONITOR_ADDRESS, events) || zmq_connect(self->monitor, MONITOR_ADDRESS))
        berth_fail(err, "cannot monitor a socket: %s", zmq_strerror(errno));
    else if (endpoint_join(to, self->socket, err) == 0 && (!may_wait || await_handshake(self, to, err) == 0))
        return 0;
    link_close(self);
    return -1;
}

void link_close(host_link *self) {
    if (self->socket) zmq_socket_monitor(self->socket, NULL, 0);
    g_clear_pointer(&self->monitor, zmq_close);
    g_clear_pointer(&self->socket, zmq_close);
    g_clear_pointer(&self->context, zmq_ctx_term);
}

void link_poll_items(const host_link *self, zmq_pollitem_t items[LINK_POLL_ITEMS]) {
    items[0] = (zmq_pollitem_t){.socket = self->socket, .events = ZMQ_POLLIN};
    items[1] = (zmq_pollitem_t){.socket = self->monitor, .events = ZMQ_POLLIN};
}

static void *read_reply(wire_message *reply, berth_topic request, berth_arena *arena, berth_error *err) {
    void *body = wire_body(reply, arena, err);
    if (!body) {
        berth_fail(err, "cannot read the host's answer: %s", err->message);
    } else if (reply->topic == BERTH_REPLY_ERROR) {
        const berth_reply_error *refusal = body;
        berth_fail_as(err, refusal->code, "%s", refusal->message);
    } else if (reply->topic != codec_topics[request].reply) {
        berth_fail(err, "the host answered %s with %s", codec_topics[request].name, codec_topics[reply->topic].name);
    } else {
        return body;
    }
    return NULL;
}

int link_take_reply(host_link *self, berth_topic request, berth_arena *arena, void **body, berth_error *err) {
    wire_message reply;
    if (!wire_receive(self->socket, false, &reply)) return 0;
    *body = read_reply(&reply, request, arena, err);
    wire_close(&reply);
    return *body ? 1 : -1;
}

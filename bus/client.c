/* Requests to the host, one at a time.
 * A connection is thrown away as soon as it breaks, so ZeroMQ never delivers a request to a later host unasked, and
 * the next message on a connection is always the answer to the last request. */
#include "bus/client.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MONITOR_ADDRESS "inproc://monitor"

enum { RETRY_MS = 50 };

struct client {
    char *state_dir;
    void *context, *socket, *monitor; /* all NULL while not connected */
};

client *client_new(const char *state_dir) {
    client *self = g_new0(client, 1);
    self->state_dir = g_strdup(state_dir);
    return self;
}

static void hang_up(client *self) {
    if (self->socket) zmq_socket_monitor(self->socket, NULL, 0);
    g_clear_pointer(&self->monitor, zmq_close);
    g_clear_pointer(&self->socket, zmq_close);
    g_clear_pointer(&self->context, zmq_ctx_term);
}

void client_free(client *self) {
    hang_up(self);
    g_free(self->state_dir);
    g_free(self);
}

const char *client_state_dir(const client *self) { return self->state_dir; }

bool client_host_is_away(const berth_error *err) {
    return g_str_equal(err->code, CLIENT_NO_HOST) || g_str_equal(err->code, CLIENT_LOST);
}

/* ZeroMQ would go on trying in silence, so this asks the kernel. */
int client_probe(const client *self, berth_error *err) {
    g_autofree char *address = wire_address(self->state_dir, WIRE_CONTROL_SOCKET, err);
    if (!address) return -1;
    struct sockaddr_un peer = {.sun_family = AF_UNIX};
    g_strlcpy(peer.sun_path, address + strlen("ipc://"), sizeof peer.sun_path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0) return berth_fail(err, "cannot open a socket: %s", g_strerror(errno));
    int cause = connect(probe, (struct sockaddr *)&peer, sizeof peer) == 0 ? 0 : errno;
    close(probe);
    if (cause == ENOENT || cause == ECONNREFUSED)
        return berth_fail_as(err, CLIENT_NO_HOST,
                             "no host is running on %s (start one with `berth serve`, or set BERTH_STATE_DIR)",
                             self->state_dir);
    return cause ? berth_fail(err, "cannot reach the host at %s: %s", peer.sun_path, g_strerror(cause)) : 0;
}

static int dial(client *self, berth_error *err) {
    g_autofree char *address = wire_address(self->state_dir, WIRE_CONTROL_SOCKET, err);
    if (!address || client_probe(self, err)) return -1;
    self->context = zmq_ctx_new();
    zmq_ctx_set(self->context, ZMQ_BLOCKY, false);
    self->socket = zmq_socket(self->context, ZMQ_DEALER);
    self->monitor = zmq_socket(self->context, ZMQ_PAIR);
    if (zmq_socket_monitor(self->socket, MONITOR_ADDRESS, ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED) == 0 &&
        zmq_connect(self->monitor, MONITOR_ADDRESS) == 0 && zmq_connect(self->socket, address) == 0)
        return 0;
    berth_fail(err, "cannot connect to %s: %s", address, zmq_strerror(errno));
    hang_up(self);
    return -1;
}

/* False if the connection breaks first. */
static bool await_reply(client *self, wire_message *reply) {
    zmq_pollitem_t items[] = {{.socket = self->socket, .events = ZMQ_POLLIN},
                              {.socket = self->monitor, .events = ZMQ_POLLIN}};
    while (!wire_receive(self->socket, false, reply)) {
        if (items[1].revents) return false;
        if (zmq_poll(items, G_N_ELEMENTS(items), -1) < 0 && errno != EINTR) return false;
    }
    return true;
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

void *client_request(client *self, berth_topic topic, const void *body, berth_arena *arena, berth_error *err) {
    g_autoptr(GBytes) bytes = wire_encode(topic, body, CODEC_SPARSE);
    if (g_bytes_get_size(bytes) > CODEC_MAX_REQUEST) {
        berth_fail_as(err, "limit", "the request is too large: %zu bytes, and the limit is %d MiB; send it in parts",
                      g_bytes_get_size(bytes), CODEC_MAX_REQUEST >> 20);
        return NULL;
    }
    if (!self->socket && dial(self, err)) return NULL;
    wire_message reply;
    if (!wire_send(self->socket, NULL, topic, bytes, NULL) || !await_reply(self, &reply)) {
        hang_up(self);
        berth_fail_as(err, CLIENT_LOST, "the host went away before it answered, and may have carried out the request");
        return NULL;
    }
    void *answer = read_reply(&reply, topic, arena, err);
    wire_close(&reply);
    return answer;
}

void *client_insist(client *self, berth_topic topic, const void *body, berth_time patience, berth_arena *arena,
                    berth_error *err) {
    void *answer = client_request(self, topic, body, arena, err);
    if (answer || !g_str_equal(err->code, CLIENT_LOST)) return answer;
    const berth_error loss = *err;
    const int64_t deadline = berth_add(g_get_monotonic_time(), berth_multiply(patience, G_TIME_SPAN_MILLISECOND));
    while (g_get_monotonic_time() < deadline) {
        g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND);
        answer = client_request(self, topic, body, arena, err);
        if (answer || !client_host_is_away(err)) return answer;
    }
    *err = loss;
    return NULL;
}

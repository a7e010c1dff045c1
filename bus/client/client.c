/* Requests to the host, one at a time.
 * A connection is thrown away as soon as it breaks, so ZeroMQ never delivers a request to a later host unasked, and
 * the next message on a connection is always the answer to the last request. */
#include "bus/client/client.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define MONITOR_ADDRESS "inproc://monitor"

enum { RETRY_MS = 50 };

struct client {
    char *state_dir;
    char *address, *secret_key, *host_key; /* NULL for the host of the state directory */
    void *context, *socket, *monitor;      /* all NULL while not connected */
};

client *client_new(const char *state_dir) {
    client *self = g_new0(client, 1);
    self->state_dir = g_strdup(state_dir);
    return self;
}

void client_hang_up(client *self) {
    if (self->socket) zmq_socket_monitor(self->socket, NULL, 0);
    g_clear_pointer(&self->monitor, zmq_close);
    g_clear_pointer(&self->socket, zmq_close);
    g_clear_pointer(&self->context, zmq_ctx_term);
}

void client_free(client *self) {
    client_hang_up(self);
    g_free(self->state_dir);
    g_free(self->address);
    g_free(self->secret_key);
    g_free(self->host_key);
    g_free(self);
}

const char *client_state_dir(const client *self) { return self->state_dir; }

bool client_host_is_away(const berth_error *err) {
    return g_str_equal(err->code, CLIENT_NO_HOST) || g_str_equal(err->code, CLIENT_LOST);
}

void client_aim(client *self, const char *address, const char *secret_key, const char *host_key) {
    self->address = g_strdup(address);
    self->secret_key = g_strdup(secret_key);
    self->host_key = g_strdup(host_key);
}

static bool is_remote(const client *self) { return self->address && wire_is_tcp(self->address); }

static char *address_of(const client *self, berth_error *err) {
    return self->address ? g_strdup(self->address) : wire_address(self->state_dir, WIRE_CONTROL_SOCKET, err);
}

bool client_may_subscribe(const client *self) {
    g_autofree char *path = g_build_filename(self->state_dir, WIRE_EVENTS_SOCKET, NULL);
    struct stat socket;
    return !self->address && (geteuid() == 0 || (stat(path, &socket) == 0 && socket.st_uid == geteuid()));
}

static int use_keys(const client *self, void *socket) {
    g_autofree char *public_key = g_strdup(self->secret_key);
    const size_t size = strlen(public_key) + 1;
    wire_keep_alive(socket);
    wire_set(socket, ZMQ_IPV6, strchr(self->address, '[') != NULL);
    return zmq_curve_public(public_key, self->secret_key) ||
           zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, self->host_key, size) ||
           zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, public_key, size) ||
           zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, self->secret_key, size);
}

int client_connect(const client *self, void *socket, berth_error *err) {
    g_autofree char *address = address_of(self, err);
    if (!address) return -1;
    if ((is_remote(self) && use_keys(self, socket)) || zmq_connect(socket, address))
        return berth_fail(err, "cannot connect to \"%s\": %s", address,
                          errno == EINVAL ? "it is not an address such as tcp://HOST:PORT" : zmq_strerror(errno));
    return 0;
}

int client_connect_events(const client *self, void *socket, const char *tcp_events, berth_error *err) {
    if (is_remote(self) ? !tcp_events : !client_may_subscribe(self))
        return berth_fail_as(err, "denied",
                             "only the host's own user and root can subscribe, or a key through bus.events");
    /* The host knows its port, but not by what name it is reached. */
    g_autofree char *address = is_remote(self)
                                   ? g_strdup_printf("%.*s%s", (int)(strrchr(self->address, ':') - self->address),
                                                     self->address, strrchr(tcp_events, ':'))
                                   : wire_address(self->state_dir, WIRE_EVENTS_SOCKET, err);
    if (!address) return -1;
    if ((is_remote(self) && use_keys(self, socket)) || zmq_connect(socket, address))
        return berth_fail(err, "cannot subscribe to %s: %s", address, zmq_strerror(errno));
    return 0;
}

/* ZeroMQ would go on trying in silence, so this asks the kernel. */
static int probe_locally(const client *self, berth_error *err) {
    g_autofree char *address = address_of(self, err);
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
                             self->address ? self->address : self->state_dir);
    if (cause == EACCES)
        return berth_fail_as(err, "denied",
                             "cannot reach the host at %s: %s; only its own user and the members of its bus.group may",
                             peer.sun_path, g_strerror(cause));
    return cause ? berth_fail(err, "cannot reach the host at %s: %s", peer.sun_path, g_strerror(cause)) : 0;
}

static uint16_t await_monitor(const client *self) {
    wire_message news;
    while (!wire_receive(self->monitor, false, &news))
        zmq_poll(&(zmq_pollitem_t){.socket = self->monitor, .events = ZMQ_POLLIN}, 1, -1);
    uint16_t event = 0;
    memcpy(&event, zmq_msg_data(&news.name), sizeof event);
    wire_close(&news);
    return event;
}

/* A host that cannot decrypt the greeting just hangs up, like one that is stopping. */
static int await_handshake(const client *self, berth_error *err) {
    switch (await_monitor(self)) {
    case ZMQ_EVENT_HANDSHAKE_SUCCEEDED: return 0;
    case ZMQ_EVENT_HANDSHAKE_FAILED_AUTH:
        return berth_fail_as(
            err, "denied", "the host at %s refuses this key: it is not in its keys file, or is revoked", self->address);
    case ZMQ_EVENT_CONNECT_RETRIED: return berth_fail_as(err, CLIENT_NO_HOST, "no host answers at %s", self->address);
    default:
        return berth_fail_as(
            err, CLIENT_NO_HOST,
            "the handshake with %s failed; is that a host's bus.listen, and is --host-key its public key?",
            self->address);
    }
}

static int dial(client *self, berth_error *err) {
    if (!is_remote(self) && probe_locally(self, err)) return -1;
    self->context = zmq_ctx_new();
    zmq_ctx_set(self->context, ZMQ_BLOCKY, false);
    self->socket = zmq_socket(self->context, ZMQ_DEALER);
    self->monitor = zmq_socket(self->context, ZMQ_PAIR);
    const int events = ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED |
                       (is_remote(self) ? ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH : 0);
    if (zmq_socket_monitor(self->socket, MONITOR_ADDRESS, events) || zmq_connect(self->monitor, MONITOR_ADDRESS))
        berth_fail(err, "cannot monitor a socket: %s", zmq_strerror(errno));
    else if (client_connect(self, self->socket, err) == 0 && (!is_remote(self) || await_handshake(self, err) == 0))
        return 0;
    client_hang_up(self);
    return -1;
}

int client_probe(client *self, berth_error *err) {
    if (!is_remote(self)) return probe_locally(self, err);
    client_hang_up(self);
    const int result = dial(self, err);
    client_hang_up(self);
    return result;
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
        client_hang_up(self);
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

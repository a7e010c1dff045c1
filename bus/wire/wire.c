/* Frames on a ZeroMQ socket. Nothing here waits. */
#include "bus/wire/wire.h"

#include <sys/un.h>

char *wire_address(const char *state_dir, const char *socket, berth_error *err) {
    g_autofree char *path = g_build_filename(state_dir, socket, NULL);
    size_t longest = sizeof((struct sockaddr_un *)NULL)->sun_path - 1;
    if (strlen(path) <= longest) return g_strconcat("ipc://", path, NULL);
    berth_fail(err, "%s: a socket's path may have at most %zu bytes; set BERTH_STATE_DIR to a shorter one", path,
               longest);
    return NULL;
}

void wire_set(void *socket, int option, int value) { zmq_setsockopt(socket, option, &value, sizeof value); }

void wire_keep_alive(void *socket) {
    enum { IDLE_S = 2, GIVE_UP_MS = 10000 };
    wire_set(socket, ZMQ_TCP_KEEPALIVE, 1);
    wire_set(socket, ZMQ_TCP_KEEPALIVE_IDLE, IDLE_S);
    wire_set(socket, ZMQ_TCP_KEEPALIVE_INTVL, 1);
    wire_set(socket, ZMQ_TCP_MAXRT, GIVE_UP_MS);
    wire_set(socket, ZMQ_CONNECT_TIMEOUT, GIVE_UP_MS);
}

bool wire_receive(void *socket, bool routed, wire_message *message) {
    zmq_msg_t *frames[] = {&message->route, &message->name, &message->body, &message->tag}, surplus;
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) zmq_msg_init(frames[i]);
    size_t next = !routed;
    zmq_msg_t *frame = frames[next++];
    if (zmq_msg_recv(frame, socket, ZMQ_DONTWAIT) < 0) return false;
    zmq_msg_init(&surplus);
    while (zmq_msg_more(frame)) {
        frame = next < G_N_ELEMENTS(frames) ? frames[next] : &surplus;
        next++;
        /* The frames of a message arrive together, so only a signal can interrupt this. */
        while (zmq_msg_recv(frame, socket, 0) < 0 && errno == EINTR) {
        }
    }
    zmq_msg_close(&surplus);
    message->frames = (int)next - 1;
    message->topic = codec_find_topic(zmq_msg_data(&message->name), zmq_msg_size(&message->name));
    return true;
}

static int option_of(void *socket, int option, int otherwise) {
    if (socket) zmq_getsockopt(socket, option, &otherwise, &(size_t){sizeof otherwise});
    return otherwise;
}

int wire_fd(void *socket) { return option_of(socket, ZMQ_FD, -1); }

berth_time wire_patience(void *socket) { return option_of(socket, ZMQ_EVENTS, 0) & ZMQ_POLLIN ? 0 : BERTH_NEVER; }

void wire_close(wire_message *message) {
    zmq_msg_close(&message->route);
    zmq_msg_close(&message->name);
    zmq_msg_close(&message->body);
    zmq_msg_close(&message->tag);
}

void *wire_body(wire_message *message, berth_arena *arena, berth_error *err) {
    if (message->frames < 2 || message->frames > 3) {
        berth_fail(err, "a message has a topic, a body and at most a tag, but this one has %d frame%s", message->frames,
                   message->frames == 1 ? "" : "s");
        return NULL;
    }
    if (!message->topic) {
        berth_fail(err, "unknown topic \"%.*s\"", (int)MIN(80, zmq_msg_size(&message->name)),
                   (const char *)zmq_msg_data(&message->name));
        return NULL;
    }
    const codec_topic *topic = &codec_topics[message->topic];
    void *body = (topic->reply ? codec_decode_request : codec_decode)(arena, topic->type, zmq_msg_data(&message->body),
                                                                      zmq_msg_size(&message->body), err);
    if (!body) berth_fail(err, "%s: %s", topic->name, err->message);
    return body;
}

static void release(G_GNUC_UNUSED void *data, void *bytes) { g_bytes_unref(bytes); }

static bool send_frame(void *socket, const void *data, size_t size, GBytes *owner, bool more) {
    zmq_msg_t frame;
    if (owner) {
        zmq_msg_init_data(&frame, (void *)data, size, release, g_bytes_ref(owner));
    } else {
        zmq_msg_init_size(&frame, size);
        if (size) memcpy(zmq_msg_data(&frame), data, size);
    }
    int sent = 0;
    while ((sent = zmq_msg_send(&frame, socket, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0))) < 0 && errno == EINTR) {
    }
    if (sent < 0) zmq_msg_close(&frame);
    return sent >= 0;
}

static bool send_bytes(void *socket, GBytes *bytes, bool more) {
    return send_frame(socket, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), bytes, more);
}

bool wire_send(void *socket, GBytes *route, berth_topic topic, GBytes *body, GBytes *tag) {
    return (!route || send_frame(socket, g_bytes_get_data(route, NULL), g_bytes_get_size(route), NULL, true)) &&
           send_frame(socket, codec_topics[topic].name, codec_topics[topic].length, NULL, true) &&
           send_bytes(socket, body, tag) && (!tag || send_bytes(socket, tag, false));
}

bool wire_send_named(void *socket, GBytes *topic, GBytes *body) {
    return send_bytes(socket, topic, true) && send_bytes(socket, body, false);
}

GBytes *wire_encode(berth_topic topic, const void *body, codec_style style) {
    GString *bytes = g_string_sized_new(255);
    codec_encode(bytes, codec_topics[topic].type, body, style);
    return g_string_free_to_bytes(bytes);
}

/* The framing of the bus: a topic, a MessagePack body and, on requests and replies, a tag that the host echoes. */
#pragma once

#include "schemas/codec/codec.h"

#include <zmq.h>

/* Files in the state directory. */
#define WIRE_CONTROL_SOCKET "control.sock"
#define WIRE_EVENTS_SOCKET "events.sock"

enum { WIRE_HEARTBEAT_MS = 1000 };

typedef struct {
    zmq_msg_t route; /* the sender, on a ROUTER socket */
    zmq_msg_t name, body, tag;
    berth_topic topic; /* BERTH_NO_TOPIC if the name is unknown */
    int frames;        /* how many came after the route */
} wire_message;

/* The "ipc://" address of a socket in the state directory, for g_free. Fails if the path is too long for one. */
char *wire_address(const char *state_dir, const char *socket, berth_error *err);

static inline bool wire_is_tcp(const char *address) { return g_str_has_prefix(address, "tcp://"); }
/* Makes the socket's later TCP connections end when the other machine has been out of reach for ten seconds. */
void wire_keep_alive(void *socket);
void wire_set(void *socket, int option, int value);

/* Takes the next message without waiting. If true, wire_close must follow. */
bool wire_receive(void *socket, bool routed, wire_message *message);
void wire_close(wire_message *message);
/* The `fd` and the `patience` of a loop_task that waits for a message on the socket, which may be NULL. ZeroMQ signals
 * only changes on its descriptor, so both are needed. */
int wire_fd(void *socket);
berth_time wire_patience(void *socket);
/* The body as the topic's struct. Fails on an unknown topic, a wrong number of frames or a body that does not decode.
 */
void *wire_body(wire_message *message, berth_arena *arena, berth_error *err);

/* Sends without waiting; false if the peer is gone or its queue is full. `route` and `tag` may be NULL. It keeps
 * a reference to the body for as long as the message is queued. */
bool wire_send(void *socket, GBytes *route, berth_topic topic, GBytes *body, GBytes *tag);
/* The same under a topic that has no schema. */
bool wire_send_named(void *socket, GBytes *topic, GBytes *body);
GBytes *wire_encode(berth_topic topic, const void *body, codec_style style);

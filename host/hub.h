/* The host's sockets, and who is on them. Nothing here waits for a peer, and nothing but a decision plugin is told of
 * an event before it is on disk. */
#pragma once

#include "bus/runtime.h"
#include "model/state.h"

/* A way to reach a client or a plugin. Counted by reference. */
typedef struct {
    void *socket;
    GBytes *route;       /* on the ROUTER; NULL for a plugin on the host's loop, which has a socket to itself */
    berth_plugin *local; /* that plugin */
    size_t unread;       /* messages that it has yet to take, */
    size_t taken;        /* and that have been taken from it */
} channel;

/* A plugin that has joined. */
typedef struct {
    channel *channel;
    char *name;
    berth_plugin_kind kind;
    int64_t pid;
    bool handles[CODEC_TOPICS];
    bool has_replica, ready;
    bool standby;                    /* it takes no part in rounds yet */
    int64_t seq;                     /* of the last state that it has been sent, or is about to be */
    bool answers;                    /* it has answered a heartbeat */
    int64_t asked_seq, answered_seq; /* of the last heartbeat, and of the last answer */
    gint64 asked_at, latency;        /* in microseconds: when it was sent the first that it has yet to answer, or 0 */
    berth_time silence;
} peer;

typedef struct {
    void *context, *router, *events;
    GPtrArray *local; /* channels of the plugins on the loop */
    GPtrArray *peers;
    GQueue outbox; /* what waits for the disk, in order */
    int64_t seq, durable;
    GHashTable *subscriptions;
    bool wanted[CODEC_TOPICS]; /* whether anyone subscribes to each; at BERTH_NO_TOPIC, to any */
    GPtrArray *snapshot;       /* of the state at `seq`, if one has been made */
    berth_arena *scratch;
} hub;

#define HUB_INPROC "inproc://hub"

/* hub.c */
/* With a directory, it also listens on the sockets there. */
hub *hub_new(const char *socket_dir, int64_t seq, berth_error *err);
void hub_free(hub *self);
channel *channel_ref(channel *self);
void channel_unref(void *self);
/* A socket for a plugin of this process to talk on, connected to `address`. */
void *hub_dial(void *context, const char *address);
/* Runs a plugin on the host's loop. */
channel *hub_add_local(hub *self, const berth_plugin_descriptor *descriptor, const berth_time *clock);
/* Stops and frees it. What is still addressed to its channel is then discarded. Not for use under host_pump. */
void hub_remove_local(hub *self, channel *local);
peer *hub_peer(const hub *self, const channel *from);
/* Adds the peer, or renews it, and sends it the welcome and the state. */
void hub_join(hub *self, channel *from, const berth_request_plugin_join *request, const berth_reply_welcome *welcome,
              GBytes *tag, const berth_state *state);
void hub_drop_process(hub *self, int64_t pid);
/* Whether a decision plugin that handles the topic is ready. */
bool hub_serves(const hub *self, berth_topic topic);
/* To every ready plugin that handles the topic, or only to those that take no part in deciding. */
void hub_forward(hub *self, berth_topic topic, GBytes *body, bool to_deciders);
/* Sends at once. A peer that has gone is dropped; one that is behind finds the gap itself. */
void hub_send(hub *self, channel *to, berth_topic topic, GBytes *body, GBytes *tag);

/* outbox.c */
/* Each of these is sent once everything committed so far is durable. */
void hub_reply(hub *self, channel *to, berth_topic topic, GBytes *body, GBytes *tag);
void hub_heartbeat(hub *self, const berth_state *state);
/* Takes a committed batch, which decision plugins get at once. */
void hub_commit(hub *self, GBytes *batch, int64_t seq);
/* Sends what was waiting for the events up to `durable`. */
void hub_release(hub *self, int64_t durable);
void outbox_clear(hub *self);

/* publisher.c */
/* Notes who subscribes to what. True if someone has just subscribed. */
bool publisher_listen(hub *self);
void publisher_send(hub *self, GBytes *batch);

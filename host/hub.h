/* The host's sockets, and who is on them. Nothing here waits for a peer, and nothing but a decision plugin is told of
 * an event before it is on disk. */
#pragma once

#include "host/peers.h"

struct hub {
    void *context, *router, *events;
    GPtrArray *local; /* channels of the plugins on the loop */
    GPtrArray *peers;
    GQueue outbox; /* what waits for the disk, in order */
    int64_t seq, durable;
    GHashTable *subscriptions;
    bool wanted[CODEC_TOPICS]; /* whether anyone subscribes to each; at BERTH_NO_TOPIC, to any */
    GPtrArray *snapshot;       /* of the state at `seq`, if one has been made */
    berth_arena *scratch;
};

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

/* outbox.c */
/* Each of these is sent once everything committed so far is durable. */
void hub_reply(hub *self, channel *to, berth_topic topic, GBytes *body, GBytes *tag);
void hub_notify(hub *self, const char *topic, GBytes *notice);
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
void publisher_notify(hub *self, GBytes *topic, GBytes *notice);

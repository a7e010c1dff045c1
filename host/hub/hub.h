/* The host's sockets, and who is on them. Nothing here waits for a peer, and nothing but a decision plugin is told of
 * an event before it is on disk. */
#pragma once

#include "base/loop.h"
#include "host/hub/backlog.h"
#include "host/hub/excerpts.h"
#include "host/hub/latency.h"
#include "host/hub/peers.h"
#include "host/hub/snapshot_stream.h"

#include <stdatomic.h>

/* Messages queued for one receiver. Past this they are dropped, and it catches up from the gap. */
enum { HUB_HIGH_WATER = 200000 };
/* The same in bytes. */
enum {
    HUB_CLIENT_BYTES = 32 << 20,
    HUB_CROWDED_BYTES = 256 << 20,      /* once all receivers of the ROUTER have this much, */
    HUB_CROWDED_CLIENT_BYTES = 1 << 20, /* a client may have only this */
    HUB_PLUGIN_BYTES = 256 << 20,       /* beside its snapshot */
    HUB_SUBSCRIBERS_BYTES = 128 << 20,  /* for all together, which share their messages */
};

typedef enum { OUTLET_LOCAL, OUTLET_TCP, OUTLETS } outlet_id;

/* A socket that publishes events. All is NULL while it is closed. */
typedef struct {
    hub *hub;
    void *socket;
    GHashTable *subscriptions;
    GHashTable *connections; /* the descriptors that subscriptions have come by, of which some are closed by now */
    GSource *source;
} outlet;

/* A message of a round. */
typedef struct {
    int64_t number;
    berth_stamp round; /* the try that was open */
    gint64 at;         /* by the monotonic clock, in microseconds */
    berth_topic topic;
    GBytes *body;
} transcript_entry;

typedef struct {
    GQueue entries; /* the oldest first */
    gsize bytes;
    int64_t count;
} transcript;

struct hub {
    void *context, *router;
    GMainContext *loop;
    GSource *catching_up;
    berth_state *state; /* the ledger's */
    bool has_disk;      /* without one, all is as durable as it will be as soon as it is applied */
    outlet outlets[OUTLETS];
    bool is_mute;     /* it sends no heartbeat, which would tell subscribers that it leads */
    GPtrArray *local; /* channels of the plugins on the loop */
    GPtrArray *peers;
    GHashTable *backlogs; /* by route */
    backlog *routed, *published;
    gsize cut_at;  /* how much may be published and unread before subscribers are cut off */
    GQueue outbox; /* what waits for the disk, in order */
    int64_t seq, durable;
    bool wanted[CODEC_TOPICS]; /* whether anyone subscribes to each; at BERTH_NO_TOPIC, to any event */
    snapshot_stream *snapshot; /* that plugins which have joined are being sent, or NULL */
    excerpts excerpts;
    transcript transcript;
    latency latencies[LATENCY_STAGES];
    /* Told of each peer that joins, and of each that leaves, which then has a `farewell`. May be unset. */
    void (*on_peer)(void *context, const peer *who);
    void *on_peer_context;
    /* The plugin on the loop that is being called, or NULL, and a count of such calls. Both are for another thread. */
    const char *_Atomic calling;
    _Atomic unsigned calls;
    berth_arena *scratch;
};

#define HUB_INPROC "inproc://hub"

/* hub.c */
/* It listens only inside the process, and can be made to listen outside if it `has_listeners`. */
hub *hub_new(GMainContext *loop, berth_state *state, bool has_listeners, bool has_disk);
void hub_free(hub *self);
channel *channel_ref(channel *self);
void channel_unref(void *self);
void *hub_socket(void *context, int type, int high_water);
/* A socket for a plugin of this process to talk on, connected to `address`. */
void *hub_dial(void *context, const char *address);
/* Runs a plugin on the host's loop, with the ledger's own state if it `borrows` and otherwise with a copy. */
channel *hub_add_local(hub *self, const berth_plugin_descriptor *descriptor, const berth_time *clock, bool borrows);
/* Takes each event as soon as the ledger has applied it, for the plugins that borrow and for the excerpts. */
void hub_hear(void *context, const berth_event *event);
/* Brackets a call into a plugin on the loop; NULL ends it. */
static inline void hub_note_call(hub *self, const channel *local) {
    atomic_store_explicit(&self->calling, local ? local->name : NULL, memory_order_relaxed);
    atomic_store_explicit(&self->calls, atomic_load_explicit(&self->calls, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}
/* Stops and frees it. What is still addressed to its channel is then discarded. Not for use under host_pump. */
void hub_remove_local(hub *self, channel *local);

/* outbox.c */
/* Each of these is sent once everything committed so far is durable. */
void hub_reply(hub *self, channel *to, berth_topic topic, GBytes *body, GBytes *tag);
void hub_notify(hub *self, const char *topic, GBytes *notice);
void hub_heartbeat(hub *self);
/* Takes a committed batch, which decision plugins get at once. */
void hub_commit(hub *self, GBytes *batch, int64_t seq);
/* Sends what was waiting for the events up to `durable`. */
void hub_release(hub *self, int64_t durable);
/* Sends a refusal in place of each answer to a client that waits for events beyond `durable`. */
void hub_refuse_waiting(hub *self, int64_t durable, const berth_reply_error *refusal);
void outbox_clear(hub *self);

/* transcript.c */
/* Takes a message of the round that is open, which its stage gets by another way. */
void hub_share(hub *self, const berth_stamp *round, berth_topic topic, GBytes *body);
/* The first entry of that try, or NULL. */
const GList *transcript_find(const transcript *self, const berth_stamp *round);
/* NULL if it does not decode. */
void *transcript_read(const transcript_entry *entry, berth_arena *arena);
void transcript_clear(transcript *self);

/* catch_up.c */
/* Sends the plugins that have joined what can be sent of a snapshot now, and starts the next if one is wanted. It may
 * drop peers. The state must be between two batches. */
void catch_up_tend(hub *bus);
extern const loop_task catch_up_task;

/* publisher.c */
/* Returns the outlet's new socket, which is not yet bound. */
void *publisher_open(hub *self, outlet_id id);
void publisher_close(hub *self, outlet_id id);
void publisher_announce(hub *self, berth_topic topic, GBytes *body);
void publisher_send(hub *self, GBytes *batch);
/* At once, and marked as not durable. */
void publisher_send_undurable(hub *self, const transcript_entry *message);
void publisher_notify(hub *self, GBytes *topic, GBytes *notice);

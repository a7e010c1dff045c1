/* The plugins that have joined the bus. */
#pragma once

#include "host/hub/channel.h"
#include "model/core/core.h"

typedef struct hub hub;

typedef enum { PEER_KEEPS_NO_STATE, PEER_AWAITS_SNAPSHOT, PEER_GETS_SNAPSHOT, PEER_FOLLOWS } peer_footing;

/* Beside the stage that is configured, a fallback stands in for it while it is down, and a shadow is only compared. */
typedef enum { PEER_SERVES, PEER_STANDS_IN, PEER_SHADOWS } peer_part;

/* A plugin that has joined. */
typedef struct {
    hub *hub;
    peer_part part;
    const char *farewell; /* why it leaves, if that is known */
    bool is_renewed;      /* it does not leave, but joins afresh */
    channel *channel;
    berth_arena *arena;                    /* holds the next */
    const berth_request_plugin_join *said; /* what it joined with */
    const char *post;                      /* the name that the host knows it by, which a swap keeps; interned */
    bool handles[CODEC_TOPICS];
    peer_footing footing;
    snapshot_scope scope; /* of its copy of the state */
    bool ready;
    bool standby;                    /* it takes no part in rounds yet, or does not hold its post */
    int64_t seq;                     /* of its snapshot, or of when it joined */
    bool answers;                    /* it has answered a heartbeat */
    int64_t asked_seq, answered_seq; /* of the last heartbeat, and of the last answer */
    gint64 asked_at, latency;        /* in microseconds: when it was sent the first that it has yet to answer, or 0 */
    berth_time silence;
    int64_t asked;              /* messages of rounds that it has been sent to decide on */
    int64_t unanswered, spared; /* of a shadow: tries that it is behind, and that it was spared for that, */
    bool is_spared;             /* as it is the one that is open */
    berth_time answered_at;     /* on the steady clock */
    GQueue bundle; /* batches that follow its snapshot, or go with its next message, or once rounds pause */
} peer;

/* Whether it has been sent its whole snapshot, if it takes one. */
static inline bool peer_has_caught_up(const peer *self) {
    return self->footing == PEER_KEEPS_NO_STATE || self->footing == PEER_FOLLOWS;
}

/* Whether it can be asked this question of a round now. */
static inline bool peer_decides(const peer *self, berth_topic topic) {
    return self->ready && peer_has_caught_up(self) && !self->standby && self->said->kind == BERTH_PLUGIN_KIND_DECIDES &&
           self->handles[topic];
}

/* The topic that keeps its copy of the state up. */
static inline berth_topic peer_feed(const peer *self) {
    return self->scope == SNAPSHOT_ADMITTED_JOBS ? BERTH_STATE_EXCERPT : BERTH_STATE_BATCH;
}

void peer_free(void *data);
peer *hub_peer(const hub *self, const channel *from);
/* Adds the peer, or renews it, and sends it the welcome. The state follows, now or from catch_up_tend. */
void hub_join(hub *self, channel *from, const char *post, peer_part part, const berth_request_plugin_join *request,
              const berth_reply_welcome *welcome, GBytes *tag);
/* Takes NULL too. */
void hub_drop(hub *self, peer *gone, const char *cause);
void hub_drop_process(hub *self, int64_t pid, const char *cause);
/* A topic of rounds that no ready plugin decides on, or BERTH_NO_TOPIC. */
berth_topic hub_missing_stage(const hub *self);
/* Sends at once, except a batch for a deciding process, which joins its bundle. A peer that has gone is dropped; one
 * that is behind finds the gap itself. */
void hub_send(hub *self, channel *to, berth_topic topic, GBytes *body, GBytes *tag);
/* Sends a part of its snapshot and, after the last, the batches of the meantime. It may drop the peer. */
void hub_send_part(hub *self, peer *to, GBytes *part, bool is_last);
/* Sends the batches that were kept for the next message to each deciding process. */
void hub_send_bundles(hub *self);
/* Whether a client has so much unread that it should be sent no more than a refusal. */
bool hub_is_clogged(const hub *self, const channel *client);
/* Forgets the backlogs that are empty. */
void hub_sweep(hub *self);

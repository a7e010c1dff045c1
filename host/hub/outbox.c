/* Durable before visible: whatever could reveal an event waits here, in order, until that event is on disk. */
#include "host/hub/hub.h"

typedef struct {
    int64_t seq;
    channel *to; /* NULL for a batch, an excerpt, a heartbeat or a notice, which go to everyone */
    berth_topic topic;
    GBytes *body, *tag; /* the tag of a notice is its own topic */
} letter;

static void letter_free(void *data) {
    letter *self = data;
    if (self->to) channel_unref(self->to);
    g_bytes_unref(self->body);
    g_bytes_unref(self->tag);
    g_free(self);
}

void outbox_clear(hub *self) { g_queue_clear_full(&self->outbox, letter_free); }

static bool is_for(const letter *news, const peer *reader) {
    if (news->topic == BERTH_HEARTBEAT) return reader->ready && peer_has_caught_up(reader) && news->seq >= reader->seq;
    /* A snapshot that begins after this was written includes it. */
    return news->topic == peer_feed(reader) && news->seq > reader->seq &&
           (reader->footing == PEER_GETS_SNAPSHOT || reader->footing == PEER_FOLLOWS);
}

static void broadcast(hub *self, const letter *news, bool to_deciders) {
    /* Backwards, since sending drops a peer that has gone. */
    for (guint i = self->peers->len; i-- > 0;) {
        peer *each = self->peers->pdata[i];
        if ((each->said->kind == BERTH_PLUGIN_KIND_DECIDES) != to_deciders || !is_for(news, each)) continue;
        if (news->topic == BERTH_HEARTBEAT) {
            each->asked_seq = news->seq;
            if (!each->asked_at) each->asked_at = g_get_monotonic_time();
        }
        hub_send(self, each->channel, news->topic, news->body, NULL);
    }
}

static void deliver(hub *self, const letter *news) {
    if (news->to) {
        hub_send(self, news->to, news->topic, news->body, news->tag);
        return;
    }
    if (news->topic == BERTH_NOTICE) {
        publisher_notify(self, news->tag, news->body);
        return;
    }
    broadcast(self, news, false);
    if (news->topic == BERTH_STATE_BATCH)
        publisher_send(self, news->body);
    else if (news->topic == BERTH_HEARTBEAT)
        publisher_announce(self, news->topic, news->body);
}

static void post(hub *self, channel *to, berth_topic topic, GBytes *body, GBytes *tag) {
    letter news = {self->seq, to, topic, body, tag};
    if (!to && topic != BERTH_NOTICE) broadcast(self, &news, true);
    if (self->seq <= self->durable && !self->outbox.length) {
        deliver(self, &news);
        return;
    }
    news = (letter){self->seq, to ? channel_ref(to) : NULL, topic, g_bytes_ref(body), tag ? g_bytes_ref(tag) : NULL};
    g_queue_push_tail(&self->outbox, g_memdup2(&news, sizeof news));
}

void hub_reply(hub *self, channel *to, berth_topic topic, GBytes *body, GBytes *tag) {
    post(self, to, topic, body, tag);
}

void hub_notify(hub *self, const char *topic, GBytes *notice) {
    g_autoptr(GBytes) name = g_bytes_new(topic, strlen(topic));
    post(self, NULL, BERTH_NOTICE, notice, name);
}

static void post_excerpt(hub *self, bool even_empty) {
    g_autoptr(GBytes) excerpt = excerpts_cut(&self->excerpts, self->seq, even_empty);
    if (excerpt) post(self, NULL, BERTH_STATE_EXCERPT, excerpt, NULL);
}

void hub_commit(hub *self, GBytes *batch, int64_t seq) {
    self->seq = seq;
    post_excerpt(self, false);
    post(self, NULL, BERTH_STATE_BATCH, batch, NULL);
}

void hub_heartbeat(hub *self) {
    if (self->is_mute) return;
    const berth_state *state = self->state;
    berth_heartbeat beat = {state->epoch, state->seq, state_prev(state, self->scratch)};
    g_autoptr(GBytes) body = wire_encode(BERTH_HEARTBEAT, &beat, CODEC_FULL);
    berth_arena_clear(self->scratch);
    hub_sweep(self);
    post_excerpt(self, true); /* so that every plugin can tell a loss by the heartbeat's seq */
    post(self, NULL, BERTH_HEARTBEAT, body, NULL);
}

void hub_release(hub *self, int64_t durable) {
    self->durable = durable;
    for (letter *news = NULL; (news = g_queue_peek_head(&self->outbox)) && news->seq <= durable;) {
        deliver(self, news);
        letter_free(g_queue_pop_head(&self->outbox));
    }
}

void hub_refuse_waiting(hub *self, int64_t durable, const berth_reply_error *refusal) {
    g_autoptr(GBytes) body = wire_encode(BERTH_REPLY_ERROR, refusal, CODEC_FULL);
    for (const GList *each = self->outbox.head; each; each = each->next) {
        const letter *news = each->data;
        if (!news->to || hub_peer(self, news->to)) continue;
        if (news->seq <= durable)
            deliver(self, news);
        else
            hub_send(self, news->to, BERTH_REPLY_ERROR, body, news->tag);
    }
}

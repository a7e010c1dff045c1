/* Passes each message of a round to all who listen without taking part, and keeps the latest as they came. */
#include "host/hub/hub.h"

enum {
    MOST_ENTRIES = 4096,
    MOST_BYTES = 4 << 20,  /* beside those of the last try */
    MOST_UNANSWERED = 256, /* tries, by a shadow */
};

static void forget_oldest(transcript *self) {
    g_autofree transcript_entry *oldest = g_queue_pop_head(&self->entries);
    self->bytes -= g_bytes_get_size(oldest->body);
    g_bytes_unref(oldest->body);
}

void transcript_clear(transcript *self) {
    while (self->entries.length) forget_oldest(self);
}

static void write_down(transcript *self, const berth_stamp *round, berth_topic topic, GBytes *body) {
    const transcript_entry fresh = {++self->count, *round, g_get_monotonic_time(), topic, g_bytes_ref(body)};
    g_queue_push_tail(&self->entries, g_memdup2(&fresh, sizeof fresh));
    self->bytes += g_bytes_get_size(body);
    while ((self->entries.length > MOST_ENTRIES || self->bytes > MOST_BYTES) &&
           !berth_same_round(&((const transcript_entry *)self->entries.head->data)->round, round))
        forget_oldest(self);
}

void *transcript_read(const transcript_entry *entry, berth_arena *arena) {
    berth_error ignored;
    return codec_decode(arena, codec_topics[entry->topic].type, g_bytes_get_data(entry->body, NULL),
                        g_bytes_get_size(entry->body), &ignored);
}

const GList *transcript_find(const transcript *self, const berth_stamp *round) {
    const GList *first = NULL;
    for (const GList *at = self->entries.tail; at; at = at->prev) {
        const berth_stamp *own = &((const transcript_entry *)at->data)->round;
        if (berth_same_round(own, round))
            first = at;
        else if (first || own->round < round->round)
            break;
    }
    return first;
}

/* A shadow that is behind is spared whole tries, so that nothing piles up for it. */
static void ask_shadow(hub *self, peer *shadow, berth_topic topic, GBytes *body) {
    if (topic == BERTH_ROUND_OPEN) {
        shadow->is_spared = shadow->unanswered >= MOST_UNANSWERED || !peer_has_caught_up(shadow);
        shadow->spared += shadow->is_spared;
        shadow->unanswered += !shadow->is_spared;
    }
    if (shadow->is_spared || !shadow->handles[topic]) return;
    shadow->asked++;
    hub_send(self, shadow->channel, topic, body, NULL);
}

void hub_share(hub *self, const berth_stamp *round, berth_topic topic, GBytes *body) {
    write_down(&self->transcript, round, topic, body);
    if (self->wanted[topic]) publisher_send_undurable(self, self->transcript.entries.tail->data);
    /* Backwards, since sending drops a peer that has gone. */
    for (guint i = self->peers->len; i-- > 0;) {
        peer *each = self->peers->pdata[i];
        if (each->ready && each->part == PEER_SHADOWS)
            ask_shadow(self, each, topic, body);
        else if (each->ready && !each->standby && each->handles[topic] && each->said->kind != BERTH_PLUGIN_KIND_DECIDES)
            hub_reply(self, each->channel, topic, body, NULL);
    }
}

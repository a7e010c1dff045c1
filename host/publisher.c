/* Publishes durable events one by one. With no subscriber for a topic, its events are not even encoded. */
#include "host/hub.h"

static void note_wanted(void *prefix, G_GNUC_UNUSED void *unused, void *data) {
    hub *self = data;
    for (berth_topic topic = 0; (int)topic < CODEC_TOPICS; topic++) {
        if (!codec_is_event(topic) || !g_str_has_prefix(codec_topics[topic].name, prefix)) continue;
        self->wanted[topic] = self->wanted[BERTH_NO_TOPIC] = true;
    }
}

bool publisher_listen(hub *self) {
    bool joined = false, changed = false;
    for (wire_message message; wire_receive(self->events, false, &message); wire_close(&message)) {
        const char *frame = zmq_msg_data(&message.name);
        size_t size = zmq_msg_size(&message.name);
        if (!size || (frame[0] != 0 && frame[0] != 1)) continue;
        g_autofree char *prefix = g_strndup(frame + 1, size - 1);
        frame[0] ? g_hash_table_add(self->subscriptions, g_steal_pointer(&prefix))
                 : g_hash_table_remove(self->subscriptions, prefix);
        joined |= frame[0];
        changed = true;
    }
    if (changed) {
        memset(self->wanted, 0, sizeof self->wanted);
        g_hash_table_foreach(self->subscriptions, note_wanted, self);
    }
    return joined;
}

void publisher_send(hub *self, GBytes *bytes) {
    berth_error err;
    if (!self->wanted[BERTH_NO_TOPIC]) return;
    berth_state_batch *batch =
        codec_decode(self->scratch, &codec_state_batch, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &err);
    if (!batch) g_error("the ledger wrote a batch that does not decode: %s", err.message);
    batch_number(batch);
    for (uint32_t i = 0; i < batch->events.count; i++) {
        const berth_event *event = &batch->events.items[i];
        if (!self->wanted[event->topic]) continue;
        g_autoptr(GBytes) body = wire_encode(event->topic, event->body, CODEC_FULL);
        wire_send(self->events, NULL, event->topic, body, NULL);
    }
    berth_arena_clear(self->scratch);
}

void publisher_notify(hub *self, GBytes *topic, GBytes *notice) {
    zmq_send(self->events, g_bytes_get_data(topic, NULL), g_bytes_get_size(topic), ZMQ_DONTWAIT | ZMQ_SNDMORE);
    zmq_send(self->events, g_bytes_get_data(notice, NULL), g_bytes_get_size(notice), ZMQ_DONTWAIT);
}

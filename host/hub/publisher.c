/* Publishes durable events one by one. With no subscriber for a topic, its events are not even encoded. */
#include "host/hub/hub.h"

static void note_wanted(void *prefix, G_GNUC_UNUSED void *unused, void *data) {
    hub *self = data;
    for (berth_topic topic = 0; (int)topic < CODEC_TOPICS; topic++) {
        if (!codec_is_event(topic) || !g_str_has_prefix(codec_topics[topic].name, prefix)) continue;
        self->wanted[topic] = self->wanted[BERTH_NO_TOPIC] = true;
    }
}

static void recount(hub *self) {
    memset(self->wanted, 0, sizeof self->wanted);
    for (const outlet *each = self->outlets; each < self->outlets + OUTLETS; each++)
        if (each->socket) g_hash_table_foreach(each->subscriptions, note_wanted, self);
}

/* Whatever else a subscriber sends is thrown away. */
static bool take_subscriptions(const outlet *from) {
    bool joined = false;
    for (wire_message message; wire_receive(from->socket, false, &message); wire_close(&message)) {
        const char *frame = zmq_msg_data(&message.name);
        size_t size = zmq_msg_size(&message.name);
        if (!size || (frame[0] != 0 && frame[0] != 1)) continue;
        g_autofree char *prefix = g_strndup(frame + 1, size - 1);
        frame[0] ? g_hash_table_add(from->subscriptions, g_steal_pointer(&prefix))
                 : g_hash_table_remove(from->subscriptions, prefix);
        joined |= frame[0];
    }
    return joined;
}

static int outlet_fd(void *self) { return wire_fd(((outlet *)self)->socket); }

static berth_time outlet_patience(void *self) { return wire_patience(((outlet *)self)->socket); }

/* A heartbeat tells a new subscriber that its subscription has taken hold. */
static void listen_to(void *data) {
    const outlet *self = data;
    const bool joined = take_subscriptions(self);
    recount(self->hub);
    if (joined) hub_heartbeat(self->hub);
}

void *publisher_open(hub *self, outlet_id id) {
    static const loop_task task = {outlet_fd, outlet_patience, listen_to};
    outlet *fresh = &self->outlets[id];
    fresh->hub = self;
    fresh->source = loop_add(self->loop, &task, fresh);
    fresh->socket = hub_socket(self->context, ZMQ_XPUB, HUB_HIGH_WATER);
    fresh->subscriptions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    wire_set(fresh->socket, ZMQ_XPUB_VERBOSE, 1);
    return fresh->socket;
}

void publisher_close(hub *self, outlet_id id) {
    g_clear_pointer(&self->outlets[id].source, loop_remove);
    g_clear_pointer(&self->outlets[id].socket, zmq_close);
    g_clear_pointer(&self->outlets[id].subscriptions, g_hash_table_destroy);
    recount(self);
}

void publisher_announce(hub *self, berth_topic topic, GBytes *body) {
    for (const outlet *each = self->outlets; each < self->outlets + OUTLETS; each++)
        if (each->socket) wire_send(each->socket, NULL, topic, body, NULL);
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
        publisher_announce(self, event->topic, body);
    }
    berth_arena_clear(self->scratch);
}

void publisher_notify(hub *self, GBytes *topic, GBytes *notice) {
    for (const outlet *each = self->outlets; each < self->outlets + OUTLETS; each++) {
        if (!each->socket) continue;
        zmq_send(each->socket, g_bytes_get_data(topic, NULL), g_bytes_get_size(topic), ZMQ_DONTWAIT | ZMQ_SNDMORE);
        zmq_send(each->socket, g_bytes_get_data(notice, NULL), g_bytes_get_size(notice), ZMQ_DONTWAIT);
    }
}

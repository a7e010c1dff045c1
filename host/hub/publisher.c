/* Publishes durable events one by one. With no subscriber for a topic, its events are not even encoded. */
#include "base/log.h"
#include "host/hub/hub.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void note_wanted(void *prefix, G_GNUC_UNUSED void *unused, void *data) {
    hub *self = data;
    for (berth_topic topic = 0; (int)topic < CODEC_TOPICS; topic++) {
        if (!(codec_is_event(topic) || codec_is_round(topic)) || !g_str_has_prefix(codec_topics[topic].name, prefix))
            continue;
        self->wanted[topic] = true;
        self->wanted[BERTH_NO_TOPIC] |= codec_is_event(topic);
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
        g_hash_table_add(from->connections, GINT_TO_POINTER(zmq_msg_get(&message.name, ZMQ_SRCFD)));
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
    fresh->connections = g_hash_table_new(NULL, NULL);
    wire_set(fresh->socket, ZMQ_XPUB_VERBOSE, 1);
    return fresh->socket;
}

void publisher_close(hub *self, outlet_id id) {
    g_clear_pointer(&self->outlets[id].source, loop_remove);
    g_clear_pointer(&self->outlets[id].socket, zmq_close);
    g_clear_pointer(&self->outlets[id].subscriptions, g_hash_table_destroy);
    g_clear_pointer(&self->outlets[id].connections, g_hash_table_destroy);
    recount(self);
}

/* The number may have been given to another connection since. */
static bool belongs_to(const outlet *self, int connection) {
    char endpoint[PATH_MAX] = "";
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in tcp; /* IPv6 has its port in the same place */
    } own = {0};
    zmq_getsockopt(self->socket, ZMQ_LAST_ENDPOINT, endpoint, &(size_t){sizeof endpoint});
    if (getsockname(connection, &own.any, &(socklen_t){sizeof own})) return false;
    g_autofree char *ending = own.any.sa_family == AF_UNIX
                                  ? g_strdup_printf("ipc://%.*s", (int)sizeof own.local.sun_path, own.local.sun_path)
                                  : g_strdup_printf(":%u", g_ntohs(own.tcp.sin_port));
    return g_str_has_suffix(endpoint, ending);
}

static gboolean cut_if_stuck(void *number, G_GNUC_UNUSED void *unused, void *self) {
    const int connection = fcntl(GPOINTER_TO_INT(number), F_DUPFD_CLOEXEC, 0);
    if (connection < 0) return errno == EBADF;
    const bool is_own = belongs_to(self, connection);
    const bool is_stuck = is_own && poll(&(struct pollfd){.fd = connection, .events = POLLOUT}, 1, 0) == 0;
    if (is_stuck) {
        shutdown(connection, SHUT_RDWR);
        log_at(BERTH_LOG_WARNING, "berth", "a subscriber is too far behind, and is disconnected");
    }
    close(connection);
    return is_stuck || !is_own;
}

/* ZeroMQ cannot drop what waits for one subscriber, so the connections that take nothing are ended beneath it. Their
 * subscribers come back by themselves, and see a gap. */
static GBytes *count_unread(hub *self, GBytes *body) {
    const gsize unread = backlog_bytes(self->published);
    if (unread <= HUB_SUBSCRIBERS_BYTES) self->cut_at = HUB_SUBSCRIBERS_BYTES;
    if (unread > self->cut_at) {
        self->cut_at = unread + HUB_SUBSCRIBERS_BYTES / 8;
        for (outlet *each = self->outlets; each < self->outlets + OUTLETS; each++)
            if (each->socket) g_hash_table_foreach_remove(each->connections, cut_if_stuck, each);
    }
    return backlog_add(self->published, body, 0);
}

void publisher_announce(hub *self, berth_topic topic, GBytes *body) {
    g_autoptr(GBytes) counted = count_unread(self, body);
    for (const outlet *each = self->outlets; each < self->outlets + OUTLETS; each++)
        if (each->socket) wire_send(each->socket, NULL, topic, counted, NULL);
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

void publisher_send_undurable(hub *self, const transcript_entry *message) {
    static const char MARK[] = "\xa7"
                               "durable"
                               "\xc2"; /* the key, and false */
    enum { LARGEST_FIXMAP = 0x8f };
    const void *body = transcript_read(message, self->scratch);
    GString *bytes = g_string_new(NULL);
    if (body) codec_encode(bytes, codec_topics[message->topic].type, body, CODEC_FULL);
    berth_arena_clear(self->scratch);
    /* A short map has its size in its first byte, and a longer one in its third. */
    if (body) bytes->str[(guchar)bytes->str[0] <= LARGEST_FIXMAP ? 0 : 2]++;
    g_autoptr(GBytes) marked = g_string_free_to_bytes(g_string_append(bytes, MARK));
    if (body) publisher_announce(self, message->topic, marked);
}

void publisher_notify(hub *self, GBytes *topic, GBytes *notice) {
    g_autoptr(GBytes) counted = count_unread(self, notice);
    for (const outlet *each = self->outlets; each < self->outlets + OUTLETS; each++)
        if (each->socket) wire_send_named(each->socket, topic, counted);
}

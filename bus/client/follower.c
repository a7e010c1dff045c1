/* The subscription is only a short cut; the history is the truth.
 * Every wanted event before `next` has been delivered or is in `page`. A published event is delivered only if it
 * proves that nothing wanted lies between `next` and itself. Otherwise, and when a heartbeat reveals a lost event, the
 * history is read. So it does not matter when the subscription takes hold, and a client that may not subscribe polls.
 */
#include "base/log.h"
#include "bus/client/client.h"

#include <errno.h>
#include <string.h>

#define EVENTS "event."

enum { SILENCE_MS = 3 * WIRE_HEARTBEAT_MS, POLL_MS = 100 };

struct follower {
    client *host;
    char *prefix;
    bool one_topic; /* then `prev` shows a gap; with several only `seq` does, and all events are subscribed to */
    void *context, *socket; /* the socket is NULL if it polls */
    int64_t next;
    bool behind;
    berth_arena *arena; /* holds `page` */
    berth_events page;
    uint32_t delivered;  /* of `page` */
    int64_t beat_seq;    /* of the last heartbeat */
    berth_time check_at; /* when silence becomes a reason to look for the host */
};

static berth_time uptime(void) { return g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND; }

int follower_count_topics(const char *prefix) {
    int count = 0;
    for (int topic = BERTH_NO_TOPIC + 1; topic < CODEC_TOPICS; topic++)
        count +=
            g_str_has_prefix(codec_topics[topic].name, EVENTS) && g_str_has_prefix(codec_topics[topic].name, prefix);
    return count;
}

static int subscribe(follower *self, const char *prefix) {
    return zmq_setsockopt(self->socket, ZMQ_SUBSCRIBE, prefix, strlen(prefix));
}

follower *follower_new(client *host, const char *prefix, int64_t from, berth_error *err) {
    g_autofree char *address = wire_address(client_state_dir(host), WIRE_EVENTS_SOCKET, err);
    if (!address) return NULL;
    follower *self = g_new(follower, 1);
    *self = (follower){.host = host,
                       .prefix = g_strdup(prefix),
                       .one_topic = follower_count_topics(prefix) == 1,
                       .context = zmq_ctx_new(),
                       .next = from,
                       .behind = true,
                       .arena = berth_arena_new(),
                       .check_at = uptime() + SILENCE_MS};
    if (!client_may_subscribe(host)) return self;
    zmq_ctx_set(self->context, ZMQ_BLOCKY, false);
    self->socket = zmq_socket(self->context, ZMQ_SUB);
    if (subscribe(self, self->one_topic ? prefix : EVENTS) == 0 &&
        subscribe(self, codec_topics[BERTH_HEARTBEAT].name) == 0 && zmq_connect(self->socket, address) == 0)
        return self;
    berth_fail(err, "cannot subscribe to %s: %s", address, zmq_strerror(errno));
    follower_free(self);
    return NULL;
}

void follower_free(follower *self) {
    g_clear_pointer(&self->socket, zmq_close);
    zmq_ctx_term(self->context);
    berth_arena_free(self->arena);
    g_free(self->prefix);
    g_free(self);
}

static int read_history(follower *self, berth_error *err) {
    const berth_request_history_read request = {.from = self->next, .prefix = self->prefix};
    const berth_reply_history *reply =
        client_request(self->host, BERTH_REQUEST_HISTORY_READ, &request, self->arena, err);
    if (!reply) {
        self->behind = false; /* the first heartbeat of the next host shows the gap again */
        return client_host_is_away(err) ? 0 : -1;
    }
    self->page = reply->events;
    self->next = MAX(self->next, reply->next);
    self->behind = reply->more;
    return 0;
}

static int take_heartbeat(follower *self, const berth_heartbeat *beat, berth_error *err) {
    if (beat->seq < self->beat_seq)
        return berth_fail(err, "the host on %s has come back with another history", client_state_dir(self->host));
    self->beat_seq = beat->seq;
    for (uint32_t i = 0; i < beat->prev.count; i++)
        if (beat->prev.items[i].value >= self->next && g_str_has_prefix(beat->prev.items[i].name, self->prefix))
            self->behind = true;
    if (!self->behind) self->next = MAX(self->next, beat->seq + 1);
    return 0;
}

static void take_event(follower *self, berth_event event) {
    const berth_event_header *header = event.body;
    if (header->seq < self->next) return;
    self->behind = self->one_topic ? header->prev >= self->next : header->seq > self->next;
    if (self->behind) return;
    self->next = header->seq + 1;
    if (g_str_has_prefix(codec_topics[event.topic].name, self->prefix)) BERTH_PUSH(self->arena, self->page, event);
}

static int take(follower *self, wire_message *message, berth_error *err) {
    self->check_at = uptime() + SILENCE_MS;
    if (message->topic == BERTH_NO_TOPIC) return 0; /* from a newer host */
    void *body = wire_body(message, self->arena, err);
    if (!body) return berth_fail(err, "cannot read the host's event: %s", err->message);
    if (message->topic == BERTH_HEARTBEAT) return take_heartbeat(self, body, err);
    take_event(self, (berth_event){message->topic, body});
    return 0;
}

static void await_message(follower *self, berth_time deadline) {
    zmq_pollitem_t item = {.socket = self->socket, .events = ZMQ_POLLIN};
    const berth_time left = MIN(deadline, self->check_at) - uptime();
    if (zmq_poll(&item, 1, CLAMP(left, 0, SILENCE_MS)) != 0 || uptime() < self->check_at) return;
    berth_error absence;
    const bool away = client_probe(self->host, &absence) != 0;
    if (away) log_at(BERTH_LOG_WARNING, "berth", "the host has gone away; waiting for it to return");
    self->check_at = away ? BERTH_NEVER : uptime() + SILENCE_MS;
}

/* Takes one step, which may or may not fill the page. */
static int refill(follower *self, berth_time deadline, berth_error *err) {
    berth_arena_clear(self->arena);
    self->page = (berth_events){0};
    self->delivered = 0;
    if (self->behind) return read_history(self, err);
    if (!self->socket) {
        g_usleep((gulong)CLAMP(deadline - uptime(), 0, POLL_MS) * G_TIME_SPAN_MILLISECOND);
        return read_history(self, err);
    }
    wire_message message;
    if (!wire_receive(self->socket, false, &message)) {
        await_message(self, deadline);
        return 0;
    }
    const int result = take(self, &message, err);
    wire_close(&message);
    return result;
}

int follower_next(follower *self, berth_time timeout, berth_event *event, berth_error *err) {
    const berth_time deadline = berth_add(uptime(), timeout);
    while (self->delivered == self->page.count) {
        if (refill(self, deadline, err)) return -1;
        if (self->page.count == 0 && uptime() >= deadline) return 0;
    }
    *event = self->page.items[self->delivered++];
    return 1;
}

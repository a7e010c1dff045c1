/* The subscription is only a short cut; the history is the truth.
 * Every wanted event before `next` has been delivered or is in `page`. A published event is delivered only if it
 * proves that nothing wanted lies between `next` and itself. Otherwise, and when a heartbeat reveals a lost event, the
 * history is read. So it does not matter when the subscription takes hold, and a client that may not subscribe polls.
 */
#include "base/log.h"
#include "bus/client/client.h"

#include <errno.h>
#include <inttypes.h>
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
    uint32_t delivered;     /* of `page` */
    int64_t beat_seq;       /* of the last heartbeat */
    berth_time check_at;    /* when silence becomes a reason to look for the host */
    int64_t epoch, started; /* as the last page had them */
    bool host_follows;      /* and so publishes nothing */
    bool is_away, was_rewound;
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

/* Fails only if the question can be asked again. `start` stays NULL if the event has expired. */
static int read_start(follower *self, int64_t seq, const berth_event_host_started **start, berth_error *err) {
    const berth_request_history_read request = {.from = seq, .prefix = codec_topics[BERTH_EVENT_HOST_STARTED].name};
    const berth_reply_history *page =
        client_request(self->host, BERTH_REQUEST_HISTORY_READ, &request, self->arena, err);
    if (page && page->events.count && page->events.items[0].topic == BERTH_EVENT_HOST_STARTED)
        *start = page->events.items[0].body;
    return page || g_str_equal(err->code, "expired") ? 0 : -1;
}

/* A history that went back may have grown past `next` again, so the numbers alone do not show it. This goes through the
 * starts since the last page, the newest first. */
static int check_starts(follower *self, const berth_reply_history *page, berth_error *err) {
    if (!self->started || (page->started == self->started && page->epoch == self->epoch)) return 0;
    for (int64_t seq = page->started; seq;) {
        const berth_event_host_started *start = NULL;
        if (read_start(self, seq, &start, err)) return -1;
        if (!start || (seq <= self->started && start->epoch <= self->epoch)) break;
        if (start->rewound && seq < self->next)
            return berth_fail_as(err, CLIENT_REWOUND,
                                 "the history has gone back in time: events %" PRId64 " to %" PRId64
                                 " are lost, and others take their numbers",
                                 seq, self->next - 1);
        self->was_rewound |= start->rewound;
        seq = ((const berth_event_header *)start)->prev;
    }
    return 0;
}

static void note_absence(follower *self, bool is_away) {
    if (is_away && !self->is_away)
        log_at(BERTH_LOG_WARNING, "berth", "the host has gone away; waiting for it to return");
    self->is_away = is_away;
}

/* A host that is stepping down, or has lost its database, may refuse to read. */
static bool may_pass(const berth_error *err) {
    return client_host_is_away(err) || g_str_equal(err->code, CLIENT_NOT_LEADER) ||
           g_str_equal(err->code, "unavailable");
}

static int read_history(follower *self, berth_error *err) {
    const berth_request_history_read request = {.from = self->next, .prefix = self->prefix};
    const berth_reply_history *reply =
        client_request(self->host, BERTH_REQUEST_HISTORY_READ, &request, self->arena, err);
    if (!reply || check_starts(self, reply, err)) {
        if (client_has_several(self->host) && may_pass(err)) note_absence(self, true);
        self->behind = false; /* the first heartbeat of the next host shows the gap again */
        return may_pass(err) ? 0 : -1;
    }
    note_absence(self, false);
    /* A host that lags must not make a start that has been checked look new again. */
    if (!reply->following || reply->epoch >= self->epoch) {
        self->epoch = reply->epoch;
        self->started = reply->started;
    }
    self->host_follows = reply->following;
    self->page = reply->events;
    self->next = MAX(self->next, reply->next);
    self->behind = reply->more;
    return 0;
}

static int take_heartbeat(follower *self, const berth_heartbeat *beat, berth_error *err) {
    self->behind = self->started && beat->epoch != self->epoch;
    if (self->behind && read_history(self, err)) return -1;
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
    self->behind |= self->started && event.topic == BERTH_EVENT_HOST_STARTED; /* to have it checked */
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
    note_absence(self, away);
    /* One that is there and silent may have come to follow another. */
    self->behind = !away && self->started;
    self->check_at = uptime() + SILENCE_MS;
}

/* Takes one step, which may or may not fill the page. */
static int refill(follower *self, berth_time deadline, berth_error *err) {
    berth_arena_clear(self->arena);
    self->page = (berth_events){0};
    self->delivered = 0;
    if (self->behind) return read_history(self, err);
    if (!self->socket || self->host_follows) {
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
        if (self->was_rewound) {
            self->was_rewound = false;
            log_at(BERTH_LOG_WARNING, "berth", "the history may have lost its end, though no event that was seen here");
            return 0;
        }
        if (self->page.count == 0 && uptime() >= deadline) return 0;
    }
    *event = self->page.items[self->delivered++];
    return 1;
}

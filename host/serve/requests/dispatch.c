/* Answers clients and plugins. A request that changes state waits while a round is open, and later ones from the same
 * sender wait behind it, so a client always reads its own writes. */
#include "host/serve/hooks/hooks.h"
#include "host/serve/requests/call.h"

typedef struct {
    channel *from;
    wire_message message;
    review *review;
    behalf *behalf;
} postponed;

/* How much may wait before the open round is overtaken at once. */
enum { MOST_WAITING = 4096, MOST_WAITING_BYTES = 64 << 20 };

static int check_standing(const call *self, standing needs, const char *topic, berth_error *err) {
    if (needs != ANYONE && posts_check(self->host->plugins, self->from, needs == JOINED, err)) return -1;
    if (needs == ANYONE || needs == CLIENT) return 0;
    if (self->plugin && (needs != EXECUTOR || self->plugin->said->kind == BERTH_PLUGIN_KIND_EXECUTES)) return 0;
    return berth_fail_as(err, "denied", "%s is only for %s that has joined", topic,
                         needs == EXECUTOR ? "an executor" : "a plugin");
}

static int check_sender(call *self, const route *way, berth_error *err) {
    const berth_topic topic = self->message->topic;
    const char *name = codec_topics[topic].name;
    if (access_identify(self->from->identity, self->host->listeners.keys, &self->who, self->ledger->scratch, err))
        return -1;
    if (self->behalf && behalf_identify(self, err)) return -1;
    if (!topic) return 0; /* decoding says what is wrong with it */
    if (permit_topic(&self->who, "send", name, way->open_to, err)) return -1;
    if (!way->handle) return berth_fail_as(err, "denied", "%s is not a request: only the host sends it", name);
    if (self->host->follows && !way->only_reads)
        return berth_fail_as(err, HOST_NOT_LEADER, "%s", host_why_following(self->host));
    if (self->host->resigns && !self->plugin && !way->only_reads)
        return berth_fail_as(err, HOST_NOT_LEADER, "this host is handing over to another");
    return self->host->follows ? 0 : check_standing(self, way->needs, name, err);
}

static int decode(call *self, berth_error *err) {
    const size_t size = zmq_msg_size(&self->message->body);
    if (size > CODEC_MAX_REQUEST)
        return berth_fail_as(err, "limit", "the message is too large: it has %zu bytes, and the limit is %d MiB", size,
                             CODEC_MAX_REQUEST >> 20);
    if (self->review && *self->review->failure.code) {
        *err = self->review->failure;
        return -1;
    }
    self->body = self->review ? self->review->request : wire_body(self->message, self->ledger->scratch, err);
    if (!self->body) {
        hook_note_unreadable(self, err);
        return -1;
    }
    self->reply = berth_alloc(self->ledger->scratch, codec_topics[codec_topics[self->message->topic].reply].type->size);
    return 0;
}

/* Most messages of rounds are only passed on, so they are left as they came. */
static int carry_out(call *self, berth_error *err) {
    const route *way = &routes[self->message->topic];
    if (!self->plugin && hub_is_clogged(self->host->hub, self->from))
        return berth_fail_as(err, "limit", "this connection has too many replies unread; read them, and ask again");
    if (check_sender(self, way, err) || (!codec_is_round(self->message->topic) && decode(self, err))) return -1;
    if (way->when == WITH_ROOM ? !host_has_room(self->host) : way->when == BETWEEN_ROUNDS && self->host->awaits_room)
        return berth_fail_as(err, "unavailable", HOST_NO_ROOM);
    return way->handle(self, err);
}

static void log_refusal(const call *self, const berth_error *err) {
    log_at(BERTH_LOG_DEBUG, "berth", "refused %s from %s: %s",
           self->message->topic ? codec_topics[self->message->topic].name : "a message",
           self->who.user ? self->who.user : "an unknown sender", err->message);
}

static GBytes *tag_of(wire_message *message) {
    return message->frames > 2 ? g_bytes_new(zmq_msg_data(&message->tag), zmq_msg_size(&message->tag)) : NULL;
}

static void answer(host *server, channel *from, wire_message *message, review *reviewed, behalf *via) {
    g_autoptr(GBytes) tag = tag_of(message);
    call self = {.host = server,
                 .ledger = server->ledger,
                 .from = from,
                 .plugin = hub_peer(server->hub, from),
                 .message = message,
                 .review = reviewed,
                 .behalf = via,
                 .tag = tag};
    berth_error err;
    int result = carry_out(&self, &err);
    berth_topic topic = result < 0 ? BERTH_REPLY_ERROR : codec_topics[message->topic].reply;
    if (result < 0) log_refusal(&self, &err);
    const berth_reply_error refusal = {err.code, err.message};
    g_autoptr(GBytes) body = result > 0 ? NULL : wire_encode(topic, result < 0 ? &refusal : self.reply, CODEC_FULL);
    host_commit(server);
    if (body) hub_reply(server->hub, from, topic, body, tag);
    /* A plugin waits only for the answers to the requests that it has tagged. */
    server->is_awaited |= body && (tag || !hub_peer(server->hub, from));
    berth_arena_clear(server->ledger->scratch);
    review_free(server, reviewed);
    behalf_free(via);
    wire_close(message);
}

static bool is_behind_own_request(const host *self, const channel *from) {
    for (const GList *each = self->waiting.tail; each; each = each->prev)
        if (channel_same(((const postponed *)each->data)->from, from)) return true;
    return false;
}

/* A plugin's reports keep until there is room for them. */
static bool must_wait(const host *self, const channel *from, timing when) {
    if (when == ANY_TIME || self->follows) return false;
    if (self->awaits_room)
        return hub_peer(self->hub, from) && (when >= BETWEEN_ROUNDS || is_behind_own_request(self, from));
    return !self->started || (when >= AS_IF && rounds_hold_state(&self->rounds)) || is_behind_own_request(self, from);
}

/* Hooks are shown only what the sender may send. */
static review *start_review(host *server, channel *from, wire_message *message, const behalf *via) {
    if (!server->started || !reviews_concern(server, message->topic)) return NULL;
    call self = {.host = server,
                 .ledger = server->ledger,
                 .from = from,
                 .plugin = hub_peer(server->hub, from),
                 .message = message,
                 .behalf = via};
    berth_error ignored;
    return check_sender(&self, &routes[message->topic], &ignored) ? NULL
                                                                  : review_request(server, message, self.who.user);
}

static void take(host *self, channel *from, wire_message *message, review *reviewed, behalf *via) {
    peer *sender = hub_peer(self->hub, from);
    /* A client can choose its route, and so take over that of a plugin that has gone. */
    if (sender && g_strcmp0(sender->channel->identity, from->identity) != 0)
        g_ptr_array_remove(self->hub->peers, g_steal_pointer(&sender));
    if (sender) sender->silence = 0;
    if (!reviewed) reviewed = start_review(self, from, message, via);
    if (!must_wait(self, from, routes[message->topic].when) && !(reviewed && reviewed->question)) {
        answer(self, from, message, reviewed, via);
        return;
    }
    postponed *later = g_new(postponed, 1);
    *later = (postponed){channel_ref(from), *message, reviewed, via};
    g_queue_push_tail(&self->waiting, later);
    self->waiting_bytes += zmq_msg_size(&message->body) + zmq_msg_size(&message->tag);
    if (self->waiting.length > MOST_WAITING || self->waiting_bytes > MOST_WAITING_BYTES)
        self->rounds.is_overtaken = self->rounds.open && !self->virtual_time;
}

void requests_take(host *self, channel *from, wire_message *message) {
    take(self, from, message, NULL, behalf_unwrap(message));
}

void requests_resume(host *self) {
    if (rounds_hold_state(&self->rounds) || !(self->started || self->awaits_room)) return;
    GQueue earlier = self->waiting;
    g_queue_init(&self->waiting);
    self->waiting_bytes = 0;
    for (postponed *next; (next = g_queue_pop_head(&earlier)); g_free(next)) {
        take(self, next->from, &next->message, next->review, next->behalf);
        channel_unref(next->from);
    }
}

void requests_refuse(host *self, const berth_reply_error *refusal) {
    g_autoptr(GBytes) body = wire_encode(BERTH_REPLY_ERROR, refusal, CODEC_FULL);
    for (const GList *each = self->waiting.head; each; each = each->next) {
        postponed *next = each->data;
        g_autoptr(GBytes) tag = tag_of(&next->message);
        if (!hub_peer(self->hub, next->from)) hub_send(self->hub, next->from, BERTH_REPLY_ERROR, body, tag);
    }
}

void requests_discard(host *self) {
    for (postponed *next; (next = g_queue_pop_head(&self->waiting)); g_free(next)) {
        review_free(self, next->review);
        behalf_free(next->behalf);
        wire_close(&next->message);
        channel_unref(next->from);
    }
}

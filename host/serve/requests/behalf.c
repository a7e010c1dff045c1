/* A plugin sends a request for somebody else. The message is replaced by the request inside as soon as it arrives, so
 * that it waits, is permitted and is answered exactly as if that user had sent it. */
#include "host/serve/requests/call.h"

struct behalf {
    berth_topic outer;
    char *secret, *user; /* one of them */
    berth_role role;
};

/* A stolen session neither runs commands, nor changes the configuration, nor makes a login that outlasts it. */
static bool can_be_relayed(berth_topic topic) {
    switch (topic) {
    case BERTH_REQUEST_JOB_CANCEL:
    case BERTH_REQUEST_JOB_HOLD:
    case BERTH_REQUEST_JOB_RELEASE:
    case BERTH_REQUEST_JOB_REQUEUE:
    case BERTH_REQUEST_NODE_CHANGE:
    case BERTH_REQUEST_PLUGIN_LIST:
    case BERTH_REQUEST_SHADOW_READ:
    case BERTH_REQUEST_LOGIN_END: return true;
    case BERTH_REQUEST_KEY_LIST: return false;
    default: return routes[topic].only_reads;
    }
}

static berth_topic topic_named(const char *name) { return codec_find_topic(name, strlen(name)); }

static bool replace(wire_message *message, const char *name, const char *body) {
    const berth_topic inner = topic_named(name);
    if (!can_be_relayed(inner)) return false;
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(body, &size);
    zmq_msg_close(&message->body);
    if (zmq_msg_init_size(&message->body, size)) g_error("out of memory");
    if (size) memcpy(zmq_msg_data(&message->body), bytes, size);
    message->topic = inner;
    return true;
}

behalf *behalf_unwrap(wire_message *message) {
    const berth_topic outer = message->topic;
    if (outer != BERTH_REQUEST_LOGIN_RELAY && outer != BERTH_REQUEST_LOGIN_VOUCH) return NULL;
    berth_arena *arena = berth_arena_new();
    const void *body = wire_body(message, arena, &(berth_error){0});
    const berth_request_login_relay *held = outer == BERTH_REQUEST_LOGIN_RELAY ? body : NULL;
    const berth_request_login_vouch *vouched = outer == BERTH_REQUEST_LOGIN_VOUCH ? body : NULL;
    behalf *self = NULL;
    if (held && replace(message, held->topic, held->body))
        self = g_memdup2(&(behalf){.outer = outer, .secret = g_strdup(held->secret)}, sizeof *self);
    if (vouched && replace(message, vouched->topic, vouched->body))
        self = g_memdup2(&(behalf){outer, NULL, g_strdup(vouched->user), vouched->role}, sizeof *self);
    berth_arena_free(arena);
    return self;
}

void behalf_free(behalf *self) {
    if (!self) return;
    g_free(self->secret);
    g_free(self->user);
    g_free(self);
}

int behalf_identify(call *self, berth_error *err) {
    const behalf *via = self->behalf;
    if (permit_topic(&self->who, "send", codec_topics[via->outer].name, routes[via->outer].open_to, err)) return -1;
    return via->secret ? login_identify(self->host->listeners.keys, via->secret, self->ledger->now, &self->who, err)
                       : login_vouch(via->user, via->role, &self->who, err);
}

int behalf_refuse(const call *self, berth_error *err) {
    const char *name = self->message->topic == BERTH_REQUEST_LOGIN_RELAY
                           ? ((const berth_request_login_relay *)self->body)->topic
                           : ((const berth_request_login_vouch *)self->body)->topic;
    return berth_fail_as(err, "denied", "\"%.80s\" cannot be sent for another user", name);
}

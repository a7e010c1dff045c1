/* One request's way to the host and back. Whatever is asked for a visitor goes under the visitor's name, so the host
 * refuses it or narrows it by its own table of roles. */
#include "web.h"

exchange *exchange_new(struct MHD_Connection *connection) {
    berth_arena *arena = berth_arena_new();
    exchange *asked = berth_alloc(arena, sizeof *asked);
    /* The arena has zeroed all of the request's union, which an initializer need not do. */
    asked->connection = connection;
    asked->arena = arena;
    return asked;
}

void exchange_free(exchange *asked) { berth_arena_free(asked->arena); }

const char *exchange_header(const exchange *asked, const char *name) {
    return MHD_lookup_connection_value(asked->connection, MHD_HEADER_KIND, name);
}

void exchange_add_header(exchange *asked, const char *name, const char *value) {
    BERTH_PUSH(asked->arena, asked->headers, (berth_label){name, value});
}

void exchange_give(exchange *asked, const char *type, const char *body) {
    asked->status = MHD_HTTP_OK;
    asked->type = type;
    asked->body = body;
}

void exchange_give_message(exchange *asked, berth_topic topic, const void *message) {
    exchange_give(asked, "application/json", berth_json(asked->arena, topic, message));
}

void exchange_refuse(exchange *asked, unsigned status, const char *code, const char *message) {
    exchange_give_message(asked, BERTH_REPLY_ERROR, &(berth_reply_error){.code = code, .message = message});
    asked->status = status;
    if (status == MHD_HTTP_UNAUTHORIZED) exchange_add_header(asked, "WWW-Authenticate", "Bearer");
}

void exchange_fail(exchange *asked, const berth_error *err) {
    static const berth_named_amount statuses[] = {{"invalid", MHD_HTTP_BAD_REQUEST}, {"limit", MHD_HTTP_BAD_REQUEST},
                                                  {NO_LOGIN, MHD_HTTP_UNAUTHORIZED}, {"denied", MHD_HTTP_FORBIDDEN},
                                                  {"not-found", MHD_HTTP_NOT_FOUND}, {"conflict", MHD_HTTP_CONFLICT}};
    unsigned status = MHD_HTTP_SERVICE_UNAVAILABLE;
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++)
        if (g_str_equal(err->code, statuses[i].name)) status = (unsigned)statuses[i].value;
    exchange_refuse(asked, status, err->code, err->message);
}

static void on_reply(berth_plugin *self, const void *reply, const berth_error *refusal, void *context) {
    exchange *asked = context;
    if (reply)
        asked->next(self, asked, reply);
    else
        exchange_fail(asked, refusal);
    if (!asked->status) return;
    MHD_resume_connection(asked->connection);
    berth_wake_at(self, berth_now(self));
}

void exchange_ask_as_plugin(berth_plugin *self, exchange *asked, berth_topic topic, const void *request, step *next) {
    if (!asked->next) MHD_suspend_connection(asked->connection);
    asked->next = next;
    berth_request(self, topic, request, on_reply, asked);
}

void exchange_ask(berth_plugin *self, exchange *asked, berth_topic topic, const void *request, step *next) {
    const visitor *who = &asked->who;
    const char *name = berth_topic_name(topic), *body = berth_relayed_body(asked->arena, topic, request);
    const berth_request_login_relay held = {.secret = who->secret, .topic = name, .body = body};
    const berth_request_login_vouch vouched = {.user = who->user, .role = who->role, .topic = name, .body = body};
    if (who->secret)
        exchange_ask_as_plugin(self, asked, BERTH_REQUEST_LOGIN_RELAY, &held, next);
    else
        exchange_ask_as_plugin(self, asked, BERTH_REQUEST_LOGIN_VOUCH, &vouched, next);
}

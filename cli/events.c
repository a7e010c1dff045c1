/* berth events: prints the history as JSON lines, without a gap or a repeat. */
#include "base/terminal.h"
#include "bus/client/client.h"
#include "cli/common/common.h"

static int print_event(berth_event event, berth_error *err) {
    const codec_topic *topic = &codec_topics[event.topic];
    json_t *line = json_pack("{ss}", "topic", topic->name);
    json_object_update_new(line, codec_json(topic->type, event.body));
    if (codec_is_round(event.topic)) json_object_set_new(line, "durable", json_false());
    output_line(line);
    return terminal_flush(err);
}

static int follow(cli *self, const char *prefix, int64_t from) {
    g_autoptr(follower) events = follower_new(self->host, prefix, from, self->err);
    berth_event event;
    for (int got = 0; events && (got = follower_next(events, BERTH_NEVER, &event, self->err)) >= 0;)
        if (got && print_event(event, self->err)) break;
    return -1;
}

/* The messages of rounds are in no history, so only a subscriber gets them. Returns 0 once another host leads. */
static int follow_rounds_of(cli *self, const char *prefix, const berth_reply_status *host) {
    void *context = zmq_ctx_new(), *socket = zmq_socket(context, ZMQ_SUB);
    zmq_setsockopt(socket, ZMQ_SUBSCRIBE, prefix, strlen(prefix));
    int result = client_connect_events(self->host, socket, host->events, self->err);
    for (wire_message message; result == 0;) {
        if (zmq_poll(&(zmq_pollitem_t){.socket = socket, .events = ZMQ_POLLIN}, 1, WIRE_HEARTBEAT_MS) < 1 &&
            client_has_several(self->host) && client_leader_is_replaced(self->host))
            break;
        if (!wire_receive(socket, false, &message)) continue;
        berth_arena *arena = berth_arena_new();
        void *body = wire_body(&message, arena, self->err);
        if (body) result = print_event((berth_event){message.topic, body}, self->err);
        wire_close(&message);
        berth_arena_free(arena);
    }
    zmq_close(socket);
    zmq_ctx_term(context);
    return result;
}

static int follow_rounds(cli *self, const char *prefix, const berth_reply_status *host) {
    while (host && follow_rounds_of(self, prefix, host) == 0) {
        client_hang_up(self->host);
        host = cli_ask(self, BERTH_REQUEST_HOST_STATUS, &(berth_request_host_status){0});
    }
    return -1;
}

static bool names_rounds(const char *prefix) {
    for (berth_topic topic = 1; g_str_has_prefix(prefix, "round") && (int)topic < CODEC_TOPICS; topic++)
        if (g_str_has_prefix(codec_topics[topic].name, prefix)) return true;
    return false;
}

/* Stops after the page that holds `last`, however fast the history grows. */
static int replay(cli *self, berth_request_history_read request, int64_t last) {
    berth_arena *arena = berth_arena_new();
    int result = 0;
    while (result == 0 && request.from <= last) {
        berth_arena_clear(arena);
        const berth_reply_history *page =
            client_request(self->host, BERTH_REQUEST_HISTORY_READ, &request, arena, self->err);
        if (!page) result = -1;
        for (uint32_t i = 0; result == 0 && i < page->events.count; i++)
            result = print_event(page->events.items[i], self->err);
        if (!page || !page->more) break;
        request.from = page->next;
    }
    berth_arena_free(arena);
    return result;
}

static const char *read_prefix(cli *self) {
    if (self->operands.count > 1) {
        cli_usage(self, "only one prefix can be given");
        return NULL;
    }
    const char *given = self->operands.count ? self->operands.items[0] : "event.";
    if (names_rounds(given)) return given;
    const char *prefix = follower_count_topics(given) ? given : berth_format(self->arena, "event.%s", given);
    if (follower_count_topics(prefix)) return prefix;
    cli_usage(self, "no event's topic starts with \"%s\"", given);
    return NULL;
}

static int run(cli *self) {
    const char *from_text = NULL;
    gboolean no_follow = false;
    const GOptionEntry options[] = {
        OPTION_TEXT("from", 0, &from_text, "SEQ", "Start at this event; 0 is the oldest that is kept"),
        OPTION_FLAG("no-follow", 0, &no_follow, "Print the history so far, and end"),
        {0}};
    int64_t from = 0;
    if (cli_parse(self, options) || cli_integer(self, "--from", from_text, 0, &from)) return -1;
    const char *prefix = read_prefix(self);
    if (!prefix) return -1;
    if (names_rounds(prefix) && (from_text || no_follow))
        return cli_usage(self, "rounds are in no history; see `berth help trace`");
    const berth_reply_status *host = cli_ask(self, BERTH_REQUEST_HOST_STATUS, &(berth_request_host_status){0});
    if (!host) return -1;
    if (names_rounds(prefix)) return follow_rounds(self, prefix, host);
    if (from == 0) from = from_text || no_follow ? MAX(host->oldest, 1) : host->seq + 1;
    if (no_follow) return replay(self, (berth_request_history_read){.from = from, .prefix = prefix}, host->seq);
    return follow(self, prefix, from);
}

const command command_events = {
    .name = "events",
    .operands = "[PREFIX]",
    .summary = "Follow events as JSON lines",
    .details = "Prints each event whose topic starts with PREFIX (`event.` may be left out), once and in order,\n"
               "from now on unless --from is given. It rides out a restart of the host, and a takeover.\n"
               "`round.` follows what the stages say to each other, which is not durable and may have gaps.",
    .examples = "berth events\n"
                "berth events job.finished\n"
                "berth events --from 1 --no-follow event.job.",
    .run = run,
};

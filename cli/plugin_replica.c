/* berth plugin replica: folds the state for a plugin that is not written in C, and answers its queries from that. */
#include "base/terminal.h"
#include "cli/common/common.h"
#include "model/query/query.h"

#include <berth/query.h>

enum { LONGEST_HEADING = 128, LARGEST_BODY = 1 << 30 };

typedef struct {
    berth_state *state;
    berth_time now;
    berth_arena *arena; /* of one message */
} replica;

static int read_heading(char *heading, berth_topic *topic, guint64 *size, berth_error *err) {
    const size_t length = strcspn(g_strchomp(heading), " ");
    if (!heading[length] || !g_ascii_string_to_unsigned(heading + length + 1, 10, 0, LARGEST_BODY, size, NULL))
        return berth_fail(err, "expected a topic and a size of at most %d bytes, not \"%s\"", LARGEST_BODY, heading);
    *topic = codec_find_topic(heading, length);
    return *topic ? 0 : berth_fail(err, "%s: there is no such topic", heading);
}

static int restore(replica *self, const berth_state_snapshot *part, berth_error *err) {
    if (!part->part) {
        state_free(self->state);
        self->state = state_new();
    }
    return snapshot_restore(self->state, part, err);
}

static int fold(const replica *self, berth_state_batch *batch, berth_error *err) {
    if (batch->seq != self->state->seq + 1)
        return berth_fail(err, "the batch at %" G_GINT64_FORMAT " does not follow event %" G_GINT64_FORMAT, batch->seq,
                          self->state->seq);
    batch_number(batch);
    for (uint32_t i = 0; i < batch->events.count; i++)
        if (state_apply(self->state, &batch->events.items[i], err)) return -1;
    return 0;
}

static int answer(const replica *self, berth_topic topic, const void *request, berth_error *err) {
    berth_error why;
    const void *reply = berth_query(self->state, topic, request, MAX(self->now, self->state->time), self->arena, &why);
    const berth_reply_error refusal = {why.code, why.message};
    const berth_topic told = reply ? codec_topics[topic].reply : BERTH_REPLY_ERROR;
    g_autoptr(GBytes) body = wire_encode(told, reply ? reply : &refusal, CODEC_FULL);
    printf("%s %zu\n", codec_topics[told].name, g_bytes_get_size(body));
    fwrite(g_bytes_get_data(body, NULL), 1, g_bytes_get_size(body), stdout);
    return terminal_flush(err);
}

static int take(replica *self, char *heading, berth_error *err) {
    berth_topic topic = BERTH_NO_TOPIC;
    guint64 size = 0;
    if (read_heading(heading, &topic, &size, err)) return -1;
    g_autofree char *bytes = g_malloc(size + 1);
    if (fread(bytes, 1, size, stdin) != size) return berth_fail(err, "%s: the body is cut short", heading);
    void *body = codec_decode(self->arena, codec_topics[topic].type, bytes, size, err);
    if (!body) return berth_fail(err, "%s: %s", heading, err->message);
    if (topic == BERTH_STATE_SNAPSHOT) return restore(self, body, err);
    if (topic == BERTH_STATE_BATCH) return fold(self, body, err);
    if (!codec_is_round(topic)) return answer(self, topic, body, err);
    self->now = (*(const berth_stamp *const *)body)->now;
    state_foresee(self->state, self->now, false);
    return 0;
}

static int run(cli *self) {
    if (cli_parse(self, NULL) || cli_expect_operands(self, 0)) return -1;
    replica copy = {.state = state_new(), .arena = berth_arena_new()};
    char heading[LONGEST_HEADING];
    int result = 0;
    while (!result && fgets(heading, sizeof heading, stdin)) {
        result = take(&copy, heading, self->err);
        berth_arena_clear(copy.arena);
    }
    state_free(copy.state);
    berth_arena_free(copy.arena);
    return result;
}

const command command_plugin_replica = {
    .name = "plugin replica",
    .summary = "Keep the state for a plugin in another language",
    .details = "It reads messages from standard input, each as a line with the topic and the size of the body, and\n"
               "then the body. It folds snapshots and batches, takes the time from a message of a round, and\n"
               "answers queries in the same form on standard output.",
    .examples = "berth plugin replica <questions >answers",
    .run = run,
};

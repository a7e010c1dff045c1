/* Reads the messages of rounds job by job, whatever their stage. */
#include "host/rounds/remarks.h"

#include <inttypes.h>

/* A finding is about the search at its position, and does not name the job itself. */
static const json_t *job_of(const json_t *entry, const json_t *searches, size_t position) {
    const json_t *job = json_object_get(entry, "job"), *by = json_object_get(entry, "by");
    return job ? job : by ? by : json_object_get(json_array_get(searches, position), "job");
}

static berth_job_id id_of(const json_t *job) {
    return json_is_string(job) ? g_ascii_strtoll(json_string_value(job), NULL, 10) : 0;
}

void remarks_each(json_t *message, const json_t *search, remark_visitor *visit, void *context) {
    const json_t *searches = json_object_get(search, "searches");
    const char *part = NULL;
    json_t *list = NULL, *entry = NULL;
    json_object_foreach(message, part, list) {
        size_t position = 0;
        json_array_foreach(list, position, entry) {
            const berth_job_id job = id_of(job_of(entry, g_str_equal(part, "findings") ? searches : NULL, position));
            if (job) visit(context, part, job, entry);
        }
    }
}

json_t *remarks_of(berth_topic topic, GBytes *body, berth_arena *arena) {
    const void *message = transcript_read(&(transcript_entry){.topic = topic, .body = body}, arena);
    return message ? codec_json(codec_topics[topic].type, message) : json_object();
}

const char *remark_text(const json_t *entry, berth_arena *arena) {
    g_autofree char *text = entry ? json_dumps(entry, JSON_COMPACT) : NULL;
    return text ? berth_format(arena, "%s", text) : NULL;
}

typedef struct {
    berth_job_id job;
    const transcript_entry *source;
    berth_remark_list found;
    berth_arena *arena;
} tracing;

static void take(void *context, const char *part, berth_job_id job, json_t *entry) {
    tracing *self = context;
    const json_t *victims = json_object_get(entry, "victims");
    bool concerns = job == self->job;
    for (size_t i = 0; i < json_array_size(victims); i++)
        concerns |= id_of(json_object_get(json_array_get(victims, i), "job")) == self->job;
    if (!concerns) return;
    *BERTH_ADD(self->arena, self->found) = (berth_remark){.number = self->source->number,
                                                          .round = self->source->round.round,
                                                          .time = self->source->round.now,
                                                          .topic = codec_topics[self->source->topic].name,
                                                          .part = berth_format(self->arena, "%s", part),
                                                          .said = remark_text(entry, self->arena)};
}

/* An id travels as text, so most messages can be passed over unread. */
static bool may_mention(const transcript_entry *entry, berth_job_id job) {
    char text[sizeof "x9223372036854775807"];
    const int length = g_snprintf(text, sizeof text, "x%" PRId64, job);
    text[0] = (char)(0xa0 + length - 1);
    return memmem(g_bytes_get_data(entry->body, NULL), g_bytes_get_size(entry->body), text, (size_t)length);
}

berth_remark_list rounds_trace(const rounds *self, const berth_request_job_trace *request, berth_arena *arena) {
    enum { MOST_MESSAGES = 200 };
    const GList *first = self->hub->transcript.entries.tail;
    for (int count = 0; first && first->prev && count < MOST_MESSAGES; first = first->prev)
        count += may_mention(first->data, request->job);
    tracing trace = {.job = request->job, .arena = arena};
    berth_arena *scratch = berth_arena_new();
    const transcript_entry *search = NULL;
    for (const GList *at = first; at; at = at->next) {
        const transcript_entry *entry = trace.source = at->data;
        const bool answers = search && entry->topic == BERTH_ROUND_VICTIMS;
        if (entry->topic == BERTH_ROUND_SEARCH) search = entry;
        if (entry->number <= request->after ||
            !(may_mention(entry, request->job) || (answers && may_mention(search, request->job))))
            continue;
        json_auto_t *message = remarks_of(entry->topic, entry->body, scratch);
        json_auto_t *question = answers ? remarks_of(search->topic, search->body, scratch) : NULL;
        remarks_each(message, question, take, &trace);
        berth_arena_clear(scratch);
    }
    berth_arena_free(scratch);
    return trace.found;
}

/* Reads past events back from the journal, a page at a time. A page ends with a batch, so none is decoded twice. */
#include "host/serve/requests/call.h"

#include <inttypes.h>

enum { EVENTS_PER_PAGE = 5000 };

typedef struct {
    const berth_request_history_read *request;
    berth_reply_history *reply;
    berth_arena *arena;
    int64_t from;
    const berth_state *state;
    const char *user; /* if set, only the events of that user's jobs are given, as long as those are remembered */
} reading;

/* Every event of a job starts as event.job.held does. */
static bool is_users(const reading *self, const berth_event *event) {
    if (!g_str_has_prefix(codec_topics[event->topic].name, "event.job.")) return false;
    const berth_job *job = berth_find_job(self->state, ((const berth_event_job_held *)event->body)->job);
    return job && g_str_equal(job->user, self->user);
}

static int read_batch(void *context, const void *data, size_t size, berth_error *err) {
    reading *self = context;
    berth_state_batch *batch = codec_decode(self->arena, &codec_state_batch, data, size, err);
    if (!batch) return berth_fail(err, "the journal is damaged: %s", err->message);
    batch_number(batch);
    for (uint32_t i = 0; i < batch->events.count; i++) {
        const berth_event *event = &batch->events.items[i];
        if (batch->seq + i < self->from) continue;
        self->reply->next = batch->seq + i + 1;
        if (self->user && !is_users(self, event)) continue;
        if (!self->request->prefix || g_str_has_prefix(codec_topics[event->topic].name, self->request->prefix))
            BERTH_PUSH(self->arena, self->reply->events, *event);
    }
    return self->reply->next - self->from >= EVENTS_PER_PAGE;
}

int history_read(const call *self, berth_error *err) {
    const berth_request_history_read *request = self->body;
    berth_reply_history *reply = self->reply;
    const ledger *books = self->ledger;
    reading page = {request, reply, books->scratch, MAX(1, request->from), books->state, permit_only_user(&self->who)};
    /* Any subscriber must be able to tell that the history has gone back. */
    if (g_strcmp0(request->prefix, codec_topics[BERTH_EVENT_HOST_STARTED].name) == 0) page.user = NULL;
    reply->next = page.from;
    reply->following = self->host->follows;
    reply->epoch = books->state->epoch;
    reply->started = books->state->prev[BERTH_EVENT_HOST_STARTED];
    if (!books->store) return berth_fail_as(err, "expired", "this host keeps no history");
    if (page.from <= books->state->seq && books->store->replay(books->store, page.from, read_batch, &page, err) < 0)
        return -1;
    reply->more = reply->next <= books->state->seq;
    return 0;
}

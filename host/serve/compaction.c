/* A snapshot goes to the store a little at a time, between the commits of batches, so no answer waits long for it. */
#include "host/serve/compaction.h"

enum { MOST_BYTES_IN_FLIGHT = 1 << 20 };

static int64_t events_to_fold(const ledger *books) { return books->state->seq - books->snapshot_seq; }

/* A snapshot costs in proportion to the jobs in it, so it waits for a number of events that is too. That keeps its
 * share of the work constant, and bounds what a restart has to fold. */
static bool is_due(const ledger *books) {
    return events_to_fold(books) >= MAX(books->settings->snapshot_events, books->state->jobs.count / 2);
}

static bool has_room(const ledger *books) { return books->store->parts_in_flight < MOST_BYTES_IN_FLIGHT; }

void compaction_abandon(compaction *self) {
    snapshot_stream_close(self->stream);
    *self = (compaction){0};
}

static void put(compaction *self, ledger *books, int64_t seq, GBytes *part, bool is_last) {
    books->store->put_part(books->store, seq, self->parts++, part, is_last);
    if (!is_last) return;
    books->snapshot_seq = seq;
    compaction_abandon(self);
}

void compaction_tend(compaction *self, ledger *books) {
    for (;;) {
        if (!self->stream && is_due(books)) self->stream = snapshot_stream_open(books->state, SNAPSHOT_ALL_JOBS);
        if (!self->stream || !has_room(books)) return;
        g_autoptr(GBytes) part = NULL;
        const stream_news news = snapshot_stream_next(self->stream, &part);
        if (news == STREAM_BROKEN) compaction_abandon(self);
        if (!part) return;
        put(self, books, snapshot_stream_seq(self->stream), part, news == STREAM_LAST_PART);
    }
}

bool compaction_has_work(const compaction *self, const ledger *books) {
    return self->stream ? has_room(books) && snapshot_stream_fd(self->stream) < 0 : is_due(books);
}

int compaction_fd(const compaction *self, const ledger *books) {
    return self->stream && has_room(books) ? snapshot_stream_fd(self->stream) : -1;
}

void compaction_prepare_restart(compaction *self, ledger *books) {
    compaction_abandon(self);
    if (books->head.seq || events_to_fold(books) < books->settings->snapshot_events) return;
    g_autoptr(GPtrArray) parts = snapshot_take(books->state);
    for (guint i = 0; i < parts->len; i++) put(self, books, books->state->seq, parts->pdata[i], i + 1 == parts->len);
}

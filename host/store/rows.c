/* Checks and sums the rows of a journal as they pass from one store to another. */
#include "host/store/rows.h"
#include "host/store/writes.h"

#include <inttypes.h>

typedef struct {
    const char *name;
    row_taker *take; /* may be NULL */
    void *context;
    GChecksum *sum;
    stored_row head;
    int64_t next_part, next_event;
} passage;

static int damaged(const passage *self, const char *what, int64_t number, const char *fault, berth_error *err) {
    return berth_fail(err, "%s is damaged: %s %" PRId64 " %s; restore a backup", self->name, what, number, fault);
}

static bool is_intact(const stored_row *row) {
    return row->checksum == journal_checksum(row->key, row->data, row->size);
}

static int check(passage *self, const stored_row *row, berth_error *err) {
    if (row->kind == ROW_HEAD) {
        self->head = *row;
        self->next_event = row->more[HEAD_SNAPSHOT] + 1;
    } else if (row->kind == ROW_PART) {
        if (row->more[0] != self->next_part) return damaged(self, "snapshot part", self->next_part, "is missing", err);
        if (!is_intact(row)) return damaged(self, "snapshot part", self->next_part, "fails its checksum", err);
        self->next_part++;
    } else if (row->kind == ROW_BATCHES && row->more[0] >= self->next_event) {
        if (row->key > self->next_event) return damaged(self, "event", self->next_event, "is missing", err);
        if (!is_intact(row)) return damaged(self, "event", self->next_event, "fails its checksum", err);
        self->next_event = row->more[0] + 1;
    }
    return 0;
}

/* A shared store adds a term of its own to those that it is given. */
static int pass(void *context, const stored_row *row, berth_error *err) {
    passage *self = context;
    const int64_t numbers[] = {row->kind,    row->key,     row->checksum,     row->more[0],
                               row->more[1], row->more[2], (int64_t)row->size};
    if (check(self, row, err)) return -1;
    if (row->kind != ROW_TERM) {
        g_checksum_update(self->sum, (const guchar *)numbers, sizeof numbers);
        g_checksum_update(self->sum, row->data, (gssize)row->size);
    }
    return self->take ? self->take(self->context, row, err) : 0;
}

int rows_copy(const row_source *source, row_taker *take, void *context, row_summary *summary, berth_error *err) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    passage self = {.name = source->name, .take = take, .context = context, .sum = sum};
    if (source->read(source->from, pass, &self, err)) return -1;
    if (self.next_part != self.head.more[HEAD_PARTS])
        return damaged(&self, "snapshot part", self.next_part, "is missing", err);
    if (self.next_event <= self.head.key) return damaged(&self, "event", self.next_event, "is missing", err);
    summary->last_seq = self.head.key;
    g_checksum_get_digest(sum, summary->digest, &(gsize){sizeof summary->digest});
    return 0;
}

int rows_verify(const row_source *copy, const row_summary *written, berth_error *err) {
    row_summary read = {0};
    if (rows_copy(copy, NULL, NULL, &read, err))
        return berth_fail(err, "the copy cannot be read back, and is not used: %s", err->message);
    if (memcmp(read.digest, written->digest, sizeof read.digest) == 0) return 0;
    return berth_fail(err, "the copy is not used, since %s does not hold what was written to it", copy->name);
}

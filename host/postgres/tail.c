/* Keeps the bytes that were read or written anyway, for as long as a restart would need them. */
#include "host/postgres/tail.h"

typedef struct {
    int64_t last_seq;
    GBytes *bytes;
} kept_batch;

static void batch_free(void *data) {
    g_bytes_unref(((kept_batch *)data)->bytes);
    g_free(data);
}

static int64_t end_of(const GList *link) { return ((const kept_batch *)link->data)->last_seq; }

static void drop_draft(tail *self) {
    g_clear_pointer(&self->draft.parts, g_ptr_array_unref);
    self->draft_is_whole = false;
}

void tail_clear(tail *self) {
    drop_draft(self);
    g_clear_pointer(&self->snapshot.parts, g_ptr_array_unref);
    g_queue_clear_full(&self->batches, batch_free);
    self->snapshot.seq = 0;
}

void tail_add_batch(tail *self, int64_t last_seq, GBytes *batch) {
    g_queue_push_tail(&self->batches, g_memdup2(&(kept_batch){last_seq, g_bytes_ref(batch)}, sizeof(kept_batch)));
}

void tail_add_part(tail *self, int64_t seq, int64_t number, GBytes *part, bool is_last) {
    if (!number) {
        drop_draft(self);
        self->draft = (tail_snapshot){seq, g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
    }
    g_ptr_array_add(self->draft.parts, g_bytes_ref(part));
    self->draft_is_whole = is_last;
}

void tail_settle(tail *self, int64_t durable) {
    if (!self->draft_is_whole || self->draft.seq > durable) return;
    const tail_snapshot former = self->snapshot;
    self->snapshot = self->draft;
    self->draft = former;
    drop_draft(self);
    while (self->batches.head && end_of(self->batches.head) <= self->snapshot.seq)
        batch_free(g_queue_pop_head(&self->batches));
}

static int pass_on(GBytes *bytes, store_reader *reader, void *context, berth_error *err) {
    return reader(context, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), err) < 0 ? -1 : 0;
}

int tail_read(tail *self, int64_t durable, store_reader *on_part, store_reader *on_batch, void *context,
              berth_error *err) {
    tail_settle(self, durable);
    drop_draft(self);
    while (self->batches.tail && end_of(self->batches.tail) > durable) batch_free(g_queue_pop_tail(&self->batches));
    for (guint i = 0; self->snapshot.parts && i < self->snapshot.parts->len; i++)
        if (pass_on(self->snapshot.parts->pdata[i], on_part, context, err)) return -1;
    for (const GList *each = self->batches.head; each; each = each->next)
        if (pass_on(((const kept_batch *)each->data)->bytes, on_batch, context, err)) return -1;
    return 0;
}

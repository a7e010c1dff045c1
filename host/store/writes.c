/* Packs batches and pages of use into rows, and reads batches back. */
#include "host/store/writes.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

enum { PACK_BYTES = 256 << 10 }; /* a row is closed at this size, which bounds what a replay reads in vain */

/* Little-endian. */
typedef struct {
    uint32_t events, size;
} frame;

GArray *writes_new(void) { return g_array_new(FALSE, FALSE, sizeof(journal_write)); }

void writes_clear(GArray *writes) {
    for (guint i = 0; i < writes->len; i++) g_bytes_unref(g_array_index(writes, journal_write, i).data);
    g_array_set_size(writes, 0);
}

void writes_free(GArray *writes) {
    writes_clear(writes);
    g_array_unref(writes);
}

void writes_move(GArray *to, GArray *from) {
    g_array_append_vals(to, from->data, from->len);
    g_array_set_size(from, 0);
}

size_t writes_bytes_of_parts(const GArray *writes) {
    size_t bytes = 0;
    for (guint i = 0; i < writes->len; i++) {
        const journal_write *write = &g_array_index(writes, journal_write, i);
        if (write->kind == JOURNAL_PART || write->kind == JOURNAL_LAST_PART) bytes += g_bytes_get_size(write->data);
    }
    return bytes;
}

int64_t journal_checksum(int64_t key, const void *data, size_t size) { return key ^ (int64_t)crc32_z(0, data, size); }

typedef struct {
    const row_writer *to;
    packed_row batches, usage;
} packer;

static int close_batches(const packer *self, berth_error *err) {
    const int result = self->batches.bytes->len ? self->to->put_batches(self->to->context, &self->batches, err) : 0;
    g_string_truncate(self->batches.bytes, 0);
    return result;
}

static int close_usage(const packer *self, berth_error *err) {
    const int result = self->usage.bytes->len ? self->to->put_usage(self->to->context, &self->usage, err) : 0;
    g_string_truncate(self->usage.bytes, 0);
    return result;
}

static void append(packed_row *row, GBytes *data) {
    g_string_append_len(row->bytes, g_bytes_get_data(data, NULL), (gssize)g_bytes_get_size(data));
}

static int add_batch(packer *self, const journal_write *write, berth_error *err) {
    packed_row *row = &self->batches;
    if (write->key != row->last_seq + 1)
        return berth_fail(err, "event %" PRId64 " cannot follow event %" PRId64 " in the journal", write->key,
                          row->last_seq);
    const frame head = {GUINT32_TO_LE(write->last_seq - row->last_seq), GUINT32_TO_LE(g_bytes_get_size(write->data))};
    if (!row->bytes->len) row->key = write->key;
    g_string_append_len(row->bytes, (const char *)&head, sizeof head);
    append(row, write->data);
    row->last_seq = write->last_seq;
    row->time = write->time;
    return row->bytes->len >= PACK_BYTES ? close_batches(self, err) : 0;
}

static int add_usage(packer *self, const journal_write *write, berth_error *err) {
    const bool is_whole = write->kind == JOURNAL_WHOLE_USAGE;
    if (is_whole && close_usage(self, err)) return -1;
    if (!self->usage.bytes->len)
        self->usage =
            (packed_row){.key = write->key, .time = write->time, .is_whole = is_whole, .bytes = self->usage.bytes};
    append(&self->usage, write->data);
    return 0;
}

static int add(packer *self, const journal_write *write, berth_error *err) {
    if (write->kind == JOURNAL_BATCH) return add_batch(self, write, err);
    if (write->kind == JOURNAL_USAGE || write->kind == JOURNAL_WHOLE_USAGE) return add_usage(self, write, err);
    const bool concerns_batches = write->kind == JOURNAL_JUMP || write->kind == JOURNAL_LAST_PART;
    return concerns_batches && close_batches(self, err) ? -1 : self->to->put_other(self->to->context, write, err);
}

int writes_pack(const GArray *writes, int64_t *seq, const row_writer *to, berth_error *err) {
    g_autoptr(GString) batches = g_string_new(NULL);
    g_autoptr(GString) usage = g_string_new(NULL);
    packer self = {to, {.last_seq = *seq, .bytes = batches}, {.bytes = usage}};
    for (guint i = 0; i < writes->len; i++)
        if (add(&self, &g_array_index(writes, journal_write, i), err)) return -1;
    *seq = self.batches.last_seq;
    return close_batches(&self, err) ? -1 : close_usage(&self, err);
}

int pack_read(pack_scan *self, int64_t first_seq, const char *data, size_t size, berth_error *err) {
    int64_t seq = first_seq;
    for (frame head; first_seq <= self->next && size >= sizeof head;) {
        memcpy(&head, data, sizeof head);
        const size_t length = GUINT32_FROM_LE(head.size);
        if (length > size - sizeof head) break;
        seq += GUINT32_FROM_LE(head.events);
        if (seq > self->next) {
            self->next = seq;
            const int result = self->reader(self->context, data + sizeof head, length, err);
            if (result) return result;
        }
        data += sizeof head + length;
        size -= sizeof head + length;
    }
    if (size) self->fault = first_seq > self->next ? "is missing" : "is cut short";
    return size ? -1 : 0;
}

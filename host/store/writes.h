/* What a store is asked to write, and how that is packed into rows, alike in every store.
 *
 * A row of batches packs consecutive ones, each behind a frame, so that a commit costs a row or a few however many
 * rounds it holds. A row of use packs pages likewise, and a whole page starts one. Every blob has a checksum, which
 * also covers the number that it is filed under. */
#pragma once

#include "host/store/store.h"

typedef struct {
    enum {
        JOURNAL_BATCH,
        JOURNAL_JUMP,
        JOURNAL_PUT_RECORD,
        JOURNAL_DROP_RECORD,
        JOURNAL_PART,
        JOURNAL_LAST_PART,
        JOURNAL_USAGE,
        JOURNAL_WHOLE_USAGE
    } kind;
    int64_t key; /* a batch's first seq, a record's id, a snapshot's or a page's seq, or the size of a jump */
    int64_t last_seq, part;
    berth_time time;
    GBytes *data;
} journal_write;

/* Arrays of those, which own their data. */
GArray *writes_new(void);
void writes_clear(GArray *writes);
void writes_free(GArray *writes);
void writes_move(GArray *to, GArray *from);
size_t writes_bytes_of_parts(const GArray *writes);

typedef struct {
    int64_t key, last_seq; /* the first seq, and of batches the last */
    berth_time time;       /* of the last batch, or of the first page */
    bool is_whole;
    GString *bytes;
} packed_row;

typedef struct {
    int (*put_batches)(void *context, const packed_row *row, berth_error *err);
    int (*put_usage)(void *context, const packed_row *row, berth_error *err);
    int (*put_other)(void *context, const journal_write *write, berth_error *err);
    void *context;
} row_writer;

/* The writes must follow the event `*seq`, which moves on. */
int writes_pack(const GArray *writes, int64_t *seq, const row_writer *to, berth_error *err);

typedef struct {
    store_reader *reader;
    void *context;
    int64_t next;      /* the event that must come next; a reader finds it past the batch that it is given */
    const char *fault; /* what is wrong with that event, once a row has failed for that */
} pack_scan;

/* Passes on the batches of a row that reach `next`. Returns what the reader does. */
int pack_read(pack_scan *self, int64_t first_seq, const char *data, size_t size, berth_error *err);
int64_t journal_checksum(int64_t key, const void *data, size_t size);

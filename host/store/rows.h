/* A whole journal as rows, which every store can give and take as they are. That is how one is copied. */
#pragma once

#include "host/store/store.h"

/* In the order in which they come.     key         more */
typedef enum {
    ROW_HEAD,    /* there is one:       last event  rewound_at, the snapshot's seq, its number of parts */
    ROW_TERM,    /* data is its token:  last event */
    ROW_PART,    /*                     seq         number */
    ROW_BATCHES, /*                     first seq   last seq, time, position */
    ROW_RECORD,  /*                     id */
    ROW_USAGE,   /*                     seq         time, whether it is whole */
    ROW_KINDS
} row_kind;

enum { HEAD_REWOUND_AT, HEAD_SNAPSHOT, HEAD_PARTS, ROW_MORE };

typedef struct {
    row_kind kind;
    int64_t key, checksum, more[ROW_MORE];
    const void *data;
    size_t size;
} stored_row;

typedef int row_taker(void *context, const stored_row *row, berth_error *err);

typedef struct {
    const char *name; /* for errors */
    void *from;
    /* Gives all rows as they are at one instant. */
    int (*read)(void *from, row_taker *take, void *context, berth_error *err);
} row_source;

typedef struct {
    int64_t last_seq;
    uint8_t digest[32];
} row_summary;

/* Fails at damage for which a host would not start. Other damage is copied, and stays as evident as it was. */
int rows_copy(const row_source *source, row_taker *take, void *context, row_summary *summary, berth_error *err);
/* Reads the copy back, and fails unless it is what was written. */
int rows_verify(const row_source *copy, const row_summary *written, berth_error *err);

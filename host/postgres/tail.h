/* The latest snapshot and the batches since, as bytes in memory. From these a host that has lost the database gets back
 * to a state that is durable, so that it can go on answering. */
#pragma once

#include "host/store/store.h"

typedef struct {
    int64_t seq;
    GPtrArray *parts; /* GBytes; NULL if there is no snapshot */
} tail_snapshot;

typedef struct {
    tail_snapshot snapshot, draft;
    bool draft_is_whole;
    GQueue batches;
} tail;

void tail_clear(tail *self);
/* Each takes a reference. */
void tail_add_batch(tail *self, int64_t last_seq, GBytes *batch);
void tail_add_part(tail *self, int64_t seq, int64_t number, GBytes *part, bool is_last);
/* A whole draft takes the snapshot's place once all that it reflects is durable. */
void tail_settle(tail *self, int64_t durable);
/* Drops what is not durable, and reads the rest. */
int tail_read(tail *self, int64_t durable, store_reader *on_part, store_reader *on_batch, void *context,
              berth_error *err);

/* Group commit: the loop leaves its writes here, and a store's thread takes all that was flushed while it was last
 * busy. After a failed commit nothing that followed it is written, so a store always holds a prefix of the history. */
#pragma once

#include "host/store/writes.h"

/* A store starts with one. */
typedef struct {
    store face;
    GArray *collected; /* writes since the last flush */
    GThread *thread;

    GMutex mutex; /* guards what follows */
    GCond wake;
    GArray *flushed;
    int64_t durable, latest; /* the former stays as it was at a failure */
    size_t parts_landed;     /* bytes, since the loop last looked */
    store_room room;
    store_standing standing;
    bool closing, failed; /* while it has failed, what is flushed is dropped */
    berth_error failure;
} desk;

/* Gives the store the ways to write that follow, and `flush`. */
void desk_init(desk *self);
void desk_commit(store *face, const store_batch *batch);
void desk_put_part(store *face, int64_t seq, int64_t number, GBytes *part, bool is_last);
int desk_durable(store *face, int64_t *seq, berth_error *err);
/* Runs the thread, which is given the desk. `durable` is the store's last event. */
int desk_start(desk *self, int64_t durable, GThreadFunc run, berth_error *err);
/* Waits for the thread to write what is left. */
void desk_close(desk *self);
/* Drops what a failure has kept from being written, and lets writes through again. */
void desk_forget_unwritten(desk *self);

/* For the thread. */
/* Waits for writes, at most until that time of GLib's monotonic clock, or BERTH_NEVER. False if these are the last. */
bool desk_take(desk *self, GArray *writes, int64_t due);
/* The caller holds the mutex. `failure` may be NULL. */
void desk_announce(desk *self, int64_t seq, size_t parts_landed, const berth_error *failure);

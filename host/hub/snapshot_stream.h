/* A snapshot of the state as it was at one instant, a part at a time, while the state goes on changing. */
#pragma once

#include "model/core/core.h"

typedef struct snapshot_stream snapshot_stream;

typedef enum { STREAM_WAITS, STREAM_PART, STREAM_LAST_PART, STREAM_BROKEN } stream_news;

/* The state must be between two batches. */
snapshot_stream *snapshot_stream_open(const berth_state *state, snapshot_scope scope);
void snapshot_stream_close(snapshot_stream *self);
/* The last event that it includes. */
int64_t snapshot_stream_seq(const snapshot_stream *self);
/* Is readable once there is more after STREAM_WAITS. A stream that never waits has -1. */
int snapshot_stream_fd(const snapshot_stream *self);
/* Never waits. A part is an encoded state.snapshot, and is the caller's. After the last, or a break, only close it. */
stream_news snapshot_stream_next(snapshot_stream *self, GBytes **part);

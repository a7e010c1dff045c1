/* Stores snapshots in the store, so that a restart folds only a short history and the rest can be deleted. */
#pragma once

#include "host/hub/hub.h"
#include "host/ledger/ledger.h"

typedef struct {
    snapshot_stream *stream; /* NULL between snapshots */
    int64_t parts;           /* that the store has been handed of it */
} compaction;

/* Starts a snapshot if one is due, and hands the store the parts that it has room for. The ledger must have a
 * store, and be between two batches. */
void compaction_tend(compaction *self, ledger *books);
/* It has work now, or once the descriptor is readable, unless that is -1. */
bool compaction_has_work(const compaction *self, const ledger *books);
int compaction_fd(const compaction *self, const ledger *books);
/* Hands the store a whole snapshot at once, if the next start would otherwise have many events to fold. */
void compaction_prepare_restart(compaction *self, ledger *books);
void compaction_abandon(compaction *self);

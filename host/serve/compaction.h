/* Stores snapshots in the journal, so that a restart folds only a short history and the rest can be deleted. */
#pragma once

#include "host/hub/snapshot_stream.h"
#include "host/ledger/ledger.h"

typedef struct {
    snapshot_stream *stream; /* NULL between snapshots */
    int64_t parts;           /* that the journal has been handed of it */
} compaction;

/* Starts a snapshot if one is due, and hands the journal the parts that it has room for. The ledger must have a
 * journal, and be between two batches. */
void compaction_tend(compaction *self, ledger *books);
/* Becomes readable when compaction_tend has work, or is -1. It also has work when the journal has news. */
int compaction_fd(const compaction *self, const ledger *books);
/* Hands the journal a whole snapshot at once, if the next start would otherwise have many events to fold. */
void compaction_prepare_restart(compaction *self, ledger *books);
void compaction_abandon(compaction *self);

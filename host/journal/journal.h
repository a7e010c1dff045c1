/* The store as an SQLite file in the state directory. A thread commits whatever has been flushed in one transaction. */
#pragma once

#include "host/store/folder.h"
#include "host/store/rows.h"

/* Creates the directory if need be, private to its owner, and locks it. Refuses one that another host has locked, a
 * file that is no journal, a journal of a later format, and one that has lost events from its end. */
store *journal_open(const char *state_dir, store_retention retention, berth_error *err);
/* Reads the latest snapshot, then all batches that are left, even those that it covers, as they were at one instant.
 * It takes no lock and writes nothing to the file at `path`, so a host may be running on it. */
int journal_inspect(const char *path, store_reader *on_part, store_reader *on_batch, void *context, berth_error *err);
/* Copies the journal of a state directory as it is at one instant, to a new file whose path is absolute. Fails if a
 * host would not start on it. A host may be running. */
int journal_back_up(const char *state_dir, const char *copy, berth_error *err);
/* Whether a name in the state directory is one of the journal's files. */
bool journal_owns(const char *name);
/* Fails if the journal, whose last event is `stored`, ends before the mark. */
int journal_mark_check(const char *state_dir, int64_t mark, int64_t stored, berth_error *err);

/* rows.c: each takes the path of a file on which no host runs. */
row_source journal_rows(const char *path);
/* Writes a new file, and verifies it. */
int journal_make(const char *path, const row_source *source, berth_error *err);
int journal_last_event(const char *path, int64_t *seq, berth_error *err);
/* Makes the journal one file, and notes in it that the history goes on elsewhere: a host that is ever started on it
 * has gone back in time. */
int journal_set_aside(const char *path, berth_error *err);

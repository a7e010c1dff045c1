/* The state directory's SQLite file: batches of events, the latest snapshot and jobs' private records.
 *
 * Writes are collected until journal_flush, and a thread commits whatever has been flushed in one transaction, so the
 * writes between two flushes reach the disk together or not at all. Every function is called from the host's loop. */
#pragma once

#include <berth/values.h>
#include <glib.h>

#define JOURNAL_FILE "journal.db"

/* Rises when a release stores a new topic, field or word, so that earlier ones refuse what they would misread. */
enum { JOURNAL_FORMAT = 2 };

typedef struct journal journal;

typedef struct {
    berth_time age; /* batches that the snapshot covers are deleted once they are this old, */
    int64_t bytes;  /* or, oldest first, once they take more than this */
} journal_retention;

/* Creates the directory if need be, private to its owner, and locks it. Refuses one that another host has locked, a
 * file that is no journal, a journal of a later format, and one that has lost events from its end. */
journal *journal_open(const char *state_dir, journal_retention retention, berth_error *err);
/* Commits what is left, then closes. */
void journal_close(journal *self);

/* Gets one encoded state.snapshot or state.batch. Returns 0 to go on, 1 to stop early, or -1 to fail. */
typedef int journal_reader(void *context, const void *data, size_t size, berth_error *err);

/* Reads the parts of the latest snapshot, if any, then every later batch. Call it once, before any write. */
int journal_load(journal *self, journal_reader *on_part, journal_reader *on_batch, void *context, berth_error *err);
/* Reads durable batches in order, starting with the one that holds `from` or a little before. Fails with the code
 * "expired" if that one has been deleted. */
int journal_replay(journal *self, int64_t from, journal_reader *on_batch, void *context, berth_error *err);
/* Reads the latest snapshot, then all batches that are left, even those that it covers, as they were at one instant.
 * It takes no lock and writes nothing to the file at `path`, so a host may be running on it. */
int journal_inspect(const char *path, journal_reader *on_part, journal_reader *on_batch, void *context,
                    berth_error *err);
/* Copies the journal of a state directory as it is at one instant, to a new file whose path is absolute. Fails if a
 * host would not start on it. A host may be running. */
int journal_back_up(const char *state_dir, const char *copy, berth_error *err);
/* Whether a name in the state directory is one of the journal's files. */
bool journal_owns(const char *name);
/* The first event that journal_replay still has. */
int64_t journal_oldest(journal *self);
/* A durable record. Fails with the code "not-found" if there is none, or none that is whole. */
GBytes *journal_record(journal *self, int64_t id, berth_error *err);

/* The writes take their own references. A batch follows the previous one without a gap. */
void journal_append(journal *self, int64_t first_seq, int64_t last_seq, berth_time time, GBytes *batch);
void journal_put_record(journal *self, int64_t id, GBytes *record);
/* Erases the record, leaving no copy in the file once it has been checkpointed. */
void journal_drop_record(journal *self, int64_t id);
/* Parts count from 0, and reflect the batches up to `seq`, which have been appended. With the last of them they replace
 * the snapshot, which until then stays as it is. */
void journal_put_part(journal *self, int64_t seq, int64_t number, GBytes *part, bool is_last);
/* The bytes of parts that were not yet on disk at the last journal_durable. */
size_t journal_parts_in_flight(const journal *self);
bool journal_has_unflushed(const journal *self);
void journal_flush(journal *self);

/* Becomes readable when journal_durable has news. */
int journal_fd(const journal *self);
/* The last event that is on disk. Fails, now and ever after, once a commit has failed. */
int journal_durable(journal *self, int64_t *seq, berth_error *err);

/* What the files of the journal share: the SQLite file, and the two connections to it. */
#pragma once

#include "host/journal/journal.h"
#include "host/store/desk.h"

#include <sqlite3.h>
#include <sys/types.h>

#define JOURNAL_RESERVE "journal.reserve"

enum { JOURNAL_PAGE = 4096, JOURNAL_BUSY_MS = 5000 };

/* Connects, creating the journal if the file is new. Neither a refusal nor closing changes the file. */
sqlite3 *journal_connect(const char *path, berth_error *err);
sqlite3 *journal_connect_read_only(const char *path, berth_error *err);
/* Commits a page as it is. */
int journal_try_writing(sqlite3 *db, berth_error *err);
/* Brings a journal of an earlier format to this one, which earlier releases refuse. */
int journal_upgrade(sqlite3 *db, berth_error *err);
/* Fills the error from the connection's last failure, and returns -1. */
int journal_fail(sqlite3 *db, berth_error *err);
int journal_exec(sqlite3 *db, const char *sql, berth_error *err);
/* The statement is finalized by journal_disconnect. */
int journal_prepare(sqlite3 *db, const char *sql, sqlite3_stmt **statement, berth_error *err);
/* The single integer that a query gives. */
int journal_number(sqlite3 *db, const char *sql, int64_t *number, berth_error *err);
void journal_disconnect(sqlite3 *db);

#define JOURNAL_SNAPSHOT_SEQ "coalesce((SELECT seq FROM snapshot LIMIT 1), 0)"
#define JOURNAL_LAST_SEQ "SELECT max(coalesce(max(last_seq), 0), " JOURNAL_SNAPSHOT_SEQ ") FROM batches"

/* As in store_standing. */
int journal_rewound_at(sqlite3 *db, int64_t *seq, berth_error *err);
/* The zeroes that go before a record of this size, so that it can be erased without a trace. */
int64_t journal_record_padding(int64_t id, size_t size);

typedef struct {
    int fd;
    off_t whole;
} journal_reserve;

int journal_reserve_open(journal_reserve *self, const char *state_dir, berth_error *err);
/* Frees a piece, which doubles with the tries of one write. False if none is left. */
bool journal_reserve_spend(const journal_reserve *self, int tries);
/* Makes it whole, if there is room for that. */
store_room journal_reserve_fill(const journal_reserve *self);

static inline bool journal_is_full(const berth_error *err) { return g_str_equal(err->code, STORE_FULL); }

/* The writing connection, for one thread at a time. */
typedef struct journal_writer journal_writer;

journal_writer *journal_writer_open(const char *path, store_retention retention, berth_error *err);
void journal_writer_close(journal_writer *self);
/* The last event that has been committed. */
int64_t journal_writer_seq(const journal_writer *self);
/* One transaction of journal_write. After a failure other than STORE_FULL, the writer may only be closed. */
int journal_writer_commit(journal_writer *self, const GArray *writes, berth_error *err);
bool journal_writer_can_write(const journal_writer *self);
/* Takes the records that the last commit has dropped out of the log, unless a reader is in the way. */
int journal_writer_scrub(journal_writer *self, berth_error *err);
/* Whether the last failure came from damage to the file, and not from a disk that refused a write. */
bool journal_writer_met_damage(const journal_writer *self);
/* When journal_writer_tidy next has work, on GLib's monotonic clock. */
int64_t journal_writer_due(const journal_writer *self);
/* Does the pruning and checkpointing that is due. It is apart from the commit so that no answer waits for it. */
int journal_writer_tidy(journal_writer *self, berth_error *err);

typedef struct {
    desk desk;
    int lock, mark;
    sqlite3 *reading;
    sqlite3_stmt *select_oldest, *select_record;

    journal_writer *writer; /* belongs to the thread, as do these two */
    journal_reserve reserve;
    store_room known_room;
} journal;

static inline journal *journal_of(store *face) { return (journal *)face; }

/* What the store's `load` reads, on any connection. */
int journal_read_state(sqlite3 *db, store_reader *on_part, store_reader *on_batch, void *context, berth_error *err);
/* Opens the loop's connection, and gives the store its ways to read. */
int journal_start_reading(journal *self, const char *path, berth_error *err);

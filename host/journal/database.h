/* What the files of the journal share: the SQLite file, and the two connections to it.
 *
 * A row of `batches` packs consecutive batches, each behind a journal_frame, so that a commit costs a row or a few
 * however many rounds it holds. A row of `usage` packs pages likewise, and a whole page starts one. Every blob has a
 * checksum, which also covers the number that it is filed under. */
#pragma once

#include "host/journal/journal.h"

#include <sqlite3.h>
#include <sys/types.h>

#define JOURNAL_LOCK "host.lock"
#define JOURNAL_MARK "journal.mark"
#define JOURNAL_RESERVE "journal.reserve"

enum { JOURNAL_PAGE = 4096, JOURNAL_BUSY_MS = 5000 };

/* Little-endian. */
typedef struct {
    uint32_t events, size;
} journal_frame;

/* Whether this errno says so. */
bool journal_lacks_room(int cause);
/* Opens a file to read and write, creating it for its owner alone. */
int journal_open_private(const char *path, berth_error *err);
/* Returns the descriptor that holds the state directory's lock. */
int journal_lock(const char *state_dir, berth_error *err);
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
int64_t journal_checksum(int64_t key, const void *data, size_t size);

#define JOURNAL_SNAPSHOT_SEQ "coalesce((SELECT seq FROM snapshot LIMIT 1), 0)"
#define JOURNAL_LAST_SEQ "SELECT max(coalesce(max(last_seq), 0), " JOURNAL_SNAPSHOT_SEQ ") FROM batches"

/* 0 if there is no mark. */
int64_t journal_mark_read(const char *state_dir);
/* Fails if the journal, whose last event is `stored`, ends before the mark. */
int journal_mark_check(const char *state_dir, int64_t mark, int64_t stored, berth_error *err);
int journal_mark_write(int fd, int64_t seq, berth_error *err);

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

/* The writing connection, for one thread at a time. */
typedef struct journal_writer journal_writer;

journal_writer *journal_writer_open(const char *path, journal_retention retention, berth_error *err);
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
    store face;
    int lock, mark;
    sqlite3 *reading;
    sqlite3_stmt *select_oldest, *select_record;
    GArray *collected; /* writes since the last flush */

    GThread *thread;
    journal_writer *writer; /* belongs to the thread, as do these two */
    journal_reserve reserve;
    store_room known_room;

    GMutex mutex; /* guards what follows */
    GCond wake;
    GArray *flushed;
    int64_t durable;
    size_t parts_landed; /* bytes, since `durable` last looked */
    store_room room;
    bool closing, failed; /* while it has failed, what is flushed is dropped */
    berth_error failure;
} journal;

static inline journal *journal_of(store *face) { return (journal *)face; }

/* Drops what a full disk has kept from being written. */
void journal_forget_unwritten(journal *self);
/* What the store's `load` reads, on any connection. */
int journal_read_state(sqlite3 *db, store_reader *on_part, store_reader *on_batch, void *context, berth_error *err);
/* Opens the loop's connection, and gives the store its ways to read. */
int journal_start_reading(journal *self, const char *path, berth_error *err);

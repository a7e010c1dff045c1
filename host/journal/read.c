/* Reads the journal on the host's loop, through a connection that never waits for the writer.
 * Nothing reaches a reader unless its checksum holds and it follows what came before. */
#include "host/journal/database.h"

#include <inttypes.h>

typedef struct {
    sqlite3 *db;
    store_reader *reader;
    void *context;
    int64_t next;  /* the event or the part that must come next */
    int64_t parts; /* of the snapshot */
} scan;

/* Returns what a store_reader does. */
typedef int row_reader(scan *self, sqlite3_stmt *row, berth_error *err);

/* Every query of a blob starts with these columns. */
enum { KEY, CHECKSUM, DATA, MORE };

static int damaged(sqlite3 *db, const char *what, int64_t number, const char *fault, berth_error *err) {
    return berth_fail_as(err, "unavailable", "%s is damaged: %s %" PRId64 " %s; restore a backup",
                         sqlite3_db_filename(db, "main"), what, number, fault);
}

static bool intact(sqlite3_stmt *row, const char **data, size_t *size) {
    *data = sqlite3_column_blob(row, DATA);
    *size = (size_t)sqlite3_column_bytes(row, DATA);
    return sqlite3_column_int64(row, CHECKSUM) == journal_checksum(sqlite3_column_int64(row, KEY), *data, *size);
}

/* The query's one parameter is where the scan starts. */
static int scan_rows(scan *self, const char *sql, row_reader *on_row, berth_error *err) {
    sqlite3_stmt *query = NULL;
    if (journal_prepare(self->db, sql, &query, err) < 0) return -1;
    sqlite3_bind_int64(query, 1, self->next);
    int result = 0, status = SQLITE_OK;
    while (result == 0 && (status = sqlite3_step(query)) == SQLITE_ROW) result = on_row(self, query, err);
    if (result == 0 && status != SQLITE_DONE) result = journal_fail(self->db, err);
    sqlite3_finalize(query);
    return result;
}

static int read_pack(scan *self, sqlite3_stmt *row, berth_error *err) {
    const char *data = NULL;
    size_t left = 0;
    if (!intact(row, &data, &left)) return damaged(self->db, "event", self->next, "fails its checksum", err);
    pack_scan batches = {.reader = self->reader, .context = self->context, .next = self->next};
    const int result = pack_read(&batches, sqlite3_column_int64(row, KEY), data, left, err);
    self->next = batches.next;
    return batches.fault ? damaged(self->db, "event", self->next, batches.fault, err) : result;
}

static int read_batches(sqlite3 *db, int64_t from, store_reader *on_batch, void *context, berth_error *err) {
    scan batches = {.db = db, .reader = on_batch, .context = context, .next = from};
    return scan_rows(&batches, "SELECT first_seq, checksum, data FROM batches WHERE last_seq >= ? ORDER BY last_seq",
                     read_pack, err);
}

static int read_part(scan *self, sqlite3_stmt *row, berth_error *err) {
    const char *data = NULL;
    size_t size = 0;
    if (sqlite3_column_int64(row, MORE) != self->next)
        return damaged(self->db, "snapshot part", self->next, "is missing", err);
    if (!intact(row, &data, &size)) return damaged(self->db, "snapshot part", self->next, "fails its checksum", err);
    self->parts = sqlite3_column_int64(row, MORE + 1);
    self->next++;
    return self->reader(self->context, data, size, err);
}

static int read_snapshot(sqlite3 *db, store_reader *on_part, void *context, berth_error *err) {
    scan parts = {.db = db, .reader = on_part, .context = context};
    int result = scan_rows(
        &parts, "SELECT seq, checksum, data, part, parts FROM snapshot WHERE part >= ? ORDER BY part", read_part, err);
    if (result == 0 && parts.next != parts.parts) return damaged(db, "snapshot part", parts.next, "is missing", err);
    return result;
}

int journal_read_state(sqlite3 *db, store_reader *on_part, store_reader *on_batch, void *context, berth_error *err) {
    int64_t covered = 0;
    if (journal_number(db, "SELECT " JOURNAL_SNAPSHOT_SEQ, &covered, err) < 0) return -1;
    int result = read_snapshot(db, on_part, context, err);
    if (result == 0) result = read_batches(db, covered + 1, on_batch, context, err);
    return MIN(result, 0);
}

static int load(store *face, store_reader *on_part, store_reader *on_batch, void *context, berth_error *err) {
    journal *self = journal_of(face);
    desk_forget_unwritten(&self->desk);
    return journal_read_state(self->reading, on_part, on_batch, context, err);
}

int journal_inspect(const char *path, store_reader *on_part, store_reader *on_batch, void *context, berth_error *err) {
    sqlite3 *db = journal_connect_read_only(path, err);
    int64_t oldest = 0;
    const bool failed = !db || journal_exec(db, "BEGIN", err) < 0 || read_snapshot(db, on_part, context, err) < 0 ||
                        journal_number(db, "SELECT min(first_seq) FROM batches", &oldest, err) < 0 ||
                        read_batches(db, oldest, on_batch, context, err) < 0;
    journal_disconnect(db);
    return failed ? -1 : 0;
}

static int64_t oldest_event(store *face) {
    journal *self = journal_of(face);
    int64_t oldest = sqlite3_step(self->select_oldest) == SQLITE_ROW ? sqlite3_column_int64(self->select_oldest, 0) : 1;
    sqlite3_reset(self->select_oldest);
    return oldest;
}

static int replay(store *face, int64_t from, store_reader *on_batch, void *context, berth_error *err) {
    journal *self = journal_of(face);
    /* One transaction, so that history pruned meanwhile does not look like damage. */
    if (journal_exec(self->reading, "BEGIN", err) < 0) return -1;
    from = MAX(from, 1);
    int64_t oldest = oldest_event(face);
    int result = from >= oldest
                     ? read_batches(self->reading, from, on_batch, context, err)
                     : berth_fail_as(err, "expired", "event %" PRId64 " has expired; the history starts at %" PRId64,
                                     from, oldest);
    sqlite3_exec(self->reading, "ROLLBACK", NULL, NULL, NULL);
    return MIN(result, 0);
}

static GBytes *read_record(store *face, int64_t id, berth_error *err) {
    journal *self = journal_of(face);
    GBytes *record = NULL;
    const char *data = NULL;
    size_t size = 0;
    sqlite3_bind_int64(self->select_record, 1, id);
    int status = sqlite3_step(self->select_record);
    if (status == SQLITE_DONE)
        berth_fail_as(err, "not-found", "there is no record %" PRId64, id);
    else if (status != SQLITE_ROW && status != SQLITE_CORRUPT)
        journal_fail(self->reading, err);
    else if (status == SQLITE_ROW && intact(self->select_record, &data, &size))
        record = g_bytes_new(data, size);
    else /* not "unavailable", at which an executor would ask for ever */
        berth_fail_as(err, "not-found", "%s is damaged, and has lost the job's command; submit it again",
                      sqlite3_db_filename(self->reading, "main"));
    sqlite3_reset(self->select_record);
    return record;
}

static int read_pages(scan *self, sqlite3_stmt *row, berth_error *err) {
    const char *data = NULL;
    size_t size = 0;
    if (!intact(row, &data, &size))
        return damaged(self->db, "the use at event", sqlite3_column_int64(row, KEY), "fails its checksum", err);
    return self->reader(self->context, data, size, err);
}

/* An earlier format gets the table with the first commit. */
static int read_usage(store *face, berth_time before, store_reader *on_pages, void *context, berth_error *err) {
    scan pages = {.db = journal_of(face)->reading, .reader = on_pages, .context = context, .next = before};
    int64_t tables = 0;
    if (journal_number(pages.db, "SELECT count(*) FROM sqlite_schema WHERE name = 'usage'", &tables, err) < 0)
        return -1;
    if (!tables) return 0;
    const int result = scan_rows(&pages,
                                 "SELECT seq, checksum, data FROM usage WHERE seq >= coalesce((SELECT seq FROM usage"
                                 " WHERE whole AND time < ? ORDER BY time DESC, seq DESC LIMIT 1), 0) ORDER BY seq",
                                 read_pages, err);
    return MIN(result, 0);
}

int journal_start_reading(journal *self, const char *path, berth_error *err) {
    self->desk.face.load = load;
    self->desk.face.replay = replay;
    self->desk.face.oldest = oldest_event;
    self->desk.face.record = read_record;
    self->desk.face.read_usage = read_usage;
    self->reading = journal_connect(path, err);
    if (!self->reading || journal_rewound_at(self->reading, &self->desk.face.standing.rewound_at, err) < 0) return -1;
    if (journal_prepare(self->reading, "SELECT id, checksum, data FROM records WHERE id = ?", &self->select_record,
                        err) < 0)
        return -1;
    return journal_prepare(
        self->reading,
        "SELECT coalesce((SELECT first_seq FROM batches ORDER BY last_seq LIMIT 1), " JOURNAL_SNAPSHOT_SEQ " + 1)",
        &self->select_oldest, err);
}

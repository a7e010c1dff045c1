/* Turns writes into transactions, and keeps the file small and free of erased records.
 * Only batches that the stored snapshot covers are ever deleted, and only from the old end. */
#include "host/journal/database.h"

enum {
    CHECKPOINT_PAGES = 2048,             /* a log that is reused syncs faster than one that grows */
    SPARE_PAGES = 1024,                  /* free pages that are always kept for reuse */
    SCRUB_AGAIN_US = G_USEC_PER_SEC / 4, /* if a reader was in the way, or the disk was full */
    SCRUB_WAIT_MS = 50,                  /* for the loop to end a read */
    PRUNE_EVERY_US = 60 * G_USEC_PER_SEC,
};

enum { BEGIN, COMMIT, PUT_PACK, PUT_RECORD, DROP_RECORD, PRUNE, PUT_PART, TRIM_DRAFT, JUMP, PUT_USAGE, STATEMENTS };

static const char *const SQL[STATEMENTS] = {
    [BEGIN] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
    [PUT_PACK] = "INSERT INTO batches (first_seq, last_seq, time, position, checksum, data) VALUES (?, ?, ?, ?, ?, ?)",
    [PUT_RECORD] = "INSERT INTO records (id, padding, checksum, data) VALUES (?, zeroblob(?), ?, ?)",
    [DROP_RECORD] = "DELETE FROM records WHERE id = ?",
    [PUT_PART] = "INSERT OR REPLACE INTO draft (seq, part, parts, checksum, data) VALUES (?, ?, ?, ?, ?)",
    [TRIM_DRAFT] = "DELETE FROM draft WHERE part > ?",
    [PUT_USAGE] = "INSERT INTO usage (seq, time, whole, checksum, data) VALUES (?, ?, ?, ?, ?)",
    [JUMP] = "UPDATE batches SET time = time + ?",
    /* Stops at the first row to keep, so its cost follows what it deletes. */
    [PRUNE] = ("DELETE FROM batches WHERE last_seq <= min(" JOURNAL_SNAPSHOT_SEQ ", coalesce("
               " (SELECT first_seq - 1 FROM batches WHERE last_seq > " JOURNAL_SNAPSHOT_SEQ
               "   OR (time > ?1 AND position + ?2 >= (SELECT position + length(data) FROM batches"
               "     WHERE last_seq <= " JOURNAL_SNAPSHOT_SEQ " ORDER BY last_seq DESC LIMIT 1))"
               "  ORDER BY last_seq LIMIT 1), " JOURNAL_SNAPSHOT_SEQ "))"),
};

struct journal_writer {
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENTS];
    store_retention retention;
    int64_t seq, position;
    berth_time pack_time; /* of the last batch */

    int log_pages;
    int64_t packed_at, prune_at, scrub_at; /* monotonic; the last two may be BERTH_NEVER */
    bool has_committed;
};

/* Binds `count` integers and runs a statement. */
static int run(journal_writer *self, int which, const int64_t *numbers, int count, berth_error *err) {
    sqlite3_stmt *statement = self->statements[which];
    for (int i = 0; i < count; i++) sqlite3_bind_int64(statement, i + 1, numbers[i]);
    int result = sqlite3_step(statement) == SQLITE_DONE ? 0 : journal_fail(self->db, err);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return result;
}

/* The same for a statement that ends in a checksum and a blob, filed under the first of the integers. */
static int put(journal_writer *self, int which, const int64_t *numbers, int count, const void *data, size_t size,
               berth_error *err) {
    sqlite3_stmt *statement = self->statements[which];
    sqlite3_bind_int64(statement, count + 1, journal_checksum(numbers[0], data, size));
    if (sqlite3_bind_blob64(statement, count + 2, data, size, SQLITE_STATIC) != SQLITE_OK)
        return berth_fail_as(err, "limit", "%zu bytes are too many for one entry of the journal", size);
    return run(self, which, numbers, count, err);
}

static int put_batches(void *context, const packed_row *row, berth_error *err) {
    journal_writer *self = context;
    int64_t numbers[] = {row->key, row->last_seq, row->time, self->position};
    self->position += (int64_t)row->bytes->len;
    self->pack_time = row->time;
    self->packed_at = g_get_monotonic_time();
    return put(self, PUT_PACK, numbers, G_N_ELEMENTS(numbers), row->bytes->str, row->bytes->len, err);
}

static int put_usage(void *self, const packed_row *row, berth_error *err) {
    int64_t numbers[] = {row->key, row->time, row->is_whole};
    return put(self, PUT_USAGE, numbers, G_N_ELEMENTS(numbers), row->bytes->str, row->bytes->len, err);
}

/* SQLite keeps the start of a row in a B-tree page, and may leave copies of that behind when it rebalances. Overflow
 * pages are never copied. A row that falls just short of filling its last one keeps only the minimum, a little under
 * an eighth of a page, in the tree ("Cell Payload Overflow Pages" in SQLite's file format). This much padding makes it
 * so, and fills that minimum. */
int64_t journal_record_padding(int64_t id, size_t size) {
    enum { IN_TREE = (JOURNAL_PAGE - 12) * 32 / 255 - 23, OVERFLOW = JOURNAL_PAGE - 4, ROW_HEADER = 32 };
    return id > 0 ? IN_TREE + OVERFLOW - 1 - (int64_t)((size + ROW_HEADER) % OVERFLOW) : 0;
}

static bool is_secret(const journal_write *record) { return record->key > 0; }

static int put_record(journal_writer *self, const journal_write *write, berth_error *err) {
    size_t size = 0;
    const void *data = g_bytes_get_data(write->data, &size);
    int64_t numbers[] = {write->key, journal_record_padding(write->key, size)};
    return put(self, PUT_RECORD, numbers, G_N_ELEMENTS(numbers), data, size, err);
}

static int drop_record(journal_writer *self, const journal_write *write, berth_error *err) {
    if (is_secret(write) && self->scrub_at == BERTH_NEVER) self->scrub_at = 0;
    return run(self, DROP_RECORD, &write->key, 1, err);
}

static int jump(journal_writer *self, const journal_write *write, berth_error *err) {
    self->pack_time += write->key;
    return run(self, JUMP, &write->key, 1, err);
}

/* Overwriting what is deleted doubles the writes, and only records need it. */
static int set_erasing(journal_writer *self, bool on, berth_error *err) {
    return journal_exec(self->db, on ? "PRAGMA secure_delete = ON" : "PRAGMA secure_delete = OFF", err);
}

/* It takes the place of a part of the snapshot before last, so that no one transaction has much to delete. */
static int put_part(journal_writer *self, const journal_write *write, berth_error *err) {
    size_t size = 0;
    const void *data = g_bytes_get_data(write->data, &size);
    int64_t numbers[] = {write->key, write->part, write->part + (write->kind == JOURNAL_LAST_PART ? 1 : 2)};
    if (set_erasing(self, false, err) < 0 || put(self, PUT_PART, numbers, G_N_ELEMENTS(numbers), data, size, err) < 0 ||
        (write->kind == JOURNAL_LAST_PART && run(self, TRIM_DRAFT, &write->part, 1, err) < 0))
        return -1;
    return set_erasing(self, true, err);
}

static int put_last_part(journal_writer *self, const journal_write *write, berth_error *err) {
    if (put_part(self, write, err) < 0) return -1;
    self->prune_at = 0;
    return journal_exec(self->db,
                        "ALTER TABLE snapshot RENAME TO former; ALTER TABLE draft RENAME TO snapshot;"
                        "ALTER TABLE former RENAME TO draft",
                        err);
}

/* A reader in the way is no failure: the work stays due. */
static int checkpoint(journal_writer *self, int mode, berth_error *err) {
    if (mode == SQLITE_CHECKPOINT_TRUNCATE) self->scrub_at = g_get_monotonic_time() + SCRUB_AGAIN_US;
    sqlite3_busy_timeout(self->db, SCRUB_WAIT_MS);
    int status = sqlite3_wal_checkpoint_v2(self->db, NULL, mode, NULL, NULL);
    sqlite3_busy_timeout(self->db, JOURNAL_BUSY_MS);
    if (status != SQLITE_OK && status != SQLITE_BUSY) return journal_fail(self->db, err);
    self->log_pages = 0;
    if (mode == SQLITE_CHECKPOINT_TRUNCATE && status == SQLITE_OK) self->scrub_at = BERTH_NEVER;
    return 0;
}

/* The log that an earlier host left may hold records that it erased, and pages whose sync failed, which can be read
 * but will never be written. Commits behind those would be lost with the power, so the log is emptied first. */
static int take_over(journal_writer *self, berth_error *err) {
    sqlite3_db_config(self->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (checkpoint(self, SQLITE_CHECKPOINT_TRUNCATE, err) < 0 || journal_upgrade(self->db, err) < 0) return -1;
    for (int i = 0; i < STATEMENTS; i++)
        if (!self->statements[i] && journal_prepare(self->db, SQL[i], &self->statements[i], err) < 0) return -1;
    return 0;
}

static int put_other(void *self, const journal_write *write, berth_error *err) {
    switch (write->kind) {
    case JOURNAL_PUT_RECORD: return put_record(self, write, err);
    case JOURNAL_DROP_RECORD: return drop_record(self, write, err);
    case JOURNAL_JUMP: return jump(self, write, err);
    case JOURNAL_PART: return put_part(self, write, err);
    default: return put_last_part(self, write, err);
    }
}

static int transact(journal_writer *self, const GArray *writes, berth_error *err) {
    if ((!self->has_committed && take_over(self, err) < 0) || run(self, BEGIN, NULL, 0, err) < 0 ||
        writes_pack(writes, &self->seq, &(row_writer){put_batches, put_usage, put_other, self}, err) < 0)
        return -1;
    return run(self, COMMIT, NULL, 0, err);
}

int journal_writer_commit(journal_writer *self, const GArray *writes, berth_error *err) {
    const journal_writer before = *self;
    if (transact(self, writes, err) == 0) {
        self->has_committed = true;
        return 0;
    }
    if (!journal_is_full(err)) return -1;
    sqlite3_exec(self->db, "ROLLBACK", NULL, NULL, NULL);
    sqlite3_exec(self->db, "PRAGMA secure_delete = ON", NULL, NULL, NULL);
    self->seq = before.seq;
    self->position = before.position;
    self->pack_time = before.pack_time;
    self->packed_at = before.packed_at;
    return -1;
}

bool journal_writer_can_write(const journal_writer *self) {
    return journal_try_writing(self->db, &(berth_error){0}) == 0;
}

int journal_writer_scrub(journal_writer *self, berth_error *err) {
    return g_get_monotonic_time() >= self->scrub_at ? checkpoint(self, SQLITE_CHECKPOINT_TRUNCATE, err) : 0;
}

bool journal_writer_met_damage(const journal_writer *self) { return sqlite3_errcode(self->db) == SQLITE_CORRUPT; }

/* Free pages are reused. They go back to the file system only when they are over half of the file. */
static int shrink(journal_writer *self, berth_error *err) {
    int64_t pages = 0, unused = 0;
    if (journal_number(self->db, "PRAGMA page_count", &pages, err) < 0 ||
        journal_number(self->db, "PRAGMA freelist_count", &unused, err) < 0)
        return -1;
    if (unused <= MAX(SPARE_PAGES, pages / 2)) return 0;
    self->scrub_at = 0; /* The file is cut by a checkpoint, and with it the old places of records that have moved. */
    return journal_exec(self->db, "PRAGMA incremental_vacuum", err);
}

/* Age goes by the time of the batches, since the machine's clock may have jumped. */
static int prune(journal_writer *self, berth_error *err) {
    const int64_t steady = g_get_monotonic_time(),
                  now = self->pack_time ? self->pack_time + (steady - self->packed_at) / 1000 : 0;
    int64_t numbers[] = {berth_add(now, -self->retention.age), self->retention.bytes};
    self->prune_at = steady + PRUNE_EVERY_US;
    if (set_erasing(self, false, err) < 0) return -1;
    const bool failed = run(self, PRUNE, numbers, G_N_ELEMENTS(numbers), err) < 0 || shrink(self, err) < 0;
    return set_erasing(self, true, err) < 0 || failed ? -1 : 0;
}

/* Nothing is due before the first commit, so a host that fails to start changes nothing. */
int64_t journal_writer_due(const journal_writer *self) {
    return self->has_committed ? MIN(self->prune_at, self->scrub_at) : BERTH_NEVER;
}

int journal_writer_tidy(journal_writer *self, berth_error *err) {
    if (!self->has_committed) return 0;
    int64_t now = g_get_monotonic_time();
    if (now >= self->prune_at && prune(self, err) < 0) return -1;
    if (now >= self->scrub_at) return checkpoint(self, SQLITE_CHECKPOINT_TRUNCATE, err);
    return self->log_pages >= CHECKPOINT_PAGES ? checkpoint(self, SQLITE_CHECKPOINT_PASSIVE, err) : 0;
}

/* Replaces SQLite's own hook, which would checkpoint before the commit returns. */
static int on_commit(void *context, sqlite3 *db G_GNUC_UNUSED, const char *name G_GNUC_UNUSED, int pages) {
    ((journal_writer *)context)->log_pages = pages;
    return SQLITE_OK;
}

static int set_up(journal_writer *self, berth_error *err) {
    sqlite3_wal_hook(self->db, on_commit, self);
    g_autofree char *limit = g_strdup_printf("PRAGMA journal_size_limit = %d", 2 * CHECKPOINT_PAGES * JOURNAL_PAGE);
    if (journal_exec(self->db, limit, err) < 0 || set_erasing(self, true, err) < 0 ||
        journal_number(self->db, JOURNAL_LAST_SEQ, &self->seq, err) < 0)
        return -1;
    return journal_number(self->db, "SELECT (SELECT position + length(data) FROM batches ORDER BY last_seq DESC)",
                          &self->position, err);
}

journal_writer *journal_writer_open(const char *path, store_retention retention, berth_error *err) {
    journal_writer *self = g_new0(journal_writer, 1);
    self->retention = retention;
    self->scrub_at = BERTH_NEVER;
    self->db = journal_connect(path, err);
    if (self->db && set_up(self, err) == 0) return self;
    journal_writer_close(self);
    return NULL;
}

void journal_writer_close(journal_writer *self) {
    if (!self) return;
    journal_disconnect(self->db);
    g_free(self);
}

int64_t journal_writer_seq(const journal_writer *self) { return self->seq; }

/* Reads a journal's file as rows, and makes one of rows. Only a journal that has been copied has the tables `rewound`
 * and `terms`; the latter is kept for hosts that have shared it, should it return to them. */
#include "host/journal/database.h"

#define REWOUND_TABLE "CREATE TABLE IF NOT EXISTS rewound (seq INTEGER);"

enum { KEY, CHECKSUM, DATA, MORE };

/* Columns and parameters are in the order above. The seventh parameter is the number of parts, or the padding. */
static const struct {
    const char *table, *select, *insert;
} KINDS[ROW_KINDS] = {
    [ROW_HEAD] = {"batches",
                  "SELECT (" JOURNAL_LAST_SEQ "), 0, NULL, ?, " JOURNAL_SNAPSHOT_SEQ
                  ", (SELECT parts FROM snapshot ORDER BY part DESC)",
                  "INSERT INTO rewound VALUES (?4)"},
    [ROW_TERM] = {"terms", "SELECT ended_seq, 0, token, 0, 0, 0 FROM terms", "INSERT INTO terms VALUES (?3, ?1)"},
    [ROW_PART] = {"snapshot", "SELECT seq, checksum, data, part, 0, 0 FROM snapshot ORDER BY part",
                  "INSERT INTO snapshot VALUES (?4, ?7, ?1, ?2, ?3)"},
    [ROW_BATCHES] = {"batches",
                     "SELECT first_seq, checksum, data, last_seq, time, position FROM batches ORDER BY last_seq",
                     "INSERT INTO batches VALUES (?4, ?1, ?5, ?6, ?2, ?3)"},
    [ROW_RECORD] = {"records", "SELECT id, checksum, data, 0, 0, 0 FROM records ORDER BY id",
                    "INSERT INTO records VALUES (?1, ?2, zeroblob(?7), ?3)"},
    [ROW_USAGE] = {"usage", "SELECT seq, checksum, data, time, whole, 0 FROM usage ORDER BY seq",
                   "INSERT INTO usage VALUES (?1, ?4, ?5, ?2, ?3)"},
};

static bool lacks_table(sqlite3 *db, const char *name) {
    return sqlite3_table_column_metadata(db, "main", name, NULL, NULL, NULL, NULL, NULL, NULL) == SQLITE_ERROR;
}

int journal_rewound_at(sqlite3 *db, int64_t *seq, berth_error *err) {
    *seq = -1;
    return lacks_table(db, "rewound") ? 0 : journal_number(db, "SELECT coalesce(max(seq), -1) FROM rewound", seq, err);
}

static int read_kind(sqlite3 *db, row_kind kind, row_taker *take, void *context, berth_error *err) {
    sqlite3_stmt *query = NULL;
    int64_t rewound_at = -1;
    if (journal_prepare(db, KINDS[kind].select, &query, err) || journal_rewound_at(db, &rewound_at, err)) return -1;
    if (kind == ROW_HEAD) sqlite3_bind_int64(query, 1, rewound_at);
    int status = SQLITE_OK;
    while ((status = sqlite3_step(query)) == SQLITE_ROW) {
        stored_row row = {.kind = kind,
                          .key = sqlite3_column_int64(query, KEY),
                          .checksum = sqlite3_column_int64(query, CHECKSUM),
                          .data = sqlite3_column_blob(query, DATA)};
        row.size = (size_t)sqlite3_column_bytes(query, DATA);
        for (int i = 0; i < ROW_MORE; i++) row.more[i] = sqlite3_column_int64(query, MORE + i);
        if (take(context, &row, err)) return -1;
    }
    return status == SQLITE_DONE ? 0 : journal_fail(db, err);
}

static int read_rows(void *path, row_taker *take, void *context, berth_error *err) {
    sqlite3 *db = journal_connect_read_only(path, err);
    int result = db ? journal_exec(db, "BEGIN", err) : -1;
    for (row_kind kind = 0; !result && kind < ROW_KINDS; kind++) {
        const bool is_absent = (kind == ROW_TERM || kind == ROW_USAGE) && lacks_table(db, KINDS[kind].table);
        if (!is_absent) result = read_kind(db, kind, take, context, err);
    }
    journal_disconnect(db);
    return result;
}

row_source journal_rows(const char *path) { return (row_source){path, (char *)path, read_rows}; }

typedef struct {
    sqlite3 *db;
    sqlite3_stmt *inserts[ROW_KINDS];
    int64_t parts;
} filler;

static int put_row(void *context, const stored_row *row, berth_error *err) {
    filler *self = context;
    sqlite3_stmt *insert = self->inserts[row->kind];
    if (row->kind == ROW_HEAD) self->parts = row->more[HEAD_PARTS];
    const int64_t last = row->kind == ROW_RECORD ? journal_record_padding(row->key, row->size) : self->parts;
    const int64_t numbers[] = {row->key, row->checksum, 0, row->more[0], row->more[1], row->more[2], last};
    for (int i = 0; i < sqlite3_bind_parameter_count(insert); i++) sqlite3_bind_int64(insert, i + 1, numbers[i]);
    sqlite3_bind_blob64(insert, DATA + 1, row->size ? row->data : "", row->size, SQLITE_STATIC);
    const int result = sqlite3_step(insert) == SQLITE_DONE ? 0 : journal_fail(self->db, err);
    sqlite3_reset(insert);
    return result;
}

static int fill(filler *self, const row_source *source, row_summary *summary, berth_error *err) {
    if (journal_exec(self->db,
                     "PRAGMA journal_mode = MEMORY; BEGIN;" REWOUND_TABLE
                     "CREATE TABLE terms (token BLOB, ended_seq INTEGER)",
                     err))
        return -1;
    for (row_kind kind = 0; kind < ROW_KINDS; kind++)
        if (journal_prepare(self->db, KINDS[kind].insert, &self->inserts[kind], err)) return -1;
    return rows_copy(source, put_row, self, summary, err) ? -1 : journal_exec(self->db, "COMMIT", err);
}

int journal_make(const char *path, const row_source *source, berth_error *err) {
    row_summary summary = {0};
    filler self = {.db = journal_connect(path, err)};
    const int result = self.db ? fill(&self, source, &summary, err) : -1;
    journal_disconnect(self.db);
    const row_source copy = journal_rows(path);
    return result ? -1 : rows_verify(&copy, &summary, err);
}

int journal_set_aside(const char *path, berth_error *err) {
    sqlite3 *db = journal_connect(path, err);
    const bool failed = !db || journal_exec(db,
                                            "PRAGMA journal_mode = DELETE; BEGIN;" REWOUND_TABLE
                                            "INSERT INTO rewound " JOURNAL_LAST_SEQ "; COMMIT",
                                            err);
    journal_disconnect(db);
    return failed ? -1 : 0;
}

int journal_last_event(const char *path, int64_t *seq, berth_error *err) {
    sqlite3 *db = journal_connect_read_only(path, err);
    const int result = db ? journal_number(db, JOURNAL_LAST_SEQ, seq, err) : -1;
    journal_disconnect(db);
    return result;
}

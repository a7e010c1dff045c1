/* The journal's files: the tables and the check of the format. */
#include "host/journal/database.h"

#include <inttypes.h>
#include <unistd.h>

enum { APPLICATION_ID = 0x42727468 }; /* "Brth" */

#define SNAPSHOT_COLUMNS "(part INTEGER PRIMARY KEY, parts INTEGER, seq INTEGER, checksum INTEGER, data BLOB);"
#define USAGE_TABLE                                                                                                    \
    "CREATE TABLE IF NOT EXISTS usage (seq INTEGER PRIMARY KEY, time INTEGER, whole INTEGER, checksum INTEGER, data "  \
    "BLOB);"                                                                                                           \
    "CREATE INDEX IF NOT EXISTS whole_usage ON usage (time) WHERE whole;"

/* `position` is the size of all the rows before, so that retention need not add them up. Blobs come last, so that the
 * other columns are read without them. The next snapshot is written to `draft`, and the two tables change places when
 * it is whole. Only its last row has the true number of `parts`; the others have more than their own. */
static const char TABLES[] =
    "CREATE TABLE batches (last_seq INTEGER PRIMARY KEY, first_seq INTEGER, time INTEGER, position INTEGER,"
    "                      checksum INTEGER, data BLOB);"
    "CREATE TABLE snapshot " SNAPSHOT_COLUMNS "CREATE TABLE draft " SNAPSHOT_COLUMNS
    "CREATE TABLE records (id INTEGER PRIMARY KEY, checksum INTEGER, padding BLOB, data BLOB);" USAGE_TABLE;

bool journal_owns(const char *name) {
    return g_str_has_prefix(name, JOURNAL_FILE) || g_str_has_prefix(name, JOURNAL_MARK) ||
           g_str_equal(name, JOURNAL_LOCK) || g_str_equal(name, JOURNAL_RESERVE);
}

int journal_mark_check(const char *state_dir, int64_t mark, int64_t stored, berth_error *err) {
    if (stored >= mark) return 0;
    return berth_fail_as(err, "unavailable",
                         "%s/" JOURNAL_FILE " is damaged: events %" PRId64 " to %" PRId64
                         " are missing from its end; restore a backup, or delete " JOURNAL_MARK
                         " to go on without them",
                         state_dir, stored + 1, mark);
}

int journal_fail(sqlite3 *db, berth_error *err) {
    const char *path = sqlite3_db_filename(db, "main"), *cause = sqlite3_errmsg(db);
    /* After a sync that has failed, what is on the disk is not known. */
    const int code = sqlite3_extended_errcode(db);
    if (code == SQLITE_FULL ||
        ((code == SQLITE_IOERR_WRITE || code == SQLITE_IOERR_SHMSIZE || code == SQLITE_IOERR_SHMOPEN) &&
         journal_lacks_room(sqlite3_system_errno(db))))
        return berth_fail_as(err, STORE_FULL, "%s: the disk is full", path);
    switch (sqlite3_errcode(db)) {
    case SQLITE_NOTADB: return berth_fail(err, "%s is not a Berth journal: %s", path, cause);
    case SQLITE_CORRUPT: return berth_fail_as(err, "unavailable", "%s is damaged: %s; restore a backup", path, cause);
    case SQLITE_IOERR:
        return berth_fail_as(err, "unavailable", "%s: %s (%s)", path, cause, g_strerror(sqlite3_system_errno(db)));
    default: return berth_fail_as(err, "unavailable", "%s: %s", path, cause);
    }
}

int journal_exec(sqlite3 *db, const char *sql, berth_error *err) {
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : journal_fail(db, err);
}

int journal_prepare(sqlite3 *db, const char *sql, sqlite3_stmt **statement, berth_error *err) {
    return sqlite3_prepare_v2(db, sql, -1, statement, NULL) == SQLITE_OK ? 0 : journal_fail(db, err);
}

int journal_number(sqlite3 *db, const char *sql, int64_t *number, berth_error *err) {
    sqlite3_stmt *query = NULL;
    if (journal_prepare(db, sql, &query, err) < 0) return -1;
    int result = sqlite3_step(query) == SQLITE_ROW ? 0 : journal_fail(db, err);
    *number = sqlite3_column_int64(query, 0);
    sqlite3_finalize(query);
    return result;
}

/* The identity is written with the tables, so a crash in here leaves a file that still counts as new. */
static int create(sqlite3 *db, berth_error *err) {
    g_autofree char *sql = g_strdup_printf("PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; BEGIN;"
                                           "PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT",
                                           JOURNAL_PAGE, APPLICATION_ID, JOURNAL_FORMAT, TABLES);
    return journal_exec(db, sql, err);
}

int journal_try_writing(sqlite3 *db, berth_error *err) {
    g_autofree char *sql = g_strdup_printf("PRAGMA application_id = %d", APPLICATION_ID);
    return journal_exec(db, sql, err);
}

/* What the first format stored means the same in the second. */
int journal_upgrade(sqlite3 *db, berth_error *err) {
    int64_t format = 0;
    if (journal_number(db, "PRAGMA user_version", &format, err) < 0) return -1;
    if (format == JOURNAL_FORMAT) return journal_exec(db, USAGE_TABLE, err);
    g_autofree char *sql = g_strdup_printf("BEGIN IMMEDIATE; CREATE TABLE draft " SNAPSHOT_COLUMNS USAGE_TABLE
                                           "PRAGMA user_version = %d; COMMIT",
                                           JOURNAL_FORMAT);
    return journal_exec(db, sql, err);
}

static int check_format(sqlite3 *db, const char *path, berth_error *err) {
    int64_t application = 0, format = 0, tables = 0;
    if (journal_number(db, "PRAGMA application_id", &application, err) < 0 ||
        journal_number(db, "PRAGMA user_version", &format, err) < 0 ||
        journal_number(db, "SELECT count(*) FROM sqlite_schema", &tables, err) < 0)
        return -1;
    if (application == 0 && format == 0 && tables == 0)
        return sqlite3_db_readonly(db, "main") ? berth_fail(err, "%s is empty", path) : create(db, err);
    if (application != APPLICATION_ID || format < 1)
        return berth_fail(err, "%s is not a Berth journal: it is another program's database", path);
    if (format > JOURNAL_FORMAT)
        return berth_fail(err, "%s has format %" PRId64 ", and this Berth reads up to format %d; use a newer Berth",
                          path, format, JOURNAL_FORMAT);
    return 0;
}

static int set_up(sqlite3 *db, const char *path, berth_error *err) {
    sqlite3_busy_timeout(db, JOURNAL_BUSY_MS);
    /* Closing would otherwise fold the log of a refused file into it. */
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (check_format(db, path, err) < 0) return -1;
    return journal_exec(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY", err);
}

/* SQLite would make the file readable by all. It gives its other files the mode of this one. An existing file is not
 * opened here, since closing any descriptor of it would drop the locks of this process's other connection. */
static int ensure_file(const char *path, berth_error *err) {
    if (g_file_test(path, G_FILE_TEST_EXISTS)) return 0;
    int fd = journal_open_private(path, err);
    if (fd < 0) return -1;
    close(fd);
    return 0;
}

sqlite3 *journal_connect(const char *path, berth_error *err) {
    if (ensure_file(path, err) < 0) return NULL;
    sqlite3 *db = NULL;
    if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        berth_fail_as(err, "unavailable", "cannot open %s: %s", path, g_strerror(sqlite3_system_errno(db)));
    else if (set_up(db, path, err) == 0)
        return db;
    sqlite3_close(db);
    return NULL;
}

sqlite3 *journal_connect_read_only(const char *path, berth_error *err) {
    sqlite3 *db = NULL;
    if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        berth_fail_as(err, "unavailable", "cannot open %s: %s", path, g_strerror(sqlite3_system_errno(db)));
    else if (sqlite3_busy_timeout(db, JOURNAL_BUSY_MS) == SQLITE_OK && check_format(db, path, err) == 0)
        return db;
    sqlite3_close(db);
    return NULL;
}

void journal_disconnect(sqlite3 *db) {
    if (!db) return;
    for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(db, NULL));) sqlite3_finalize(statement);
    sqlite3_close(db);
}

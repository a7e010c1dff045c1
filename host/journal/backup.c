/* Copies a journal that a host may be writing, once it has passed the checks of a start. */
#include "host/journal/database.h"

#include <unistd.h>

static int pass_over(void *context G_GNUC_UNUSED, const void *data G_GNUC_UNUSED, size_t size G_GNUC_UNUSED,
                     berth_error *err G_GNUC_UNUSED) {
    return 0;
}

static int check_whole(sqlite3 *db, const char *state_dir, berth_error *err) {
    const int64_t mark = journal_mark_read(state_dir, NULL); /* first, since a running host moves it on */
    int64_t last = 0;
    if (journal_exec(db, "BEGIN", err) < 0 || journal_number(db, JOURNAL_LAST_SEQ, &last, err) < 0 ||
        journal_mark_check(state_dir, mark, last, err) < 0 ||
        journal_read_state(db, pass_over, pass_over, NULL, err) < 0)
        return -1;
    return journal_exec(db, "ROLLBACK", err);
}

/* SQLite would make the file readable by all. */
static int copy_into(sqlite3 *db, const char *copy, berth_error *err) {
    const int fd = journal_open_private(copy, err);
    if (fd < 0) return -1;
    close(fd);
    char *sql = sqlite3_mprintf("VACUUM INTO %Q", copy);
    const int result = journal_exec(db, sql, err);
    sqlite3_free(sql);
    if (result == 0 || sqlite3_errcode(db) == SQLITE_CORRUPT) return result;
    return berth_fail_as(err, "unavailable", "cannot write %s: %s", copy, sqlite3_errmsg(db));
}

int journal_back_up(const char *state_dir, const char *copy, berth_error *err) {
    g_autofree char *path = g_build_filename(state_dir, JOURNAL_FILE, NULL);
    sqlite3 *db = journal_connect_read_only(path, err);
    const bool failed = !db || check_whole(db, state_dir, err) < 0 || copy_into(db, copy, err) < 0;
    journal_disconnect(db);
    return failed ? -1 : 0;
}

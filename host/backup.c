/* Copies the journal as one transaction sees it. The copy gets its name only once it is whole and on disk. */
#include "host/host.h"
#include "host/journal_store.h"

#include <fcntl.h>
#include <unistd.h>

static int cannot_write(const char *path, berth_error *err) {
    if (errno == EEXIST) return berth_fail_as(err, "conflict", "%s exists already; choose another name", path);
    return berth_fail_as(err, "unavailable", "cannot write %s: %s", path, g_strerror(errno));
}

static int copy(sqlite3 *db, const char *draft, const char *path, berth_error *err) {
    char *sql = sqlite3_mprintf("VACUUM INTO %Q", draft);
    const int result = journal_exec(db, sql, err);
    sqlite3_free(sql);
    return result ? berth_fail_as(err, err->code, "cannot back up to %s: %s", path, err->message) : 0;
}

static int sync_folder(const char *path, berth_error *err) {
    g_autofree char *name = g_path_get_dirname(path);
    const int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return cannot_write(path, err);
    const int result = fsync(folder) ? cannot_write(path, err) : 0;
    close(folder);
    return result;
}

/* The draft's path is absolute, so that SQLite cannot take it for a URI. Unlike rename, link replaces nothing. */
static int write_copy(sqlite3 *db, const char *path, berth_error *err) {
    g_autofree char *here = g_get_current_dir();
    g_autofree char *draft = g_strdup_printf("%s/%s.partial-XXXXXX", g_path_is_absolute(path) ? "" : here, path);
    const int fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0) return cannot_write(path, err);
    int result = copy(db, draft, path, err);
    if (result == 0 && (fsync(fd) || link(draft, path))) result = cannot_write(path, err);
    close(fd);
    unlink(draft);
    return result ? -1 : sync_folder(path, err);
}

int host_backup(const char *state_dir, const char *path, berth_error *err) {
    g_autofree char *source = g_build_filename(state_dir, "journal.db", NULL);
    sqlite3 *db = journal_connect_read_only(source, err);
    if (!db) return -1;
    const int result = write_copy(db, path, err);
    journal_disconnect(db);
    return result;
}

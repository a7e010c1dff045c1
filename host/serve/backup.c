/* Copies a state directory that may be in use: the journal as one transaction sees it, then the files that the host and
 * its plugins keep beside it. The copy gets its name only once it is whole and on disk. */
#include "host/serve/backup.h"
#include "host/journal/journal.h"
#include "host/postgres/postgres.h"
#include "host/serve/serve.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

static int cannot_write(const char *path, berth_error *err) {
    return berth_fail_as(err, "unavailable", "cannot write %s: %s", path, g_strerror(errno));
}

int backup_sync(const char *path, berth_error *err) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return cannot_write(path, err);
    const int result = fsync(fd) ? cannot_write(path, err) : 0;
    close(fd);
    return result;
}

/* Jobs' output can be of any size, and the files of `run` mean something only to the processes that hold them. */
bool backup_leaves_out(const char *name) {
    return journal_owns(name) || g_strv_contains((const char *const[]){"logs", "run", "lost+found", NULL}, name);
}

/* A plugin may delete a file at any moment. */
static int unless_gone(const GError *failure, berth_error *err) {
    return failure->code == G_FILE_ERROR_NOENT ? 0 : berth_fail_as(err, "unavailable", "%s", failure->message);
}

static int copy_file(const char *from, const char *to, berth_error *err) {
    g_autoptr(GError) failure = NULL;
    g_autofree char *content = NULL;
    gsize size = 0;
    if (!g_file_get_contents(from, &content, &size, &failure)) return unless_gone(failure, err);
    if (g_file_set_contents_full(to, content, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, &failure))
        return backup_sync(to, err);
    return berth_fail_as(err, "unavailable", "%s", failure->message);
}

static int copy_folder(const char *from, const char *to, bool is_top, berth_error *err) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(GDir) folder = g_dir_open(from, 0, &failure);
    if (!folder) return unless_gone(failure, err);
    if (g_mkdir_with_parents(to, 0700)) return cannot_write(to, err);
    for (const char *name; (name = g_dir_read_name(folder));) {
        if (is_top && backup_leaves_out(name)) continue;
        g_autofree char *source = g_build_filename(from, name, NULL), *copy = g_build_filename(to, name, NULL);
        const bool is_folder = g_file_test(source, G_FILE_TEST_IS_DIR) && !g_file_test(source, G_FILE_TEST_IS_SYMLINK);
        if (is_folder ? copy_folder(source, copy, false, err)
                      : g_file_test(source, G_FILE_TEST_IS_REGULAR) && copy_file(source, copy, err))
            return -1;
    }
    return backup_sync(to, err);
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int kind G_GNUC_UNUSED,
                        struct FTW *place G_GNUC_UNUSED) {
    return remove(path);
}

static int fetch_journal(const char *state_dir, const char *address, const char *draft, const char *copy,
                         berth_error *err) {
    postgres_visit *database = postgres_arrive(address, state_dir, false, err);
    if (!database) return -1;
    const row_source source = postgres_rows(database);
    const bool failed = journal_make(copy, &source, err) || postgres_unpack_files(database, draft, err);
    postgres_leave(database);
    return failed ? -1 : 0;
}

static int copy_journal(const char *state_dir, const char *address, const char *draft, berth_error *err) {
    g_autofree char *copy = g_build_filename(draft, JOURNAL_FILE, NULL);
    if (address ? fetch_journal(state_dir, address, draft, copy, err) : journal_back_up(state_dir, copy, err))
        return -1;
    return journal_set_aside(copy, err) ? -1 : backup_sync(copy, err);
}

static int write_copy(const char *state_dir, const char *address, const char *path, berth_error *err) {
    enum { OPEN_FOLDERS = 8 };
    g_autofree char *draft = g_strconcat(path, ".partial-XXXXXX", NULL);
    if (!g_mkdtemp(draft)) return cannot_write(path, err);
    if (!copy_journal(state_dir, address, draft, err) && !copy_folder(state_dir, draft, true, err)) {
        if (rename(draft, path) == 0) return 0;
        cannot_write(path, err);
    }
    nftw(draft, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return -1;
}

static bool is_within(const char *folder, const char *state_dir) {
    g_autofree char *inner = realpath(folder, NULL), *outer = realpath(state_dir, NULL);
    return inner && outer && g_str_has_prefix(inner, outer) && strchr("/", inner[strlen(outer)]);
}

int host_backup(const char *state_dir, const char *address, const char *folder, berth_error *err) {
    g_autofree char *path = g_canonicalize_filename(folder, NULL), *parent = g_path_get_dirname(path);
    if (!address && journal_is_shared(state_dir))
        return berth_fail(err, "the journal of %s is in PostgreSQL; pass -c with the berth.cfg that says where",
                          state_dir);
    if (!address && !g_file_test(state_dir, G_FILE_TEST_EXISTS))
        return berth_fail_as(err, "not-found", "there is no state in %s; set BERTH_STATE_DIR to the host's", state_dir);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return berth_fail_as(err, "conflict", "%s exists already; choose another name", folder);
    if (is_within(parent, state_dir))
        return berth_fail(err, "%s is inside the state directory; choose another place", folder);
    return write_copy(state_dir, address, path, err) ? -1 : backup_sync(parent, err);
}

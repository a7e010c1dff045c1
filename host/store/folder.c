/* The lock of a state directory, and its mark.
 *
 * journal.mark holds the number of the last event that the host knew to be committed and, for a shared journal, in
 * whose term. SQLite takes a write-ahead log that is damaged, cut short or gone for one that ends there, and a replica
 * knows nothing of what it missed, so a journal alone cannot show that it has lost its end. The mark is never synced:
 * it may lag behind the journal, but is never ahead. */
#include "host/store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { LOCK_TRIES = 100, LOCK_PAUSE_US = 10000, LONGEST_MARK = 128 };

bool journal_lacks_room(int cause) { return cause == ENOSPC || cause == EDQUOT; }

int journal_open_private(const char *path, berth_error *err) {
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 ? fd : berth_fail_as(err, "unavailable", "cannot open %s: %s", path, g_strerror(errno));
}

/* A host that was just killed keeps its lock until the kernel has torn it down, hence the patience. Unlike that of
 * flock, this lock is not shared with a child that has been forked and has yet to exec. */
static int take_lock(int fd, const char *state_dir, berth_error *err) {
    for (int i = 0; i < LOCK_TRIES; i++) {
        if (lockf(fd, F_TLOCK, 0) == 0) return 0;
        if (errno != EAGAIN && errno != EACCES)
            return berth_fail_as(err, "unavailable", "cannot lock %s: %s", state_dir, g_strerror(errno));
        g_usleep(LOCK_PAUSE_US);
    }
    char pid[sizeof "2147483647\n"] = "";
    bool known = pread(fd, pid, sizeof pid - 1, 0) > 0;
    return berth_fail_as(err, "conflict",
                         "another host (pid %s) is already running on %s; stop it, or set BERTH_STATE_DIR to another "
                         "directory",
                         known ? g_strchomp(pid) : "unknown", state_dir);
}

static int sign_lock(int fd, const char *path, berth_error *err) {
    if (ftruncate(fd, 0) == 0 && (dprintf(fd, "%d\n", getpid()) > 0 || journal_lacks_room(errno))) return 0;
    return berth_fail_as(err, "unavailable", "cannot write %s: %s", path, g_strerror(errno));
}

int journal_lock(const char *state_dir, berth_error *err) {
    if (g_mkdir_with_parents(state_dir, 0700) < 0)
        return berth_fail_as(err, "unavailable", "cannot create the state directory %s: %s", state_dir,
                             g_strerror(errno));
    g_autofree char *path = g_build_filename(state_dir, JOURNAL_LOCK, NULL);
    int fd = journal_open_private(path, err);
    if (fd < 0) return -1;
    if (take_lock(fd, state_dir, err) == 0 && sign_lock(fd, path, err) == 0) return fd;
    close(fd);
    return -1;
}

int64_t journal_mark_read(const char *state_dir, char **term) {
    g_autofree char *path = g_build_filename(state_dir, JOURNAL_MARK, NULL), *text = NULL;
    char *rest = NULL;
    const int64_t seq = g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, &rest, 10) : 0;
    if (term) *term = rest && *rest == ' ' ? g_strndup(rest + 1, strcspn(rest + 1, "\n")) : NULL;
    return seq;
}

bool journal_is_shared(const char *state_dir) {
    g_autofree char *term = NULL;
    journal_mark_read(state_dir, &term);
    return term;
}

/* One width for every number, so that a write replaces the whole of the last. */
static int format_mark(char line[LONGEST_MARK], int64_t seq, const char *term) {
    return g_snprintf(line, LONGEST_MARK, "%019" PRId64 "%s%.64s\n", seq, term ? " " : "", term ? term : "");
}

int journal_mark_replace(const char *state_dir, int64_t seq, const char *term, berth_error *err) {
    g_autofree char *path = g_build_filename(state_dir, JOURNAL_MARK, NULL);
    g_autoptr(GError) failure = NULL;
    char line[LONGEST_MARK];
    const int length = format_mark(line, seq, term);
    if (g_file_set_contents_full(path, line, length, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
                                 &failure))
        return 0;
    return berth_fail_as(err, "unavailable", "%s", failure->message);
}

int journal_mark_write(int fd, int64_t seq, const char *term, berth_error *err) {
    char line[LONGEST_MARK];
    const int length = format_mark(line, seq, term);
    if (pwrite(fd, line, (size_t)length, 0) == length || journal_lacks_room(errno)) return 0;
    return berth_fail_as(err, "unavailable", "cannot write " JOURNAL_MARK ": %s", g_strerror(errno));
}

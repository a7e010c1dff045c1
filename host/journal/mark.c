/* journal.mark holds the number of the last event that was committed. SQLite takes a write-ahead log that is damaged,
 * cut short or gone for one that ends there, so the journal alone cannot show that it has lost its end.
 * The mark is written after each commit and never synced: it may lag behind the journal, but is never ahead. */
#include "host/journal/database.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

int64_t journal_mark_read(const char *state_dir) {
    g_autofree char *path = g_build_filename(state_dir, JOURNAL_MARK, NULL), *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10) : 0;
}

int journal_mark_check(const char *state_dir, int64_t mark, int64_t stored, berth_error *err) {
    if (stored >= mark) return 0;
    return berth_fail_as(err, "unavailable",
                         "%s/" JOURNAL_FILE " is damaged: events %" PRId64 " to %" PRId64
                         " are missing from its end; restore a backup, or delete " JOURNAL_MARK
                         " to go on without them",
                         state_dir, stored + 1, mark);
}

/* One width for every number, so that a write replaces the whole of the last. */
int journal_mark_write(int fd, int64_t seq, berth_error *err) {
    char line[sizeof "9223372036854775807\n"];
    const int length = g_snprintf(line, sizeof line, "%019" PRId64 "\n", seq);
    if (pwrite(fd, line, (size_t)length, 0) == length || journal_lacks_room(errno)) return 0;
    return berth_fail_as(err, "unavailable", "cannot write " JOURNAL_MARK ": %s", g_strerror(errno));
}

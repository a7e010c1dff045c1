/* Serves jobs' output from STATE/logs/ID/ATTEMPT.RANK.log, which only the host's user can reach. A path is made of
 * numbers alone, and a piece is small enough not to hold up a round. */
#include "host/serve/requests/call.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE = 256 << 10 };

/* A job that has been forgotten has no owner, so its logs are for admins. */
static const char *directory_of(const call *self, berth_job_id job, berth_error *err) {
    const ledger *books = self->ledger;
    if (!self->host->state_dir) {
        berth_fail_as(err, "unavailable", "this host is only planning");
        return NULL;
    }
    if (permit_job(&self->who, books->state, job, err) ||
        (self->who.role != BERTH_ROLE_ADMIN && !lookup_job(books->state, job, err)))
        return NULL;
    return berth_format(books->scratch, "%s/logs/%" PRId64, self->host->state_dir, job);
}

static int cannot_read(const char *path, int cause, berth_error *err) {
    return berth_fail_as(err, cause == ENOENT ? "not-found" : "unavailable", "cannot read %s: %s", path,
                         g_strerror(cause));
}

int logs_list(const call *self, berth_error *err) {
    const berth_request_log_list *request = self->body;
    berth_arena *arena = self->ledger->scratch;
    const char *path = directory_of(self, request->job, err);
    if (!path) return -1;
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    if (!directory) return errno == ENOENT ? 0 : cannot_read(path, errno, err);
    for (const char *name = g_dir_read_name(directory); name; name = g_dir_read_name(directory)) {
        char *rest = NULL;
        struct stat file;
        if (g_ascii_strtoll(name, &rest, 10) != request->attempt || *rest != '.') continue;
        const int64_t rank = g_ascii_strtoll(rest + 1, &rest, 10);
        if (rank < 0 || !g_str_equal(rest, ".log") || lstat(berth_format(arena, "%s/%s", path, name), &file)) continue;
        *BERTH_ADD(arena, ((berth_reply_logs *)self->reply)->logs) =
            (berth_log_file){.rank = rank, .size = file.st_size};
    }
    return 0;
}

int logs_read(const call *self, berth_error *err) {
    const berth_request_log_read *request = self->body;
    berth_arena *arena = self->ledger->scratch;
    const char *directory = directory_of(self, request->job, err);
    if (!directory) return -1;
    const char *path =
        berth_format(arena, "%s/%" PRId64 ".%" PRId64 ".log", directory, request->attempt, request->rank);
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0) return cannot_read(path, errno, err);
    g_autofree guchar *bytes = g_malloc(PIECE);
    const ssize_t size = pread(file, bytes, PIECE, request->offset);
    const int cause = errno;
    close(file);
    if (size < 0) return cannot_read(path, cause, err);
    g_autofree char *text = g_base64_encode(bytes, (gsize)size);
    ((berth_reply_log *)self->reply)->data = berth_format(arena, "%s", text);
    return 0;
}

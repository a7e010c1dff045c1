/* Serves jobs' output from STATE/logs/ID, which only the host's user can reach. A path is made of numbers alone, and a
 * piece is small enough not to hold up a round.
 *
 * A pod's log starts in ATTEMPT.RANK.log. A long one goes on in parts, ATTEMPT.RANK.log.OFFSET, of which only the last
 * are kept. An offset counts all that the pod wrote, so it means the same before and after a cut. */
#include "host/serve/requests/call.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE = 256 << 10 };

static bool has_attempt(const char *path, int64_t attempt) {
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (g_ascii_strtoll(name, NULL, 10) == attempt) return true;
    return false;
}

/* An attempt's output stays where it was begun, which may be with an earlier leader on this machine. */
static const char *search(const call *self, berth_job_id job, int64_t attempt) {
    berth_arena *arena = self->ledger->scratch;
    const berth_strings others = berth_leaders_directories(self->ledger->state, arena);
    const char *own = berth_format(arena, "%s/logs/%" PRId64, self->host->state_dir, job);
    if (!others.count || has_attempt(own, attempt)) return own;
    for (uint32_t i = 0; i < others.count; i++) {
        const char *path = berth_format(arena, "%s/logs/%" PRId64, others.items[i], job);
        if (has_attempt(path, attempt)) return path;
    }
    return own;
}

/* A job that has been forgotten has no owner, so its logs are for admins. */
static const char *directory_of(const call *self, berth_job_id job, int64_t attempt, berth_error *err) {
    const ledger *books = self->ledger;
    if (!self->host->state_dir) {
        berth_fail_as(err, "unavailable", "this host is only planning");
        return NULL;
    }
    if (permit_job(&self->who, books->state, job, err) ||
        (self->who.role != BERTH_ROLE_ADMIN && !lookup_job(books->state, job, err)))
        return NULL;
    return search(self, job, attempt);
}

static int cannot_read(const char *path, int cause, berth_error *err) {
    if (cause == ENOENT) return berth_fail_as(err, "not-found", "the host has no output of that attempt and pod");
    return berth_fail_as(err, "unavailable", "cannot read %s: %s", path, g_strerror(cause));
}

typedef struct {
    int64_t rank, start, end;
} part;

typedef BERTH_LIST(part) parts;

static bool read_name(const char *name, int64_t attempt, part *found) {
    char *rest = NULL;
    if (g_ascii_strtoll(name, &rest, 10) != attempt || *rest != '.') return false;
    *found = (part){.rank = g_ascii_strtoll(rest + 1, &rest, 10)};
    return found->rank >= 0 &&
           (g_str_equal(rest, ".log") ||
            (g_str_has_prefix(rest, ".log.") &&
             g_ascii_string_to_signed(rest + strlen(".log."), 10, 1, INT64_MAX, &found->start, NULL)));
}

static int by_rank_and_start(const void *left, const void *right) {
    const part *a = left, *b = right;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
                              : (a->start > b->start) - (a->start < b->start);
}

/* In order. A `rank` below 0 means all. */
static int find_parts(const char *path, int64_t attempt, int64_t rank, berth_arena *arena, parts *found,
                      berth_error *err) {
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    if (!directory) return errno == ENOENT ? 0 : cannot_read(path, errno, err);
    for (const char *name = g_dir_read_name(directory); name; name = g_dir_read_name(directory)) {
        part each;
        struct stat file;
        if (!read_name(name, attempt, &each) || (rank >= 0 && each.rank != rank) ||
            lstat(berth_format(arena, "%s/%s", path, name), &file))
            continue;
        each.end = berth_add(each.start, file.st_size);
        BERTH_PUSH(arena, *found, each);
    }
    if (found->count) qsort(found->items, found->count, sizeof(part), by_rank_and_start);
    return 0;
}

int logs_list(const call *self, berth_error *err) {
    const berth_request_log_list *request = self->body;
    berth_arena *arena = self->ledger->scratch;
    const char *path = directory_of(self, request->job, request->attempt, err);
    parts found = {0};
    if (!path || find_parts(path, request->attempt, -1, arena, &found, err)) return -1;
    for (uint32_t i = 0; i < found.count; i++)
        if (i + 1 == found.count || found.items[i + 1].rank != found.items[i].rank)
            *BERTH_ADD(arena, ((berth_reply_logs *)self->reply)->logs) =
                (berth_log_file){.rank = found.items[i].rank, .size = found.items[i].end};
    return 0;
}

/* Fills in the reply's data from the part that begins at `start`. Returns how many bytes that is, or -1. */
static ssize_t read_part(const call *self, const char *directory, int64_t start, berth_error *err) {
    const berth_request_log_read *request = self->body;
    berth_arena *arena = self->ledger->scratch;
    const char *path = berth_format(arena, "%s/%" PRId64 ".%" PRId64 ".log%s", directory, request->attempt,
                                    request->rank, start ? berth_format(arena, ".%" PRId64, start) : "");
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0) return cannot_read(path, errno, err);
    g_autofree guchar *bytes = g_malloc(PIECE);
    const ssize_t size = pread(file, bytes, PIECE, request->offset - start);
    const int cause = errno;
    close(file);
    if (size < 0) return cannot_read(path, cause, err);
    g_autofree char *text = g_base64_encode(bytes, (gsize)size);
    ((berth_reply_log *)self->reply)->data = berth_format(arena, "%s", text);
    return size;
}

int logs_read(const call *self, berth_error *err) {
    const berth_request_log_read *request = self->body;
    const char *directory = directory_of(self, request->job, request->attempt, err);
    if (!directory) return -1;
    ssize_t size = read_part(self, directory, 0, err);
    parts found = {0};
    if (size > 0) return 0;
    if (find_parts(directory, request->attempt, request->rank, self->ledger->scratch, &found, err)) return -1;
    /* A part is read after the listing, since it may have grown or gone before a later one was seen. */
    for (uint32_t i = 0; i < found.count; i++) {
        if (found.items[i].start > request->offset) {
            ((berth_reply_log *)self->reply)->resume = found.items[i].start;
            return 0;
        }
        size = read_part(self, directory, found.items[i].start, err);
        if (size > 0) return 0;
        if (size < 0 && !g_str_equal(err->code, "not-found")) return -1;
    }
    return size < 0 && !found.count ? -1 : 0;
}

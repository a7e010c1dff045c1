/* A log is open only while it is being copied, so a job may have more pods than this process may have files. */
#include "cli/log_reader.h"

#include "cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A longer line is broken, so that memory stays bounded. */
enum { LONGEST_LABELLED_LINE = 1 << 20 };

typedef struct {
    int64_t rank;
    char *path;
    off_t copied;
    GString *line; /* read, and not yet written */
} pod_log;

struct log_reader {
    char *directory;
    int64_t rank;
    bool labelled;
    GTree *logs; /* of the current attempt: &pod_log.rank to pod_log */
};

static int compare_ranks(const void *a, const void *b, void *unused G_GNUC_UNUSED) {
    const int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static void free_log(void *data) {
    pod_log *log = data;
    g_string_free(log->line, true);
    g_free(log->path);
    g_free(log);
}

log_reader *log_reader_new(const char *state_dir, berth_job_id job, int64_t rank, bool labelled) {
    log_reader *self = g_new(log_reader, 1);
    *self = (log_reader){.directory = g_strdup_printf("%s/logs/%" PRId64, state_dir, job),
                         .rank = rank,
                         .labelled = labelled,
                         .logs = g_tree_new_full(compare_ranks, NULL, NULL, free_log)};
    return self;
}

void log_reader_free(log_reader *self) {
    g_tree_unref(self->logs);
    g_free(self->directory);
    g_free(self);
}

static int find_logs(log_reader *self, int64_t attempt, berth_error *err) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) directory = g_dir_open(self->directory, 0, &error);
    if (!directory)
        return error->code == G_FILE_ERROR_NOENT
                   ? 0
                   : berth_fail(err, "cannot read %s: %s", self->directory, g_strerror(errno));
    for (const char *name = g_dir_read_name(directory); name; name = g_dir_read_name(directory)) {
        char *rest = NULL;
        if (g_ascii_strtoll(name, &rest, 10) != attempt || *rest != '.') continue;
        const int64_t rank = g_ascii_strtoll(rest + 1, &rest, 10);
        const bool wanted = g_str_equal(rest, ".log") && (self->rank == EVERY_RANK || self->rank == rank);
        if (!wanted || g_tree_lookup(self->logs, &rank)) continue;
        pod_log *log = g_new(pod_log, 1);
        *log =
            (pod_log){.rank = rank, .path = g_build_filename(self->directory, name, NULL), .line = g_string_new(NULL)};
        g_tree_insert(self->logs, &log->rank, log);
    }
    return 0;
}

static void write_line(pod_log *log) {
    printf("[%" PRId64 "] ", log->rank);
    (void)fwrite(log->line->str, 1, log->line->len, stdout);
    putchar('\n');
    g_string_truncate(log->line, 0);
}

static void write_labelled(pod_log *log, const char *bytes, size_t size) {
    for (const char *end = bytes + size; bytes < end;) {
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
        g_string_append_len(log->line, bytes, (newline ? newline : end) - bytes);
        if (newline || log->line->len >= LONGEST_LABELLED_LINE) write_line(log);
        bytes = newline ? newline + 1 : end;
    }
}

/* Stops at the size that the file has now, so a pod that never pauses cannot keep the others from being read. */
static int copy_file(const log_reader *self, pod_log *log, int file) {
    struct stat status;
    if (fstat(file, &status)) return -1;
    while (log->copied < status.st_size && !ferror(stdout)) {
        char bytes[BUFSIZ];
        const ssize_t size = pread(file, bytes, sizeof bytes, log->copied);
        if (size <= 0) return (int)size;
        log->copied += size;
        if (self->labelled)
            write_labelled(log, bytes, (size_t)size);
        else
            (void)fwrite(bytes, 1, (size_t)size, stdout);
    }
    return 0;
}

static int copy_log(const log_reader *self, pod_log *log, berth_error *err) {
    const int file = open(log->path, O_RDONLY | O_CLOEXEC);
    const int cause = file < 0 || copy_file(self, log, file) ? errno : 0;
    if (file >= 0) close(file);
    return cause ? berth_fail(err, "cannot read %s: %s", log->path, g_strerror(cause)) : 0;
}

static int copy_all(log_reader *self, int64_t attempt, bool to_the_end, berth_error *err) {
    if (find_logs(self, attempt, err)) return -1;
    for (GTreeNode *node = g_tree_node_first(self->logs); node; node = g_tree_node_next(node)) {
        pod_log *log = g_tree_node_value(node);
        if (copy_log(self, log, err)) return -1;
        if (to_the_end && log->line->len) write_line(log);
    }
    return terminal_flush(err) ? -1 : g_tree_nnodes(self->logs);
}

int log_reader_copy(log_reader *self, int64_t attempt, berth_error *err) { return copy_all(self, attempt, false, err); }

int log_reader_finish(log_reader *self, int64_t attempt, berth_error *err) {
    const int count = copy_all(self, attempt, true, err);
    g_tree_remove_all(self->logs);
    return count;
}

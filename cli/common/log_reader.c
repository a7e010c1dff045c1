/* Asks the host for the sizes of an attempt's logs, and then for the pieces that are new. */
#include "cli/common/log_reader.h"

#include "base/terminal.h"
#include "cli/common/common.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A longer line is broken, so that memory stays bounded. */
enum { LONGEST_LABELLED_LINE = 1 << 20 };

typedef struct {
    int64_t rank;
    int64_t size, copied;
    int64_t left_out; /* just before `copied`, and not yet marked */
    bool in_a_line;   /* what has been written does not end with a newline */
    GString *line;    /* read, and not yet written */
} pod_log;

struct log_reader {
    client *host;
    berth_arena *arena;
    berth_job_id job;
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
    g_free(log);
}

log_reader *log_reader_new(client *host, berth_job_id job, int64_t rank, bool labelled) {
    log_reader *self = g_new(log_reader, 1);
    *self = (log_reader){.host = host,
                         .arena = berth_arena_new(),
                         .job = job,
                         .rank = rank,
                         .labelled = labelled,
                         .logs = g_tree_new_full(compare_ranks, NULL, NULL, free_log)};
    return self;
}

void log_reader_free(log_reader *self) {
    g_tree_unref(self->logs);
    berth_arena_free(self->arena);
    g_free(self);
}

/* The reply lasts until the next. */
static void *ask(const log_reader *self, berth_topic topic, const void *request, berth_error *err) {
    berth_arena_clear(self->arena);
    return client_insist(self->host, topic, request, CLI_PATIENCE_MS, self->arena, err);
}

static int find_logs(log_reader *self, int64_t attempt, berth_error *err) {
    const berth_reply_logs *reply =
        ask(self, BERTH_REQUEST_LOG_LIST, &(berth_request_log_list){.job = self->job, .attempt = attempt}, err);
    for (uint32_t i = 0; reply && i < reply->logs.count; i++) {
        const berth_log_file *file = reply->logs.items[i];
        if (self->rank != EVERY_RANK && self->rank != file->rank) continue;
        pod_log *log = g_tree_lookup(self->logs, &file->rank);
        if (!log) {
            log = g_new(pod_log, 1);
            *log = (pod_log){.rank = file->rank, .line = g_string_new(NULL)};
            g_tree_insert(self->logs, &log->rank, log);
        }
        log->size = file->size;
    }
    return reply ? 0 : -1;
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

static void write_bytes(const log_reader *self, pod_log *log, const char *bytes, size_t size) {
    if (self->labelled)
        write_labelled(log, bytes, size);
    else
        (void)fwrite(bytes, 1, size, stdout);
    log->in_a_line = bytes[size - 1] != '\n';
}

static void mark_cut(const log_reader *self, pod_log *log) {
    if (!log->left_out) return;
    g_autofree char *mark = g_strdup_printf("%s[berth: %" PRId64 " bytes of output were not kept]\n",
                                            log->in_a_line ? "\n" : "", log->left_out);
    write_bytes(self, log, mark, strlen(mark));
    log->left_out = 0;
}

/* Stops at the size that was listed, so a pod that never pauses cannot keep the others from being read. */
static int copy_log(const log_reader *self, int64_t attempt, pod_log *log, berth_error *err) {
    while (log->copied < log->size && !ferror(stdout)) {
        const berth_request_log_read request = {
            .job = self->job, .attempt = attempt, .rank = log->rank, .offset = log->copied};
        const berth_reply_log *piece = ask(self, BERTH_REQUEST_LOG_READ, &request, err);
        if (!piece) return -1;
        if (piece->resume > log->copied) {
            log->left_out += piece->resume - log->copied;
            log->copied = piece->resume;
            continue;
        }
        gsize size = 0;
        g_autofree char *bytes = (char *)g_base64_decode(piece->data ? piece->data : "", &size);
        if (!size) break;
        mark_cut(self, log);
        write_bytes(self, log, bytes, size);
        log->copied += (int64_t)size;
    }
    return 0;
}

static int copy_all(log_reader *self, int64_t attempt, bool to_the_end, berth_error *err) {
    if (find_logs(self, attempt, err)) return -1;
    for (GTreeNode *node = g_tree_node_first(self->logs); node; node = g_tree_node_next(node)) {
        pod_log *log = g_tree_node_value(node);
        if (copy_log(self, attempt, log, err)) return -1;
        if (to_the_end) mark_cut(self, log);
        if (to_the_end && log->line->len) write_line(log);
    }
    return terminal_flush(err) ? -1 : g_tree_nnodes(self->logs);
}

int log_reader_copy(log_reader *self, int64_t attempt, berth_error *err) {
    return copy_all(self, attempt, false, err) < 0 && !client_host_is_away(err) ? -1 : 0;
}

int log_reader_finish(log_reader *self, int64_t attempt, berth_error *err) {
    const int count = copy_all(self, attempt, true, err);
    g_tree_remove_all(self->logs);
    return count;
}

/* Encoding a large state would stop rounds for long. A forked child has a copy of it that stands still, so it does the
 * work, and writes the parts to a pipe: it goes no faster than they are taken, and they never pile up in memory.
 * A small state is encoded on the loop, as is any if there can be no child. */
#include "host/hub/snapshot_stream.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    JOBS_WORTH_A_FORK = 2000, /* fewer are encoded in about a millisecond */
    PIPE_BYTES = 1 << 20,
    SECONDS_FOR_A_PART = 5, /* a child that takes longer is stuck */
};

typedef struct {
    size_t size, is_last;
} part_head;

struct snapshot_stream {
    int64_t seq;
    pid_t child; /* or 0 */
    int pipe;
    part_head head; /* of the part that is coming, */
    char *body;     /* and once that is whole, the part itself */
    size_t received;
    GQueue parts; /* all of them, if there is no child */
};

static void write_whole(const char *data, size_t size) {
    for (ssize_t written = 0; size; data += written, size -= (size_t)written)
        if ((written = write(STDOUT_FILENO, data, size)) < 0) _exit(1);
}

static void write_part(G_GNUC_UNUSED void *context, const GString *part, bool is_last) {
    alarm(0);
    write_whole((const char *)&(part_head){part->len, is_last}, sizeof(part_head));
    write_whole(part->str, part->len);
    alarm(SECONDS_FOR_A_PART);
}

static G_NORETURN void be_child(const berth_state *state, snapshot_scope scope, int out) {
    /* Another thread may have held the lock of GLib's allocator at the fork. */
    alarm(SECONDS_FOR_A_PART);
    /* The host's sockets must not outlive it here. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(out, STDOUT_FILENO) < 0) _exit(1);
    closefrom(STDERR_FILENO + 1);
    snapshot_write(state, scope, write_part, NULL);
    _exit(0);
}

static bool fork_child(snapshot_stream *self, const berth_state *state, snapshot_scope scope) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC)) return false;
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    const pid_t child = fcntl(ends[0], F_SETFL, O_NONBLOCK) ? -1 : fork();
    if (child == 0) be_child(state, scope, ends[1]);
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return false;
    }
    self->child = child;
    self->pipe = ends[0];
    return true;
}

static void keep_part(void *parts, const GString *part, G_GNUC_UNUSED bool is_last) {
    g_queue_push_tail(parts, g_bytes_new(part->str, part->len));
}

snapshot_stream *snapshot_stream_open(const berth_state *state, snapshot_scope scope) {
    snapshot_stream *self = g_new(snapshot_stream, 1);
    *self = (snapshot_stream){.seq = state->seq, .pipe = -1};
    if (state->jobs.count < JOBS_WORTH_A_FORK || !fork_child(self, state, scope))
        snapshot_write(state, scope, keep_part, &self->parts);
    return self;
}

static void *reap(void *child) {
    while (waitpid(GPOINTER_TO_INT(child), NULL, 0) < 0 && errno == EINTR) continue;
    return NULL;
}

/* The kernel takes time in proportion to the host's memory to end the child, so a thread waits for that. */
static void end_child(pid_t child) {
    kill(child, SIGKILL);
    GThread *reaper = g_thread_try_new("reaper", reap, GINT_TO_POINTER(child), NULL);
    reaper ? g_thread_unref(reaper) : (void)reap(GINT_TO_POINTER(child));
}

void snapshot_stream_close(snapshot_stream *self) {
    if (!self) return;
    if (self->child) {
        end_child(self->child);
        close(self->pipe);
    }
    g_queue_clear_full(&self->parts, (GDestroyNotify)g_bytes_unref);
    g_free(self->body);
    g_free(self);
}

int64_t snapshot_stream_seq(const snapshot_stream *self) { return self->seq; }

int snapshot_stream_fd(const snapshot_stream *self) { return self->pipe; }

/* STREAM_PART once all `size` bytes have come. */
static stream_news receive(snapshot_stream *self, char *into, size_t size) {
    while (self->received < size) {
        const ssize_t count = read(self->pipe, into + self->received, size - self->received);
        if (count < 0 && (errno == EAGAIN || errno == EINTR)) return STREAM_WAITS;
        if (count <= 0) {
            log_at(BERTH_LOG_WARNING, "berth", "the process that made a snapshot ended early; another will be made");
            return STREAM_BROKEN;
        }
        self->received += (size_t)count;
    }
    self->received = 0;
    return STREAM_PART;
}

stream_news snapshot_stream_next(snapshot_stream *self, GBytes **part) {
    if (!self->child) {
        *part = g_queue_pop_head(&self->parts);
        return self->parts.length ? STREAM_PART : STREAM_LAST_PART;
    }
    stream_news news = self->body ? STREAM_PART : receive(self, (char *)&self->head, sizeof self->head);
    if (news != STREAM_PART) return news;
    if (!self->body) self->body = g_malloc(self->head.size);
    if ((news = receive(self, self->body, self->head.size)) != STREAM_PART) return news;
    *part = g_bytes_new_take(g_steal_pointer(&self->body), self->head.size);
    return self->head.is_last ? STREAM_LAST_PART : STREAM_PART;
}

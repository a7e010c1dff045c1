/* Gives a plugin that has joined its copy of the state. Encoding a large one would stop rounds for long, so a forked
 * child does that, and the batches of the meantime follow its snapshot. There is at most one such child; whenever there
 * can be none, the loop does the work itself. */
#include "host/catch_up.h"
#include "host/hub.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    JOBS_WORTH_A_FORK = 2000, /* fewer are encoded in about a millisecond */
    JOBS_A_SECOND = 100000,   /* a child that is much slower than this is stuck */
};

struct catch_up {
    pid_t child;     /* 0 once it has ended */
    int pidfd, file; /* the file gets each part after its size */
    int64_t seq;     /* of the snapshot */
    GPtrArray *parts, *withheld;
};

static G_NORETURN void write_snapshot(const berth_state *state, int file) {
    /* Another thread may have held an allocator's lock at the fork. */
    alarm(2 + state->jobs.count / JOBS_A_SECOND);
    /* The host's sockets must not outlive it here. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(file, STDOUT_FILENO) < 0) _exit(1);
    closefrom(STDERR_FILENO + 1);
    FILE *out = fdopen(STDOUT_FILENO, "w");
    const GPtrArray *parts = snapshot_take(state);
    for (guint i = 0; out && i < parts->len; i++) {
        gsize size = 0;
        const void *data = g_bytes_get_data(parts->pdata[i], &size);
        if (fwrite(&size, sizeof size, 1, out) != 1 || fwrite(data, size, 1, out) != 1) _exit(1);
    }
    _exit(!out || fclose(out));
}

static GPtrArray *read_snapshot(int file) {
    g_autoptr(GMappedFile) mapping = g_mapped_file_new_from_fd(file, FALSE, NULL);
    if (!mapping) return NULL;
    g_autoptr(GBytes) all = g_mapped_file_get_bytes(mapping);
    GPtrArray *parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (gsize at = 0, size = 0; at < g_bytes_get_size(all); at += sizeof size + size) {
        memcpy(&size, g_mapped_file_get_contents(mapping) + at, sizeof size);
        g_ptr_array_add(parts, g_bytes_new_from_bytes(all, at + sizeof size, size));
    }
    return parts;
}

void catch_up_free(catch_up *self) {
    if (!self) return;
    if (self->child > 0) {
        kill(self->child, SIGKILL);
        waitpid(self->child, NULL, 0);
    }
    if (self->pidfd >= 0) close(self->pidfd);
    if (self->file >= 0) close(self->file);
    g_clear_pointer(&self->parts, g_ptr_array_unref);
    g_ptr_array_unref(self->withheld);
    g_free(self);
}

static catch_up *fork_child(const berth_state *state) {
    catch_up *self = g_new(catch_up, 1);
    *self = (catch_up){.pidfd = -1,
                       .file = memfd_create("snapshot", MFD_CLOEXEC),
                       .seq = state->seq,
                       .withheld = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
    self->child = self->file < 0 ? -1 : fork();
    if (self->child == 0) write_snapshot(state, self->file);
    if (self->child < 0 || (self->pidfd = pidfd_open(self->child, 0)) < 0) catch_up_free(g_steal_pointer(&self));
    return self;
}

static peer *waiting_peer(const hub *bus) {
    for (guint i = 0; i < bus->peers->len; i++)
        if (((peer *)bus->peers->pdata[i])->catch_up) return bus->peers->pdata[i];
    return NULL;
}

static void encode_here(hub *bus, peer *joiner, const berth_state *state) {
    const bool decides = joiner->kind == BERTH_PLUGIN_KIND_DECIDES;
    channel *to = channel_ref(joiner->channel);
    joiner->seq = bus->seq;
    if (!bus->snapshot) bus->snapshot = snapshot_take(state);
    for (guint i = 0; i < bus->snapshot->len; i++)
        (decides ? hub_send : hub_reply)(bus, to, BERTH_STATE_SNAPSHOT, bus->snapshot->pdata[i], NULL);
    channel_unref(to);
}

void catch_up_begin(hub *bus, peer *joiner, const berth_state *state) {
    if (!bus->snapshot && state->jobs.count >= JOBS_WORTH_A_FORK && !waiting_peer(bus))
        joiner->catch_up = fork_child(state);
    if (!joiner->catch_up) encode_here(bus, joiner, state);
}

void catch_up_withhold(catch_up *self, GBytes *batch) { g_ptr_array_add(self->withheld, g_bytes_ref(batch)); }

int catch_up_fd(const hub *bus) {
    const peer *joiner = waiting_peer(bus);
    return joiner && joiner->catch_up->child ? joiner->catch_up->pidfd : -1;
}

/* Whether the child has ended. If it did its work, `parts` is set. */
static bool collect(catch_up *self) {
    int status = 0;
    if (self->child && waitpid(self->child, &status, WNOHANG) == self->child) {
        self->child = 0;
        if (status == 0) self->parts = read_snapshot(self->file);
    }
    return !self->child;
}

static void send_all(hub *bus, channel *to, const catch_up *self) {
    for (guint i = 0; i < self->parts->len; i++) hub_send(bus, to, BERTH_STATE_SNAPSHOT, self->parts->pdata[i], NULL);
    for (guint i = 0; i < self->withheld->len; i++)
        hub_send(bus, to, BERTH_STATE_BATCH, self->withheld->pdata[i], NULL);
}

void catch_up_tend(hub *bus, const berth_state *state) {
    peer *joiner = waiting_peer(bus);
    if (!joiner || !collect(joiner->catch_up) || bus->durable < joiner->catch_up->seq) return;
    catch_up *done = g_steal_pointer(&joiner->catch_up);
    channel *to = channel_ref(joiner->channel);
    done->parts ? send_all(bus, to, done) : encode_here(bus, joiner, state);
    channel_unref(to);
    catch_up_free(done);
}

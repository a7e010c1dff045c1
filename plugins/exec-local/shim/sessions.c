/* Lets in the job's user and the host's admins. Whoever asks, the command runs as the job's user. No client is ever
 * waited for, so none can put off a stop. */
#include "sessions.h"

#include "entry.h"
#include "identity.h"
#include "spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <pty.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_SESSIONS = 64, STREAMS = 3, PAUSE_US = 10000 };

struct sessions {
    const GPtrArray *pods;
    const pod_terms *terms;
    int listener;
    GPtrArray *all;
};

typedef struct {
    sessions *owner;
    int socket;
    guint watch;
    pid_t leader; /* 0 until it runs; the session ends when this is reaped, so it is always safe to signal */
} session;

/* With a terminal, only the first of each is used. */
typedef struct {
    int inner[STREAMS], outer[STREAMS];
    int count;
} streams;

static void session_free(void *data) {
    session *self = data;
    g_source_remove(self->watch);
    close(self->socket);
    g_free(self);
}

static void send_text(int socket, int kind, const char *text) {
    packet message = {.kind = kind};
    g_strlcpy(message.text, text, sizeof message.text);
    packet_send(socket, &message, NULL, 0);
}

static bool refuse(const session *self, const char *why) {
    send_text(self->socket, ENTRY_REFUSED, why);
    return false;
}

static bool streams_open(streams *made, const entry_request *request) {
    if (request->has_terminal) {
        made->count = openpty(made->outer, made->inner, NULL, &request->modes, &request->size) == 0;
        return made->count;
    }
    for (int ends[2]; made->count < STREAMS && pipe(ends) == 0; made->count++) {
        made->inner[made->count] = ends[made->count != STDIN_FILENO];
        made->outer[made->count] = ends[made->count == STDIN_FILENO];
    }
    return made->count == STREAMS;
}

static void streams_close(const streams *made) {
    for (int i = 0; i < made->count; i++) {
        close(made->inner[i]);
        close(made->outer[i]);
    }
}

/* `words` are those of the request. */
static _Noreturn void run_child(const pod *member, const streams *made, char **words, pid_t shim) {
    const bool has_terminal = made->count == 1;
    for (int i = 0; i < STREAMS; i++)
        if (dup2(made->inner[has_terminal ? 0 : i], i) < 0 || !identity_hand_over(member->shared, i)) _exit(126);
    closefrom(STREAMS);
    if (setsid() < 0 || (has_terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)) _exit(126);
    spawn_beside(member, words + 1, has_terminal && *words[0] ? words[0] : NULL, shim);
}

static bool start(session *self, const entry_request *request, char **words) {
    const GPtrArray *pods = self->owner->pods;
    if (request->rank >= pods->len) return refuse(self, "it has no such pod");
    const pod *member = pods->pdata[request->rank];
    if (!member->leader && member->index < 0) return refuse(self, "that pod has ended");
    streams made = {0};
    const pid_t shim = getpid(), child = streams_open(&made, request) ? fork() : -1;
    if (child == 0) run_child(member, &made, words, shim);
    if (child < 0)
        refuse(self, g_strerror(errno));
    else
        packet_send(self->socket, &(packet){.kind = ENTRY_OPENED}, made.outer, made.count);
    self->leader = MAX(child, 0);
    streams_close(&made);
    return child > 0;
}

static bool take_request(session *self) {
    entry_request request;
    g_autofree char *bytes = g_malloc(ENTRY_MOST_BYTES);
    const ssize_t size = recv(self->socket, bytes, ENTRY_MOST_BYTES, MSG_TRUNC);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    if (size > (ssize_t)sizeof request && size <= ENTRY_MOST_BYTES && !bytes[size - 1])
        for (char *word = bytes + sizeof request; word < bytes + size; word += strlen(word) + 1)
            g_ptr_array_add(words, word);
    if (words->len < 2) return refuse(self, "its shim cannot read the request");
    if (self->owner->all->len > MOST_SESSIONS) return refuse(self, "too many commands have entered it already");
    g_ptr_array_add(words, NULL);
    memcpy(&request, bytes, sizeof request);
    return start(self, &request, (char **)words->pdata);
}

/* A child that has just been forked has no group of its own yet. */
static void signal_command(const session *self, int number) {
    if (kill(-self->leader, number) < 0) kill(self->leader, number);
}

static bool take_signal(const session *self) {
    packet message;
    if (!packet_receive(self->socket, &message, NULL)) {
        signal_command(self, SIGHUP);
        signal_command(self, SIGCONT);
        return false;
    }
    const int number = message.kind == ENTRY_SIGNAL ? message.number : 0;
    if (number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGUSR1 || number == SIGUSR2)
        signal_command(self, number);
    return true;
}

static gboolean on_message(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    session *self = data;
    if (!(self->leader ? take_signal(self) : take_request(self))) g_ptr_array_remove_fast(self->owner->all, self);
    return G_SOURCE_CONTINUE;
}

/* The mode of the socket says the same. */
static bool may_enter(const sessions *self, int socket) {
    struct ucred peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           (peer.uid == self->terms->uid || peer.uid == 0 || peer.uid == geteuid());
}

static gboolean on_client(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    sessions *self = data;
    const int socket = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) {
        g_usleep(PAUSE_US);
    } else if (self->all->len > MOST_SESSIONS || !may_enter(self, socket)) {
        close(socket);
    } else {
        session *added = g_new(session, 1);
        *added = (session){.owner = self, .socket = socket, .watch = g_unix_fd_add(socket, G_IO_IN, on_message, added)};
        g_ptr_array_add(self->all, added);
    }
    return G_SOURCE_CONTINUE;
}

sessions *sessions_new(const char *path, const GPtrArray *pods, const pod_terms *terms) {
    sessions *self = g_new(sessions, 1);
    *self = (sessions){.pods = pods,
                       .terms = terms,
                       .listener = path ? entry_listen(path) : -1,
                       .all = g_ptr_array_new_with_free_func(session_free)};
    if (self->listener < 0) return self;
    if (terms->uid == geteuid() || lchown(path, terms->uid, (gid_t)-1) == 0)
        g_unix_fd_add(self->listener, G_IO_IN, on_client, self);
    else
        close(g_steal_fd(&self->listener));
    return self;
}

void sessions_free(sessions *self) {
    if (!self) return;
    if (self->listener >= 0) close(self->listener);
    g_ptr_array_unref(self->all);
    g_free(self);
}

void sessions_note_exit(sessions *self, const siginfo_t *exit) {
    for (guint i = 0; self && i < self->all->len; i++) {
        const session *each = self->all->pdata[i];
        if (each->leader != exit->si_pid) continue;
        const int status = exit->si_code == CLD_EXITED ? exit->si_status : 128 + exit->si_status;
        packet_send(each->socket, &(packet){.kind = ENTRY_EXITED, .number = status}, NULL, 0);
        g_ptr_array_remove_index_fast(self->all, i);
        return;
    }
}

void sessions_tell(const sessions *self, const char *text) {
    for (guint i = 0; self && i < self->all->len; i++) {
        const session *each = self->all->pdata[i];
        if (each->leader) send_text(each->socket, ENTRY_NOTE, text);
    }
}

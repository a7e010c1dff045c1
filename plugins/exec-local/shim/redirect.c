/* The shim may be root, so it opens none of these names and writes to none of the files. A child that has become the
 * job's user opens them, and hands back descriptors for reading. */
#include "redirect.h"

#include "identity.h"
#include "packet.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REPORT_FD = 3, MOST_AT_ONCE = 16 << 20 };
enum { OPENED, REFUSED }; /* the child's packets, whose number is a rank */

typedef struct {
    int fd;
    off_t copied;
    berth_output *log;
} copy;

/* Never empties the file, since other jobs may share it. Does not wait for a FIFO to find a reader. */
static int open_for_writing(const char *path) {
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_NONBLOCK, 0666);
}

static bool redirect(const char *path, int stream) {
    const int fd = open_for_writing(path);
    return fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0 && dup2(fd, stream) >= 0 && close(fd) == 0;
}

bool redirect_streams(const pod *self) {
    if (*self->output && !redirect(self->output, STDOUT_FILENO)) return false;
    return *self->errors ? redirect(self->errors, STDERR_FILENO) : dup2(STDOUT_FILENO, STDERR_FILENO) >= 0;
}

static bool create(const pod *self, const char *path) {
    packet news = {.kind = OPENED, .number = (int)self->rank};
    const int written = open_for_writing(path);
    if (written < 0) {
        news.kind = REFUSED;
        g_snprintf(news.text, sizeof news.text, "cannot write its output to \"%.600s\": %s", path, g_strerror(errno));
        packet_send(REPORT_FD, &news, NULL, 0);
        return false;
    }
    struct stat file;
    const int fd = fstat(written, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_NONBLOCK) : -1;
    if (fd >= 0) {
        packet_send(REPORT_FD, &news, &fd, 1);
        close(fd);
    }
    close(written);
    return true;
}

/* A user or directory that is amiss is left for the pod's own process to report. */
static void create_all(const GPtrArray *pods, int report) {
    const pod_terms *terms = ((const pod *)pods->pdata[0])->shared;
    const int nothing = open("/dev/null", O_RDWR);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0 ||
        dup2(report, REPORT_FD) < 0)
        return;
    closefrom(REPORT_FD + 1);
    if (!identity_assume_user(terms) || !identity_assume_limits(terms)) return;
    for (guint i = 0; i < pods->len; i++) {
        const pod *each = pods->pdata[i];
        if (chdir(each->directory) < 0 || (*each->output && !create(each, each->output)) ||
            (*each->errors && !create(each, each->errors)))
            return;
    }
}

/* A file that several pods share goes to the log of the first. Takes the descriptor. */
static void follow(GArray *copies, GHashTable *known, int fd, berth_output *log) {
    struct stat file;
    if (fstat(fd, &file) == 0 &&
        g_hash_table_add(known, g_strdup_printf("%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino)))
        g_array_append_vals(copies, &(copy){fd, file.st_size, log}, 1);
    else
        close(fd);
}

static char *take_reports(const GPtrArray *pods, int socket, GArray *copies) {
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int fds[PACKET_FDS];
    for (packet news; packet_receive(socket, &news, fds);) {
        if (news.kind == REFUSED) return g_strdup(news.text);
        if (fds[0] >= 0 && (guint)news.number < pods->len)
            follow(copies, known, fds[0], ((const pod *)pods->pdata[news.number])->log);
    }
    return NULL;
}

static bool names_a_file(const GPtrArray *pods) {
    for (guint i = 0; i < pods->len; i++) {
        const pod *each = pods->pdata[i];
        if (*each->output || *each->errors) return true;
    }
    return false;
}

static void copy_clear(void *data) { close(((copy *)data)->fd); }

char *redirect_prepare(const GPtrArray *pods, GArray **copies) {
    int ends[2];
    *copies = g_array_new(FALSE, FALSE, sizeof(copy));
    g_array_set_clear_func(*copies, copy_clear);
    /* Without a socket or a process the pods cannot start either, and that is dealt with there. */
    if (!names_a_file(pods) || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) return NULL;
    const pid_t child = fork();
    if (child == 0) {
        create_all(pods, ends[1]);
        _exit(0);
    }
    close(ends[1]);
    char *refusal = take_reports(pods, ends[0], *copies);
    close(ends[0]);
    if (child > 0) waitpid(child, NULL, 0);
    return refusal;
}

/* Bounded, so that a flood of output cannot put off a stop. */
static void copy_news(copy *self) {
    char bytes[1 << 16];
    struct stat file;
    if (fstat(self->fd, &file) < 0) return;
    if (file.st_size < self->copied) self->copied = 0;
    const off_t skipped = file.st_size - self->copied - MOST_AT_ONCE;
    if (skipped > 0) {
        berth_output_write(self->log, bytes,
                           g_snprintf(bytes, sizeof bytes, "\n[berth: %jd bytes are only in the job's own file]\n",
                                      (intmax_t)skipped));
        self->copied += skipped;
    }
    for (ssize_t got = 0; self->copied < file.st_size && (got = pread(self->fd, bytes, sizeof bytes, self->copied)) > 0;
         self->copied += got)
        berth_output_write(self->log, bytes, got);
}

void redirect_copy(GArray *copies) {
    for (guint i = 0; copies && i < copies->len; i++) copy_news(&g_array_index(copies, copy, i));
}

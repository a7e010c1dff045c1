/* Opens the two ends of a shim's socket. */
#include "entry.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int open_end(const char *path, bool listens) {
    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    const int directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory, name);
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (listens ? SOCK_NONBLOCK : 0), 0);
    const bool ready =
        fd >= 0 && (listens ? bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                            : connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    const int cause = errno;
    close(directory);
    if (!ready && fd >= 0) close(fd);
    errno = cause;
    return ready ? fd : -1;
}

int entry_listen(const char *path) {
    unlink(path);
    const mode_t mask = umask(0177);
    const int fd = open_end(path, true);
    umask(mask);
    return fd;
}

int entry_connect(const char *path) { return open_end(path, false); }

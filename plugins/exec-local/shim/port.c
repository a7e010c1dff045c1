/* The port itself cannot be held, since the pod must bind it. So it is taken from below those that the kernel gives to
 * outgoing connections, and shims keep off one another's by holding an abstract socket that is named after it. That
 * name belongs to the network, as the port does, and goes with its holder. */
#include "port.h"

#include <errno.h>
#include <glib.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { FIRST_PORT = 20000, PORTS = 10000 };

static int bound_to(const struct sockaddr *address, socklen_t size) {
    const int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, address, size) == 0) return fd;
    const int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static bool reserve(int port) {
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    g_snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "berth-port-%d", port);
    const int lock = bound_to((struct sockaddr *)&name, sizeof name);
    if (lock < 0) return false;
    const struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    const int probe = bound_to((const struct sockaddr *)&any, sizeof any), cause = errno;
    close(probe < 0 ? lock : probe);
    errno = cause;
    return probe >= 0;
}

int port_reserve(void) {
    const int start = g_random_int_range(0, PORTS);
    for (int i = 0; i < PORTS; i++) {
        const int port = FIRST_PORT + (start + i) % PORTS;
        if (reserve(port)) return port;
        if (errno != EADDRINUSE) break;
    }
    return 0;
}

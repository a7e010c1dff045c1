/* Tells a service manager that the host serves, by the datagram of sd_notify(3). */
#include "host/serve/readiness.h"

#include <glib.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define VARIABLE "NOTIFY_SOCKET"

char *readiness_take_address(void) {
    char *address = g_strdup(g_getenv(VARIABLE));
    g_unsetenv(VARIABLE);
    return address;
}

void readiness_announce(const char *address) {
    static const char READY[] = "READY=1";
    struct sockaddr_un to = {.sun_family = AF_UNIX};
    const size_t length = address ? g_strlcpy(to.sun_path, address, sizeof to.sun_path) : 0;
    if (length == 0 || length >= sizeof to.sun_path) return;
    if (*address == '@') *to.sun_path = '\0'; /* the abstract namespace */
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return;
    sendto(fd, READY, strlen(READY), 0, (struct sockaddr *)&to, offsetof(struct sockaddr_un, sun_path) + length);
    close(fd);
}

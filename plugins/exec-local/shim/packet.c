/* Sends and receives packets. */
#include "packet.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(PACKET_FDS * sizeof(int))];
} enclosure;

bool packet_send(int socket, const packet *message, const int *fds, int count) {
    enclosure room = {0};
    const size_t size = (size_t)count * sizeof *fds;
    struct msghdr whole = {.msg_iov = &(struct iovec){(void *)message, sizeof *message}, .msg_iovlen = 1};
    if (count) {
        whole.msg_control = room.bytes;
        whole.msg_controllen = CMSG_SPACE(size);
        struct cmsghdr *rights = (struct cmsghdr *)room.bytes;
        *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), fds, size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &whole, MSG_NOSIGNAL)) >= 0;
}

bool packet_receive(int socket, packet *message, int *fds) {
    enclosure room = {0};
    struct msghdr whole = {.msg_iov = &(struct iovec){message, sizeof *message},
                           .msg_iovlen = 1,
                           .msg_control = fds ? room.bytes : NULL,
                           .msg_controllen = fds ? CMSG_LEN(PACKET_FDS * sizeof(int)) : 0};
    for (int i = 0; fds && i < PACKET_FDS; i++) fds[i] = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &whole, MSG_CMSG_CLOEXEC)) != sizeof *message) return false;
    message->text[PACKET_TEXT - 1] = '\0';
    struct cmsghdr *rights = CMSG_FIRSTHDR(&whole);
    if (fds && rights && rights->cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    return true;
}

/* How a command is run inside an attempt, as `berth exec` does. The shim listens on STATE/enter/ID.ATTEMPT, a socket of
 * type SOCK_SEQPACKET. It makes the terminal or the pipes and hands over their far ends, and takes no descriptor from a
 * client. A shim may be older than its client. */
#pragma once

#include "packet.h"

#include <stdint.h>
#include <sys/ioctl.h>
#include <termios.h>

/* The client's first message. Texts follow, each ended by a zero byte: the value of TERM, and the command's words. */
typedef struct {
    uint32_t rank, has_terminal;
    struct termios modes;
    struct winsize size;
} entry_request;

enum { ENTRY_MOST_BYTES = 128 << 10 };

/* All other messages are packets of these kinds. When the client hangs up, the command gets SIGHUP. */
enum {
    ENTRY_OPENED,  /* with the terminal, or with the pipes for input, output and errors */
    ENTRY_REFUSED, /* `text` says why */
    ENTRY_NOTE,    /* `text` is for the user */
    ENTRY_EXITED,  /* `number` is the status, as a shell gives it */
    ENTRY_SIGNAL,  /* from the client: `number` is for the command */
};

/* Each returns a socket, or -1 with errno set. The path may be longer than a socket's address holds. */
int entry_listen(const char *path);
int entry_connect(const char *path);

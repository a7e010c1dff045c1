/* Messages between processes on a socket of type SOCK_SEQPACKET, which may carry descriptors. */
#pragma once

#include <stdbool.h>

enum { PACKET_FDS = 3, PACKET_TEXT = 1024 };

typedef struct {
    int kind, number; /* their meaning is the two ends' affair */
    char text[PACKET_TEXT];
} packet;

/* Sends `count` descriptors along. Raises no SIGPIPE, and sets errno if it fails. */
bool packet_send(int socket, const packet *message, const int *fds, int count);
/* False at the end. `fds` gets PACKET_FDS descriptors, with -1 for each that did not come. If it is NULL, none is
 * taken.
 */
bool packet_receive(int socket, packet *message, int *fds);

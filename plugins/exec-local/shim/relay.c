/* A relay holds one piece at a time, so a slow reader slows the writer. */
#include "relay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

/* What a pipe can be made to hold. It bounds the wait for a process in the background that goes on writing. */
enum { MOST_BUFFERED = 1 << 20 };

void relay_open(relay *self, int from, int to, int own) {
    *self = (relay){.from = from, .to = to, .own = own, .left = SIZE_MAX};
    if (own >= 0) fcntl(own, F_SETFL, O_NONBLOCK);
}

void relay_close(relay *self) {
    if (self->own >= 0) close(self->own);
    self->own = -1;
}

static bool holds_bytes(const relay *self) { return self->start < self->end; }

struct pollfd relay_interest(const relay *self) {
    if (self->own < 0) return (struct pollfd){.fd = -1};
    return holds_bytes(self) ? (struct pollfd){self->to, POLLOUT, 0} : (struct pollfd){self->from, POLLIN, 0};
}

void relay_step(relay *self) {
    const bool writes = holds_bytes(self);
    const ssize_t done = writes ? write(self->to, self->bytes + self->start, self->end - self->start)
                                : read(self->from, self->bytes, sizeof self->bytes);
    if (done <= 0) {
        if (done == 0 || (errno != EAGAIN && errno != EINTR)) relay_close(self);
    } else if (writes) {
        self->start += (size_t)done;
    } else {
        self->start = 0;
        self->end = (size_t)done;
    }
}

void relay_wind_up(relay *self) {
    if (self->left > MOST_BUFFERED) self->left = MOST_BUFFERED;
    if (self->own < 0 || holds_bytes(self)) return;
    if (self->left) relay_step(self);
    if (holds_bytes(self))
        self->left -= self->end < self->left ? self->end : self->left;
    else
        relay_close(self);
}

/* Copies one stream to another, for a loop that polls. Only pipes and terminals of its own are made non-blocking, since
 * others share the standard streams. */
#pragma once

#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    int from, to;
    int own; /* whichever of the two it closes at the end; -1 once it has ended */
    size_t start, end;
    size_t left;          /* how much more it may read */
    char bytes[PIPE_BUF]; /* a pipe that is writable takes this much without blocking */
} relay;

void relay_open(relay *self, int from, int to, int own);
void relay_close(relay *self);
/* What it waits for. */
struct pollfd relay_interest(const relay *self);
/* Reads or writes once. */
void relay_step(relay *self);
/* For a source whose writer has exited: reads on without waiting, and ends where nothing more is there. */
void relay_wind_up(relay *self);

/* The bytes that wait in a socket for their reader. ZeroMQ itself counts only messages. */
#pragma once

#include <glib.h>

/* Counted by reference, and changed by ZeroMQ's threads. */
typedef struct backlog backlog;

/* What is added to it is also added to `whole`, which may be NULL. */
backlog *backlog_new(backlog *whole);
void backlog_unref(void *self);
gsize backlog_bytes(const backlog *self);
/* The same bytes, which count, with `more` and a message's overhead, until the last reference to them is gone. */
GBytes *backlog_add(backlog *self, GBytes *body, gsize more);

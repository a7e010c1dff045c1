/* One end of a conversation with the host. */
#pragma once

#include "bus/runtime/runtime.h"

/* A way to reach a client or a plugin. Counted by reference. */
typedef struct {
    void *socket;
    GBytes *route;       /* on the ROUTER; NULL for a plugin on the host's loop, which has a socket to itself */
    berth_plugin *local; /* that plugin */
    const char *name;    /* and what the host calls it, interned */
    size_t unread;       /* messages that it has yet to take, */
    size_t taken;        /* and that have been taken from it */
    bool has_heard;      /* of an event since it last settled, so it may have set its timer or made a report */
    bool remote;         /* it came over TCP, so a pid that it gives means nothing here */
    char *identity;      /* as it was let in; NULL inside the host */
} channel;

/* Each message from the ROUTER comes with a channel of its own, so two may lead to one sender. */
static inline bool channel_same(const channel *one, const channel *other) {
    return one == other || (one->route && other->route && g_bytes_equal(one->route, other->route));
}

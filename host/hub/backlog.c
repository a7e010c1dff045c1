/* Counts a message from when it is queued until ZeroMQ lets go of it. */
#include "host/hub/backlog.h"

struct backlog {
    gssize bytes; /* atomic */
    backlog *whole;
};

typedef struct {
    backlog *owner;
    GBytes *body;
    gssize weight;
} entry;

backlog *backlog_new(backlog *whole) {
    backlog *self = g_atomic_rc_box_new0(backlog);
    if (whole) self->whole = g_atomic_rc_box_acquire(whole);
    return self;
}

static void clear(void *self) {
    if (((backlog *)self)->whole) backlog_unref(((backlog *)self)->whole);
}

void backlog_unref(void *self) { g_atomic_rc_box_release_full(self, clear); }

gsize backlog_bytes(const backlog *self) { return (gsize)__atomic_load_n(&self->bytes, __ATOMIC_RELAXED); }

static void count(backlog *self, gssize change) {
    for (; self; self = self->whole) __atomic_add_fetch(&self->bytes, change, __ATOMIC_RELAXED);
}

static void let_go(void *data) {
    g_autofree entry *self = data;
    count(self->owner, -self->weight);
    backlog_unref(self->owner);
    g_bytes_unref(self->body);
}

GBytes *backlog_add(backlog *self, GBytes *body, gsize more) {
    enum { OVERHEAD = 512 }; /* its frames, and the room that its buffer has to spare */
    gsize size = 0;
    const void *data = g_bytes_get_data(body, &size);
    const entry fresh = {g_atomic_rc_box_acquire(self), g_bytes_ref(body), (gssize)(size + more + OVERHEAD)};
    count(self, fresh.weight);
    return g_bytes_new_with_free_func(data, size, let_go, g_memdup2(&fresh, sizeof fresh));
}

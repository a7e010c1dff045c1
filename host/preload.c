/* Lends each plugin on the loop a thread to read its first snapshot, so that a restart uses every core.
 * Only the welcome and the last part call the plugin's own code, and those are read on the loop. The loop waits for the
 * threads, so nothing else touches their sockets. */
#include "host/preload.h"

typedef struct {
    channel *local;
    guint parts;
    GThread *thread;
} reading;

static void read_messages(channel *local, guint count) {
    for (; count && runtime_receive(local->local); count--) local->unread--;
}

static void *read_parts(void *context) {
    const reading *self = context;
    read_messages(self->local, self->parts);
    return NULL;
}

void preload_replicas(const hub *bus) {
    if (!bus->snapshot || bus->snapshot->len < 2) return;
    reading *all = g_new0(reading, bus->local->len);
    for (guint i = 0; i < bus->local->len; i++) {
        channel *local = bus->local->pdata[i];
        if (local->local->welcome || local->unread <= bus->snapshot->len) continue;
        read_messages(local, 1);
        all[i] = (reading){.local = local, .parts = bus->snapshot->len - 1};
        /* Without a thread, the loop reads them as it does any message. */
        all[i].thread = g_thread_try_new("preload", read_parts, &all[i], NULL);
    }
    for (guint i = 0; i < bus->local->len; i++)
        if (all[i].thread) g_thread_join(all[i].thread);
    g_free(all);
}

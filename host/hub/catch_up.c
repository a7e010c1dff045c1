/* Gives the plugins that have joined their copies of the state. One snapshot is made at a time, for all who wanted one
 * of its scope when it began. The batches of the meantime follow its last part. */
#include "host/hub/hub.h"

static void begin(hub *bus) {
    const peer *first = NULL;
    for (guint i = 0; i < bus->peers->len; i++) {
        peer *each = bus->peers->pdata[i];
        if (each->footing != PEER_AWAITS_SNAPSHOT || (first && each->scope != first->scope)) continue;
        each->footing = PEER_GETS_SNAPSHOT;
        each->seq = bus->seq;
        first = each;
    }
    if (first) bus->snapshot = snapshot_stream_open(bus->state, first->scope);
}

static bool has_footing(const hub *bus, peer_footing footing) {
    for (guint i = 0; i < bus->peers->len; i++)
        if (((const peer *)bus->peers->pdata[i])->footing == footing) return true;
    return false;
}

static void share_out(hub *bus, stream_news news, GBytes *part) {
    /* Backwards, since sending drops a peer that has gone. */
    for (guint i = bus->peers->len; i-- > 0;) {
        peer *each = bus->peers->pdata[i];
        if (each->footing != PEER_GETS_SNAPSHOT) continue;
        if (news == STREAM_BROKEN) {
            each->footing = PEER_AWAITS_SNAPSHOT;
            g_queue_clear_full(&each->bundle, (GDestroyNotify)g_bytes_unref);
        } else {
            hub_send_part(bus, each, part, news == STREAM_LAST_PART);
        }
    }
}

/* A snapshot shows all events up to its own, so it waits for the disk as they do. */
static bool is_durable(const hub *bus) { return bus->snapshot && bus->durable >= snapshot_stream_seq(bus->snapshot); }

static int stream_fd(void *data) {
    const hub *bus = data;
    return is_durable(bus) ? snapshot_stream_fd(bus->snapshot) : -1;
}

void catch_up_tend(hub *bus) {
    enum { TURN_US = 1000 };
    const gint64 end = g_get_monotonic_time() + TURN_US;
    for (;;) {
        if (!has_footing(bus, PEER_GETS_SNAPSHOT)) g_clear_pointer(&bus->snapshot, snapshot_stream_close);
        if (!bus->snapshot) begin(bus);
        if (!is_durable(bus) || (stream_fd(bus) >= 0 && g_get_monotonic_time() > end)) return;
        g_autoptr(GBytes) part = NULL;
        const stream_news news = snapshot_stream_next(bus->snapshot, &part);
        if (news == STREAM_WAITS) return;
        share_out(bus, news, part);
    }
}

static berth_time patience(void *data) {
    const hub *bus = data;
    if (!bus->snapshot) return has_footing(bus, PEER_AWAITS_SNAPSHOT) ? 0 : BERTH_NEVER;
    return !has_footing(bus, PEER_GETS_SNAPSHOT) || (is_durable(bus) && stream_fd(data) < 0) ? 0 : BERTH_NEVER;
}

static void run(void *bus) { catch_up_tend(bus); }

const loop_task catch_up_task = {stream_fd, patience, run};

/* Keeps track of the plugins that have joined. */
#include "host/hub/hub.h"

void peer_free(void *data) {
    peer *self = data;
    if (!self->farewell) self->farewell = "its connection is lost";
    if (self->hub->on_peer && !self->is_renewed) self->hub->on_peer(self->hub->on_peer_context, self);
    channel_unref(self->channel);
    g_queue_clear_full(&self->bundle, (GDestroyNotify)g_bytes_unref);
    berth_arena_free(self->arena);
    g_free(self);
}

peer *hub_peer(const hub *self, const channel *from) {
    for (guint i = 0; i < self->peers->len; i++) {
        peer *each = self->peers->pdata[i];
        if (channel_same(each->channel, from)) return each;
    }
    return NULL;
}

static gsize unread_by(const hub *self, const channel *reader) {
    const backlog *known = reader->route ? g_hash_table_lookup(self->backlogs, reader->route) : NULL;
    return known ? backlog_bytes(known) : 0;
}

static gsize allowance(const hub *self, const channel *reader) {
    if (hub_peer(self, reader)) return HUB_PLUGIN_BYTES;
    return backlog_bytes(self->routed) > HUB_CROWDED_BYTES ? HUB_CROWDED_CLIENT_BYTES : HUB_CLIENT_BYTES;
}

bool hub_is_clogged(const hub *self, const channel *client) {
    return unread_by(self, client) > allowance(self, client);
}

static gboolean is_empty(G_GNUC_UNUSED void *route, void *each, G_GNUC_UNUSED void *unused) {
    return !backlog_bytes(each);
}

void hub_sweep(hub *self) { g_hash_table_foreach_remove(self->backlogs, is_empty, NULL); }

/* NULL if the reader has no room for it. A refusal has some more, so that a client learns why. A snapshot is no larger
 * than the state, and is of no use in part. */
static GBytes *count_unread(hub *self, const channel *to, berth_topic topic, GBytes *body, GBytes *tag) {
    if (!to->route || topic == BERTH_STATE_SNAPSHOT) return g_bytes_ref(body);
    if (unread_by(self, to) >
        allowance(self, to) * (topic == BERTH_STATE_BATCH || topic == BERTH_STATE_EXCERPT ? 1 : 2))
        return NULL;
    backlog *own = g_hash_table_lookup(self->backlogs, to->route);
    if (!own) g_hash_table_insert(self->backlogs, g_bytes_ref(to->route), own = backlog_new(self->routed));
    return backlog_add(own, body, tag ? g_bytes_get_size(tag) : 0);
}

/* False if the peer has gone, and is dropped. */
static bool transmit(hub *self, channel *to, berth_topic topic, GBytes *body, GBytes *tag) {
    g_autoptr(GBytes) counted = count_unread(self, to, topic, body, tag);
    if (!counted) return true;
    if (wire_send(to->socket, to->route, topic, counted, tag)) {
        to->unread++;
    } else if (errno == EHOSTUNREACH) {
        g_ptr_array_remove(self->peers, hub_peer(self, to));
        return false;
    }
    return true;
}

static bool send_bundle(hub *self, peer *to) {
    while (to->bundle.length && to->footing == PEER_FOLLOWS) {
        g_autoptr(GBytes) batch = g_queue_pop_head(&to->bundle);
        if (!transmit(self, to->channel, peer_feed(to), batch, NULL)) return false;
    }
    return true;
}

void hub_send_part(hub *self, peer *to, GBytes *part, bool is_last) {
    if (!transmit(self, to->channel, BERTH_STATE_SNAPSHOT, part, NULL) || !is_last) return;
    to->footing = PEER_FOLLOWS;
    send_bundle(self, to);
}

void hub_send_bundles(hub *self) {
    /* Backwards, since sending drops a peer that has gone. */
    for (guint i = self->peers->len; i-- > 0;) send_bundle(self, self->peers->pdata[i]);
}

/* Waking a process costs more than folding a batch, and one that decides needs the state only when it is asked. */
void hub_send(hub *self, channel *to, berth_topic topic, GBytes *body, GBytes *tag) {
    enum { LARGEST_BUNDLE = 16 };
    if (!to->socket) return;
    peer *plugin = hub_peer(self, to);
    bool is_state = plugin && topic == peer_feed(plugin);
    if (is_state && plugin->footing == PEER_GETS_SNAPSHOT) {
        g_queue_push_tail(&plugin->bundle, g_bytes_ref(body));
    } else if (is_state && to->route && plugin->ready && plugin->said->kind == BERTH_PLUGIN_KIND_DECIDES) {
        g_queue_push_tail(&plugin->bundle, g_bytes_ref(body));
        if (plugin->bundle.length == LARGEST_BUNDLE) send_bundle(self, plugin);
    } else if (!plugin || send_bundle(self, plugin)) {
        transmit(self, to, topic, body, tag);
    }
}

void hub_join(hub *self, channel *from, const char *post, peer_part part, const berth_request_plugin_join *request,
              const berth_reply_welcome *welcome, GBytes *tag) {
    peer *former = hub_peer(self, from), *fresh = g_new(peer, 1);
    berth_arena *arena = berth_arena_new();
    *fresh = (peer){.hub = self,
                    .part = part,
                    .is_spared = true,
                    .channel = channel_ref(from),
                    .arena = arena,
                    .said = codec_copy(arena, &codec_request_plugin_join, request),
                    .post = g_intern_string(post),
                    .standby = welcome->standby,
                    .footing = request->model ? PEER_AWAITS_SNAPSHOT : PEER_KEEPS_NO_STATE,
                    .scope = request->admitted_only ? SNAPSHOT_ADMITTED_JOBS : SNAPSHOT_ALL_JOBS,
                    .seq = self->seq};
    for (uint32_t i = 0; i < request->topics.count; i++)
        fresh->handles[codec_find_topic(request->topics.items[i], strlen(request->topics.items[i]))] = true;
    if (former) former->is_renewed = true;
    if (!former && self->on_peer) self->on_peer(self->on_peer_context, fresh);
    g_ptr_array_remove(self->peers, former);
    g_ptr_array_add(self->peers, fresh);

    void (*send)(hub *, channel *, berth_topic, GBytes *, GBytes *) =
        request->kind == BERTH_PLUGIN_KIND_DECIDES ? hub_send : hub_reply;
    g_autoptr(GBytes) greeting = wire_encode(BERTH_REPLY_WELCOME, welcome, CODEC_FULL);
    send(self, from, BERTH_REPLY_WELCOME, greeting, tag);
    if (request->model && request->admitted_only) excerpts_start(&self->excerpts);
    catch_up_tend(self);
}

void hub_drop(hub *self, peer *gone, const char *cause) {
    if (gone) gone->farewell = cause;
    g_ptr_array_remove(self->peers, gone);
}

void hub_drop_process(hub *self, int64_t pid, const char *cause) {
    for (guint i = self->peers->len; i-- > 0;) {
        peer *each = self->peers->pdata[i];
        if (each->said->pid == pid && !each->channel->remote) hub_drop(self, each, cause);
    }
}

static bool serves(const hub *self, berth_topic topic) {
    for (guint i = 0; i < self->peers->len; i++)
        if (peer_decides(self->peers->pdata[i], topic)) return true;
    return false;
}

berth_topic hub_missing_stage(const hub *self) {
    static const berth_topic stages[] = {BERTH_ROUND_OPEN, BERTH_ROUND_HEADS, BERTH_ROUND_SEARCH,
                                         BERTH_ROUND_PROPOSALS};
    for (size_t i = 0; i < G_N_ELEMENTS(stages); i++)
        if (!serves(self, stages[i])) return stages[i];
    return BERTH_NO_TOPIC;
}

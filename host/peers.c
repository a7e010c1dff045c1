/* Keeps track of the plugins that have joined. */
#include "host/catch_up.h"
#include "host/hub.h"

void peer_free(void *data) {
    peer *self = data;
    channel_unref(self->channel);
    catch_up_free(self->catch_up);
    g_free(self->name);
    g_free(self->post);
    g_free(self->machine);
    g_strfreev(self->notices);
    g_free(self);
}

peer *hub_peer(const hub *self, const channel *from) {
    for (guint i = 0; i < self->peers->len; i++) {
        peer *each = self->peers->pdata[i];
        if (each->channel == from ||
            (from->route && each->channel->route && g_bytes_equal(from->route, each->channel->route)))
            return each;
    }
    return NULL;
}

void hub_send(hub *self, channel *to, berth_topic topic, GBytes *body, GBytes *tag) {
    if (!to->socket) return;
    const peer *follower = topic == BERTH_STATE_BATCH ? hub_peer(self, to) : NULL;
    if (follower && follower->catch_up)
        catch_up_withhold(follower->catch_up, body);
    else if (wire_send(to->socket, to->route, topic, body, tag))
        to->unread++;
    else if (errno == EHOSTUNREACH)
        g_ptr_array_remove(self->peers, hub_peer(self, to));
}

void hub_join(hub *self, channel *from, const char *post, const berth_request_plugin_join *request,
              const berth_reply_welcome *welcome, GBytes *tag, const berth_state *state) {
    peer *former = hub_peer(self, from), *fresh = g_new(peer, 1);
    *fresh = (peer){.channel = channel_ref(from),
                    .name = g_strdup(request->name),
                    .post = g_strdup(post),
                    .machine = g_strdup(request->machine),
                    .stands_by = request->stands_by,
                    .needs_command = request->needs_command,
                    .needs_image = request->needs_image,
                    .needs_pods_apart = request->needs_pods_apart,
                    .standby = welcome->standby,
                    .kind = request->kind,
                    .pid = request->pid,
                    .has_replica = request->model,
                    .seq = self->seq};
    for (uint32_t i = 0; i < request->topics.count; i++)
        fresh->handles[codec_find_topic(request->topics.items[i], strlen(request->topics.items[i]))] = true;
    fresh->notices = g_new0(char *, request->notices.count + 1);
    for (uint32_t i = 0; i < request->notices.count; i++) fresh->notices[i] = g_strdup(request->notices.items[i]);
    g_ptr_array_remove(self->peers, former);
    g_ptr_array_add(self->peers, fresh);

    void (*send)(hub *, channel *, berth_topic, GBytes *, GBytes *) =
        request->kind == BERTH_PLUGIN_KIND_DECIDES ? hub_send : hub_reply;
    g_autoptr(GBytes) greeting = wire_encode(BERTH_REPLY_WELCOME, welcome, CODEC_FULL);
    send(self, from, BERTH_REPLY_WELCOME, greeting, tag);
    if (request->model && hub_peer(self, from)) catch_up_begin(self, fresh, state);
}

void hub_drop_process(hub *self, int64_t pid) {
    for (guint i = self->peers->len; i-- > 0;) {
        const peer *each = self->peers->pdata[i];
        if (each->pid == pid && !each->channel->remote) g_ptr_array_remove_index(self->peers, i);
    }
}

bool hub_serves(const hub *self, berth_topic topic) {
    for (guint i = 0; i < self->peers->len; i++) {
        const peer *each = self->peers->pdata[i];
        if (each->ready && !each->standby && each->handles[topic] && each->kind == BERTH_PLUGIN_KIND_DECIDES)
            return true;
    }
    return false;
}

void hub_forward(hub *self, berth_topic topic, GBytes *body, bool to_deciders) {
    /* Backwards, since sending drops a peer that has gone. */
    for (guint i = self->peers->len; i-- > 0;) {
        const peer *each = self->peers->pdata[i];
        if (each->ready && !each->standby && each->handles[topic] &&
            (to_deciders || each->kind != BERTH_PLUGIN_KIND_DECIDES))
            (each->kind == BERTH_PLUGIN_KIND_DECIDES ? hub_send : hub_reply)(self, each->channel, topic, body, NULL);
    }
}

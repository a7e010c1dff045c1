/* The requests that show and change the keys in force. Once one is answered, a key that has lost anything has no
 * joined plugin and is sent no further event. */
#include "base/log.h"
#include "host/serve/call.h"

static void drop_plugins(hub *bus, const berth_key_view *key) {
    for (guint i = bus->peers->len; i-- > 0;) {
        const peer *each = bus->peers->pdata[i];
        if (g_strcmp0(access_public_key(each->channel), key->public_key) != 0) continue;
        log_at(BERTH_LOG_WARNING, "berth", "plugin \"%s\" is dropped, because its key \"%s\" was revoked or changed",
               each->name, key->name);
        g_ptr_array_remove_index(bus->peers, i);
    }
}

int keys_change(hub *bus, keyring *fresh) {
    if (!fresh) return -1;
    bool may_subscribe = false;
    for (uint32_t i = 0; i < bus->keys->keys.count; i++) {
        const berth_key_view *key = bus->keys->keys.items[i];
        if (key->revoked || codec_same(&codec_key_view, key, keyring_find(fresh, key->public_key))) continue;
        drop_plugins(bus, key);
        may_subscribe |= key->role != BERTH_ROLE_SUBMITTER;
    }
    keyring_free(bus->keys);
    bus->keys = fresh;
    if (may_subscribe) doors_expel_subscribers(bus);
    return 0;
}

int keys_list(const call *self, G_GNUC_UNUSED berth_error *err) {
    ((berth_reply_keys *)self->reply)->keys = self->host->hub->keys->keys;
    return 0;
}

int keys_revoke(const call *self, berth_error *err) {
    hub *bus = self->host->hub;
    return keys_change(bus, keyring_without(bus->keys, ((berth_request_key_revoke *)self->body)->name, err));
}

int keys_reload(const call *self, berth_error *err) {
    hub *bus = self->host->hub;
    if (!bus->keys->path) return berth_fail(err, "the host has no keys file: its berth.cfg does not set bus.keys");
    if (keys_change(bus, keyring_read(bus->keys->path, self->host->state_dir, err)) == 0) return 0;
    return berth_fail(err, "%s; the old keys stay in force", err->message);
}

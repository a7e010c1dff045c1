/* A keyring never changes. A public key that was revoked stays out, whatever list names it later. */
#include "host/auth/auth.h"

#include "schemas/codec/codec.h"

static void add_revoked(keyring *self, GHashTable *known, const berth_strings *more) {
    for (uint32_t i = 0; more && i < more->count; i++) {
        if (g_hash_table_contains(known, more->items[i])) continue;
        const char *copy = berth_format(self->arena, "%s", more->items[i]);
        g_hash_table_add(known, (char *)copy);
        BERTH_PUSH(self->arena, self->all.revoked, copy);
    }
}

static void add_logins(keyring *self, GHashTable *revoked, const berth_login_list *all) {
    self->logins = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < all->count; i++) {
        const berth_login *each = all->items[i];
        const berth_key_view *key = each->public_key ? keyring_find(self, each->public_key) : NULL;
        if (g_hash_table_contains(revoked, each->id) || !login_suits_key(each, key)) continue;
        berth_login *copy = codec_copy(self->arena, &codec_login, each);
        BERTH_PUSH(self->arena, self->all.logins, copy);
        g_hash_table_insert(self->logins, (char *)copy->id, copy);
    }
}

keyring *keyring_new(const berth_reply_keys *from, const berth_strings *also_revoked) {
    keyring *self = g_new(keyring, 1);
    *self = (keyring){.arena = berth_arena_new(), .in_force = g_hash_table_new(g_str_hash, g_str_equal)};
    g_autoptr(GHashTable) revoked = g_hash_table_new(g_str_hash, g_str_equal);
    add_revoked(self, revoked, &from->revoked);
    add_revoked(self, revoked, also_revoked);
    for (uint32_t i = 0; i < from->keys.count; i++) {
        berth_key_view *key = codec_copy(self->arena, &codec_key_view, from->keys.items[i]);
        BERTH_PUSH(self->arena, self->all.keys, key);
        key->revoked = g_hash_table_contains(revoked, key->public_key);
        if (!key->revoked) g_hash_table_insert(self->in_force, (char *)key->public_key, key);
    }
    add_logins(self, revoked, &from->logins);
    return self;
}

void keyring_free(keyring *self) {
    if (!self) return;
    g_hash_table_destroy(self->in_force);
    g_hash_table_destroy(self->logins);
    berth_arena_free(self->arena);
    g_free(self);
}

const berth_key_view *keyring_find(const keyring *self, const char *public_key) {
    return g_hash_table_lookup(self->in_force, public_key);
}

const berth_key_view *keyring_named(const keyring *self, const char *name) {
    for (uint32_t i = 0; i < self->all.keys.count; i++)
        if (g_str_equal(self->all.keys.items[i]->name, name)) return self->all.keys.items[i];
    return NULL;
}

const char *keyring_differences(const keyring *before, const keyring *after, berth_arena *arena) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < after->all.keys.count; i++) {
        const berth_key_view *key = after->all.keys.items[i], *old = keyring_named(before, key->name);
        if (!old || !codec_same(&codec_key_view, old, key))
            g_string_append_printf(text, ", %s \"%s\"", old ? "changes" : "adds", key->name);
    }
    for (uint32_t i = 0; i < before->all.keys.count; i++)
        if (!keyring_named(after, before->all.keys.items[i]->name))
            g_string_append_printf(text, ", removes \"%s\"", before->all.keys.items[i]->name);
    return text->len ? berth_format(arena, "%.1000s", text->str + strlen(", ")) : NULL;
}

/* A keyring never changes. Revoked public keys are kept in the state directory, one on a line, so that neither a
 * restart nor a keys file that still lists them lets them back in. */
#include "host/auth/auth.h"

#include "formats/config/config.h"
#include "schemas/codec/codec.h"

static keyring *keyring_new(const char *path, char *revoked_path) {
    keyring *self = g_new(keyring, 1);
    *self = (keyring){.path = path, .arena = berth_arena_new(), .in_force = g_hash_table_new(g_str_hash, g_str_equal)};
    self->revoked_path = revoked_path;
    return self;
}

void keyring_free(keyring *self) {
    if (!self) return;
    g_hash_table_destroy(self->in_force);
    berth_arena_free(self->arena);
    g_free(self->revoked_path);
    g_free(self);
}

static char *read_revoked(const keyring *self, berth_error *err) {
    g_autoptr(GError) error = NULL;
    char *text = NULL;
    if (g_file_get_contents(self->revoked_path, &text, NULL, &error)) return text;
    if (error->code == G_FILE_ERROR_NOENT) return g_strdup("");
    berth_fail_as(err, "unavailable", "%s", error->message);
    return NULL;
}

static keyring *put_in_force(keyring *self, const char *revoked) {
    for (uint32_t i = 0; i < self->keys.count; i++) {
        berth_key_view *key = self->keys.items[i];
        key->revoked = strstr(revoked, key->public_key) != NULL;
        if (!key->revoked) g_hash_table_insert(self->in_force, (char *)key->public_key, key);
    }
    return self;
}

keyring *keyring_read(const char *path, const char *state_dir, berth_error *err) {
    keyring *self = keyring_new(path, g_build_filename(state_dir, "revoked-keys", NULL));
    if (!path) return self;
    g_autofree char *revoked = read_revoked(self, err);
    if (revoked && keys_read_list(path, &self->keys, self->arena, err) == 0) return put_in_force(self, revoked);
    keyring_free(self);
    return NULL;
}

const berth_key_view *keyring_find(const keyring *self, const char *public_key) {
    return g_hash_table_lookup(self->in_force, public_key);
}

/* Returns the file's new contents. */
static char *add_revoked(const keyring *self, const berth_key_view *key, berth_error *err) {
    g_autofree char *before = read_revoked(self, err);
    if (!before || key->revoked) return g_steal_pointer(&before);
    g_autofree char *after = g_strconcat(before, key->public_key, "\n", NULL);
    g_autoptr(GError) error = NULL;
    if (g_file_set_contents_full(self->revoked_path, after, -1,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, &error))
        return g_steal_pointer(&after);
    berth_fail_as(err, "unavailable", "the key is not revoked: %s", error->message);
    return NULL;
}

static const berth_key_view *find_named(const keyring *self, const char *name, berth_error *err) {
    for (uint32_t i = 0; i < self->keys.count; i++)
        if (g_str_equal(self->keys.items[i]->name, name)) return self->keys.items[i];
    berth_fail_as(err, "not-found", "there is no key \"%s\" (see `berth key list`)", name);
    return NULL;
}

keyring *keyring_without(const keyring *self, const char *name, berth_error *err) {
    const berth_key_view *key = find_named(self, name, err);
    g_autofree char *revoked = key ? add_revoked(self, key, err) : NULL;
    if (!revoked) return NULL;
    keyring *copy = keyring_new(self->path, g_strdup(self->revoked_path));
    for (uint32_t i = 0; i < self->keys.count; i++)
        BERTH_PUSH(copy->arena, copy->keys, codec_copy(copy->arena, &codec_key_view, self->keys.items[i]));
    return put_in_force(copy, revoked);
}

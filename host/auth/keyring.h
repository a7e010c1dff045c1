/* The keys that the host lets in over TCP. */
#pragma once

#include <berth/messages.h>
#include <glib.h>

typedef struct {
    const char *path;   /* of the keys file; NULL if there is none */
    char *revoked_path; /* in the state directory */
    berth_arena *arena;
    berth_key_view_list keys;
    GHashTable *in_force; /* those that are not revoked, by public key */
} keyring;

keyring *keyring_read(const char *path, const char *state_dir, berth_error *err);
void keyring_free(keyring *self);
/* NULL if the key is unknown or revoked. */
const berth_key_view *keyring_find(const keyring *self, const char *public_key);
/* A copy in which the key is revoked, once that is on disk. The keys file is not read, so it cannot get in the way. */
keyring *keyring_without(const keyring *self, const char *name, berth_error *err);

/* The sockets by which others reach the host, and the keys that they may do so with. */
#pragma once

#include "formats/input/input.h"
#include "host/auth/auth.h"
#include "host/hub/hub.h"

/* All is NULL in a host that does not listen. */
typedef struct {
    hub *hub;
    void *zap;
    GSource *authenticating, *reopening;
    berth_time reopen_at;
    keyring *keys;
    bool has_group;
    char *secret_key, *tcp_requests, *tcp_events;
} listeners;

/* Listens on the sockets in `dir`, and on TCP if the settings say so. No key is in force yet. Whatever happens,
 * listeners_close follows. */
int listeners_open(listeners *self, hub *bus, const char *dir, const bus_settings *settings, berth_error *err);
void listeners_close(listeners *self);
/* Puts the keys in force, and takes them over. A key that has lost anything then has no joined
 * plugin, and is sent no further event. */
void listeners_change_keys(listeners *self, keyring *fresh);

/* Who is on a connection, and what they may do. */
#pragma once

#include "formats/input/input.h"
#include "host/auth/keyring.h"
#include "host/hub/channel.h"

/* The ZAP domains of the host's listeners. */
#define DOOR_LOCAL "local"
#define DOOR_LOCAL_EVENTS "local-events"
#define DOOR_TCP "tcp"
#define DOOR_TCP_EVENTS "tcp-events"

/* The sender of a message. It lasts while the message is handled. */
typedef struct {
    berth_role role;
    const char *user;          /* owns the jobs that it submits */
    const berth_key_view *key; /* NULL on this machine, */
    berth_optional uid;        /* where the kernel gives these, */
    int64_t pid;               /* this one as 0 inside the host */
} principal;

/* access.c */
/* Answers the ZAP requests that wait on the socket. */
void access_authenticate(void *zap, const keyring *keys, bool has_group);
/* Notes on the channel whose connection the message came by. */
void access_mark(channel *from, const wire_message *message);
/* The public key of a channel that came over TCP, or NULL. */
const char *access_public_key(const channel *from);
/* Fails if the sender's key is no longer in force. */
int access_identify(const channel *from, const keyring *keys, principal *who, berth_arena *arena, berth_error *err);

/* Who is on a connection, and what they may do. */
#pragma once

#include "model/core/core.h"

/* keyring.c: the keys that the host lets in over TCP */
typedef struct {
    berth_arena *arena;
    berth_reply_keys all;
    GHashTable *in_force; /* those that are not revoked, by public key */
    GHashTable *logins;   /* by id */
} keyring;

/* Copies both, but for the logins that are revoked or have lost their key. `also_revoked` may be NULL. */
keyring *keyring_new(const berth_reply_keys *from, const berth_strings *also_revoked);
void keyring_free(keyring *self);
/* NULL if the key is unknown or revoked. */
const berth_key_view *keyring_find(const keyring *self, const char *public_key);
/* NULL if there is none. It may be revoked. */
const berth_key_view *keyring_named(const keyring *self, const char *name);
/* Such as `adds "ann", removes "bob"`, or NULL if there are none. */
const char *keyring_differences(const keyring *before, const keyring *after, berth_arena *arena);

/* key_files.c: in a state directory */
int key_files_read_revoked(const char *dir, berth_strings *revoked, berth_arena *arena, berth_error *err);
void key_files_write_revoked(const char *dir, const berth_strings *revoked);
/* A copy of the journal's record of the keys. NULL unless there is one that is as late as the event `seq`. */
GBytes *key_files_read_copy(const char *dir, int64_t seq);
void key_files_write_copy(const char *dir, int64_t seq, GBytes *record);

/* access.c */
/* The ZAP domains of the host's listeners. */
#define DOMAIN_LOCAL "local"
#define DOMAIN_LOCAL_EVENTS "local-events"
#define DOMAIN_TCP "tcp"
#define DOMAIN_TCP_EVENTS "tcp-events"

/* The sender of a message. It lasts while the message is handled. */
typedef struct {
    berth_role role;
    const char *user;          /* owns the jobs that it submits */
    const berth_key_view *key; /* NULL on this machine, */
    berth_optional uid;        /* where the kernel gives these, */
    int64_t pid;               /* this one as 0 inside the host */
    const berth_login *login;  /* under which a plugin has relayed the message, or NULL */
} principal;

/* Answers the ZAP requests that wait on the socket. Each connection that is let in gets an identity, which ZeroMQ
 * gives as the "User-Id" of its messages. One inside the host has NULL. */
void access_authenticate(void *zap, const keyring *keys, bool has_group);
/* The public key of a connection that came over TCP, or NULL. */
const char *access_public_key(const char *identity);
/* Fails if the sender's key is no longer in force. */
int access_identify(const char *identity, const keyring *keys, principal *who, berth_arena *arena, berth_error *err);

/* The user of a key: its own, or else one made of its name. For g_free. */
char *access_user_of(const berth_key_view *key);

/* logins.c: secrets that stand for users. Only their digests are kept. */
#define LOGIN_UNKNOWN "unauthenticated"

static inline bool login_has_expired(const berth_login *login, berth_time now) {
    return login->expires && login->expires <= now;
}
/* Whether the login may last beside this key, which is the one in force under its public key, or NULL. */
bool login_suits_key(const berth_login *login, const berth_key_view *key);
/* NULL if it is unknown, or has expired. */
const berth_login *login_find(const keyring *keys, const char *secret, berth_time now);
/* Gives the login its id. Returns the secret. */
const char *login_mint(berth_login *login, berth_arena *arena, berth_error *err);
/* The logins without `ended` and those that have expired, and with `fresh`; either may be NULL. Fails at a limit. */
int logins_change(berth_reply_keys *keys, const berth_login *ended, berth_login *fresh, berth_time now,
                  berth_arena *arena, berth_error *err);
/* These two replace the sender by the one for whom it speaks. */
int login_identify(const keyring *keys, const char *secret, berth_time now, principal *who, berth_error *err);
int login_vouch(const char *user, berth_role role, principal *who, berth_error *err);

/* permit.c */
/* Who may send a topic, besides admins: these roles, and a plugin whose key names it in the way given. No prefix gives
 * away environments, output, or what users and admins do to jobs and objects, and no key's topics make it an admin. */
typedef enum {
    ADMINS_ONLY = 0,
    OBSERVERS = 1 << BERTH_ROLE_OBSERVER,
    SUBMITTERS = 1 << BERTH_ROLE_SUBMITTER,
    PLUGIN_KEYS = 1 << BERTH_ROLE_PLUGIN,
    BY_PREFIX = 1 << 8,
    BY_FULL_NAME = 1 << 9,
} permission;

bool permit_allows(const principal *who, const char *topic, permission open_to);
/* Each fails unless the sender may. */
int permit_topic(const principal *who, const char *deed, const char *topic, permission open_to, berth_error *err);
int permit_join(const principal *who, const berth_request_plugin_join *request, berth_error *err);
int permit_job(const principal *who, const berth_state *state, berth_job_id id, berth_error *err);
int permit_jobs(const principal *who, const berth_state *state, const berth_integers *ids, berth_error *err);
int permit_priority(const principal *who, const berth_state *state, int64_t priority, berth_arena *arena,
                    berth_error *err);
/* To submit commands, which would run as `uid`. */
int permit_commands(const principal *who, berth_optional uid, berth_error *err);
/* The user to whose jobs the sender is limited, or NULL if it sees all. */
const char *permit_only_user(const principal *who);
/* Those of the groups that the user's account on this machine is in. */
berth_strings account_groups_among(const char *user, const berth_strings *groups, berth_arena *arena);
/* Unset if it has no account on this machine. */
berth_optional principal_uid(const principal *who);

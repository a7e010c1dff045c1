/* Tickets, sessions and tokens. A secret has 256 random bits, so a plain digest keeps it safe, and the time that a
 * look-up of that digest takes tells nothing about it. */
#include "host/auth/auth.h"

#include "formats/config/config.h"

#include <errno.h>
#include <sys/random.h>

enum { SECRET_BYTES = 32, MOST_OF_A_KIND = 16, MOST_LOGINS = 4096, MOST_REVOKED = 10000, LONGEST_USER = 256 };

/* As long as a public key, so that a revoked token is remembered in the same way. */
static char *id_of(const char *secret) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
    return g_strndup(digest, KEY_LETTERS);
}

bool login_suits_key(const berth_login *login, const berth_key_view *key) {
    if (!login->public_key) return true;
    if (!key) return false;
    g_autofree char *user = access_user_of(key);
    return g_str_equal(user, login->user) && (key->role == login->role || key->role == BERTH_ROLE_ADMIN);
}

const berth_login *login_find(const keyring *keys, const char *secret, berth_time now) {
    g_autofree char *id = id_of(secret);
    const berth_login *login = g_hash_table_lookup(keys->logins, id);
    return login && !login_has_expired(login, now) ? login : NULL;
}

const char *login_mint(berth_login *login, berth_arena *arena, berth_error *err) {
    guchar bytes[SECRET_BYTES];
    if (getentropy(bytes, sizeof bytes)) {
        berth_fail_as(err, "unavailable", "cannot get random bytes: %s", g_strerror(errno));
        return NULL;
    }
    g_autofree char *secret = g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes, sizeof bytes), *id = id_of(secret);
    login->id = berth_format(arena, "%s", id);
    return berth_format(arena, "%s", secret);
}

static bool are_alike(const berth_login *a, const berth_login *b) {
    return b && a->kind == b->kind && g_str_equal(a->user, b->user) && !g_strcmp0(a->public_key, b->public_key);
}

/* An admin can always get in, to end the logins of others. */
static int check_room(const berth_reply_keys *keys, const berth_login *fresh, int alike, berth_error *err) {
    const bool is_token = fresh->kind == BERTH_LOGIN_KIND_TOKEN;
    if (is_token && alike >= MOST_OF_A_KIND)
        return berth_fail_as(err, "limit", "%s has %d tokens already; end one with `berth dashboard --revoke`",
                             fresh->user, MOST_OF_A_KIND);
    if (fresh->role == BERTH_ROLE_ADMIN) return 0;
    if (keys->logins.count >= MOST_LOGINS)
        return berth_fail_as(err, "limit", "the host has %d logins already; ask an admin to end some", MOST_LOGINS);
    if (!is_token || fresh->role != BERTH_ROLE_SUBMITTER || keys->revoked.count < MOST_REVOKED) return 0;
    return berth_fail_as(err, "limit", "%d keys and tokens have been revoked, so submitters get no more tokens",
                         MOST_REVOKED);
}

int logins_change(berth_reply_keys *keys, const berth_login *ended, berth_login *fresh, berth_time now,
                  berth_arena *arena, berth_error *err) {
    const berth_login_list before = keys->logins;
    int alike = 0;
    for (uint32_t i = 0; i < before.count; i++)
        alike += are_alike(before.items[i], fresh) && !login_has_expired(before.items[i], now);
    /* A new ticket or session pushes out the oldest. A token is never lost unasked. */
    bool pushes = fresh && fresh->kind != BERTH_LOGIN_KIND_TOKEN && alike >= MOST_OF_A_KIND;
    keys->logins = (berth_login_list){0};
    for (uint32_t i = 0; i < before.count; i++) {
        berth_login *each = before.items[i];
        if (login_has_expired(each, now) || (ended && g_str_equal(each->id, ended->id))) continue;
        if (pushes && are_alike(each, fresh))
            pushes = false;
        else
            BERTH_PUSH(arena, keys->logins, each);
    }
    if (!fresh) return 0;
    if (check_room(keys, fresh, alike, err)) return -1;
    BERTH_PUSH(arena, keys->logins, fresh);
    return 0;
}

int login_identify(const keyring *keys, const char *secret, berth_time now, principal *who, berth_error *err) {
    const berth_login *login = login_find(keys, secret, now);
    if (!login || login->kind == BERTH_LOGIN_KIND_TICKET)
        return berth_fail_as(err, LOGIN_UNKNOWN, "this session or token has ended; run `berth dashboard` for another");
    *who = (principal){.role = login->role,
                       .user = login->user,
                       .key = login->public_key ? keyring_find(keys, login->public_key) : NULL,
                       .login = login};
    return 0;
}

static bool is_a_name(const char *user) {
    for (const char *each = user; *each; each++)
        if (g_ascii_iscntrl(*each)) return false;
    return *user && strlen(user) <= LONGEST_USER && g_utf8_validate(user, -1, NULL);
}

int login_vouch(const char *user, berth_role role, principal *who, berth_error *err) {
    if (!is_a_name(user)) return berth_fail(err, "a user's name is 1 to %d bytes of printable UTF-8", LONGEST_USER);
    if (role == BERTH_ROLE_PLUGIN || (role == BERTH_ROLE_ADMIN && who->role != BERTH_ROLE_ADMIN))
        return berth_fail_as(err, "denied", "%s may not give a user the role %s; log in with `berth dashboard`",
                             who->user, codec_words_role[role]);
    *who = (principal){.role = role, .user = user};
    return 0;
}

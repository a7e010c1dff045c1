/* Authentication. Every connection passes through ZAP, and the user id that it is given there comes back with each of
 * its messages: "key:PUBLIC" after a CURVE handshake, "uid:UID:PID:NAME" from the kernel's SO_PEERCRED. Nothing that a
 * client says goes into it. Roles are looked up anew for each message. */
#include "host/auth/auth.h"

#include "formats/config/config.h"

#include <pwd.h>
#include <unistd.h>
#include <zmq.h>

#define BY_KEY "key:"
#define BY_UID "uid:"

/* The frames of a ZAP request (ZeroMQ RFC 27). */
enum { ZAP_VERSION, ZAP_REQUEST, ZAP_DOMAIN, ZAP_ADDRESS, ZAP_ROUTE, ZAP_MECHANISM, ZAP_CREDENTIALS };

static bool is_admin(int64_t uid) { return uid == 0 || uid == geteuid(); }

static char *name_of(uid_t uid) {
    if (uid == geteuid()) return g_strdup(g_get_user_name());
    const struct passwd *account = getpwuid(uid); /* NOLINT(concurrency-mt-unsafe): only this thread looks users up */
    return account ? g_utf8_make_valid(account->pw_name, -1) : g_strdup_printf(BY_UID "%u", uid);
}

/* The address of a local peer ends in ":UID:GID:PID". The socket's mode has checked the group. */
static char *admit_user(const char *address, bool members_too) {
    g_auto(GStrv) parts = g_regex_split_simple(":(\\d+):\\d+:(\\d+)\\z", address, G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 3) return NULL;
    const uid_t uid = (uid_t)g_ascii_strtoull(parts[1], NULL, 10);
    if (!members_too && !is_admin(uid)) return NULL;
    g_autofree char *name = name_of(uid);
    return g_strdup_printf(BY_UID "%u:%s:%s", uid, parts[2], name);
}

static char *admit_key(const GString *credentials, const keyring *keys, bool submitters_too) {
    char text[KEY_LETTERS + 1];
    if (credentials->len * 5 / 4 != KEY_LETTERS ||
        !zmq_z85_encode(text, (const uint8_t *)credentials->str, credentials->len))
        return NULL;
    const berth_key_view *key = keyring_find(keys, text);
    return key && (submitters_too || key->role != BERTH_ROLE_SUBMITTER) ? g_strconcat(BY_KEY, text, NULL) : NULL;
}

/* Published events are about everyone's jobs, so a submitter is not let in to them. */
static char *admit(const GPtrArray *request, const keyring *keys, bool has_group) {
    GString *const *frames = (GString *const *)request->pdata;
    if (request->len <= ZAP_MECHANISM) return NULL;
    const char *domain = frames[ZAP_DOMAIN]->str;
    if (g_str_has_prefix(domain, DOMAIN_LOCAL))
        return admit_user(frames[ZAP_ADDRESS]->str, has_group && g_str_equal(domain, DOMAIN_LOCAL));
    if (request->len <= ZAP_CREDENTIALS || !g_str_equal(frames[ZAP_MECHANISM]->str, "CURVE")) return NULL;
    return admit_key(frames[ZAP_CREDENTIALS], keys, g_str_equal(domain, DOMAIN_TCP));
}

static void free_frame(void *frame) { g_string_free(frame, true); }

static GPtrArray *receive_request(void *zap) {
    GPtrArray *frames = g_ptr_array_new_with_free_func(free_frame);
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    for (bool more = true; more;) {
        if (zmq_msg_recv(&frame, zap, ZMQ_DONTWAIT) < 0) break;
        g_ptr_array_add(frames, g_string_new_len(zmq_msg_data(&frame), (gssize)zmq_msg_size(&frame)));
        more = zmq_msg_more(&frame);
    }
    zmq_msg_close(&frame);
    return frames;
}

void access_authenticate(void *zap, const keyring *keys, bool has_group) {
    enum { REQUESTS_PER_TURN = 64 };
    for (int taken = 0; taken < REQUESTS_PER_TURN; taken++) {
        g_autoptr(GPtrArray) request = receive_request(zap);
        if (request->len <= ZAP_REQUEST) return;
        g_autofree char *identity = admit(request, keys, has_group);
        const char *const reply[] = {"1.0", ((GString *)request->pdata[ZAP_REQUEST])->str, identity ? "200" : "400", "",
                                     identity ? identity : ""};
        for (size_t i = 0; i < G_N_ELEMENTS(reply); i++) zmq_send(zap, reply[i], strlen(reply[i]), ZMQ_SNDMORE);
        zmq_send(zap, "", 0, 0);
    }
}

const char *access_public_key(const char *identity) {
    return identity && g_str_has_prefix(identity, BY_KEY) ? identity + strlen(BY_KEY) : NULL;
}

char *access_user_of(const berth_key_view *key) {
    return key->user ? g_strdup(key->user) : g_strconcat(BY_KEY, key->name, NULL);
}

static principal local_user(const char *identity) {
    char *rest = NULL;
    const int64_t uid = g_ascii_strtoll(identity + strlen(BY_UID), &rest, 10),
                  pid = g_ascii_strtoll(rest + 1, &rest, 10);
    return (principal){.role = is_admin(uid) ? BERTH_ROLE_ADMIN : BERTH_ROLE_SUBMITTER,
                       .user = rest + 1,
                       .uid = {.set = true, .value = uid},
                       .pid = pid};
}

int access_identify(const char *identity, const keyring *keys, principal *who, berth_arena *arena, berth_error *err) {
    if (!access_public_key(identity)) {
        *who = identity ? local_user(identity) : (principal){.role = BERTH_ROLE_ADMIN, .user = g_get_user_name()};
        return 0;
    }
    const berth_key_view *key = keyring_find(keys, access_public_key(identity));
    if (!key) return berth_fail_as(err, "denied", "this key has been revoked");
    *who = (principal){
        .role = key->role, .user = key->user ? key->user : berth_format(arena, BY_KEY "%s", key->name), .key = key};
    return 0;
}

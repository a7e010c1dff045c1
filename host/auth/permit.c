/* Authorisation: whether a sender may send a topic, and about what. The table of routes says who may send which. */
#include "host/auth/auth.h"

#include "model/query/query.h"

#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

static int refuse(const principal *who, const char *deed, const char *object, berth_error *err) {
    return berth_fail_as(err, "denied", "%s \"%s\" has the role %s, and may not %s %s%s", who->key ? "key" : "user",
                         who->key ? who->key->name : who->user, codec_words_role[who->role], deed, object,
                         who->role == BERTH_ROLE_PLUGIN ? " (see its topics in the keys file)" : "");
}

static bool names(const berth_key_view *key, const char *topic, permission way) {
    for (uint32_t i = 0; i < key->topics.count; i++)
        if (way & BY_PREFIX ? g_str_has_prefix(topic, key->topics.items[i])
                            : way & BY_FULL_NAME && g_str_equal(topic, key->topics.items[i]))
            return true;
    return false;
}

bool permit_allows(const principal *who, const char *topic, permission open_to) {
    if (who->role == BERTH_ROLE_ADMIN || open_to & 1 << who->role) return true;
    return who->role == BERTH_ROLE_PLUGIN && names(who->key, topic, open_to);
}

int permit_topic(const principal *who, const char *deed, const char *topic, permission open_to, berth_error *err) {
    return permit_allows(who, topic, open_to) ? 0 : refuse(who, deed, topic, err);
}

static bool may_be(const berth_key_view *key, berth_plugin_kind kind) {
    if (kind == BERTH_PLUGIN_KIND_EXECUTES)
        return names(key, "request.job.report", BY_PREFIX) && names(key, "request.record.fetch", BY_FULL_NAME);
    for (berth_topic topic = 1; (int)topic < CODEC_TOPICS; topic++)
        if (codec_is_round(topic) && names(key, codec_topics[topic].name, BY_PREFIX)) return true;
    return kind != BERTH_PLUGIN_KIND_DECIDES;
}

int permit_join(const principal *who, const berth_request_plugin_join *request, berth_error *err) {
    if (who->role != BERTH_ROLE_PLUGIN) return 0;
    if (request->hook &&
        (permit_topic(who, "be a hook, which sends", "request.hook.rule", BY_PREFIX, err) ||
         (request->hook->submit && permit_topic(who, "be a hook, which sends", "request.hook.amend", BY_PREFIX, err))))
        return -1;
    if (!(request->hook && request->kind == BERTH_PLUGIN_KIND_DECIDES) && !may_be(who->key, request->kind))
        return refuse(who, "join as a plugin that", codec_words_plugin_kind[request->kind], err);
    if (request->kind == BERTH_PLUGIN_KIND_EXECUTES && !request->stands_by)
        return berth_fail(err, "an executor that joins with a key must set stands_by, and keep to its lease");
    for (uint32_t i = 0; i < request->topics.count; i++)
        if (permit_topic(who, "handle", request->topics.items[i], BY_PREFIX, err)) return -1;
    return 0;
}

const char *permit_only_user(const principal *who) { return who->role == BERTH_ROLE_SUBMITTER ? who->user : NULL; }

int permit_job(const principal *who, const berth_state *state, berth_job_id id, berth_error *err) {
    return narrow_job(state, permit_only_user(who), id, err);
}

int permit_jobs(const principal *who, const berth_state *state, const berth_integers *ids, berth_error *err) {
    for (uint32_t i = 0; i < ids->count; i++)
        if (permit_job(who, state, ids->items[i], err)) return -1;
    return 0;
}

static int64_t highest_class(berth_priority_class_list classes, int64_t highest) {
    for (uint32_t i = 0; i < classes.count; i++) highest = MAX(highest, classes.items[i]->value);
    return highest;
}

int permit_priority(const principal *who, const berth_state *state, int64_t priority, berth_arena *arena,
                    berth_error *err) {
    if (priority <= 0 || who->role != BERTH_ROLE_SUBMITTER) return 0;
    const berth_config config = state_config(state, arena);
    const int64_t highest = highest_class(config.priority_classes, highest_class(config.pod_priority_classes, 0));
    if (priority <= highest) return 0;
    return berth_fail_as(
        err, "denied", "only an admin can give a priority above %" PRId64 ", which no priority class exceeds", highest);
}

berth_optional principal_uid(const principal *who) {
    if (who->uid.set) return who->uid;
    if (g_str_equal(who->user, g_get_user_name())) return (berth_optional){.set = true, .value = geteuid()};
    const struct passwd *account = who->key && who->key->user ? getpwnam(who->user) : NULL;
    return (berth_optional){.set = account != NULL, .value = account ? account->pw_uid : 0};
}

int permit_commands(const principal *who, berth_optional uid, berth_error *err) {
    if (who->key && !who->key->user)
        return berth_fail_as(
            err, "denied", "key \"%s\" cannot submit commands: its entry in the keys file names no user to run them as",
            who->key->name);
    if (who->key && who->role != BERTH_ROLE_ADMIN && uid.set && (uid.value == 0 || uid.value == geteuid()))
        return berth_fail_as(err, "denied",
                             "key \"%s\" cannot run commands as %s, who is an admin of this host; give it "
                             "another user, or the role admin",
                             who->key->name, who->user);

    return 0;
}

berth_strings account_groups_among(const char *user, const berth_strings *groups, berth_arena *arena) {
    const struct passwd *account = groups->count ? getpwnam(user) : NULL;
    berth_strings found = {0};
    if (!account) return found;
    const gid_t own = account->pw_gid;
    int count = 0;
    getgrouplist(user, own, NULL, &count);
    gid_t *all = berth_alloc(arena, (size_t)count * sizeof *all);
    if (getgrouplist(user, own, all, &count) < 0) return found;
    for (uint32_t i = 0; i < groups->count; i++) {
        const struct group *wanted = getgrnam(groups->items[i]);
        int at = 0;
        while (wanted && at < count && all[at] != wanted->gr_gid) at++;
        if (wanted && at < count) BERTH_PUSH(arena, found, groups->items[i]);
    }
    return found;
}

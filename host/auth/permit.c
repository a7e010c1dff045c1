/* Authorisation: what each role may send, and about what. A topic that is not listed here is for admins, and for the
 * plugins whose keys name it. */
#include "host/serve/call.h"

#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

enum { OBSERVER = 1 << BERTH_ROLE_OBSERVER, SUBMITTER = 1 << BERTH_ROLE_SUBMITTER, PLUGIN = 1 << BERTH_ROLE_PLUGIN };

static const uint8_t open_to[CODEC_TOPICS] = {
    [BERTH_REQUEST_HOST_STATUS] = OBSERVER | SUBMITTER | PLUGIN,
    [BERTH_REQUEST_QUEUE_LIST] = OBSERVER | SUBMITTER,
    [BERTH_REQUEST_JOB_LIST] = OBSERVER | SUBMITTER,
    [BERTH_REQUEST_JOB_EXPLAIN] = OBSERVER | SUBMITTER,
    [BERTH_REQUEST_HISTORY_READ] = OBSERVER | SUBMITTER,
    [BERTH_REQUEST_NODE_LIST] = OBSERVER,
    [BERTH_REQUEST_FLEET_LIST] = OBSERVER,
    [BERTH_REQUEST_USAGE_READ] = OBSERVER,
    [BERTH_REQUEST_PLUGIN_LIST] = OBSERVER,
    [BERTH_REQUEST_JOB_SUBMIT] = SUBMITTER,
    [BERTH_REQUEST_JOB_CANCEL] = SUBMITTER,
    [BERTH_REQUEST_JOB_HOLD] = SUBMITTER,
    [BERTH_REQUEST_JOB_RELEASE] = SUBMITTER,
    [BERTH_REQUEST_JOB_PRIORITIZE] = SUBMITTER,
    [BERTH_REQUEST_LOG_LIST] = SUBMITTER,
    [BERTH_REQUEST_LOG_READ] = SUBMITTER,
    [BERTH_REQUEST_JOB_SIFT] = PLUGIN,
    [BERTH_REQUEST_PLUGIN_JOIN] = PLUGIN,
    [BERTH_REQUEST_PLUGIN_READY] = PLUGIN,
    [BERTH_REQUEST_PLUGIN_ALIVE] = PLUGIN,
    [BERTH_REQUEST_PLUGIN_FAULT] = PLUGIN,
    [BERTH_REQUEST_PLUGIN_RESIGN] = PLUGIN,
    [BERTH_REQUEST_NOTICE_PUBLISH] = PLUGIN,
};

static int refuse(const principal *who, const char *deed, const char *object, berth_error *err) {
    return berth_fail_as(err, "denied", "%s \"%s\" has the role %s, and may not %s %s%s", who->key ? "key" : "user",
                         who->key ? who->key->name : who->user, codec_words_role[who->role], deed, object,
                         who->role == BERTH_ROLE_PLUGIN ? " (see its topics in the keys file)" : "");
}

/* No prefix gives away environments, output, or what users and admins do to jobs and objects. */
static bool needs_full_name(const char *topic) {
    static const char *const families[] = {"request.record.",     "request.log.",           "request.config.",
                                           "request.job.submit",  "request.job.cancel",     "request.job.hold",
                                           "request.job.release", "request.job.prioritize", "request.job.adopt",
                                           "request.queue.hold",  "request.queue.release",  "request.node.change"};
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (g_str_has_prefix(topic, families[i])) return true;
    return false;
}

/* No key's topics make it an admin. */
static bool names(const berth_key_view *key, const char *topic) {
    if (g_str_has_prefix(topic, "request.plugin.") || g_str_has_prefix(topic, "request.key.")) return false;
    const bool in_full = needs_full_name(topic);
    for (uint32_t i = 0; i < key->topics.count; i++)
        if (in_full ? g_str_equal(topic, key->topics.items[i]) : g_str_has_prefix(topic, key->topics.items[i]))
            return true;
    return false;
}

int permit_topic(const principal *who, berth_topic topic, berth_error *err) {
    if (!topic || who->role == BERTH_ROLE_ADMIN || (open_to[topic] & (1 << who->role))) return 0;
    const char *name = codec_topics[topic].name;
    return who->role == BERTH_ROLE_PLUGIN && names(who->key, name) ? 0 : refuse(who, "send", name, err);
}

static bool names_any(const berth_key_view *key, const char *family) {
    for (int topic = BERTH_NO_TOPIC + 1; topic < CODEC_TOPICS; topic++)
        if (g_str_has_prefix(codec_topics[topic].name, family) && names(key, codec_topics[topic].name)) return true;
    return false;
}

static bool may_be(const berth_key_view *key, berth_plugin_kind kind) {
    if (kind == BERTH_PLUGIN_KIND_EXECUTES)
        return names_any(key, "request.job.report") && names_any(key, "request.record.fetch");
    return kind != BERTH_PLUGIN_KIND_DECIDES || names_any(key, "round.");
}

static int permit_join(const principal *who, const berth_request_plugin_join *request, berth_error *err) {
    if (request->kind == BERTH_PLUGIN_KIND_EXECUTES && may_be(who->key, request->kind) && !request->stands_by)
        return berth_fail(err, "an executor that joins with a key must set stands_by, and keep to its lease");
    if (!may_be(who->key, request->kind))
        return refuse(who, "join as a plugin that", codec_words_plugin_kind[request->kind], err);
    for (uint32_t i = 0; i < request->topics.count; i++)
        if (!names(who->key, request->topics.items[i])) return refuse(who, "handle", request->topics.items[i], err);
    return 0;
}

static int permit_plugin(const principal *who, berth_topic topic, const void *body, berth_error *err) {
    if (topic == BERTH_REQUEST_PLUGIN_JOIN) return permit_join(who, body, err);
    if (topic != BERTH_REQUEST_NOTICE_PUBLISH) return 0;
    const char *own = ((const berth_request_notice_publish *)body)->topic;
    return names(who->key, own) ? 0 : refuse(who, "publish", own, err);
}

static int permit_job(const call *self, berth_job_id id, berth_error *err) {
    const berth_job *job = berth_find_job(self->host->ledger->state, id);
    if (!job || g_str_equal(job->user, self->who.user)) return 0;
    return berth_fail_as(err, "denied", "job %" PRId64 " belongs to another user, not to %s", id, self->who.user);
}

static int permit_jobs(const call *self, const berth_integers *ids, berth_error *err) {
    for (uint32_t i = 0; i < ids->count; i++)
        if (permit_job(self, ids->items[i], err)) return -1;
    return 0;
}

static int64_t highest_class(berth_priority_class_list classes, int64_t highest) {
    for (uint32_t i = 0; i < classes.count; i++) highest = MAX(highest, classes.items[i]->value);
    return highest;
}

static int permit_priority(const call *self, int64_t priority, berth_error *err) {
    if (priority <= 0) return 0;
    const berth_config config = state_config(self->host->ledger->state, self->host->ledger->scratch);
    const int64_t highest = highest_class(config.priority_classes, highest_class(config.pod_priority_classes, 0));
    if (priority <= highest) return 0;
    return berth_fail_as(
        err, "denied", "only an admin can give a priority above %" PRId64 ", which no priority class exceeds", highest);
}

static int permit_submitter(const call *self, berth_topic topic, berth_error *err) {
    const berth_request_job_prioritize *change = self->body;
    const berth_request_job_submit *fresh = self->body;
    const berth_request_job_explain *question = self->body;
    switch (topic) {
    case BERTH_REQUEST_JOB_LIST: return permit_jobs(self, &((berth_request_job_list *)self->body)->jobs, err);
    case BERTH_REQUEST_JOB_CANCEL: return permit_jobs(self, &((berth_request_job_cancel *)self->body)->jobs, err);
    case BERTH_REQUEST_JOB_HOLD: return permit_jobs(self, &((berth_request_job_hold *)self->body)->jobs, err);
    case BERTH_REQUEST_JOB_RELEASE: return permit_jobs(self, &((berth_request_job_release *)self->body)->jobs, err);
    case BERTH_REQUEST_JOB_EXPLAIN:
        return question->submission ? permit_priority(self, question->submission->priority.value, err)
                                    : permit_job(self, question->job, err);
    case BERTH_REQUEST_LOG_LIST: return permit_job(self, ((berth_request_log_list *)self->body)->job, err);
    case BERTH_REQUEST_LOG_READ: return permit_job(self, ((berth_request_log_read *)self->body)->job, err);
    case BERTH_REQUEST_JOB_PRIORITIZE:
        return permit_jobs(self, &change->jobs, err) ? -1 : permit_priority(self, change->priority, err);
    case BERTH_REQUEST_JOB_SUBMIT:
        for (uint32_t i = 0; i < fresh->submissions.count; i++)
            if (permit_priority(self, fresh->submissions.items[i]->priority.value, err)) return -1;
        return 0;
    default: return 0;
    }
}

int permit_body(const call *self, berth_topic topic, berth_error *err) {
    if (self->who.role == BERTH_ROLE_PLUGIN) return permit_plugin(&self->who, topic, self->body, err);
    return self->who.role == BERTH_ROLE_SUBMITTER ? permit_submitter(self, topic, err) : 0;
}

const char *permit_only_user(const principal *who) { return who->role == BERTH_ROLE_SUBMITTER ? who->user : NULL; }

static berth_optional uid_of(const principal *who) {
    if (who->uid.set) return who->uid;
    if (g_str_equal(who->user, g_get_user_name())) return (berth_optional){.set = true, .value = geteuid()};
    const struct passwd *account = who->key && who->key->user ? getpwnam(who->user) : NULL;
    return (berth_optional){.set = account != NULL, .value = account ? account->pw_uid : 0};
}

static int permit_commands(const call *self, berth_optional uid, berth_error *err) {
    const principal *who = &self->who;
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

int permit_submission(const call *self, submitter *from, berth_error *err) {
    const berth_submission_list *jobs = &((berth_request_job_submit *)self->body)->submissions;
    *from = (submitter){.user = self->who.user,
                        .uid = uid_of(&self->who),
                        .queues = self->who.key ? self->who.key->queues : (berth_strings){0}};
    for (uint32_t i = 0; i < jobs->count; i++)
        if (jobs->items[i]->commands.count) return permit_commands(self, from->uid, err);
    return 0;
}

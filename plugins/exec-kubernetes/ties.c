/* Finds which Job belongs to which of Berth's jobs. An adopted one is known by its origin, which has its uid, and one
 * that Berth creates by its name, so that neither is ever made twice. */
#include "groups.h"

#include <inttypes.h>
#include <string.h>

static void release(void *data) {
    tie *self = data;
    json_decref(self->object);
    json_decref(self->members);
    terms_free(self->terms);
    g_free(self->key);
    g_free(self->note);
    g_free(self->ending);
    g_free(self->rejection);
    g_free(self);
}

void ties_open(executor *self) {
    self->ties = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, release);
    self->by_uid = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->by_job = g_hash_table_new(g_int64_hash, g_int64_equal);
}

void ties_close(executor *self) {
    g_hash_table_destroy(self->by_job);
    g_hash_table_destroy(self->by_uid);
    g_hash_table_destroy(self->ties);
}

const char *executor_tag(const executor *self, berth_job_id job) {
    return berth_format(berth_scratch(self->plugin), "%" PRId64 "-%s", job, self->host);
}

const char *executor_attempt_tag(const executor *self, const berth_job *job) {
    return berth_format(berth_scratch(self->plugin), "%s/%" PRId64, executor_tag(self, berth_job_number(job)),
                        berth_job_attempt(job));
}

berth_job_id executor_tagged(const executor *self, const char *text) {
    const char *last = strrchr(text, '-');
    if (!last || !g_str_equal(last + 1, self->host)) return 0;
    const char *digits = last;
    while (digits > text && g_ascii_isdigit(digits[-1])) digits--;
    return g_ascii_strtoll(digits, NULL, 10);
}

/* What comes after NAMESPACE/NAME/UID in an origin. */
static const char *suffix_of(const followed_kind *kind) {
    const char *version = kind->row->api_version;
    if (job_is_batch(kind->row)) return "";
    return berth_format(berth_scratch(kind->owner->plugin), "/%s.%.*s", kind->row->resource, (int)strcspn(version, "/"),
                        version);
}

/* One of a kind that has left the table counts as a Job, and so as deleted. */
static const followed_kind *kind_of_key(const executor *self, const char *key) {
    if (g_str_has_suffix(key, GROUP_SUFFIX)) return &self->groups;
    for (uint32_t i = 1; i < self->kind_count; i++)
        if (g_str_has_suffix(key, suffix_of(&self->kinds[i]))) return &self->kinds[i];
    return self->kinds;
}

tie *tie_of_key(executor *self, const char *key) {
    tie *found = g_hash_table_lookup(self->ties, key);
    if (found) return found;
    found = g_new(tie, 1);
    *found = (tie){.owner = self, .kind = kind_of_key(self, key), .key = g_strdup(key)};
    if (found->kind == &self->groups) found->members = json_object();
    g_hash_table_insert(self->ties, found->key, found);
    return found;
}

void tie_bind(tie *self, berth_job_id job) {
    g_hash_table_remove(self->owner->by_job, &self->job);
    self->job = job;
    if (job) g_hash_table_replace(self->owner->by_job, &self->job, self);
}

static const char *created_key(const executor *self, const berth_job *job) {
    return berth_format(berth_scratch(self->plugin), "%s/%s", berth_job_wants(job)->namespace_,
                        created_name(self, job));
}

tie *tie_of_job(executor *self, const berth_job *job) {
    const berth_job_id id = berth_job_number(job);
    tie *found = g_hash_table_lookup(self->by_job, &id);
    if (found) return found;
    found = tie_of_key(self, berth_job_origin(job) ? berth_job_origin(job) : created_key(self, job));
    tie_bind(found, id);
    return found;
}

static void forget_uid(const tie *self) {
    if (self->object) g_hash_table_remove(self->owner->by_uid, JSON_TEXT(self->object, "metadata", "uid"));
}

void tie_free(tie *self) {
    work_at(self, BERTH_NEVER);
    reasons_drop(self);
    forget_uid(self);
    tie_bind(self, 0);
    g_hash_table_remove(self->owner->refused, self);
    g_hash_table_remove(self->owner->ties, self->key);
}

void tie_forget_object(tie *self) {
    forget_uid(self);
    json_decref(g_steal_pointer(&self->object));
    self->deleted = self->has_service = false;
}

void tie_update(tie *self, json_t *object) {
    const char *uid = JSON_TEXT(object, "metadata", "uid");
    if (!uid || job_is_older(object, self->object)) return;
    if (self->object && g_strcmp0(uid, JSON_TEXT(self->object, "metadata", "uid")) != 0) tie_forget_object(self);
    forget_uid(self);
    json_incref(object);
    json_decref(self->object);
    self->object = object;
    self->is_name_taken = false;
    JOB_PUT(object, NULL, "metadata", "managedFields");
    g_hash_table_insert(self->owner->by_uid, g_strdup(uid), self);
}

/* Whether another job made it, as a JobSet makes Jobs, and so is charged for it. */
static bool is_part(const executor *self, const json_t *object) {
    const json_t *owners = JSON_AT(object, "metadata", "ownerReferences");
    for (size_t i = 0; i < json_array_size(owners); i++)
        for (uint32_t k = 0; k < self->kind_count; k++) {
            const json_t *owner = json_array_get(owners, i);
            if (json_is_true(JSON_AT(owner, "controller")) &&
                !g_strcmp0(JSON_TEXT(owner, "kind"), self->kinds[k].row->kind) &&
                !g_strcmp0(JSON_TEXT(owner, "apiVersion"), self->kinds[k].row->api_version))
                return true;
        }
    return false;
}

/* NULL for a Job that is no concern of Berth's. */
static tie *tie_of_object(const followed_kind *kind, const char *uid, const json_t *object) {
    executor *self = kind->owner;
    const char *name = JSON_TEXT(object, "metadata", "name"), *namespace_ = JSON_TEXT(object, "metadata", "namespace");
    tie *found = g_hash_table_lookup(self->by_uid, uid);
    if (found || !name || !namespace_) return found;
    berth_arena *scratch = berth_scratch(self->plugin);
    const char *path = berth_format(scratch, "%s/%s", namespace_, name);
    const berth_job *job = berth_find_job(berth_replica(self->plugin), executor_tagged(self, name));
    if (job && job_is_batch(kind->row) && !berth_job_origin(job) && berth_executes(self->plugin, job) &&
        g_str_equal(created_key(self, job), path))
        return tie_of_job(self, job);
    const char *origin = berth_format(scratch, "kubernetes:%s/%s%s", path, uid, suffix_of(kind));
    const bool wanted =
        (job_is_labelled(object) && !job_is_decided(kind->row, object)) || job_mark(object, ORIGINAL_MARK);
    return wanted && !is_part(self, object) ? tie_of_key(self, origin) : g_hash_table_lookup(self->ties, origin);
}

void ties_job_changed(void *context, const char *uid, json_t *object) {
    tie *found = tie_of_object(context, uid, object);
    if (!found) return;
    tie_update(found, object);
    found->refused = 0;
    work_on(found);
}

void ties_job_removed(void *context, const char *uid, json_t *last) {
    tie *found = g_hash_table_lookup(((followed_kind *)context)->owner->by_uid, uid);
    if (!found) return;
    if (last) tie_update(found, last);
    found->deleted = true;
    work_first_on(found);
}

void tie_end(tie *self, berth_job_state state, const char *why) {
    set_text(&self->ending, berth_format(berth_scratch(self->owner->plugin), "job %" PRId64 " %s in Berth%s%s",
                                         self->job, state == BERTH_JOB_STATE_CANCELLED ? "was cancelled" : "has ended",
                                         why ? ": " : "", why ? why : ""));
}

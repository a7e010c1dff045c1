/* Groups pods by namespace and by their label berth/job. A change only asks for a pass over its group, and only a pass
 * frees anything. A group exists while it has a pod. */
#include "job_pods_view.h"

#include "job_object.h"
#include "job_placement.h"

#include <string.h>

/* How long the end of an attempt may wait for its last output. */
enum { LAST_OUTPUT_MS = 15000 };
enum { TERMS_PAUSE_MS = 100 };

static void pod_free(void *data) {
    job_pod *self = data;
    berth_output_close(self->copy.log);
    json_decref(self->object);
    g_free(self);
}

static void group_free(void *data) {
    pod_group *self = data;
    berth_timer_free(self->next_pass);
    g_ptr_array_unref(self->pods);
    g_free(self->key);
    g_free(self->failure);
    g_free(self->disruption);
    g_free(self->unwarned);
    g_free(self->failed_pod);
    g_free(self->failed_at);
    g_free(self);
}

void pods_tend(pod_group *self, berth_time time) {
    berth_timer_within(self->next_pass, MAX(0, time - berth_now(self->owner->plugin)));
}

const char *pod_path(const job_pod *self) {
    berth_arena *arena = berth_scratch(self->group->owner->plugin);
    return berth_format(arena, "/api/v1/namespaces/%s/pods/%s",
                        api_escape(arena, JSON_TEXT(self->object, "metadata", "namespace")),
                        api_escape(arena, JSON_TEXT(self->object, "metadata", "name")));
}

/* NULL unless the group's job holds quota. Whoever can label a pod in another namespace gains nothing by it. */
static const berth_job *admitted_job(const pod_group *self) {
    const berth_job *job = berth_find_job(berth_replica(self->owner->plugin), self->job);
    if (!job || !berth_job_holds_quota(job) || !berth_executes(self->owner->plugin, job)) return NULL;
    const char *namespace_ = berth_job_wants(job)->namespace_;
    return g_str_has_prefix(self->key, namespace_) && self->key[strlen(namespace_)] == '/' ? job : NULL;
}

static int by_age(const void *left, const void *right) {
    const job_pod *a = *(job_pod *const *)left, *b = *(job_pod *const *)right;
    return g_strcmp0(JSON_TEXT(a->object, "metadata", "creationTimestamp"),
                     JSON_TEXT(b->object, "metadata", "creationTimestamp"));
}

static void tend_attempt(pod_group *self, const berth_job *job) {
    const berth_assignment_list given = berth_job_assignments(job, berth_scratch(self->owner->plugin));
    int64_t pods = 0;
    for (uint32_t i = 0; i < given.count; i++) pods += given.items[i]->count;
    g_ptr_array_sort(self->pods, by_age);
    if (berth_job_status(job) != BERTH_JOB_STATE_STOPPING) pods_pin(self, job);
    if (berth_job_status(job) == BERTH_JOB_STATE_RUNNING) pods_warn(self, berth_job_attempt(job));
    if (berth_job_status(job) == BERTH_JOB_STATE_RUNNING) pods_limit(self, berth_job_attempt(job));
    if (berth_job_origin(job) || self->owner->hooks.terms(self->owner->hooks.context, self->job))
        pods_copy_output(self, berth_job_attempt(job), pods);
    else
        pods_tend(self, berth_now(self->owner->plugin) + TERMS_PAUSE_MS);
}

static void make_pass(void *context) {
    pod_group *self = context;
    job_pods *owner = self->owner;
    for (guint i = self->pods->len; i--;) {
        const job_pod *each = self->pods->pdata[i];
        if (each->is_gone && !each->is_patching && !each->copy.log) g_ptr_array_remove_index(self->pods, i);
    }
    const berth_job *job = admitted_job(self);
    if (job && mirror_is_current(owner->watch)) tend_attempt(self, job);
    owner->hooks.changed(owner->hooks.context, strchr(self->key, '/') + 1);
    if (!self->pods->len) g_hash_table_remove(owner->groups, self->key);
}

static pod_group *group_of(job_pods *self, const char *key) {
    pod_group *found = g_hash_table_lookup(self->groups, key);
    if (found) return found;
    found = g_new(pod_group, 1);
    *found = (pod_group){.owner = self,
                         .key = g_strdup(key),
                         .job = self->hooks.tagged(self->hooks.context, strchr(key, '/') + 1),
                         .pods = g_ptr_array_new_with_free_func(pod_free),
                         .next_pass = berth_timer_new(self->plugin, make_pass, found)};
    g_hash_table_insert(self->groups, found->key, found);
    return found;
}

static void on_removed(void *context, const char *uid, json_t *last G_GNUC_UNUSED) {
    job_pods *self = context;
    job_pod *known = g_hash_table_lookup(self->pods, uid);
    if (!known) return;
    known->is_gone = true;
    pods_tend(known->group, 0);
    g_hash_table_remove(self->pods, uid);
}

static int64_t number_in(const char *text, int64_t otherwise) {
    gint64 number = 0;
    return text && g_ascii_string_to_signed(text, 10, 0, INT32_MAX, &number, NULL) ? number : otherwise;
}

static void on_changed(void *context, const char *uid, json_t *object) {
    job_pods *self = context;
    const char *label = JSON_TEXT(object, "metadata", "labels", JOB_MARK);
    const char *namespace_ = JSON_TEXT(object, "metadata", "namespace");
    if (!label || !namespace_ || !JSON_TEXT(object, "metadata", "name")) return;
    pod_group *group = group_of(self, berth_format(berth_scratch(self->plugin), "%s/%s", namespace_, label));
    const int64_t attempt = number_in(JSON_TEXT(object, "metadata", "labels", ATTEMPT_LABEL), 0);
    job_pod *known = g_hash_table_lookup(self->pods, uid);
    if (!known || known->group != group || known->attempt != attempt) {
        on_removed(self, uid, NULL);
        known = g_memdup2(&(job_pod){.group = group, .attempt = attempt, .rank = -1}, sizeof *known);
        g_ptr_array_add(group->pods, known);
        g_hash_table_insert(self->pods, g_strdup(uid), known);
    }
    json_decref(known->object);
    known->object = json_incref(object);
    JOB_PUT(object, NULL, "metadata", "managedFields");
    if (!pod_is_gated(known)) known->rank = number_in(job_mark(object, RANK_MARK), -1);
    pod_read_status(known);
    pods_tend(group, 0);
}

static void on_current(void *context, bool is_current) {
    const job_pods *self = context;
    GHashTableIter all;
    g_hash_table_iter_init(&all, self->groups);
    for (void *each; is_current && g_hash_table_iter_next(&all, NULL, &each);) pods_tend(each, 0);
    self->hooks.current(self->hooks.context, is_current);
}

job_pods *job_pods_start(api *server, const kube_nodes *nodes, const job_pods_settings *settings,
                         const job_pods_hooks *hooks) {
    job_pods *self = g_new(job_pods, 1);
    *self = (job_pods){.server = server,
                       .plugin = api_plugin(server),
                       .nodes = nodes,
                       .settings = *settings,
                       .hooks = *hooks,
                       .pods = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .groups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, group_free)};
    self->watch = mirror_new(server, &(mirror_spec){.path = "/api/v1/pods",
                                                    .label_selector = JOB_MARK,
                                                    .changed = on_changed,
                                                    .removed = on_removed,
                                                    .current = on_current,
                                                    .context = self});
    return self;
}

void job_pods_stop(job_pods *self) {
    if (!self) return;
    mirror_free(self->watch);
    g_hash_table_destroy(self->pods);
    g_hash_table_destroy(self->groups);
    g_free(self);
}

bool job_pods_are_current(const job_pods *self) { return mirror_is_current(self->watch); }

/* If so, there will be a pass when its time is up. */
static bool owes_output(const job_pod *self) {
    const berth_time deadline = self->ended + LAST_OUTPUT_MS;
    if (self->rank < 0 || self->copy.is_done || deadline <= berth_now(self->group->owner->plugin)) return false;
    pods_tend(self->group, deadline);
    return true;
}

static pod_group *find_group(const job_pods *self, const char *namespace_, const char *label) {
    g_autofree char *key = g_strconcat(namespace_, "/", label, NULL);
    return g_hash_table_lookup(self->groups, key);
}

void job_pods_warn(const job_pods *self, const char *namespace_, const char *label, int64_t signal) {
    pod_group *group = find_group(self, namespace_, label);
    if (!group || group->signal) return;
    group->signal = signal;
    pods_tend(group, 0);
}

void job_pods_limit(const job_pods *self, const char *namespace_, const char *label, berth_time deadline) {
    pod_group *group = find_group(self, namespace_, label);
    if (!group || group->deadline == deadline) return;
    group->deadline = deadline;
    pods_tend(group, 0);
}

static const char *failed_node(const pod_group *self, const berth_job *job) {
    if (!job || !self->failed_pod || self->attempt != berth_job_attempt(job)) return NULL;
    const berth_assignment_list given = berth_job_assignments(job, berth_scratch(self->owner->plugin));
    int64_t place = self->failed_rank;
    for (uint32_t set = 0; set < given.count && place >= 0; place -= given.items[set++]->count)
        if (place < given.items[set]->places.count) return given.items[set]->places.items[place]->node;
    return NULL;
}

pod_tally job_pods_of(const job_pods *self, const char *namespace_, const char *label) {
    const pod_group *group = find_group(self, namespace_, label);
    if (!group) return (pod_tally){0};
    const berth_job *job = admitted_job(group);
    const int64_t attempt = job ? berth_job_attempt(job) : -1;
    pod_tally tally = {.exit_code = group->exit_code,
                       .failure = group->failure,
                       .failed_node = failed_node(group, job),
                       .unwarned = group->unwarned,
                       .out_of_memory = group->out_of_memory,
                       .was_starved = group->was_starved,
                       .disruption = group->attempt == attempt ? group->disruption : NULL};
    for (guint i = 0; i < group->pods->len; i++) {
        const job_pod *each = group->pods->pdata[i];
        if (each->is_gone) continue;
        tally.current += each->attempt == attempt;
        tally.up += each->attempt == attempt && (!g_strcmp0(JSON_TEXT(each->object, "status", "phase"), "Succeeded") ||
                                                 job_condition(each->object, "Ready"));
        tally.live += !each->ended || (each->attempt == attempt && owes_output(each));
        if (!each->ended && each->attempt == attempt) pod_explain(each, &tally);
    }
    return tally;
}

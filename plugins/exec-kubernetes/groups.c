/* Gathers gated pods into ties. A pod waits in the pool until its group is whole; from then on a mark names its tie. */
#include "groups.h"

#include <string.h>

#define GROUP_LABEL "kueue.x-k8s.io/pod-group-name"
#define GROUP_SIZE "kueue.x-k8s.io/pod-group-total-count"

static const berth_job_kind pod_group = {
    .kind = "Pod",
    .api_version = "v1",
    .resource = "pods",
    .pods = &(const berth_pod_source){.each = "spec.sets", .template_ = "template", .replicas = "count"},
    .pod_count = 1};

int pod_gate(const json_t *pod) {
    const json_t *gates = JSON_AT(pod, "spec", "schedulingGates");
    for (size_t i = 0; i < json_array_size(gates); i++)
        if (!g_strcmp0(JSON_TEXT(json_array_get(gates, i), "name"), POD_GATE)) return (int)i;
    return -1;
}

bool pod_has_phase(const json_t *pod, const char *phase) {
    return !g_strcmp0(JSON_TEXT(pod, "status", "phase"), phase);
}

bool pod_is_leaving(const json_t *pod) { return JSON_AT(pod, "metadata", "deletionTimestamp") != NULL; }

static const char *group_label(const json_t *pod) { return JSON_TEXT(pod, "metadata", "labels", GROUP_LABEL); }

static const char *group_name(const json_t *pod) {
    return group_label(pod) ? group_label(pod) : JSON_TEXT(pod, "metadata", "name");
}

int64_t group_size(const json_t *pod) {
    const char *text = group_label(pod) ? job_mark(pod, GROUP_SIZE) : "1";
    gint64 size = 0;
    return text && g_ascii_string_to_signed(text, 10, 1, INT32_MAX, &size, NULL) ? size : 0;
}

const char *group_shape(berth_arena *arena, const json_t *pod) {
    const char *const fields[] = {"nodeSelector", "affinity", "tolerations", "overhead", "resources"};
    const char *const lists[] = {"containers", "initContainers"};
    json_auto_t *shape = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        json_object_set(shape, fields[i], JSON_AT(pod, "spec", fields[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (size_t k = 0; k < json_array_size(JSON_AT(pod, "spec", lists[i])); k++) {
            const json_t *container = json_array_get(JSON_AT(pod, "spec", lists[i]), k);
            json_object_set_new(
                shape, berth_format(arena, "%s %zu", lists[i], k),
                json_pack("[O?, O?]", JSON_AT(container, "resources"), JSON_AT(container, "restartPolicy")));
        }
    g_autofree char *text = json_dumps(shape, JSON_COMPACT | JSON_SORT_KEYS);
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return berth_format(arena, "pods-%.16s", sum);
}

json_t *group_object(const tie *self, const GPtrArray *pods) {
    json_t *sets = json_object(), *metadata = json_deep_copy(JSON_AT(pods->pdata[0], "metadata"));
    for (guint i = 0; i < pods->len; i++) {
        const char *name = job_mark(pods->pdata[i], SET_MARK);
        const json_int_t before = json_integer_value(JSON_AT(sets, name, "count"));
        json_object_set_new(sets, name, json_pack("{s:O, s:I}", "template", pods->pdata[i], "count", before + 1));
    }
    JOB_PUT(metadata, json_string(group_name(pods->pdata[0])), "name");
    JOB_PUT(metadata, json_string(self->key), "uid");
    return json_pack("{s:o, s:{s:o}}", "metadata", metadata, "spec", "sets", sets);
}

static void join(tie *self, const char *uid, json_t *pod) {
    json_object_set(self->members, uid, pod);
    g_hash_table_insert(self->owner->by_uid, g_strdup(uid), self);
    work_on(self);
}

static const char *pool_key(const executor *self, const json_t *pod) {
    return berth_format(berth_scratch(self->plugin), "%s/%s", JSON_TEXT(pod, "metadata", "namespace"),
                        group_label(pod) ? group_label(pod) : JSON_TEXT(pod, "metadata", "uid"));
}

static void leave_pool(executor *self, const char *uid) {
    const char *key = JSON_TEXT(self->pool, "keys", uid);
    if (!key) return;
    JOB_PUT(self->pool, NULL, "groups", key, uid);
    if (!json_object_size(JSON_AT(self->pool, "groups", key))) JOB_PUT(self->pool, NULL, "groups", key);
    JOB_PUT(self->pool, NULL, "keys", uid);
}

static const char *origin_prefix(const executor *self, const json_t *pod) {
    return berth_format(berth_scratch(self->plugin), "kubernetes:%s/", JSON_TEXT(pod, "metadata", "namespace"));
}

static void enter_pool(executor *self, const char *uid, json_t *pod) {
    const char *key = pool_key(self, pod);
    JOB_PUT(self->pool, json_incref(pod), "groups", key, uid);
    JOB_PUT(self->pool, json_string(key), "keys", uid);
    if ((int64_t)json_object_size(JSON_AT(self->pool, "groups", key)) < group_size(pod)) return;
    tie *made = tie_of_key(self, berth_format(berth_scratch(self->plugin), "%s%s/%s" GROUP_SUFFIX,
                                              origin_prefix(self, pod), group_name(pod), uid));
    json_auto_t *whole = json_copy(JSON_AT(self->pool, "groups", key));
    json_t *member = NULL;
    json_object_foreach(whole, uid, member) {
        join(made, uid, member);
        leave_pool(self, uid);
    }
}

static void take(executor *self, const char *uid, json_t *pod) {
    const char *origin = job_mark(pod, GROUP_MARK);
    leave_pool(self, uid);
    if (origin && g_str_has_prefix(origin, origin_prefix(self, pod)) && g_str_has_suffix(origin, GROUP_SUFFIX))
        join(tie_of_key(self, origin), uid, pod);
    else if (pod_gate(pod) >= 0 && !pod_is_leaving(pod))
        enter_pool(self, uid, pod);
}

void group_update(tie *self, json_t *pod) {
    const char *uid = JSON_TEXT(pod, "metadata", "uid");
    const json_t *known = uid ? json_object_get(self->members, uid) : NULL;
    if (known && !job_is_older(pod, known)) json_object_set(self->members, uid, pod);
}

void group_disband(tie *self) {
    executor *owner = self->owner;
    json_auto_t *members = json_incref(self->members);
    const char *uid = NULL;
    json_t *pod = NULL;
    tie_free(self);
    json_object_foreach(members, uid, pod) {
        g_hash_table_remove(owner->by_uid, uid);
        if (!job_mark(pod, GROUP_MARK)) take(owner, uid, pod);
    }
}

static void on_changed(void *context, const char *uid, json_t *pod) {
    executor *self = context;
    tie *found = g_hash_table_lookup(self->by_uid, uid);
    JOB_PUT(pod, NULL, "metadata", "managedFields");
    if (!found) {
        take(self, uid, pod);
        return;
    }
    group_update(found, pod);
    work_on(found);
}

/* One that had ended by itself is remembered, since its owner may delete it before its job has ended. */
static void on_removed(void *context, const char *uid, json_t *last) {
    executor *self = context;
    tie *found = g_hash_table_lookup(self->by_uid, uid);
    leave_pool(self, uid);
    if (!found) return;
    if (last && pod_has_phase(last, "Succeeded")) group_update(found, last);
    const json_t *known = json_object_get(found->members, uid);
    if (!pod_has_phase(known, "Succeeded") && !pod_has_phase(known, "Failed")) json_object_del(found->members, uid);
    g_hash_table_remove(self->by_uid, uid);
    work_first_on(found);
}

static void on_current(void *context, bool is_current) {
    if (is_current) work_on_all(context);
}

static mirror *follow(executor *self, const char *selector) {
    return mirror_new(self->server, &(mirror_spec){.path = "/api/v1/pods",
                                                   .label_selector = selector,
                                                   .optional = true,
                                                   .changed = on_changed,
                                                   .removed = on_removed,
                                                   .current = on_current,
                                                   .context = self});
}

void groups_open(executor *self) {
    self->pool = json_object();
    self->groups = (followed_kind){.owner = self, .row = &pod_group, .watch = follow(self, QUEUE_LABEL)};
    self->kueue_pods = follow(self, "!" QUEUE_LABEL "," KUEUE_LABEL);
}

void groups_close(executor *self) {
    mirror_free(self->groups.watch);
    mirror_free(self->kueue_pods);
    json_decref(self->pool);
}

bool groups_are_current(const executor *self) {
    return mirror_is_current(self->groups.watch) && mirror_is_current(self->kueue_pods);
}

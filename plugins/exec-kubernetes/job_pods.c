/* Counts pods by namespace and by their label berth/job. A tally exists while it has a pod. */
#include "job_pods.h"

#include "job_object.h"

#include <glib.h>
#include <string.h>

typedef struct {
    char *group; /* NAMESPACE/LABEL */
    bool live, up;
} pod;

struct job_pods {
    job_pods_hooks hooks;
    mirror *watch;
    GHashTable *pods;    /* by uid */
    GHashTable *tallies; /* by group */
};

static void pod_free(void *data) {
    pod *self = data;
    g_free(self->group);
    g_free(self);
}

static void note_exit_code(pod_tally *tally, const json_t *containers) {
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const int64_t code =
            json_integer_value(JSON_AT(json_array_get(containers, i), "state", "terminated", "exitCode"));
        if (!code) continue;
        tally->exit_code = (berth_optional){true, code};
        return;
    }
}

static void take_off(job_pods *self, const pod *gone) {
    pod_tally *tally = g_hash_table_lookup(self->tallies, gone->group);
    tally->live -= gone->live;
    tally->up -= gone->up;
    if (!--tally->all) g_hash_table_remove(self->tallies, gone->group);
    self->hooks.changed(self->hooks.context, strchr(gone->group, '/') + 1);
}

static void on_removed(void *context, const char *uid, json_t *last G_GNUC_UNUSED) {
    job_pods *self = context;
    const pod *known = g_hash_table_lookup(self->pods, uid);
    if (known) take_off(self, known);
    g_hash_table_remove(self->pods, uid);
}

static void on_changed(void *context, const char *uid, json_t *object) {
    job_pods *self = context;
    const char *phase = JSON_TEXT(object, "status", "phase");
    const char *label = JSON_TEXT(object, "metadata", "labels", JOB_MARK);
    const char *namespace_ = JSON_TEXT(object, "metadata", "namespace");
    if (!label || !namespace_) return;
    const bool failed = !g_strcmp0(phase, "Failed");
    pod *fresh = g_new(pod, 1);
    *fresh =
        (pod){.group = g_strconcat(namespace_, "/", label, NULL), .live = !failed && g_strcmp0(phase, "Succeeded")};
    fresh->up = !g_strcmp0(phase, "Succeeded") || job_condition(object, "Ready");
    pod_tally *tally = g_hash_table_lookup(self->tallies, fresh->group);
    if (!tally) {
        tally = g_new0(pod_tally, 1);
        g_hash_table_insert(self->tallies, g_strdup(fresh->group), tally);
    }
    tally->all++;
    tally->live += fresh->live;
    tally->up += fresh->up;
    if (failed && !JSON_AT(object, "metadata", "deletionTimestamp")) {
        note_exit_code(tally, JSON_AT(object, "status", "initContainerStatuses"));
        note_exit_code(tally, JSON_AT(object, "status", "containerStatuses"));
    }
    on_removed(self, uid, NULL);
    g_hash_table_insert(self->pods, g_strdup(uid), fresh);
    self->hooks.changed(self->hooks.context, label);
}

static void on_current(void *context, bool is_current) {
    const job_pods *self = context;
    self->hooks.current(self->hooks.context, is_current);
}

job_pods *job_pods_start(api *server, const job_pods_hooks *hooks) {
    job_pods *self = g_new(job_pods, 1);
    *self = (job_pods){.hooks = *hooks,
                       .pods = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, pod_free),
                       .tallies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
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
    g_hash_table_destroy(self->tallies);
    g_free(self);
}

bool job_pods_are_current(const job_pods *self) { return mirror_is_current(self->watch); }

pod_tally job_pods_of(const job_pods *self, const char *namespace_, const char *label) {
    g_autofree char *group = g_strconcat(namespace_, "/", label, NULL);
    const pod_tally *tally = g_hash_table_lookup(self->tallies, group);
    return tally ? *tally : (pod_tally){0};
}

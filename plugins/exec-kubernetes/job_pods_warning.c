/* Sends pods the signal before their time limit. Kubernetes has no call for that, so an ephemeral container that sees
 * the processes of the pod's first container does it. A pod's spec keeps that container, so none is warned twice. */
#include "job_pods_view.h"

#include "job_object.h"

#include <inttypes.h>

#define WARNER "berth-warning"

enum { RETRY_MS = 2000 };

json_t *pod_helper(const json_t *container, const char *name, const char *script) {
    return json_pack("{s:s, s:O*, s:O*, s:O*, s:[s, s, s]}", "name", name, "image", JSON_AT(container, "image"),
                     "imagePullPolicy", JSON_AT(container, "imagePullPolicy"), "securityContext",
                     JSON_AT(container, "securityContext"), "command", "/bin/sh", "-c", script);
}

static bool is_warned(const job_pod *self) {
    const json_t *containers = JSON_AT(self->object, "spec", "ephemeralContainers");
    for (size_t i = 0; i < json_array_size(containers); i++)
        if (!g_strcmp0(JSON_TEXT(json_array_get(containers, i), "name"), WARNER)) return true;
    return false;
}

static void note_unwarned(const job_pod *self, const char *cause) {
    pod_group *group = self->group;
    if (group->unwarned) return;
    group->unwarned =
        g_strdup_printf("--signal did not reach pod %s: %s", JSON_TEXT(self->object, "metadata", "name"), cause);
    berth_log_at(group->owner->plugin, BERTH_LOG_WARNING, "%s", group->unwarned);
}

static void on_warned(void *context, const api_reply *reply) {
    job_pod *self = context;
    if (reply->stopping) return;
    self->is_patching = false;
    self->patch_not_before = berth_now(self->group->owner->plugin) + RETRY_MS;
    if (reply->failure && reply->status / 100 == 4 && reply->status != 404) note_unwarned(self, reply->failure);
    pods_tend(self->group, 0);
}

/* -1 is every process but the first, which in a shared namespace is not the job's. */
static void warn(job_pod *self) {
    const job_pods *owner = self->group->owner;
    berth_arena *scratch = berth_scratch(owner->plugin);
    const json_t *spec = JSON_AT(self->object, "spec"), *target = json_array_get(JSON_AT(spec, "containers"), 0);
    const char *whom = json_is_true(JSON_AT(spec, "shareProcessNamespace")) ? "-1" : "1 -1";
    json_t *warner =
        pod_helper(target, WARNER, berth_format(scratch, "kill -%" PRId64 " %s", self->group->signal, whom));
    JOB_PUT(warner, json_string("IfNotPresent"), "imagePullPolicy");
    JOB_PUT(warner, json_incref(JSON_AT(target, "name")), "targetContainerName");
    json_auto_t *patch = json_pack("{s:{s:O}, s:{s:[o]}}", "metadata", "uid", JSON_AT(self->object, "metadata", "uid"),
                                   "spec", "ephemeralContainers", warner);
    self->is_patching = true;
    api_send(owner->server,
             &(api_request){.method = "PATCH",
                            .path = berth_format(scratch, "%s/ephemeralcontainers", pod_path(self)),
                            .content_type = "application/strategic-merge-patch+json",
                            .body = patch},
             on_warned, self);
}

/* Anyone who can create a pod in the namespace can give it the job's labels, so each is checked for hostPID. */
void pods_warn(pod_group *self, int64_t attempt) {
    for (guint i = 0; self->signal && self->attempt == attempt && i < self->pods->len; i++) {
        job_pod *each = self->pods->pdata[i];
        if (each->attempt != attempt || each->is_gone || each->is_patching || is_warned(each) ||
            g_strcmp0(JSON_TEXT(each->object, "status", "phase"), "Running"))
            continue;
        if (json_is_true(JSON_AT(each->object, "spec", "hostPID")))
            note_unwarned(each, "it has hostPID");
        else if (each->patch_not_before > berth_now(self->owner->plugin))
            pods_tend(self, each->patch_not_before);
        else
            warn(each);
    }
}

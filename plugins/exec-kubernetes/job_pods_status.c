/* Puts a pod's status into words: why it failed, was taken away, or has not started. */
#include "job_pods_view.h"

#include "job_object.h"
#include "job_placement.h"
#include "pod_template.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *or_else(const char *text, const char *otherwise) { return text && *text ? text : otherwise; }

static bool is_among(const char *text, const char *const *words) { return text && g_strv_contains(words, text); }

static berth_arena *scratch(const job_pod *self) { return berth_scratch(self->group->owner->plugin); }

static const char *name_of(const job_pod *self) { return JSON_TEXT(self->object, "metadata", "name"); }

/* The status of its first container, init containers first, that passes the test; or NULL. */
static const json_t *find_container(const job_pod *self, bool (*test)(const json_t *status)) {
    for (const char *const *key = WORDS("initContainerStatuses", "containerStatuses"); *key; key++) {
        const json_t *list = JSON_AT(self->object, "status", *key);
        for (size_t i = 0; i < json_array_size(list); i++)
            if (test(json_array_get(list, i))) return json_array_get(list, i);
    }
    return NULL;
}

static bool has_failed(const json_t *status) {
    return json_integer_value(JSON_AT(status, "state", "terminated", "exitCode")) != 0;
}

static bool cannot_pull(const json_t *status) {
    return is_among(JSON_TEXT(status, "state", "waiting", "reason"), WORDS("ErrImagePull", "ImagePullBackOff"));
}

static bool is_stuck(const json_t *status) {
    const char *reason = JSON_TEXT(status, "state", "waiting", "reason");
    return reason && !is_among(reason, WORDS("ContainerCreating", "PodInitializing"));
}

/* NULL if the exit code says it all. */
static const char *failure_of(const job_pod *self, const json_t *container) {
    const json_t *end = JSON_AT(container, "state", "terminated");
    const char *reason = or_else(JSON_TEXT(end, "reason"), "Error");
    if (JSON_TEXT(self->object, "status", "reason")) {
        end = JSON_AT(self->object, "status");
        reason = JSON_TEXT(end, "reason");
    }
    if (g_str_equal(reason, "OOMKilled"))
        return berth_format(scratch(self), "pod %s ran out of memory (OOMKilled)", name_of(self));
    if (g_str_equal(reason, "StartError") && !g_strcmp0(JSON_TEXT(container, "name"), SHELL_CHECK))
        return berth_format(scratch(self), "--signal needs /bin/sh in the image: %.400s",
                            or_else(JSON_TEXT(end, "message"), "no details"));
    if (g_str_equal(reason, "Error")) return NULL;
    return berth_format(scratch(self), "pod %s: %s: %.400s", name_of(self), reason,
                        or_else(JSON_TEXT(end, "message"), "no details"));
}

/* The others of a gang often fail because of the first. Times are to the second, and then the order of news decides. */
static bool failed_first(const job_pod *self, const char *time) {
    const pod_group *group = self->group;
    return !group->failed_pod || g_str_equal(group->failed_pod, name_of(self)) ||
           (time && g_strcmp0(time, group->failed_at) < 0);
}

static void note_failure(const job_pod *self) {
    pod_group *group = self->group;
    const json_t *container = find_container(self, has_failed);
    const char *time = JSON_TEXT(container, "state", "terminated", "finishedAt");
    if (!failed_first(self, time)) return;
    g_free(group->failed_pod);
    g_free(group->failed_at);
    group->failed_pod = g_strdup(name_of(self));
    group->failed_at = g_strdup(time);
    group->failed_rank = self->rank;
    if (container)
        group->exit_code =
            (berth_optional){true, json_integer_value(JSON_AT(container, "state", "terminated", "exitCode"))};
    group->out_of_memory = !g_strcmp0(JSON_TEXT(container, "state", "terminated", "reason"), "OOMKilled");
    const char *failure = failure_of(self, container);
    g_free(group->failure);
    group->failure = failure ? g_utf8_make_valid(failure, -1) : NULL;
}

static void begin_attempt(pod_group *group, int64_t attempt) {
    group->attempt = attempt;
    group->signal = group->deadline = 0;
    group->exit_code = (berth_optional){0};
    group->out_of_memory = group->was_starved = false;
    char **const texts[] = {&group->failure, &group->disruption, &group->unwarned, &group->failed_pod,
                            &group->failed_at};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) g_free(g_steal_pointer(texts[i]));
}

void pod_read_status(job_pod *self) {
    pod_group *group = self->group;
    const berth_time now = berth_now(group->owner->plugin);
    const char *phase = JSON_TEXT(self->object, "status", "phase");
    if (!self->ended && is_among(phase, WORDS("Succeeded", "Failed"))) {
        self->ended = now;
        self->copy.not_before = self->copy.failures = 0;
    }
    self->pull_failed = !find_container(self, cannot_pull) ? 0 : self->pull_failed ? self->pull_failed : now;
    if (self->attempt < group->attempt) return;
    if (self->attempt > group->attempt) begin_attempt(group, self->attempt);
    const json_t *disrupted = job_condition(self->object, "DisruptionTarget");
    group->was_starved |= disrupted && !g_strcmp0(JSON_TEXT(self->object, "status", "reason"), "Evicted");
    if (disrupted && !group->disruption)
        group->disruption =
            g_strdup_printf("pod %s: %s", name_of(self), or_else(JSON_TEXT(disrupted, "message"), "no details"));
    if (!g_strcmp0(phase, "Failed") && !JSON_AT(self->object, "metadata", "deletionTimestamp")) note_failure(self);
}

static void explain_unbound(const job_pod *self, pod_tally *tally) {
    const char *node = placement_pinned_node(JSON_AT(self->object, "spec"));
    const json_t *conditions = JSON_AT(self->object, "status", "conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *each = json_array_get(conditions, i);
        if (g_strcmp0(JSON_TEXT(each, "reason"), "Unschedulable")) continue;
        if (!tally->obstacle)
            tally->obstacle = berth_format(scratch(self), "pod %s is not scheduled: %s", name_of(self),
                                           or_else(JSON_TEXT(each, "message"), "no details"));
        if (node && !tally->disruption && nodes_is_cordoned(self->group->owner->nodes, node))
            tally->disruption = berth_format(scratch(self), "Node %s is cordoned", node);
    }
}

void pod_explain(const job_pod *self, pod_tally *tally) {
    const job_pods *owner = self->group->owner;
    if (!JSON_TEXT(self->object, "spec", "nodeName")) explain_unbound(self, tally);
    const json_t *container = find_container(self, is_stuck);
    if (!container || tally->is_hopeless) return;
    const char *reason = JSON_TEXT(container, "state", "waiting", "reason");
    tally->obstacle = berth_format(scratch(self), "pod %s, image %s: %s: %s", name_of(self),
                                   or_else(JSON_TEXT(container, "image"), "unknown"), reason,
                                   or_else(JSON_TEXT(container, "state", "waiting", "message"), "no details"));
    tally->is_hopeless = is_among(reason, WORDS("InvalidImageName", "ErrImageNeverPull"));
    if (!self->pull_failed || !owner->settings.image_timeout) return;
    const berth_time deadline = berth_add(self->pull_failed, owner->settings.image_timeout);
    if (deadline <= berth_now(owner->plugin))
        tally->is_hopeless = true;
    else
        pods_tend(self->group, deadline);
}

/* Brings a group of gated pods in step with its job, one write or report at a time. A pod cannot be gated again, so
 * stopping one means deleting it, and a job whose pods have run does not run a second time. */
#include "groups.h"
#include "job_placement.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    tie *tie;
    berth_arena *scratch;
    GPtrArray *pods;                        /* by name */
    int64_t gated, live, succeeded, failed; /* live ones are past the gate and have not ended */
} group;

static const char *name_of(const json_t *pod) { return JSON_TEXT(pod, "metadata", "name"); }

static int compare_names(const void *a, const void *b) {
    return g_strcmp0(name_of(*(json_t *const *)a), name_of(*(json_t *const *)b));
}

static bool has_ended(const json_t *pod) { return pod_has_phase(pod, "Succeeded") || pod_has_phase(pod, "Failed"); }

static bool is_waiting(const json_t *pod) { return pod_gate(pod) >= 0 && !pod_is_leaving(pod); }

static void survey(group *self) {
    const char *uid = NULL;
    json_t *pod = NULL;
    json_object_foreach(self->tie->members, uid, pod) {
        g_ptr_array_add(self->pods, pod);
        self->gated += is_waiting(pod);
        self->live += pod_gate(pod) < 0 && !has_ended(pod);
        self->succeeded += pod_has_phase(pod, "Succeeded");
        self->failed += pod_has_phase(pod, "Failed") && !pod_is_leaving(pod);
    }
    g_ptr_array_sort(self->pods, compare_names);
}

static void ask(const group *self, const json_t *pod, const char *method, const json_t *body) {
    const char *path = berth_format(self->scratch, "/api/v1/namespaces/%s/pods/%s",
                                    api_escape(self->scratch, JSON_TEXT(pod, "metadata", "namespace")),
                                    api_escape(self->scratch, name_of(pod)));
    work_begin(self->tie);
    work_send(self->tie, &(api_request){.method = method,
                                        .path = path,
                                        .content_type = g_str_equal(method, "PATCH") ? API_MERGE_PATCH : NULL,
                                        .body = body});
}

/* False if it is as wanted already. */
static bool change(const group *self, const json_t *pod, const json_t *wanted) {
    json_auto_t *patch = job_patch(pod, wanted);
    if (!json_object_size(patch)) return false;
    JOB_PUT(patch, json_incref(JSON_AT(pod, "metadata", "resourceVersion")), "metadata", "resourceVersion");
    ask(self, pod, "PATCH", patch);
    return true;
}

/* Works on marking all as this tie's, or on unmarking them. False once they are. */
static bool mark(const group *self, bool wanted) {
    for (guint i = 0; i < self->pods->len; i++) {
        const json_t *pod = self->pods->pdata[i];
        if (!is_waiting(pod) || wanted == (job_mark(pod, GROUP_MARK) && job_mark(pod, SET_MARK))) continue;
        json_auto_t *marked = json_deep_copy(pod);
        job_set_mark(marked, GROUP_MARK, wanted ? self->tie->key : NULL);
        job_set_mark(marked, SET_MARK, wanted ? group_shape(self->scratch, pod) : NULL);
        job_set_mark(marked, STATUS_MARK, NULL);
        return change(self, pod, marked);
    }
    return false;
}

/* Only the first pod says why the group waits. */
static void show_note(const group *self) {
    json_auto_t *wanted = json_deep_copy(self->pods->pdata[0]);
    job_set_mark(wanted, STATUS_MARK, self->tie->note);
    if (self->tie->note) change(self, self->pods->pdata[0], wanted);
}

/* Works on deleting the pods that have not ended. False once that has been asked for all. */
static bool delete_pods(const group *self, bool gated_too) {
    for (guint i = 0; i < self->pods->len; i++) {
        const json_t *pod = self->pods->pdata[i];
        if (has_ended(pod) || pod_is_leaving(pod) || (pod_gate(pod) >= 0 && !gated_too)) continue;
        json_auto_t *options = json_pack("{s:{s:O}}", "preconditions", "uid", JSON_AT(pod, "metadata", "uid"));
        ask(self, pod, "DELETE", options);
        return true;
    }
    return false;
}

static void report(const group *self, const berth_job *job, berth_report seen) {
    seen.job = berth_job_number(job);
    seen.attempt = berth_job_attempt(job);
    berth_report_attempt(self->tie->owner->plugin, &seen);
}

static void stop(const group *self, const berth_job *job, berth_outcome outcome, const char *message) {
    if (!delete_pods(self, false) && !self->live)
        report(self, job, (berth_report){.outcome = outcome, .message = message});
}

/* A pod gets the place of its rank within its pod set. */
static int place(const group *self, const berth_job *job, guint index, json_t *wanted, berth_error *err) {
    const executor *owner = self->tie->owner;
    const berth_pod_set_list *sets = &berth_job_wants(job)->pod_sets;
    const char *name = job_mark(wanted, SET_MARK);
    uint32_t set = 0, rank = 0;
    while (set < sets->count && g_strcmp0(sets->items[set]->name, name) != 0) set++;
    for (guint i = 0; i < index; i++) rank += !g_strcmp0(job_mark(self->pods->pdata[i], SET_MARK), name);
    const berth_assignment *given = set < sets->count ? berth_job_assignments(job, self->scratch).items[set] : NULL;
    if (!given || rank >= given->count) return berth_fail(err, "pod %s was not queued with it", name_of(wanted));
    if (placement_apply_set(wanted, owner->plugin, owner->nodes, job, set, executor_tag(owner, self->tie->job), err))
        return -1;
    placement_pin(JSON_AT(wanted, "spec"),
                  given->places.count ? nodes_kubernetes_name(owner->nodes, given->places.items[rank]->node) : NULL);
    return 0;
}

static void release_next(const group *self, const berth_job *job) {
    guint index = 0;
    while (!is_waiting(self->pods->pdata[index])) index++;
    json_auto_t *wanted = json_deep_copy(self->pods->pdata[index]);
    berth_error err;
    if (place(self, job, index, wanted, &err)) {
        stop(self, job, BERTH_OUTCOME_REJECTED, err.message);
        return;
    }
    json_array_remove(JSON_AT(wanted, "spec", "schedulingGates"), (size_t)pod_gate(wanted));
    job_set_mark(wanted, JOB_MARK, berth_format(self->scratch, "%" PRId64, self->tie->job));
    job_set_mark(wanted, STATUS_MARK, NULL);
    self->tie->resumed = 0;
    change(self, self->pods->pdata[index], wanted);
}

static void report_failure(const group *self, const berth_job *job) {
    const executor *owner = self->tie->owner;
    const pod_tally tally =
        job_pods_of(owner->pods, berth_job_wants(job)->namespace_, executor_tag(owner, self->tie->job));
    if (tally.live) return;
    report(self, job,
           (berth_report){.outcome = BERTH_OUTCOME_FAILED,
                          .exit_code = tally.exit_code,
                          .message = tally.failure,
                          .out_of_memory = tally.out_of_memory});
}

static void steer_live(const group *self, const berth_job *job) {
    const berth_pod_set_list *sets = &berth_job_wants(job)->pod_sets;
    const berth_job_state state = berth_job_status(job);
    int64_t size = 0;
    for (uint32_t i = 0; i < sets->count; i++) size += sets->items[i]->count;
    const bool is_whole = self->gated + self->live + self->succeeded + self->failed >= size;
    const bool waits =
        state == BERTH_JOB_STATE_PENDING || (state != BERTH_JOB_STATE_STOPPING && !berth_job_may_start(job));
    if (waits && self->gated >= size) {
        reasons_follow(self->tie);
        show_note(self);
        return;
    }
    reasons_drop(self->tie);
    berth_report late = {0};
    if (self->succeeded >= size) {
        report(self, job, (berth_report){.outcome = BERTH_OUTCOME_SUCCEEDED, .exit_code.set = true});
    } else if (state == BERTH_JOB_STATE_STOPPING) {
        stop(self, job, BERTH_OUTCOME_STOPPED, NULL);
    } else if (state != BERTH_JOB_STATE_PENDING && !self->gated && !self->live && self->failed) {
        report_failure(self, job);
    } else if (state == BERTH_JOB_STATE_PENDING || (!is_whole && (self->gated || !self->live))) {
        stop(self, job, BERTH_OUTCOME_CANCELLED, "a pod of it was deleted");
    } else if (self->gated && self->tie->rejection) {
        stop(self, job, BERTH_OUTCOME_REJECTED, self->tie->rejection);
    } else if (self->gated) {
        if (nodes_are_reported(self->tie->owner->nodes)) release_next(self, job);
    } else if (steer_is_late(self->tie, job, &late)) {
        stop(self, job, late.outcome, late.message);
    }
}

/* Whether Berth is done with it. */
static bool steer_unadopted(const group *self) {
    tie *own = self->tie;
    int64_t size = self->pods->len ? group_size(self->pods->pdata[0]) : 1;
    for (guint i = 1; i < self->pods->len; i++)
        if (group_size(self->pods->pdata[i]) != size) size = 0;
    if (self->gated < MAX(size, (int64_t)self->pods->len)) return !mark(self, false);
    if (mark(self, true)) return false;
    if (!size) {
        set_text(&own->note, "not queued: its pods need the same number in kueue.x-k8s.io/pod-group-total-count");
        show_note(self);
    } else if (own->refused > berth_now(own->owner->plugin)) {
        show_note(self);
        work_at(own, own->refused);
    } else {
        json_decref(own->object);
        own->object = group_object(own, self->pods);
        adopt_later(own);
    }
    return false;
}

void steer_group(tie *own) {
    if (!groups_are_current(own->owner)) return;
    g_autoptr(GPtrArray) pods = g_ptr_array_new();
    group self = {.tie = own, .scratch = berth_scratch(own->owner->plugin), .pods = pods};
    survey(&self);
    const berth_job *job = berth_find_job(berth_replica(own->owner->plugin), own->job);
    if (job && !berth_job_has_ended(job)) {
        steer_live(&self, job);
        return;
    }
    reasons_drop(own);
    /* The answer to an adoption can come before its event. */
    if (own->job && !job && !own->ending) return;
    if (own->job ? !delete_pods(&self, true) : steer_unadopted(&self)) group_disband(own);
}

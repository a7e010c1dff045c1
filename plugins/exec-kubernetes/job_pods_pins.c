/* Gives each pod one of the places of its pod set. A pod holds its place until it has ended or is gone, so no more run
 * than were admitted, and a replacement goes where its predecessor was. One patch records the rank, requires the Node
 * and lifts the gate. */
#include "job_pods_view.h"

#include "job_object.h"
#include "job_placement.h"

#include <inttypes.h>

enum { CONFLICT_MS = 100, RETRY_MS = 2000 };

bool pod_is_gated(const job_pod *self) { return placement_is_gated(JSON_AT(self->object, "spec")); }

/* After a success, the watch brings the new version; until then a second patch would only conflict. */
static void on_changed(void *context, const api_reply *reply) {
    job_pod *self = context;
    if (reply->stopping) return;
    berth_plugin *plugin = self->group->owner->plugin;
    self->is_patching = false;
    self->patch_not_before = berth_now(plugin) + (reply->status == 409 ? CONFLICT_MS : RETRY_MS);
    if (reply->failure && reply->status != 409 && reply->status != 404 && !self->has_warned) {
        berth_log_at(plugin, BERTH_LOG_WARNING, "cannot give pod %s its %s yet: %s",
                     JSON_TEXT(self->object, "metadata", "name"), pod_is_gated(self) ? "node" : "deadline",
                     reply->failure);
        self->has_warned = true;
    }
    pods_tend(self->group, 0);
}

void pod_change(job_pod *self, const json_t *wanted) {
    const job_pods *owner = self->group->owner;
    if (self->patch_not_before > berth_now(owner->plugin)) {
        pods_tend(self->group, self->patch_not_before);
        return;
    }
    json_auto_t *patch = job_patch(self->object, wanted);
    JOB_PUT(patch, json_incref(JSON_AT(wanted, "metadata", "resourceVersion")), "metadata", "resourceVersion");
    self->is_patching = true;
    api_send(owner->server,
             &(api_request){.method = "PATCH", .path = pod_path(self), .content_type = API_MERGE_PATCH, .body = patch},
             on_changed, self);
}

static void pin(job_pod *self, const berth_place *place) {
    const job_pods *owner = self->group->owner;
    const char *node = place ? nodes_kubernetes_name(owner->nodes, place->node) : NULL;
    if (place && !node) {
        pods_tend(self->group, berth_now(owner->plugin) + RETRY_MS);
        return;
    }
    json_auto_t *wanted = json_deep_copy(self->object);
    placement_pin(JSON_AT(wanted, "spec"), node);
    job_set_mark(wanted, RANK_MARK, berth_format(berth_scratch(owner->plugin), "%" PRId64, self->rank));
    pod_change(self, wanted);
}

/* The index that its controller gave it, or -1. Places are in an order that keeps neighbouring ranks close. */
static int64_t index_of(const job_pod *self) {
    const char *text = job_mark(self->object, "batch.kubernetes.io/job-completion-index");
    if (!text) text = JSON_TEXT(self->object, "metadata", "labels", "training.kubeflow.org/replica-index");
    return text ? g_ascii_strtoll(text, NULL, 10) : -1;
}

static void pin_set(const GPtrArray *pods, const berth_assignment *given, int64_t first) {
    g_autoptr(GArray) room = g_array_sized_new(FALSE, TRUE, sizeof(bool), (guint)given->count + 1);
    bool *taken = (bool *)g_array_set_size(room, (guint)given->count + 1)->data;
    for (guint i = 0; i < pods->len; i++) {
        const int64_t place = ((job_pod *)pods->pdata[i])->rank - first;
        if (place >= 0 && place < given->count) taken[place] = true;
    }
    int64_t vacant = 0;
    for (guint i = 0; i < pods->len; i++) {
        job_pod *each = pods->pdata[i];
        if (!pod_is_gated(each) || each->is_patching || JSON_AT(each->object, "metadata", "deletionTimestamp"))
            continue;
        while (taken[vacant]) vacant++;
        const int64_t index = index_of(each),
                      chosen = index >= 0 && index < given->count && !taken[index] ? index : vacant;
        const int64_t place = each->rank < 0 ? chosen : each->rank - first;
        if (place < 0 || place >= given->count) continue;
        taken[place] = true;
        each->rank = first + place;
        pin(each, place < given->places.count ? given->places.items[place] : NULL);
    }
}

void pods_pin(pod_group *self, const berth_job *job) {
    berth_arena *arena = berth_scratch(self->owner->plugin);
    const berth_assignment_list given = berth_job_assignments(job, arena);
    int64_t first = 0;
    for (uint32_t set = 0; set < given.count; first += given.items[set++]->count) {
        const char *label = berth_format(arena, "%" PRIu32, set);
        g_autoptr(GPtrArray) pods = g_ptr_array_new();
        for (guint i = 0; i < self->pods->len; i++) {
            job_pod *each = self->pods->pdata[i];
            if (each->attempt == berth_job_attempt(job) && !each->is_gone && !each->ended &&
                !g_strcmp0(JSON_TEXT(each->object, "metadata", "labels", POD_SET_LABEL), label))
                g_ptr_array_add(pods, each);
        }
        pin_set(pods, given.items[set], first);
    }
}

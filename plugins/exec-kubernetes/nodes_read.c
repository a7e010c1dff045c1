/* Keeps of a Node or a pod only what Berth needs, as the readers of manifests understand it. */
#include "nodes_view.h"

#include "job_object.h"

#include <berth/manifests.h>
#include <string.h>

static const char *text_or_empty(const char *text) { return text ? text : ""; }

static const char *kept(berth_arena *arena, const char *text) { return berth_format(arena, "%s", text_or_empty(text)); }

/* A provider id is aws:///ZONE/ID. */
static const char *instance_in(const char *provider_id) {
    return g_str_has_prefix(provider_id, "aws://") ? strrchr(provider_id, '/') + 1 : NULL;
}

known_node *known_node_read(berth_plugin *plugin, const json_t *object) {
    berth_error err;
    berth_arena *arena = berth_arena_new();
    known_node known = {.arena = arena,
                        .uid = kept(arena, JSON_TEXT(object, "metadata", "uid")),
                        .name = kept(arena, JSON_TEXT(object, "metadata", "name")),
                        .instance = instance_in(kept(arena, JSON_TEXT(object, "spec", "providerID"))),
                        .spec = berth_manifest_node(object, arena, &err),
                        .is_ready = job_condition(object, "Ready") != NULL,
                        .is_cordoned = json_is_true(JSON_AT(object, "spec", "unschedulable")),
                        .is_marked = JSON_AT(object, "metadata", "annotations", POOL_NODE_MARK) != NULL};
    if (!known.spec) berth_log_at(plugin, BERTH_LOG_WARNING, "a Node is passed over: %s: %s", known.name, err.message);
    return g_memdup2(&known, sizeof known);
}

void known_node_free(void *data) {
    berth_arena_free(((known_node *)data)->arena);
    g_free(data);
}

static const json_t *controller_of(const json_t *object) {
    const json_t *owners = JSON_AT(object, "metadata", "ownerReferences");
    for (size_t i = 0; i < json_array_size(owners); i++)
        if (json_is_true(json_object_get(json_array_get(owners, i), "controller"))) return json_array_get(owners, i);
    return NULL;
}

static void clear_request(void *data) { g_free((char *)((berth_named_amount *)data)->name); }

static GArray *requests_of(berth_plugin *plugin, const json_t *object) {
    berth_error err;
    berth_amounts read = {0};
    if (berth_manifest_pod_requests(object, berth_scratch(plugin), &read, &err))
        berth_log_at(plugin, BERTH_LOG_WARNING, "a pod's requests are not counted in full: %s: %s",
                     text_or_empty(JSON_TEXT(object, "metadata", "name")), err.message);
    BERTH_PUSH(berth_scratch(plugin), read, (berth_named_amount){"pods", 1});
    GArray *requests = g_array_sized_new(FALSE, FALSE, sizeof(berth_named_amount), read.count);
    g_array_set_clear_func(requests, clear_request);
    for (uint32_t i = 0; i < read.count; i++) {
        berth_named_amount request = {g_strdup(text_or_empty(read.items[i].name)), read.items[i].value};
        g_array_append_val(requests, request);
    }
    return requests;
}

known_pod *known_pod_read(berth_plugin *plugin, const json_t *object) {
    const json_t *controller = controller_of(object), *metadata = json_object_get(object, "metadata");
    const char *kind = text_or_empty(JSON_TEXT(controller, "kind"));
    const char *tag = JSON_TEXT(metadata, "labels", "berth/job");
    known_pod known = {.uid = g_strdup(JSON_TEXT(metadata, "uid")),
                       .name = g_strdup(text_or_empty(JSON_TEXT(metadata, "name"))),
                       .namespace_ = g_strdup(text_or_empty(JSON_TEXT(metadata, "namespace"))),
                       .node = g_strdup(text_or_empty(JSON_TEXT(object, "spec", "nodeName"))),
                       .job = g_strdup(tag                        ? tag
                                       : g_str_equal(kind, "Job") ? JSON_TEXT(controller, "uid")
                                                                  : NULL),
                       .requests = requests_of(plugin, object),
                       .is_leaving = JSON_TEXT(metadata, "deletionTimestamp") != NULL,
                       .is_admitted = JSON_AT(metadata, "labels", JOB_MARK) != NULL,
                       .is_fixture = g_str_equal(kind, "DaemonSet") ||
                                     JSON_AT(metadata, "annotations", "kubernetes.io/config.mirror")};
    return g_memdup2(&known, sizeof known);
}

void known_pod_free(void *data) {
    known_pod *self = data;
    g_free(self->uid);
    g_free(self->name);
    g_free(self->namespace_);
    g_free(self->node);
    g_free(self->job);
    g_array_unref(self->requests);
    g_free(self);
}

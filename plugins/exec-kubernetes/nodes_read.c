/* Keeps of a Node or a pod only what Berth needs, as the readers of manifests understand it. */
#include "nodes_view.h"

#include "formats/kubernetes/kinds.h"
#include "formats/tree/tree.h"

static const char *text_or_empty(const char *text) { return text ? text : ""; }

/* A provider id is aws:///ZONE/ID. */
static const char *instance_in(const char *provider_id) {
    return g_str_has_prefix(provider_id, "aws://") ? strrchr(provider_id, '/') + 1 : NULL;
}

known_node *known_node_read(berth_plugin *plugin, const json_t *object) {
    berth_error err;
    input *in = input_new();
    const char *name = berth_format(in->arena, "%s", text_or_empty(JSON_TEXT(object, "metadata", "name")));
    reader r = {.in = in, .arena = in->arena, .file = "Kubernetes", .subject = name, .err = &err};
    const datum *root = datum_from_json(berth_scratch(plugin), object);
    manifest m = {.id = {.at = root, .name = name},
                  .root = root,
                  .metadata = datum_get(&r, root, "metadata"),
                  .spec = datum_get(&r, root, "spec"),
                  .status = datum_get(&r, root, "status")};
    known_node known = {.read = in,
                        .uid = datum_text(&r, datum_get(&r, m.metadata, "uid"), ""),
                        .name = name,
                        .instance = instance_in(datum_text(&r, datum_get(&r, m.spec, "providerID"), "")),
                        .is_ready = manifest_condition(&r, &m, "Ready", true) != NULL,
                        .is_cordoned = json_is_true(JSON_AT(object, "spec", "unschedulable")),
                        .is_marked = JSON_AT(object, "metadata", "annotations", POOL_NODE_MARK) != NULL};
    manifest_read_node(&r, &m);
    if (r.failed)
        berth_log_at(plugin, BERTH_LOG_WARNING, "a Node is passed over: %s", err.message);
    else
        known.spec = in->config.nodes.items[0];
    return g_memdup2(&known, sizeof known);
}

void known_node_free(void *data) {
    input_free(((known_node *)data)->read);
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
    input in = {.arena = berth_scratch(plugin)};
    reader r = {.in = &in,
                .arena = in.arena,
                .file = "Kubernetes",
                .subject = JSON_TEXT(object, "metadata", "name"),
                .err = &err};
    berth_pod_set set = {0};
    manifest_pod_requests(&r, datum_from_json(in.arena, json_object_get(object, "spec")), &set);
    if (r.failed) berth_log_at(plugin, BERTH_LOG_WARNING, "a pod's requests are not counted in full: %s", err.message);
    BERTH_PUSH(in.arena, set.requests, (berth_named_amount){"pods", 1});
    GArray *requests = g_array_sized_new(FALSE, FALSE, sizeof(berth_named_amount), set.requests.count);
    g_array_set_clear_func(requests, clear_request);
    for (uint32_t i = 0; i < set.requests.count; i++) {
        berth_named_amount request = {g_strdup(text_or_empty(set.requests.items[i].name)), set.requests.items[i].value};
        g_array_append_val(requests, request);
    }
    return requests;
}

known_pod *known_pod_read(berth_plugin *plugin, const json_t *object) {
    const json_t *controller = controller_of(object), *metadata = json_object_get(object, "metadata");
    const char *kind = text_or_empty(JSON_TEXT(controller, "kind"));
    known_pod known = {.uid = g_strdup(JSON_TEXT(metadata, "uid")),
                       .name = g_strdup(text_or_empty(JSON_TEXT(metadata, "name"))),
                       .namespace_ = g_strdup(text_or_empty(JSON_TEXT(metadata, "namespace"))),
                       .node = g_strdup(text_or_empty(JSON_TEXT(object, "spec", "nodeName"))),
                       .job = g_str_equal(kind, "Job") ? g_strdup(JSON_TEXT(controller, "uid")) : NULL,
                       .requests = requests_of(plugin, object),
                       .is_leaving = JSON_TEXT(metadata, "deletionTimestamp") != NULL,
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

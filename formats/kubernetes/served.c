/* Reads single objects as the API server gives them, for plugins. They come from no file, so errors name no place. */
#include "formats/kubernetes/kinds.h"

static manifest served(reader *r, const json_t *object) {
    manifest m = {.root = datum_from_json(r->arena, object)};
    m.metadata = datum_need(r, m.root, "metadata");
    m.spec = datum_get(r, m.root, "spec");
    m.status = datum_get(r, m.root, "status");
    return m;
}

berth_submission *berth_manifest_job(const json_t *job, berth_arena *arena, berth_error *err) {
    reader r = {.arena = arena, .err = err, .verbatim = true};
    manifest m = served(&r, job);
    m.id.name = datum_need_name(&r, m.metadata, "name");
    m.id.namespace_ = datum_need_name(&r, m.metadata, "namespace");
    berth_submission *read = manifest_job(&r, &m);
    read->commands = (berth_command_list){0};
    return r.failed ? NULL : read;
}

/* Nodes are kept for long, so the tree is not left in the arena. */
berth_node_spec *berth_manifest_node(const json_t *node, berth_arena *arena, berth_error *err) {
    berth_arena *scratch = berth_arena_new();
    reader r = {.arena = scratch, .err = err};
    manifest m = served(&r, node);
    r.arena = arena;
    m.id.name = datum_need_name(&r, m.metadata, "name");
    berth_node_spec *read = manifest_node(&r, &m);
    berth_arena_free(scratch);
    return r.failed ? NULL : read;
}

int berth_manifest_pod_requests(const json_t *pod, berth_arena *arena, berth_amounts *requests, berth_error *err) {
    reader r = {.arena = arena, .err = err};
    berth_pod_set set = {0};
    manifest_pod_requests(&r, datum_from_json(arena, json_object_get(pod, "spec")), &set);
    *requests = set.requests;
    return r.failed ? -1 : 0;
}

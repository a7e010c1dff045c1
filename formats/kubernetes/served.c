/* Reads single objects as the API server gives them, for plugins. They come from no file, so errors name no place. */
#include "formats/kubernetes/kinds.h"

static manifest served(reader *r, const json_t *object) {
    manifest m = {.root = datum_from_json(r->arena, object)};
    m.metadata = datum_need(r, m.root, "metadata");
    m.spec = datum_get(r, m.root, "spec");
    m.status = datum_get(r, m.root, "status");
    return m;
}

berth_submission *berth_manifest_job_of(const berth_job_kind *kind, const json_t *job, berth_arena *arena,
                                        berth_error *err) {
    reader r = {.arena = arena, .err = err, .verbatim = true};
    manifest m = served(&r, job);
    m.job_kind = kind;
    const char *refused = berth_manifest_test(job, kind->refused);
    if (refused)
        datum_fail(&r, m.root, "a %s cannot be queued %s %s", kind->kind, *refused == '!' ? "without" : "with",
                   refused + (*refused == '!'));
    m.id.name = datum_need_name(&r, m.metadata, "name");
    m.id.namespace_ = datum_need_name(&r, m.metadata, "namespace");
    berth_submission *read = manifest_job(&r, &m);
    read->commands = (berth_command_list){0};
    return r.failed ? NULL : read;
}

berth_submission *berth_manifest_job(const json_t *job, berth_arena *arena, berth_error *err) {
    return berth_manifest_job_of(manifest_batch_job, job, arena, err);
}

#define MOVE_ALL(list)                                                                                                 \
    for (uint32_t i = 0; i < read->list.count; i++) {                                                                  \
        read->list.items[i]->source = source;                                                                          \
        BERTH_PUSH(arena, config->list, read->list.items[i]);                                                          \
    }

int berth_manifest_config(const json_t *object, const char *source, berth_arena *arena, berth_config *config,
                          berth_strings *warnings, berth_error *err) {
    input *in = input_new();
    berth_arena *own = in->arena;
    in->arena = arena;
    reader r = {.in = in, .arena = arena, .warnings = &in->warnings, .err = err};
    if (!manifest_read_served(&r, datum_from_json(in->arena, object)) || in->config.nodes.count)
        datum_fail(&r, NULL, "it is not an object that configures queues");
    if (!r.failed) {
        const berth_config *read = &in->config;
        MOVE_ALL(flavors)
        MOVE_ALL(topologies)
        MOVE_ALL(cohorts)
        MOVE_ALL(queues)
        MOVE_ALL(local_queues)
        MOVE_ALL(namespaces)
        MOVE_ALL(priority_classes)
        MOVE_ALL(pod_priority_classes)
        for (uint32_t i = 0; i < in->warnings.count; i++) BERTH_PUSH(arena, *warnings, in->warnings.items[i]);
    }
    in->arena = own;
    input_free(in);
    return r.failed ? -1 : 0;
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

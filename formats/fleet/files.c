/* Reads ParallelCluster's files with a JSON parser, since a request must tell 12 from 12.0 and from "12". */
#include "formats/fleet/fleet.h"

#include "formats/fleet/launch_entry.h"
#include "formats/tree/tree.h"

#include <glib.h>
#include <stdlib.h>

enum { MAX_FILE_MIB = 4 };

int fleet_file_open(fleet_file *file, const char *path, berth_error *err) {
    *file = (fleet_file){0};
    if (!path) return 0;
    file->name = text_file_name(path);
    g_autofree char *text = text_file_read(path, MAX_FILE_MIB, err);
    if (!text) return -1;
    json_error_t error;
    file->queues = json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (!file->queues) return berth_fail(err, "%s:%d: not valid JSON: %s", file->name, MAX(error.line, 1), error.text);
    if (!json_is_object(file->queues)) return berth_fail(err, "%s: expected an object of queues", file->name);
    const char *queue = NULL;
    json_t *resources = NULL;
    json_object_foreach(file->queues, queue, resources) {
        if (!json_is_object(resources))
            return berth_fail(err, "%s: queue \"%.64s\": expected an object of compute resources", file->name, queue);
    }
    return 0;
}

void fleet_file_close(fleet_file *file) { json_decref(g_steal_pointer(&file->queues)); }

json_t *fleet_file_find(const fleet_file *file, const berth_pool_spec *pool) {
    return json_object_get(json_object_get(file->queues, pool->queue), pool->resource);
}

static const char *names_in(berth_arena *arena, json_t *object) {
    berth_strings names = {0};
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        BERTH_PUSH(arena, names, json_object_iter_key(at));
    return name_list(arena, &names);
}

static const char *json_text(berth_arena *arena, const json_t *value) {
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    if (!text) g_error("out of memory");
    const char *copy = berth_format(arena, "%s", text);
    free(text);
    return copy;
}

static int fail_in(const fleet_file *file, const berth_pool_spec *pool, berth_error *err) {
    return berth_fail(err, "%s: queue \"%s\", compute resource \"%s\": %s", file->name, pool->queue, pool->resource,
                      err->message);
}

int fleet_file_read_resource(const fleet_file *config, berth_arena *arena, berth_pool_spec *pool, ec2_entry *entry,
                             berth_error *err) {
    json_t *resources = json_object_get(config->queues, pool->queue);
    if (!resources)
        return berth_fail(err, "%s: queue \"%s\" is not defined (defined: %s)", config->name, pool->queue,
                          names_in(arena, config->queues));
    const json_t *resource = json_object_get(resources, pool->resource);
    if (!resource)
        return berth_fail(err, "%s: compute resource \"%s\" is not defined in queue \"%s\" (defined: %s)", config->name,
                          pool->resource, pool->queue, names_in(arena, resources));
    if (ec2_entry_read(resource, arena, entry, err)) return fail_in(config, pool, err);
    pool->fleet = json_text(arena, resource);
    pool->capacity_type = entry->capacity_type;
    pool->instance_types = entry->types;
    pool->block = entry->block;
    return 0;
}

/* A request is built on trial, so that a fault shows when the file is read and not at the first launch. */
int fleet_file_read_overrides(const fleet_file *overrides, berth_arena *arena, berth_pool_spec *pool,
                              berth_error *err) {
    const json_t *own = fleet_file_find(overrides, pool);
    if (!own || json_is_null(own)) return 0;
    pool->overrides = json_text(arena, own);
    berth_label tag = {"berth:cluster", pool->cluster};
    berth_labels fields = {0};
    berth_arena *scratch = berth_arena_new();
    int result =
        berth_ec2_launch_fields(pool, &(berth_ec2_order){.count = 1, .tags = {&tag, 1, 0}}, scratch, &fields, err);
    berth_arena_free(scratch);
    return result ? fail_in(overrides, pool, err) : 0;
}

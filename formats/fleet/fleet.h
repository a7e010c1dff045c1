/* ParallelCluster's fleet-config.json and its overrides files, all of which hold queue -> compute resource -> object.
 */
#pragma once

#include <berth/launch.h>
#include <jansson.h>

/* A compute resource of fleet-config.json. Text lives in the arena, and is NULL if absent. */
typedef struct {
    bool is_fleet; /* CreateFleet, and not RunInstances */
    const char *capacity_type;
    const char *block; /* a reservation of any other capacity type is no block */
    const char *strategy, *max_price;
    berth_strings types, subnets;
} ec2_entry;

typedef struct {
    const char *name; /* for messages */
    json_t *queues;   /* NULL for a file that was not given */
} fleet_file;

/* Either way, the file is to be closed. A NULL path gives a file that holds nothing. */
int fleet_file_open(fleet_file *file, const char *path, berth_error *err);
void fleet_file_close(fleet_file *file);
/* The object of the pool's queue and resource, or NULL. */
json_t *fleet_file_find(const fleet_file *file, const berth_pool_spec *pool);

/* These two fill in a pool that has its cluster, queue and resource. Errors name the file. Only that one resource is
 * checked, as in ParallelCluster: a fault in another does not keep it from launching. */
int fleet_file_read_resource(const fleet_file *config, berth_arena *arena, berth_pool_spec *pool, ec2_entry *entry,
                             berth_error *err);
int fleet_file_read_overrides(const fleet_file *overrides, berth_arena *arena, berth_pool_spec *pool, berth_error *err);

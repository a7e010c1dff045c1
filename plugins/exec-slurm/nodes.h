/* The half of exec-slurm that keeps Slurm's nodes and Berth's in step. Each step follows from the latest listing and
 * the state alone, so one that fails or is interrupted is taken again at the next poll. */
#pragma once

#include "executor.h"

#include <berth/fleet.h>

/* The feature of the nodes that Berth has created. */
#define CREATED_FEATURE "berth-pool"

/* What Berth adds to fixed nodes. The taint's value is the minutes that are left before a reservation. */
#define FIXED_LABEL "slurm/fixed"
#define PARTITION_LABEL "slurm/partition-"
#define RESERVATION_LABEL "slurm/reservation"
#define RESERVED_TAINT "slurm/reserved"

typedef enum {
    NODE_DOWN = 1 << 0,
    NODE_UNKNOWN = 1 << 1, /* the controller has not heard from it since it started */
    NODE_FUTURE = 1 << 2,
    NODE_DRAIN = 1 << 3,
    NODE_SILENT = 1 << 4,
    NODE_INVALID = 1 << 5, /* it has less than its definition says */
    NODE_MAINTENANCE = 1 << 6,
    NODE_COMPLETING = 1 << 7,
    NODE_CLOUD = 1 << 8,
    NODE_DYNAMIC = 1 << 9,
    NODE_POWER_DOWN_ASKED = 1 << 10,
    NODE_POWERING_DOWN = 1 << 11,
    NODE_POWERED_DOWN = 1 << 12,
    NODE_POWERING_UP = 1 << 13,
} node_flag;

typedef struct {
    berth_amount cpu, memory, gpu;
} node_amounts;

typedef struct {
    const char *name, *address, *reason;
    unsigned flags;
    berth_time slurmd_started; /* to the second; 0 if unknown */
    berth_labels labels;
    berth_strings partitions;
    int64_t cpus_per_core;
    bool is_fixed;           /* it belongs to no pool */
    const char *reservation; /* the one that has it next, or NULL */
    berth_time reserved_from;
    node_amounts total, allocated;
    node_amounts foreign; /* what jobs that are not Berth's have of it */
    bool had_jobs;        /* of Berth's, when the listing came */
} slurm_node;

typedef struct {
    berth_arena *arena;
    BERTH_LIST(slurm_node *) all;
    GHashTable *by_name;
    GRegex *gpus;
} node_listing;

struct slurm_nodes {
    node_listing listing; /* the latest; empty until Slurm has answered */
    bool listed;
    char *reported;       /* a checksum of what the host has been told, or NULL */
    GHashTable *reserved; /* the nodes last given to each of Berth's reservations, by its name */
    row_list partitions, reservations;
    berth_arena *partition_arena, *reservation_arena;
    GHashTable *complaints;
    berth_time complaints_expire;
};

/* From the `nodes` of Slurm's JSON; NULL gives an empty listing. */
node_listing listing_read(const json_t *nodes);
void listing_free(node_listing *self);
/* The GPUs in a list of GRES. */
berth_amount gpus_in(const node_listing *self, const char *gres);
bool node_in_any(const slurm_node *node, const berth_strings *partitions);
/* Tells the host of the fixed nodes, if they have changed. No waiting job may run for longer than `longest`. */
void nodes_report(executor *self, berth_time longest);

/* What a partition's limits and access lists look at. */
typedef struct {
    int64_t uid;
    const char *account, *qos; /* NULL if not known */
    berth_time time_limit;
    int64_t nodes, cpus, megabytes; /* the last two for each node */
} partition_use;

/* Goes on with the reservations and the jobs. */
void partitions_read(executor *self);
const berth_labels *partition_find(const executor *self, const char *name);
/* BERTH_NEVER if it has none. */
berth_time partition_max_time(const berth_labels *partition);
berth_time partition_default_time(const berth_labels *partition);
/* The setting that keeps such a job out, or NULL. */
const char *partition_objection(const berth_labels *partition, const partition_use *use, berth_arena *arena);
/* The first that has all of the nodes, one that is up if possible, or NULL. */
const char *partition_choose(const executor *self, const berth_strings *allowed, const berth_strings *nodes);

/* Queues a call of scontrol. A failure is logged, but not again at each poll. */
void nodes_control(executor *self, const char *const *argv);

/* This executor's pools. */
berth_pool_spec_list cloud_pools(const executor *self);
/* The pool among whose names this is, whether or not the pool is large enough to have the node. */
const berth_pool_spec *cloud_pool_of(const berth_pool_spec_list *pools, const char *node);
void cloud_tend(executor *self);
void reservations_tend(executor *self);
/* Notes in each node of the listing which reservation has it next. */
void reservations_mark(const executor *self);

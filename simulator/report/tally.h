/* The inside of a tally. Times count from the start of the simulation, and amounts are in whole CPUs, GPUs or bytes. */
#pragma once

#include "simulator/report/curve.h"
#include "simulator/report/report.h"

#include <stdio.h>

enum { NOT_YET = -1 };

typedef struct {
    double gpus, cpus;
} job_size;

/* The jobs of one queue or one user. */
typedef struct {
    const char *name;
    double ran, waited; /* sums over its jobs, in milliseconds */
    double gpu_hours, cpu_hours;
    curve *gpus, *cpus; /* in thousandths, so that sums are exact; NULL for a user */
} party;

/* The evictions of one reason, or from one pool. */
typedef struct {
    int64_t count, running, checkpointing;
    double gpu_hours, cpu_hours;
} loss;

typedef struct attempt attempt;

typedef struct {
    berth_job_id id;
    const char *name, *nodes;
    party *queue, *user;
    attempt *attempt; /* while it runs */
    berth_time submitted, first_start, last_start, end;
    berth_time waited, waiting_since;
    job_size size;
    int64_t pods;
    uint32_t attempts;
    uint8_t state; /* a berth_job_state */
    bool timed_out;
} job_record;

typedef struct {
    double used, capacity; /* each in hours of one unit; the capacity may be infinite */
    bool of_nodes, of_quota;
} resource_use;

/* Idle nodes of blocks that jobs would fill: any job, and only those that would lose no work by it. */
typedef struct {
    double all, movable;
} missed_room;

struct tally {
    const char *label;
    json_t *plugins;
    berth_time start, span;
    GArray *jobs;                                             /* of job_record, by id */
    GTree *queues, *users, *losses, *pool_losses, *resources; /* by name */
    curve waiting;
    bool has_gpus; /* some job asks for one */
    berth_reply_usage usage;
    missed_room missed, missed_hours; /* the first has held since `missed_since` */
    berth_time missed_since;
    bool has_changed; /* since then */
    GStringChunk *texts;
    berth_arena *arena, *scratch;
};

static inline double in_hours(double milliseconds) { return milliseconds / 3600e3; }
static inline double in_seconds(double milliseconds) { return milliseconds / 1e3; }
static inline job_record *tally_job(const tally *self, guint index) {
    return &g_array_index(self->jobs, job_record, index);
}

/* The entry of one of the tally's trees, which starts zeroed. */
void *tally_entry(tally *self, GTree *entries, const char *name, size_t size);

/* capacity.c */
/* Adds what there was of each resource. The span and the usage must be final. */
void capacity_count(tally *self, const berth_state *state);

/* missed.c */
/* Brings the hours up to now, and looks at the blocks again if that is due. */
void missed_count(tally *self, berth_state *state, berth_time now);

/* plots.c */
/* The charts of the page. `report` is what report_json gives for the same tallies. */
void plots_write(FILE *file, const tally *first, const tally *other, json_t *report, berth_arena *arena);

/* waits.c */
json_t *waits_json(const tally *self);

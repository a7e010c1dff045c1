/* One seeded run: a real host with its plugins on a virtual clock, and a second set of books that audits it. */
#pragma once

#include "host/plugins/hosted.h"
#include "host/serve/host.h"

#define GPU "nvidia.com/gpu"

enum { CPUS, GPUS, RESOURCES };
enum { ON_NODES, QUOTA_ONLY, FLAVORS };
enum { QUEUES = 4, NODES = 4, POOL_NODES = 4, MOST_DEVICES = 8, UNIT = 1000, NO_LIMIT = -1 };

/* Amounts are in thousandths, and are the same for every flavor that the queue lists. */
typedef struct {
    int tree, flavors; /* it lists the first `flavors` */
    bool nested;       /* under a cohort below the root */
    berth_amount quota[RESOURCES], borrowing, lending;
} team;

typedef struct {
    const char *name;
    berth_amount capacity[RESOURCES];
    berth_node_state state;
    berth_instance_phase phase; /* of a pool's node, as the events tell of it */
} machine;

typedef enum { WAITING, GATED, ADMITTED, STARTED, ENDED } phase;

/* A job, as the events tell of it. */
typedef struct {
    phase phase;
    int team, flavor;
    int64_t attempt, pods;
    berth_amount request[RESOURCES];
    berth_place_list places;
    int user;
    berth_job_id array, target; /* the latter is what it depends on */
    int64_t throttle;
    berth_time begin;
    bool is_ready;
} entry;

typedef struct {
    uint32_t seed;
    int step;
    const char *folder, *sabotage; /* the latter may be NULL */
    bool replaces_plugins;         /* the one way in which the two runs of a seed differ, with how they restart */
    bool has_journal, has_executor, has_hostile_rounds, has_cloud, has_people;
    GRand *dice;
    berth_arena *arena;
    team teams[QUEUES];
    machine machines[NODES + POOL_NODES];
    int block_start; /* in minutes */
    berth_block_phase block_phase;

    char *state_dir;
    host_options options;
    host host;
    berth_plugin *witness;
    berth_time now;
    int64_t settled; /* the last event of the step before */

    BERTH_LIST(entry) entries; /* by id, from 1 */
    berth_state *fold;
    GChecksum *history;
    int64_t *tally; /* of events, by topic */
} world;

static inline int roll(world *self, int sides) { return g_rand_int_range(self->dice, 0, sides); }
#define PICK(self, type, ...) ((type[]){__VA_ARGS__})[roll(self, sizeof((type[]){__VA_ARGS__}) / sizeof(type))]

/* cluster.c */
void cluster_invent(world *self);
machine *cluster_machine(world *self, const char *name);
void cluster_write_file(const world *self, const char *name, const char *text);
/* Writes the cluster as a berth.cfg with policies drawn afresh, and reads it back. */
input *cluster_input(world *self);
/* Submits copies of a job that its queue's own quota and the empty nodes have room for. */
void cluster_submit(world *self);

/* cloud.c */
void cloud_invent(world *self);
/* Adds the pools to a berth.cfg. */
void cloud_write(world *self, GString *text);
void cloud_note_event(world *self, berth_topic topic, const void *body);
/* Checks the places of a job that has just been admitted or started. */
void cloud_check_job(world *self, berth_job_id id, const entry *job);
/* A pool's node that has a machine, or NULL. */
const machine *cloud_find_billed(const world *self);

/* people.c */
/* The setting for a queue or a root. */
const char *people_limits(const world *self, bool of_a_tree);
/* May make it an array, dependent and so on. Returns its user. */
const char *people_adorn(world *self, berth_submission *job);
void people_note_submission(entry *job, const berth_event_job_submitted *event);
void people_check_readied(const world *self, berth_job_id id);
void people_check_admission(const world *self, berth_job_id id);
void people_requeue(world *self);

/* drive.c */
void drive_open(world *self);
void drive_close(world *self);
/* Commits, and runs rounds until none is due. */
void drive_settle(world *self);
void drive_replace_plugin(world *self, guint which);

/* steps.c */
void steps_take_one(world *self);
/* Ends the faults, and lets every job run to its end. */
void steps_drain(world *self);

/* audit.c */
/* Ends the program. Promise 0 is the run's own need. */
G_GNUC_PRINTF(3, 4) _Noreturn void broken(const world *self, int promise, const char *format, ...);
void audit_event(void *context, berth_topic topic, const void *body);
void audit_state(world *self);
/* No plugin that acts may know more than the disk does. */
void audit_visibility(const world *self, int64_t durable);

/* witness.c */
void witness_join(world *self);
/* host_pump, during which the witness may lose all excerpts. */
void witness_pump(world *self, bool loses);
/* It must know the admitted jobs as the ledger does, and no others. */
void witness_audit(world *self);

/* sabotage.c */
/* Does behind the ledger's back what `self->sabotage` names. */
void sabotage(world *self);

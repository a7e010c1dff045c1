/* The inside of the state, for the model and the host.
 *
 * The state is a function of the events applied and of nothing else: it reads no clock, and nothing that a decision
 * can see depends on addresses, hash order or whether it was restored from a snapshot. */
#pragma once

#include "schemas/codec/codec.h"

#include "model/core/jobs/job_table.h"
#include "model/core/jobs/line.h"
#include "model/core/memos.h"
#include "model/core/nodes/node.h"
#include "model/core/queues/booking.h"
#include "model/core/queues/bounds.h"

#include <berth/fleet.h>
#include <berth/timeline.h>

/* Rises whenever the same events would fold into a different state. */
enum { MODEL_VERSION = 2 };

/* A job rebounds if it evicts others to get in and is then evicted within this time. Jobs can do that to each other in
 * a circle, each within the rules, so one that has rebounded this often in a row evicts no more. */
enum { REBOUND_MS = 600000, MOST_REBOUNDS = 2 };

/* While no more jobs are stopping, a search takes them off one by one. */
enum { FEW_STOPPING = 256 };

/* The most of its queue's minimum run time that a job gets if it is admitted by borrowing. */
enum { BORROWER_PROTECTION_MS = 3600000 };

enum { OBJECT_KINDS = BERTH_OBJECT_KIND_TOPOLOGY + 1 };

typedef enum { FLEET_POOLS, FLEET_LAUNCHES, FLEET_INSTANCES, FLEET_BLOCKS, FLEET_BILLS, FLEET_TABLES } fleet_table;

typedef struct spending spending;

typedef struct {
    double average; /* as of `time` */
    berth_time time;
    berth_amount rate; /* what admitted jobs have used since */
} past_use;

/* One slot of one queue. */
typedef struct {
    berth_amount usage, quota, kept, borrowing_limit, lending_limit, top;
    berth_amount pinned; /* of the usage, by jobs that are never evicted */
    bool listed;         /* in the queue's own resource groups */
    past_use past;
} cell;

typedef struct {
    const char *flavor, *resource; /* interned, so equal names are equal pointers */
    berth_slot slot;
} slot_name;

typedef struct tree {
    struct tree *island; /* the first of the trees that it shares nodes with, at any remove; or itself */
    berth_queue *root;
    berth_queues leaves;
    BERTH_LIST(berth_slot) slots; /* those listed anywhere in the tree, by resource and then flavor */
    int64_t changed, woken;       /* the seq at which each last happened to it alone */
    bool on_nodes;                /* one of its flavors has nodes, which other trees may share */
    bool has_limits;              /* on lending or borrowing, somewhere */
    timeline *timeline;           /* NULL until it is needed, or if it is on nodes */
    keeps_cache *keeps;           /* of its island, if it is the first; NULL until it is needed */
} tree;

typedef BERTH_LIST(tree *) tree_list;

struct berth_queue {
    berth_state *state;
    const berth_queue_spec *spec;
    bool is_cohort, held;
    bool bounded;         /* it or a cohort above it has limits or budgets */
    bool knows_owners;    /* some of those are of users or groups */
    const char *inactive; /* why, or NULL */
    tree *tree;
    berth_queue *parent;
    berth_queues children;
    int height;
    uint32_t number; /* among all queues and cohorts; no decision may depend on it */
    cell *cells;     /* by slot */
    uint32_t cell_count;
    berth_jobs running;
    int64_t pending;
    GPtrArray *lanes;      /* its line: those that are listed, by their first jobs */
    line_summary *summary; /* NULL if the line has changed since it was made */
    berth_arena *summary_arena;
    lane claims;       /* of its jobs that have one */
    berth_job *leader; /* goes ahead of the line */
    berth_job *latest; /* had the last turn */
    berth_booked booked;
    berth_nodes booked_nodes;
    int64_t spoiled; /* the seq at which something that the booking rests on changed, or 0 */
    berth_arena *booking_arena;
};

/* What a job's latest turn came to. */
typedef struct {
    berth_turn turn;
    char *reason; /* NULL if it can be worked out */
    berth_bookmark_list bookmarks;
    berth_time wake;
    int64_t seq, count;
} turn;

typedef struct {
    uint32_t pod_set;
    berth_slot slot;
    berth_amount amount;
} grant_item;

typedef struct {
    berth_node *node;
    uint32_t pod_set, device_count;
    int64_t *devices;
} grant_place;

/* What a claim has in common with one of its victims, and is given back while both are charged. */
typedef struct {
    berth_job *claimant, *victim;
    berth_queue *scope; /* the lowest that has both, or NULL */
    berth_demand quota;
    spots room;
} overlap;

/* What an attempt or a claim was given, in one allocation. */
typedef struct {
    const char *queue;
    berth_demand charges;
    bool pins;       /* its job is never evicted */
    bool stated;     /* the amounts were given, not derived from the requests */
    bool is_metered; /* its job has started */
    uint32_t pod_sets, item_count, place_count;
    int64_t *counts;
    grant_item *items;
    grant_place *places;
    berth_queue *charged; /* these hold while it is charged */
    spots taken;
    overlap *overlap;
} grant;

typedef struct {
    berth_arena *arena;
    berth_claim *terms;
    grant *grant;
    int64_t stopping; /* how many of its victims are */
    BERTH_LIST(overlap *) overlaps;
    berth_arena *overlaps_arena;
} claim;

/* What most jobs never have. */
typedef struct {
    berth_integers after;
    int64_t failures, losses, rebounds, key_jobs, loan_level;
    berth_time not_before, protected_until, first_booked;
    bool loan, out_of_memory;
    int64_t peak_memory, cpu_time; /* over the attempts that are over */
    bool unpinned;                 /* this attempt can be evicted, although the job is non-preemptible */
    bool pod_class;
    const char *priority_class; /* that its priority follows; interned */
    bool sidelined;             /* it backs off because a stage fails on it */
    berth_job_id evicted_by;
    char *key, *origin, *message, *eviction;
    char *blocked;          /* why its engine holds it */
    const berth_tags *tags; /* these two are shared, and NULL if they would be empty */
    const berth_rulings *rulings;
    int64_t order, cost; /* what the rulings come to */
    bool awaited, spared, gated;
    berth_task task;                    /* its `array` is 0 if it is none */
    const berth_conditions *conditions; /* these two are shared, or NULL */
    const berth_history *history;
    berth_line_place place; /* its `time` is 0 if the job stands where it arrived */
    bool dependent, revivable;
} job_rarities;

struct berth_job {
    berth_job_id id;
    berth_state *state;
    shape *shape;
    berth_job_state status;
    bool held, cancelling, removed;
    bool held_by_admin, ranked_by_admin;
    bool has_evicted; /* since it was last evicted itself */
    int64_t priority;
    berth_time queued;
    twins *twins; /* NULL unless it is in line */
    berth_job *ahead, *behind;
    turn *turn;
    berth_queue *queue; /* while it holds quota */
    uint32_t running_index;
    grant *grant;
    claim *claim;
    const job_rarities *rare; /* never NULL */
    int64_t attempts, record;
    berth_time admitted, started, ended;
    berth_optional exit_code;
    const char *user;
    berth_job *older, *newer; /* by id */
    char name[];
};

/* Starts to bring a job, which may be NULL, into the processor's cache. Of many jobs, hardly any is there. */
__attribute__((always_inline)) static inline void job_prefetch(const berth_job *job) {
    enum { CACHE_LINE = 64 };
    for (size_t at = 0; job && at < sizeof *job; at += CACHE_LINE) __builtin_prefetch((const char *)job + at, 1);
}

/* The same for its grant, once the job itself is there. */
__attribute__((always_inline)) static inline void grant_prefetch(const berth_job *job) {
    enum { CACHE_LINE = 64, USUAL_SIZE = 256 };
    for (size_t at = 0; job && job->grant && at < USUAL_SIZE; at += CACHE_LINE)
        __builtin_prefetch((const char *)job->grant + at);
}

/* Its counts include the tasks that have been forgotten. */
typedef struct {
    berth_array counts;
    int64_t remembered, claims;
} job_array;

/* A trial change, for undoing: a job taken off or put back, or an amount charged to a queue or a node. */
typedef struct {
    berth_job *job;
    berth_queue *queue;
    berth_portion portion;
    spot taken;
} trial_step;

struct berth_state {
    int64_t seq, epoch;
    berth_time time;
    int64_t prev[CODEC_TOPICS];
    berth_policy policy;
    const char *executor;          /* the default; NULL if there is none */
    const char *machine;           /* the host's; NULL if it runs nothing */
    berth_strings local_executors; /* which reach no other machine */
    berth_strings engines;         /* the executors that report nodes */
    uint32_t awaiting_flavors;     /* how many awaited nodes when those were last built */
    GTree *objects[OBJECT_KINDS];  /* what is configured, by name */
    GTree *fleet[FLEET_TABLES];
    spending *spending;
    GTree *hooks;        /* berth_hook_spec, by name */
    GTree *node_rulings; /* berth_node_ruling, by node and hook */
    GHashTable *shared;  /* values that jobs have in common */
    GTree *plugins;      /* berth_plugin_change, by name */
    GTree *members;      /* berth_membership, by user */
    GTree *strikes;      /* berth_strikes, by node */
    GTree *arrays;       /* job_array, by id */
    memo_table memos;
    limit_tallies bounds;
    berth_time now;  /* of the round or the question at hand, for blocks' windows; no event sets or reads it */
    bool foreseeing; /* `now` is a time to come, at which pools that will have opened count as open */
    GStringChunk *names;
    GHashTable *slot_set; /* of slot_name */
    GPtrArray *slots;     /* the same, by slot */
    GHashTable *queues;   /* by name; a queue outlasts changes to the configuration */
    berth_arena *layout;  /* holds what is derived from the configuration */
    berth_queues cohorts, backfilling;
    uint32_t queue_count;    /* with cohorts */
    timeline *timeline;      /* of the trees that use nodes; NULL until it is needed */
    GHashTable *flavor_ties; /* for islands.c */
    GPtrArray *booked;       /* the queues that have a booking, in no order */
    int64_t rebooked;        /* the seq at which what the bookings keep may last have changed */
    node_table nodes;
    berth_jobs stopping, claimants, loans;
    tree_list trees; /* by the name of the root */
    job_table jobs;
    GHashTable *lanes, *shapes, *twins;
    bool is_excerpt;     /* it searches for no victims, so has little use for the full specs of admitted jobs */
    GHashTable *spelled; /* the shapes whose full specs may have to be freed */
    /* Multimaps: */
    GHashTable *claimed;      /* from the id of a victim to the jobs whose claims name it */
    GHashTable *awaited;      /* from the id of a job to the queues whose bookings await it */
    GHashTable *booked_nodes; /* from a node to the queues that have booked room on it */
    berth_job *oldest, *newest;
    berth_job_id last_job;
    int64_t live_jobs;
    int64_t in_line;                    /* how many lanes are listed */
    int64_t changed;                    /* the latest `changed` of any tree */
    int64_t nodes_changed, nodes_woken; /* when each last happened to all the trees that use nodes */
    int64_t unmet_claims;               /* how many have a victim that is yet to stop */
    bool overlaps_lifted;
    uint64_t outlooks; /* how many have been made */
    GArray *trial;
    berth_arena *scratch; /* holds nothing between two calls */
    GString *bytes;       /* room to encode in */
};

/* state.c */
berth_state *state_new(void);
void state_free(berth_state *state);
void state_set_executor(berth_state *state, const char *executor);
/* Returns whether that is a change. */
bool state_set_machine(berth_state *state, const char *machine, const berth_strings *local_executors);
bool state_set_engines(berth_state *state, const berth_strings *engines);
/* Finds the slot, or makes it. */
berth_slot state_slot(berth_state *state, const char *flavor, const char *resource);

/* apply.c */
/* Gives each event of a decoded batch its seq, time and prev. */
void batch_number(berth_state_batch *batch);
/* Whether the event names a job that exists before it. Its body then starts as that of event.job.held does. */
bool event_is_about_a_job(berth_topic topic);
/* The one way in which state changes. Fails, changing nothing, if the event cannot follow the state. */
int state_apply(berth_state *state, const berth_event *event, berth_error *err);

/* shared.c */
GHashTable *shared_new(void);
/* Replaces `old` with a copy of `value` that all its equals share. Either may be NULL. */
const void *shared_swap(berth_state *state, const codec_type *type, const void *old, const void *value);
void job_set_tags(berth_job *job, const berth_tags *tags);
void job_set_extras(berth_job *job, const berth_job_extras *extras);
/* NULL if it has none. */
berth_job_extras *job_extras(const berth_job *job, berth_arena *arena);

/* rulings.c */
static inline bool hooks_exist(const berth_state *state) { return g_tree_nnodes(state->hooks); }
static inline bool hook_steers(const berth_hook_spec *hook) { return hook->order || hook->flavor || hook->place; }
bool hook_covers(const berth_hook_spec *hook, const berth_labels *labels);
void hooks_change(berth_state *state, const berth_hook_spec_list *hooks);
/* NULL if the hook has no opinion. */
const berth_ruling *job_ruling(const berth_job *job, const char *hook);
/* The job must be out of line. Takes NULL too. */
void job_set_rulings(berth_job *job, const berth_rulings *rulings);
void job_rule(berth_job *job, const berth_ruling *ruling);
/* The test that keeps a job off those nodes, or NULL. */
berth_selector *selector_shunning(const berth_strings *nodes, berth_arena *arena);
/* Follows a change of the nodes that the job shuns. It must be out of line. */
void job_steer(berth_job *job);
/* Each follows a change of the job's state, before it joins a line or is charged. */
void rulings_on_submission(berth_job *job);
void rulings_on_requeue(berth_job *job);
void rulings_on_admission(berth_job *job, const berth_queue *queue, bool has_started);
/* Why a hook keeps the job out of line or at a gate, or NULL. */
const char *rulings_reason(const berth_job *job, berth_arena *arena);
const berth_node_ruling *node_ruling(const berth_state *state, const char *node, const char *hook);
/* Records a ruling, and nodes_announce must follow. */
void node_rule(berth_state *state, const berth_node_ruling *ruling);
/* Works out the node's `closure` and `score`. */
void node_sum_rulings(berth_node *node);

/* shift.c */
void state_shift(berth_state *state, berth_time by);

/* snapshot.c */
typedef enum { SNAPSHOT_ALL_JOBS, SNAPSHOT_ADMITTED_JOBS } snapshot_scope;
/* Gets an encoded state.snapshot, which lasts until it returns. */
typedef void snapshot_sink(void *context, const GString *part, bool is_last);
void snapshot_write(const berth_state *state, snapshot_scope scope, snapshot_sink *sink, void *context);
/* All the parts, as GBytes. */
GPtrArray *snapshot_take(const berth_state *state);
/* The last seq of each topic. */
berth_amounts state_prev(const berth_state *state, berth_arena *arena);
/* Parts go in order into a new state. */
int snapshot_restore(berth_state *state, const berth_state_snapshot *part, berth_error *err);

/* objects.c */
/* The spec of a configured object, or NULL. Only a local queue has a namespace. */
const void *state_object(const berth_state *state, berth_object_kind kind, const char *namespace_, const char *name);
/* Every configured object, by name. The lists are in the arena; their items are the state's. */
berth_config state_config(const berth_state *state, berth_arena *arena);

void objects_apply(berth_state *state, const berth_config *config);
void objects_delete(berth_state *state, const berth_object_list *objects);

/* lookup.c */
berth_job *lookup_job(const berth_state *state, berth_job_id id, berth_error *err);
berth_queue *lookup_queue(const berth_state *state, const char *name, berth_arena *arena, berth_error *err);
/* The names of the objects of a kind, shortened if they are many, for an error. */
const char *lookup_known(const berth_state *state, berth_object_kind kind, berth_arena *arena);
/* "job 7 (train)" */
const char *lookup_mention(const berth_job *job, berth_arena *arena);
/* The job, or the first task of the array, or NULL. */
berth_job *lookup_first(const berth_state *state, berth_job_id id);

/* layout.c */
/* Derives trees, quota and lines afresh from the objects, and wakes everything. The objects must have no cycle. */
void layout_build(berth_state *state);
void layout_free_queue(void *queue);
/* Gives the queue a cell for every slot. */
void layout_fit_cells(berth_queue *queue);
/* Works out again what the queue and those below it could take at most. */
void layout_set_tops(berth_queue *queue);

/* islands.c */
void islands_form(berth_state *state);
/* Whether the flavors that share nodes are still those of the last islands_form. */
bool islands_hold(const berth_state *state);

/* Whether jobs of the two queues can want the same room. */
static inline bool queues_compete(const berth_queue *a, const berth_queue *b) {
    return a->tree->island == b->tree->island;
}

static inline int64_t tree_changed(const tree *self) {
    return self->on_nodes ? MAX(self->changed, self->root->state->nodes_changed) : self->changed;
}

static inline int64_t tree_woken(const tree *self) {
    return self->on_nodes ? MAX(self->woken, self->root->state->nodes_woken) : self->woken;
}

static inline void state_foresee(berth_state *state, berth_time now, bool foreseeing) {
    state->now = now;
    state->foreseeing = foreseeing;
}

/* fleet.c */
void fleet_apply(berth_state *state, const berth_event *event);
void fleet_describe(const berth_state *state, berth_state_snapshot *part, berth_arena *arena);
void fleet_restore(berth_state *state, const berth_state_snapshot *part);

/* block_room.c */
bool any_block_takes_jobs(const berth_state *state);
/* Whether it is admitted, and all of its pods are on machines that are paid by the hour. */
bool job_is_on_bought_machines(const berth_job *job);
/* Puts a job that waits or is admitted elsewhere into a block that lasts until `until` at least, as a trial change, if
 * quota and nodes have room for all of it. `placed` is then where. */
bool block_trial_take(berth_job *job, berth_time until, berth_arena *arena, berth_assignment_list *placed);

/* pool_rules.c */
/* Whether a flavor that the job's queue lists beside those to avoid could run it now, once others have made room. A
 * block does not count, since it ends. */
bool job_has_way_round(const berth_job *job, const berth_strings *avoids, berth_arena *arena);
/* Whether the job would have enough of the pool's nodes, were it not for machines from before a change. */
bool pool_awaits_renewal(const berth_state *state, const berth_pool_spec *pool, const berth_job_spec *spec);
/* In RFC 3339, to the second. */
const char *time_text(berth_arena *arena, berth_time time);

/* elastic.c */
/* Gives the elastic queues of a tree their one resource group. */
void elastic_cover(berth_queue *root);
/* Replaces the sum of the children's quota with the queue's own. */
void elastic_set_quota(berth_queue *queue);
/* Gives an elastic root what the nodes now have in all. */
void elastic_follow_nodes(berth_queue *root);

/* past_use.c */
void past_use_change(berth_queue *queue, const berth_demand *charges, int sign);
/* Counts charges that have just been made as if they had been there since then. */
void past_use_credit(berth_queue *queue, const berth_demand *charges, berth_time since);
/* Brings every average up to now, as is needed before the half-life changes. */
void past_use_settle(berth_state *state);
berth_use_record_list past_use_describe(const berth_state *state, berth_arena *arena);
void past_use_restore(berth_state *state, const berth_use_record_list *all);

/* claim.c */
void claim_make(berth_job *job, const berth_claim *terms);
void claim_drop(berth_job *job);
void claim_free(berth_job *job);
/* Takes every claim off as a trial change, so that usage shows admitted jobs alone. */
void claims_lift(const berth_state *state);
/* Tells the claims on the job that it has begun (1) or ceased (-1) to be stopping. */
void claims_note_stop(const berth_job *victim, int change);
bool any_is_stopping(const berth_state *state, const berth_integers *ids);
/* Drops the claims of jobs that a changed local queue has moved to another queue. */
void claims_drop_strays(berth_state *state);

/* overlap.c */
void overlaps_drop(berth_job *claimant);
/* Works them out again for the claims that name any of these jobs. */
void overlaps_renew(const berth_state *state, const berth_integers *victims);
/* Takes all away while queues or nodes change, and makes them again afterwards. */
void overlaps_lift(berth_state *state, bool lifted);
/* Follows a trial change to the job. */
void overlaps_flip(const berth_job *job);

/* pinned.c */
void pinned_shift(const grant *held, int sign);
/* The most that the queue's non-preemptible jobs may hold together, or BERTH_UNLIMITED. */
berth_amount pinned_most(const berth_queue *queue, berth_slot slot);
/* A part of the demand that is above the job's allowance, or NULL. */
const berth_portion *pinned_excess(const berth_job *job, const berth_demand *demand);
/* Says so. */
const char *pinned_text(const berth_job *job, berth_portion need, berth_arena *arena);
/* The booked job of the passer's queue, if the demand would use up the allowance that it needs. */
const berth_job *pinned_booking(const passer *who, const berth_demand *demand, berth_arena *arena);

/* turns.c */
/* Those that have changed since the last round or are being scanned, and have jobs in line. */
tree_list trees_with_a_turn(const berth_state *state, const berth_round_open *open, berth_arena *arena);

/* match.c */
/* A NULL selector matches all. */
bool labels_match(const berth_selector *selector, const berth_labels *labels);
bool node_matches(const berth_selector *term, const berth_node_spec *node);
/* The executor that runs the flavor's jobs, or NULL if the host has none. */
const char *flavor_executor(const berth_state *state, const berth_flavor *flavor);
/* Whether it has neither nodes nor a pool, and its executor is an engine's that reports no node at all. */
bool flavor_awaits_nodes(const berth_state *state, const berth_flavor *flavor);
uint32_t flavors_awaiting_nodes(const berth_state *state);
/* As berth_flavor_suits, once it has them. */
bool flavor_matches(const berth_job *job, const berth_flavor *flavor, const berth_pod_set *pods, berth_error *why);

/* quota.c */
/* Adds to the usage of the queue and, as far as it is not kept, of the cohorts above. The amount may be negative. */
void quota_charge(berth_queue *queue, berth_slot slot, berth_amount amount);
void quota_charge_all(berth_queue *queue, const berth_demand *demand, int sign);

/* job.c */
/* A pending job that is not yet in line. Ids must ascend. */
berth_job *job_new(berth_state *state, berth_job_id id, const char *name, const berth_job_spec *spec);
berth_job *job_of_shape(berth_state *state, berth_job_id id, const char *name, shape *of);
/* The job must be pending and out of line. */
void job_respecify(berth_job *job, const berth_job_spec *spec);
/* For changing `rare`. */
job_rarities *job_rare(berth_job *job);
/* Sets one of those unless it has the value already, which spares most jobs the record. */
#define JOB_SET_RARE(job, field, value)                                                                                \
    ((job)->rare->field == (value) ? (void)0 : (void)(job_rare(job)->field = (value)))
#define JOB_SET_RARE_TEXT(job, field, text)                                                                            \
    ((job)->rare->field || (text) ? replace_text(&job_rare(job)->field, text) : (void)0)
void replace_text(char **kept, const char *text);
/* `name` is NULL for a priority that follows no class. */
void job_set_class(berth_job *job, const char *name, bool of_pods);
void job_free(berth_job *job);
void job_set_status(berth_job *job, berth_job_state status);
void job_set_after(berth_job *job, const berth_integers *after);
/* Records a turn, whose reason may be NULL. Clearing it also takes away its lead. */
void job_set_turn(berth_job *job, berth_turn outcome, const char *reason, const berth_bookmark_list *bookmarks);
void job_forget_turn(berth_job *job);
void job_clear_turn(berth_job *job);
bool job_woken(const berth_job *job);
/* How many turns it has had since its tree was last woken. */
int64_t job_turns(const berth_job *job);
/* A node of an admitted job whose machine is not ready, or NULL. */
const berth_node *job_awaited_node(const berth_job *job);

/* NULL goes with any, so that a host without executors can still plan. */
static inline bool executors_agree(const char *a, const char *b) { return !a || !b || a == b || g_str_equal(a, b); }

/* The queue that it waits in or would return to, or NULL if its local queue leads to none. */
static inline berth_queue *job_home(const berth_job *job) { return job->shape->lane->queue; }
/* A lane of claims is not, since its jobs are counted already. */
static inline bool lane_is_bounded(const lane *self) {
    return self->spec && self->queue && (self->queue->bounded || self->spec->throttled);
}
static inline bool lane_mistakes_owner(const lane *self) {
    return (self->queue && self->queue->knows_owners) != (self->spec->owner != NULL);
}
/* Whether a waiting job would exceed a bound. */
static inline bool job_is_barred(const berth_job *job) {
    return lane_is_bounded(job->shape->lane) && !job->claim && !bounds_headroom(job);
}
static inline bool job_awaits_begin(const berth_job *job) {
    return job->rare->not_before && job->rare->conditions && job->rare->not_before == job->rare->conditions->begin;
}
static inline bool job_holds_quota(const berth_job *job) { return job->queue; }
static inline bool job_has_ended(const berth_job *job) { return job->status >= BERTH_JOB_STATE_SUCCEEDED; }

/* array.c */
GTree *arrays_new(void);
job_array *array_find(const berth_state *state, berth_job_id id);
static inline job_array *job_array_of(const berth_job *job) {
    return job->rare->task.array ? array_find(job->state, job->rare->task.array) : NULL;
}
/* Takes in a task that has just been submitted, or restored after its array. */
void array_enter(const berth_job *job, bool is_new);
void array_leave(const berth_job *job);
void array_count(const berth_job *job, int change);
berth_job_state array_status(const job_array *self);
/* Walks the tasks that are remembered, of which there is one at least. Pass NULL for the first. */
berth_job *array_next(const berth_state *state, const job_array *self, const berth_job *previous);
void arrays_describe(const berth_state *state, berth_state_snapshot *part, berth_arena *arena);
void arrays_restore(berth_state *state, const berth_state_snapshot *part);

/* dependency.c */
typedef enum { DEPENDENCY_OPEN, DEPENDENCY_MET, DEPENDENCY_BROKEN } dependency_standing;
dependency_standing dependency_judge(const berth_state *state, const berth_dependency *self);
/* Says what has become of a broken one. */
const char *dependency_breach(const berth_state *state, const berth_dependency *self, berth_arena *arena);
/* Why a job that is `dependent` waits. */
const char *dependency_reason(const berth_job *job, berth_arena *arena);

/* history.c */
/* Never NULL. */
const berth_history *job_history(const berth_job *job);
void job_set_history(berth_job *job, const berth_history *history);
/* Adds the attempt that is ending, of which `end` has the outcome and the use. */
void history_add(berth_job *job, berth_attempt end, bool is_retry);
/* Makes sure that the last attempt of an ended job is in, and gives the job its retries back. */
void history_begin_again(berth_job *job);
/* The past attempts, and the latest. */
berth_attempt_list history_describe(const berth_job *job, berth_arena *arena);
/* The nodes of its latest attempt, each once. */
berth_strings job_node_names(const berth_job *job, berth_arena *arena);

/* strikes.c */
void strikes_add(const berth_job *job, const char *node, berth_optional exit_code);
/* Follows a job's success. */
void strikes_clear(const berth_job *job);

/* grant.c */
grant *grant_new(const berth_job *job, const char *queue, const berth_assignment_list *pod_sets);
void grant_free(grant *self);
berth_assignment_list grant_describe(const grant *self, const berth_state *state, berth_arena *arena);
/* What is charged for the job: its attempt's grant, its claim's, or NULL. */
static inline grant *job_charge(const berth_job *job) {
    return job->queue ? job->grant : job->claim ? job->claim->grant : NULL;
}
/* Puts that on the nodes. */
void grant_settle(berth_job *job);
/* Adds or subtracts a charged grant, on its queue and its nodes. */
void grant_shift(const grant *self, int sign);
/* For lists that own their memory and keep no order. */
void jobs_push(berth_jobs *list, berth_job *job);
void jobs_remove(berth_jobs *list, const berth_job *job);
/* How many GPUs a pod is given for that amount. */
static inline int64_t pod_device_count(berth_amount gpu) { return gpu / BERTH_DEVICE + (gpu % BERTH_DEVICE != 0); }
/* Charges the job's grant to the queue, and takes it off again. */
void grant_charge(berth_job *job, berth_queue *queue);
void grant_release(berth_job *job);
/* What `count` of the pods ask of the resource. */
berth_amount pods_request(const berth_pod_set *pods, int64_t count, const char *resource);

/* The inside of nodes, and of the index that finds room on them. */
#pragma once

#include "model/core/jobs/line.h"
#include "model/core/nodes/levels.h"
#include "model/core/nodes/reservation.h"
#include "model/core/nodes/victims.h"
#include "model/core/queues/quota_share.h"

#include <berth/nodes.h>
#include <glib.h>

/* The `source` of the objects that the host makes for its own machine. */
#define LOCAL_SOURCE "this machine"

enum { NO_DEVICE = -1, POOL_MAX_NODES = 20000 };

typedef enum { NODE_READY, NODE_BOOTING, NODE_COLD } node_warmth;

/* An amount of one resource on a node, or of one of its GPUs. */
typedef struct {
    berth_node *node;
    berth_resource resource;
    int32_t device; /* NO_DEVICE for the resource's total */
    berth_amount amount;
} spot;

typedef BERTH_LIST(spot) spots;

typedef struct gpu_census gpu_census;
typedef struct node_bin node_bin;
typedef struct node_selection node_selection;

/* The ready nodes that have the same flavors, taints, pool, warmth and reservations, and so suit the same pods but for
 * their labels. */
typedef struct {
    GBytes *key;
    GQueue members;
    GHashTable *by_use;      /* the bins that have members */
    node_bin **bins, *spare; /* all by leaf, and the first that has none */
    uint32_t leaves, width;
    wide_sum *capacity; /* of all its members, by resource */
    berth_amount *rows; /* a binary tree with its root at 1, and twice `width` amounts in each row */
} node_family;

/* The nodes of a family that have the same capacity. */
typedef struct {
    GBytes *key;
    node_family *family;
    GQueue members;
} kind_of_node;

/* The nodes of a kind that differ at most in their names, their labels and the order of their GPUs. */
struct node_bin {
    berth_nodes members; /* by index, descending */
    kind_of_node *kind;
    berth_integers use; /* of each resource, and then of each GPU, in ascending order */
    guint hash;
    uint32_t leaf;
    node_bin *next_spare;
};

struct berth_node {
    berth_state *state;
    const char *name;
    const berth_node_spec *spec; /* NULL once it has been deleted; jobs may still refer to it */
    berth_node_state marked;     /* by an administrator */
    char *reason;                /* for that mark, or NULL */
    bool out_of_reach;           /* it is another machine, and its flavors' executors run pods on the host's only */
    const berth_node_ruling *closure; /* of the first hook that closes it, or NULL */
    int32_t score;                    /* from all hooks */
    uint32_t index;                   /* in the list of all nodes */
    berth_strings flavors;
    node_calendar calendar;
    berth_amount *capacity, *used; /* by resource; the first heads one allocation with `devices` and `flavors` */
    berth_resource gpu;
    berth_integers devices;
    berth_jobs jobs;
    const berth_pool_spec *pool; /* NULL for a fixed node, as are the next three */
    const berth_pool_status *pool_status;
    const berth_block *block;
    berth_instance *instance;
    kind_of_node *kind; /* NULL unless it is ready */
    node_bin *bin;
    bool stale; /* it has changed since it was put in its bin */
    GList in_kind, in_family;
};

/* A resource that some node lists. */
typedef struct {
    const char *name;
    bool is_gpu;
    uint32_t nodes; /* that list it */
    wide_sum total;
} listed_resource;

/* What the nodes of a flavor have of one resource. */
typedef struct {
    uint32_t nodes; /* that list it */
    bool covered;   /* some did when the nodes were built */
    wide_sum total; /* of those that are not lost */
    wide_sum whole; /* of all */
} flavor_stock;

/* A flavor that has nodes. */
typedef struct {
    berth_nodes nodes;
    const char *name;     /* the pointer that those nodes have in their `flavors` */
    uint64_t roster;      /* a checksum of which those are */
    bool had_nodes;       /* when the nodes were built */
    flavor_stock stock[]; /* by resource */
} node_flavor;

typedef struct {
    berth_arena *arena;    /* holds what is derived from the configuration */
    GHashTable *by_name;   /* every node that there has been */
    GHashTable *by_flavor; /* node_flavor */
    BERTH_LIST(listed_resource) resources;
    berth_resource pods; /* the one of that name */
    berth_nodes all;
    berth_flavor_list flavors;
    berth_pool_spec_list pools;
    berth_nodes with_terms; /* those whose machines were launched as their pools no longer say */
    bool hides_pool_node;   /* a fixed node has the name that one would have */
    const char *unheard; /* a block about which EC2 has neither answered nor failed to; nothing is bought until then */
    GHashTable *by_pool; /* berth_nodes */
    GHashTable *kinds, *family_by_key;
    GPtrArray *families;
    GPtrArray *stale;       /* the index is brought up to date only when it is used */
    GHashTable *by_label;   /* by a label's name and then by its value, the nodes that carry it */
    GHashTable *selections; /* by selectors and topology label, the kinds of node that they allow */
    node_selection *unselective;
    level_cache *levels; /* NULL until it is asked for */
    victim_indexes victims;
    gpu_census *census;    /* NULL until a policy asks */
    GTree *reservations;   /* by name */
    bool reserved_by_user; /* one of those names a user */
    reservation_view view;
    quota_shares *shares; /* in the layout's arena; NULL if no queue has one */
} node_table;

/* node_table.c */
void nodes_init(node_table *nodes);
void nodes_clear(node_table *nodes);
/* Finds the node, or makes one that is not defined. */
berth_node *nodes_named(berth_state *state, const char *name);
/* Derives the nodes afresh from the objects, and puts every admitted job and claim on them again. */
void nodes_build(berth_state *state);
/* Gives a node that has its index the description, and enters it in all that is derived from those; and undoes that. */
void node_define(berth_node *node, const berth_node_spec *spec);
void node_undefine(berth_node *node);
/* Adds a defined node to the sums of its resources and flavors (1), or takes it off them (-1). */
void node_count(const berth_node *node, int sign);
/* NULL for a flavor that is quota only. */
const node_flavor *nodes_of_flavor(const berth_state *state, const char *name);
/* For lists that own their memory and keep their order. */
void nodes_insert_at(berth_nodes *list, uint32_t position, berth_node *node);
void nodes_remove_at(berth_nodes *list, uint32_t position);
/* Adds the node to such a list that is in the order of all (1), or takes it out (-1). */
void nodes_list_in_order(berth_nodes *list, berth_node *node, int sign);

/* node_change.c */
/* Adds, changes or, if `spec` is NULL, deletes a fixed node, whose old description must still exist. Returns false,
 * having done nothing, if that takes nodes_build. */
bool nodes_replace(berth_state *state, const char *name, const berth_node_spec *spec);
/* Whether the resources and flavors that have nodes are still those of the last nodes_build. If not, it is needed. */
bool nodes_keep_outline(const node_table *nodes);
void nodes_mark(berth_state *state, const char *name, berth_node_state mark);
/* Records why the nodes have their marks. `reason` may be NULL. */
void nodes_set_reason(berth_state *state, const berth_strings *names, const char *reason);
/* The reasons by node, for a snapshot, and back. */
berth_labels nodes_describe_reasons(const berth_state *state, berth_arena *arena);
void nodes_restore_reasons(berth_state *state, const berth_labels *reasons);
/* Tells the queues that nodes have changed, in place of layout_build. */
void nodes_announce(berth_state *state);

/* node.c */
/* Notes that the node may belong in another bin. */
void index_mark(berth_node *node);
void spot_charge(const spot *where, int sign);
/* Whether the node has at least as much there as is used. */
bool spot_is_within(const spot *where);
/* Appends what a pod takes at a place. */
void spots_add_pod(spots *list, berth_node *node, const berth_pod *pod, const berth_integers *devices,
                   berth_arena *arena);
/* What the assignments take at their places. Places on nodes that are not defined take nothing. */
spots spots_of(const berth_job *job, const berth_assignment_list *pod_sets, berth_arena *arena);
/* The part of berth_node_suits that holds for all nodes of a family. */
bool node_kind_suits(const berth_node *node, const berth_pod *pod);

/* node_health.c */
/* What the flavor's nodes that are in service have: now, or at the time that the state foresees. */
berth_amount nodes_healthy_capacity(const berth_state *state, const char *flavor, berth_resource resource);
/* Whether it has no nodes, or an engine or a provider may yet bring more. */
bool flavor_may_grow(const berth_state *state, const char *flavor);

/* node_kinds.c */
void kinds_init(node_table *nodes);
void kinds_clear(node_table *nodes);
/* A defined node leaves before its description, status or machine changes, and enters again afterwards. */
void kinds_leave(berth_node *node);
void kinds_enter(berth_node *node);
/* Keeps the lists of nodes_labelled right as a description is given (1) or taken away (-1). */
void labels_count(berth_node *node, int sign);
/* The nodes that carry the label with that value, whatever their states, by index. */
berth_nodes nodes_labelled(berth_state *state, const char *label, const char *value);
/* Some list, by index, that includes all the nodes that the pods select. */
berth_nodes nodes_narrowed(berth_state *state, const berth_pod_set *pods);
/* Whether the nodes that suit the pod would have room for that many if they were empty. With a `label`, they must be
 * nodes that have one value of it. */
bool nodes_could_hold(berth_state *state, const berth_pod *pod, int64_t count, const char *label);

/* node_index.c */
node_family *family_new(GBytes *key, uint32_t resources);
void family_free(void *data);
void index_remove(berth_node *node);

/* A visitor returns whether to go on. It may make trial changes if it undoes them, but may not use the index. */
typedef bool node_visitor(void *context, berth_node *node);
typedef bool bin_visitor(void *context, const node_bin *bin);
/* Visits each node that suits the pod and has room for one, counting trial changes, in no particular order. */
void nodes_with_room(berth_state *state, const berth_pod *pod, node_visitor *visit, void *context);
/* The same for bins, whose nodes have yet to pass the pod's selectors. */
void bins_with_room(berth_state *state, const berth_pod *pod, bin_visitor *visit, void *context);
/* The most that any node that suits the pod, but for its selectors, has free of the resource. */
berth_amount nodes_most_free(berth_state *state, const berth_pod *pod, berth_resource resource);

static inline berth_node *bin_first(const node_bin *bin) { return bin->members.items[bin->members.count - 1]; }

/* gpu_census.c */
/* Notes that so many jobs of the shape have come, or gone if that is negative. */
void gpu_census_count(berth_state *state, const shape *of, int64_t jobs);
void gpu_census_free(gpu_census *self);

/* pool_nodes.c */
void pools_add_nodes(berth_state *state, const berth_pool_spec_list *pools, berth_node_spec_list *specs);
/* Points the nodes at the statuses and blocks that have replaced theirs. */
void pools_refresh(const berth_state *state);
/* A node of the pool as it would be with no machine, but for its name. */
berth_node_spec pool_pattern(const berth_state *state, const berth_pool_spec *pool, berth_arena *arena);
/* At least how many of the pool's machines a job needs. */
int64_t pool_machines_for(const berth_pool_status *status, const berth_job_spec *spec);
/* Whether EC2 has lately lacked the machines for a job of this size. The status may be NULL. */
bool pool_is_short_for(const berth_pool_status *status, const berth_job_spec *spec);
/* The pool whose nodes this one uses: itself, or the first that shares its block. */
const berth_pool_spec *pool_owner(const berth_state *state, const berth_pool_spec *pool);
node_warmth node_warmth_of(const berth_node *node);
/* Pods go to the nodes of the lowest cost: what is owned or prepaid before what is bought, and what is up before what
 * has to be launched. */
int node_cost(const berth_node *node);
/* When a pool's node can next be used: 0 if now, BERTH_NEVER if no time is known. */
berth_time node_opens(const berth_node *node);
/* Whether a job that is admitted now would end, or may be stopped, before the node's block is drained. */
bool node_outlasts(const berth_node *node, const berth_job_spec *spec);
bool node_is_available(const berth_node *node, const berth_job_spec *spec);

static inline bool node_is_cordoned(const berth_node *node) { return node->instance && node->instance->cordoned; }

static inline const berth_launch_terms *node_terms(const berth_node *node) {
    return node->instance ? node->instance->terms : NULL;
}

static inline bool node_is_outdated(const berth_node *node) { return node_terms(node) && node_terms(node)->outdated; }

static inline bool block_takes_jobs(const berth_block *block) {
    return block && (block->phase == BERTH_BLOCK_PHASE_OPEN || block->phase == BERTH_BLOCK_PHASE_CLOSING);
}

/* match.c */
bool node_tolerated(const berth_node *node, const berth_pod *pod);
bool node_selected(const berth_node *node, const berth_pod_set *pods);

/* trial.c */
void trial_spot(const spot *where, int sign);

/* The inside of nodes, and of the index that finds room on them. */
#pragma once

#include <berth/nodes.h>
#include <glib.h>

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

/* Nodes that differ at most in their names, their labels and the order of their GPUs. */
typedef struct {
    GBytes *key;
    uint32_t position; /* in the index's list */
    uint32_t size, first_word;
    uint64_t members[]; /* a bit for each node, by index */
} node_bin;

struct berth_node {
    berth_state *state;
    const char *name;
    const berth_node_spec *spec; /* NULL once it has been deleted; jobs may still refer to it */
    berth_node_state marked;     /* by an administrator */
    uint32_t index, kind;        /* nodes of a kind have the same flavors, taints, capacity and status */
    berth_strings flavors;
    berth_amount *capacity, *used; /* by resource */
    berth_resource gpu;
    berth_integers devices;
    berth_jobs jobs;
    const berth_pool_spec *pool; /* NULL for a fixed node, as are the next three */
    const berth_pool_status *pool_status;
    const berth_block *block;
    berth_instance *instance;
    node_bin *bin;
    bool stale; /* its use has changed since it was put in its bin */
};

typedef struct {
    berth_arena *arena;    /* holds what is derived from the configuration */
    GHashTable *by_name;   /* every node that there has been */
    GHashTable *by_flavor; /* berth_nodes */
    GHashTable *resources; /* a berth_resource plus one, by name */
    berth_integers totals; /* by resource */
    berth_nodes all;
    berth_pool_spec_list pools;
    const char *unheard; /* a block about which EC2 has neither answered nor failed to; nothing is bought until then */
    GHashTable *by_pool; /* berth_nodes */
    GHashTable *bin_by_key; /* the index, which is brought up to date only when it is used */
    GPtrArray *bins, *stale;
} node_table;

/* node_table.c */
void nodes_init(node_table *nodes);
void nodes_clear(node_table *nodes);
/* Finds the node, or makes one that is not defined. */
berth_node *nodes_named(berth_state *state, const char *name);
/* Derives the nodes afresh from the objects, and puts every admitted job and claim on them again. */
void nodes_build(berth_state *state);

/* node.c */
void spot_charge(const spot *where, int sign);
/* Whether the node has at least as much there as is used. */
bool spot_is_within(const spot *where);
/* Appends what a pod takes at a place. */
void spots_add_pod(spots *list, berth_node *node, const berth_pod *pod, const berth_integers *devices,
                   berth_arena *arena);
/* What the assignments take at their places. Places on nodes that are not defined take nothing. */
spots spots_of(const berth_job *job, const berth_assignment_list *pod_sets, berth_arena *arena);
/* The part of berth_node_suits that holds for all nodes of a bin. */
bool node_kind_suits(const berth_node *node, const berth_pod *pod);

/* node_index.c */
void index_reset(node_table *nodes);
/* Notes that the node may belong in another bin. */
void index_mark(berth_node *node);
void index_refresh(node_table *nodes);
/* The bin's first node whose index is at least `from`, or NULL. */
berth_node *bin_next(const node_table *nodes, node_bin *bin, uint32_t from);

/* pool_nodes.c */
void pools_add_nodes(berth_state *state, const berth_pool_spec_list *pools, berth_node_spec_list *specs);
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

static inline bool block_takes_jobs(const berth_block *block) {
    return block && (block->phase == BERTH_BLOCK_PHASE_OPEN || block->phase == BERTH_BLOCK_PHASE_CLOSING);
}

/* match.c */
bool node_tolerated(const berth_node *node, const berth_pod *pod);
bool node_selected(const berth_node *node, const berth_pod_set *pods);

/* trial.c */
void trial_spot(const spot *where, int sign);

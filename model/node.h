/* The inside of nodes, and of the index that finds room on them. */
#pragma once

#include <berth/nodes.h>
#include <glib.h>

enum { NO_DEVICE = -1 };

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
void index_refresh(node_table *nodes);
/* The bin's first node whose index is at least `from`, or NULL. */
berth_node *bin_next(const node_table *nodes, node_bin *bin, uint32_t from);

/* match.c */
bool node_tolerated(const berth_node *node, const berth_pod *pod);
bool node_selected(const berth_node *node, const berth_pod_set *pods);

/* trial.c */
void trial_spot(const spot *where, int sign);

/* What the files about Nodes share. All of it is rebuilt from the API server and the state. */
#pragma once

#include "mirror.h"
#include "nodes.h"

#include <glib.h>

/* The annotation on the Node of a pool's machine. It outlasts the instance, so that the Node is not then taken for one
 * of the cluster's own. */
#define POOL_NODE_MARK "berth/pool-node"

typedef struct {
    berth_arena *arena; /* holds the texts */
    const char *uid, *name;
    const char *instance;        /* the EC2 id in its provider id, or NULL */
    const berth_node_spec *spec; /* NULL if it could not be read */
    bool is_ready, is_cordoned, is_marked;
    int64_t unready_since; /* monotonic, and of no meaning while it is Ready */
} known_node;

typedef struct {
    char *uid, *name, *namespace_, *node;
    char *job;        /* the uid of the Job that controls it, or NULL */
    GArray *requests; /* of berth_named_amount, with names of its own */
    bool is_leaving;
    bool is_admitted; /* it has the label of one of Berth's jobs */
    bool is_fixture;  /* a DaemonSet's or a static pod, which a drain leaves alone */
} known_pod;

struct kube_nodes {
    api *server;
    berth_plugin *plugin;
    berth_time grace;
    nodes_hooks hooks;
    mirror *node_mirror, *pod_mirror;
    GHashTable *nodes, *pods;          /* by uid; only pods that are on a Node and have not ended */
    GHashTable *by_instance, *by_name; /* some of `nodes` */
    berth_timer *next_pass;
    char *told; /* a digest of the last report, or NULL if the host may lack it */
    bool is_reported;
    GHashTable *errands; /* by uid: the changes of Nodes and pods that are under way or have failed */
};

/* nodes.c */
bool pod_is_foreign(const kube_nodes *self, const known_pod *pod);
/* Whether it has not been Ready for the whole grace. If that is yet to run out, there will be a pass when it does. */
bool node_is_lost(const kube_nodes *self, const known_node *node);

/* nodes_read.c */
known_node *known_node_read(berth_plugin *plugin, const json_t *object);
void known_node_free(void *data);
known_pod *known_pod_read(berth_plugin *plugin, const json_t *object);
void known_pod_free(void *data);

/* nodes_report.c */
/* Tells the host of the Nodes that are not machines of pools, unless it knows. */
void nodes_report(kube_nodes *self);

/* nodes_pools.c */
/* Confirms machines whose Nodes are ready, and drains those that are to be terminated. */
void nodes_tend_pools(kube_nodes *self);

/* nodes_errands.c */
GHashTable *errands_new(void);
/* Sends the request unless one about this uid is under way, has just failed, or has succeeded and the object has not
 * been seen to change since. */
void errand_run(kube_nodes *self, const char *uid, const char *doing, const api_request *request);
/* The object has changed or is gone. */
void errand_settle(kube_nodes *self, const char *uid);

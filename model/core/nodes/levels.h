/* The levels of flavors, and the tree of domains that each list of levels makes of the nodes. */
#pragma once

#include <berth/topology.h>
#include <glib.h>

#define HOSTNAME_LABEL "kubernetes.io/hostname"

typedef struct level_cache level_cache;

/* The nodes that agree in the labels of all levels down to one, so that `rack-1` of two blocks is two domains. */
typedef struct level_domain {
    struct level_domain *parent;
    uint32_t depth;
    bool loose;        /* it is no domain, but stands for one node that lacks the label of this or a wider level */
    char *name;        /* the values, joined by slashes */
    const char *value; /* the last of them */
    berth_nodes nodes;
    /* Notes of place_levels.c, which mean nothing once a job is placed: */
    uint64_t surveyed, entered;
    struct tally *tally;
} level_domain;

struct berth_levels {
    berth_state *state;
    char **labels; /* that of depth 1 first */
    uint32_t count;
    level_domain root;
    GHashTable **domains; /* a set for each of the labels; NULL until the tree is needed */
    GHashTable *leaves;   /* by node */
    uint64_t stamps;      /* the last given out for those notes */
};

/* levels.c */
/* Its own, or those of the topology that it names. Empty if it has none. */
berth_strings flavor_levels(const berth_state *state, const berth_flavor *flavor);
/* Whether it has no levels, or the one that the job names is among them. `why` may be NULL, here and in the next. */
bool flavor_has_level(const berth_job *job, const berth_flavor *flavor, berth_error *why);
/* Whether the job requires a level, and the flavor names a topology that is not defined. */
bool flavor_awaits_topology(const berth_job *job, const berth_flavor *flavor, berth_error *why);
/* How to get past those two, or NULL if neither is in the way. */
const char *flavor_level_remedy(const berth_job *job, const berth_flavor *flavor);
/* As berth_job_levels, for the pods of one set. */
berth_levels *pod_levels(berth_state *state, const berth_pod *pod);
/* For a job that requires a topology: the name of the node's domain, or NULL if it is in none. */
const char *pod_domain_name(const berth_node *node, const berth_pod *pod);
/* Enters a node in the trees (1), or takes it out (-1). */
void levels_count_node(berth_node *node, int sign);
void level_cache_free(level_cache *self);

/* domains.c */
/* Takes the labels. */
berth_levels *levels_new(berth_state *state, char **labels);
void levels_free(void *data);
/* Makes the tree, unless it is there. The functions below need it. */
berth_levels *levels_grown(berth_levels *self);
void domains_count_node(berth_levels *self, berth_node *node, int sign);
/* The node's at that depth, which may be loose. */
level_domain *domain_at(const berth_levels *self, const berth_node *node, uint32_t depth);
/* How many of the pods it has room for, now or if it were `empty`. Counting stops at `enough`. */
int64_t domain_room(const level_domain *self, const berth_pod *pod, bool empty, int64_t enough);
/* The domain with the most room at a depth from 1, and then the first; NULL if none has any. */
const level_domain *roomiest_domain(const berth_levels *self, uint32_t depth, const berth_pod *pod, bool empty);

/* Domains of one depth go by their first nodes. */
static inline uint32_t domain_position(const level_domain *self) { return berth_node_position(self->nodes.items[0]); }

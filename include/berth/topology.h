/* The levels of a flavor's topology, and the domains that they divide the nodes into. docs/operators/topology.md has
 * the rules. berth_place_job follows them by itself. What is returned here lasts until the next event. */
#ifndef BERTH_TOPOLOGY_H
#define BERTH_TOPOLOGY_H

#include <berth/nodes.h>

/* A level is known by its depth: 1 is the widest, and 0 stands for all nodes. */
typedef struct berth_levels berth_levels;

/* Those by which the job is placed on these flavors. NULL if they have none, or if it has one pod and names no level.
 */
BERTH_API berth_levels *berth_job_levels(const berth_job *job, const berth_assignment_list *pod_sets);
/* The depth of the narrowest. */
BERTH_API uint32_t berth_levels_count(const berth_levels *levels);
/* 0 if the label is NULL or is no level. */
BERTH_API uint32_t berth_level_depth(const berth_levels *levels, const char *label);
/* The nodes of the node's domain at that depth, in the order of all, whatever their states and flavors. NULL if it is
 * in none. One domain always gives the same pointer. */
BERTH_API const berth_nodes *berth_domain_of(const berth_levels *levels, const berth_node *node, uint32_t depth);
/* Whether one domain at a depth from 1 would have room for that many pods if its ready nodes were empty. */
BERTH_API bool berth_level_could_hold(const berth_levels *levels, uint32_t depth, const berth_pod *pod, int64_t count);
/* The depth of the narrowest level at which all the places are in one domain. */
BERTH_API uint32_t berth_places_depth(const berth_levels *levels, const berth_assignment_list *pod_sets);

#endif

/* What the choice of nodes, in place.c, shares with the choice of domains, in place_levels.c. */
#pragma once

#include "model/core/state.h"

typedef struct {
    berth_pod pod;
    berth_assignment *given;
    double size;
} pod_group;

typedef struct {
    berth_state *state;
    berth_arena *arena;
    berth_placing how;
    BERTH_LIST(pod_group) groups; /* largest pods first */
    const char *label, *value;    /* without levels: the domain that the pods are kept to, if `value` is set */
} placement;

/* What a node costs a pod. Hooks' scores count only among nodes that cost the same. */
static inline int64_t place_cost(const berth_node *node, const berth_pod *pod) {
    return node_cost_for(node, pod->spec) * (int64_t)UINT32_MAX - node->score;
}

/* Adds places for `count` of the group's pods on the nodes that the policy prefers. All must suit the pod and have room
 * for one, and the list is reordered. If it fails, the caller undoes the trial. */
bool place_among(const placement *self, const pod_group *group, berth_nodes open, int64_t count, berth_arena *scratch);
/* Places all groups, or none. */
bool place_by_levels(const placement *job, berth_levels *levels);

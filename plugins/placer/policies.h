/* The ways of rating a node that the placer adds to the library's best fit. docs/operators/nodes.md describes them. */
#pragma once

#include <berth/nodes.h>

/* Each is valid for as long as the arena and the state are. */
berth_placing place_spread(berth_state *state, berth_arena *arena);
berth_placing place_unfragmented(berth_state *state, berth_arena *arena);

/* Equal pods that ask for GPUs. */
typedef struct {
    BERTH_LIST(berth_need) needs;
    berth_amount gpu;
    int64_t pods;
} pod_shape;

typedef BERTH_LIST(pod_shape *) pod_mix;

/* The commonest shapes among the jobs that the state holds. */
pod_mix expected_mix(berth_state *state, berth_arena *arena);

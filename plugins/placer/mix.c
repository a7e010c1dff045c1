/* The pods to expect: those of the jobs that the state holds, whether they wait, run or have ended. It depends on the
 * state alone, so a restarted placer expects the same. */
#include "policies.h"

/* Rating a node costs a step for each shape, and the rare ones hardly move the result. */
enum { MOST_SHAPES = 128 };

/* A resource that no node has is quota only, and takes nothing from a node. */
static pod_shape *shape_of(const berth_state *state, const berth_gpu_request *pods, berth_arena *arena) {
    pod_shape *shape = berth_alloc(arena, sizeof *shape);
    for (uint32_t i = 0; i < pods->requests.count; i++) {
        const berth_named_amount *request = &pods->requests.items[i];
        berth_resource resource = berth_find_resource(state, request->name);
        if (resource == BERTH_NO_RESOURCE || !request->value) continue;
        BERTH_PUSH(arena, shape->needs, (berth_need){resource, request->value});
        if (berth_resource_is_gpu(request->name)) shape->gpu = request->value;
    }
    shape->pods = pods->pods;
    return shape;
}

pod_mix expected_mix(berth_state *state, berth_arena *arena) {
    berth_gpu_requests census = berth_gpu_census(state, MOST_SHAPES, arena);
    pod_mix mix = {0};
    for (uint32_t i = 0; i < census.count; i++) BERTH_PUSH(arena, mix, shape_of(state, &census.items[i], arena));
    return mix;
}

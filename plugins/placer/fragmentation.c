/* The policy `fragmentation`: the place that adds least to the free GPU capacity that the expected pods could not use.
 * The measure is that of Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
 *
 * Sums over GPUs are integers, so nodes that differ only in the order of their GPUs get exactly the same rating. */
#include "policies.h"

#include <glib.h>
#include <math.h>

/* Growth is rated in steps of this many thousandths of a GPU. Near ties then go to the first node by name, which fills
 * nodes one after another; chasing smaller gains scatters pods and packs worse. */
enum { STEP = 40 };

/* A node as it is or, with a pod, as it would be. */
typedef struct {
    const berth_node *node;
    const berth_pod *pod;
    int64_t device; /* that the pod shares, or negative */
} outlook;

static int64_t devices_for(berth_amount gpu) { return gpu ? (gpu - 1) / BERTH_DEVICE + 1 : 0; }

static bool has_amounts(const outlook *view, const pod_shape *shape) {
    for (uint32_t i = 0; i < shape->needs.count; i++) {
        const berth_need *need = &shape->needs.items[i];
        berth_amount left = berth_node_free(view->node, need->resource);
        for (uint32_t k = 0; view->pod && k < view->pod->needs.count; k++)
            if (view->pod->needs.items[k].resource == need->resource) left -= view->pod->needs.items[k].amount;
        if (left < need->amount) return false;
    }
    return true;
}

/* All that is free if such a pod does not fit the node, and otherwise what is free on GPUs too full for it. */
static berth_amount unusable(const outlook *view, const pod_shape *shape) {
    const berth_integers *used = berth_node_devices(view->node);
    int64_t to_take = view->pod && view->device < 0 ? devices_for(view->pod->gpu) : 0, fitting = 0;
    berth_amount all = 0, scraps = 0;
    for (uint32_t i = 0; i < used->count; i++) {
        berth_amount left = MAX(0, BERTH_DEVICE - used->items[i]);
        if (view->pod && i == view->device) left -= view->pod->gpu;
        if (left == BERTH_DEVICE && to_take-- > 0) continue;
        all += left;
        if (left >= MIN(shape->gpu, BERTH_DEVICE))
            fitting++;
        else
            scraps += left;
    }
    return fitting >= devices_for(shape->gpu) && has_amounts(view, shape) ? scraps : all;
}

static double fragmentation(const pod_mix *mix, outlook view) {
    double sum = 0;
    for (uint32_t i = 0; i < mix->count; i++)
        sum += (double)mix->items[i]->pods * (double)unusable(&view, mix->items[i]);
    return sum;
}

/* The least fragmentation after the pod. `device` starts as the fullest that has room, which therefore wins ties. */
static double least_after(const pod_mix *mix, const berth_node *node, const berth_pod *pod, int64_t *device) {
    const berth_integers *used = berth_node_devices(node);
    double least = fragmentation(mix, (outlook){node, pod, *device});
    if (*device < 0) return least;
    bool tried[BERTH_DEVICE] = {false};
    tried[used->items[*device]] = true;
    for (uint32_t i = 0; i < used->count; i++) {
        if (used->items[i] + pod->gpu > BERTH_DEVICE || tried[used->items[i]]) continue;
        tried[used->items[i]] = true;
        double after = fragmentation(mix, (outlook){node, pod, i});
        if (after >= least) continue;
        least = after;
        *device = i;
    }
    return least;
}

static double rate(void *context, const berth_node *node, const berth_pod *pod, int64_t *device) {
    const pod_mix *mix = context;
    double growth = least_after(mix, node, pod, device) - fragmentation(mix, (outlook){node, NULL, -1}), pods = 0;
    for (uint32_t i = 0; i < mix->count; i++) pods += (double)mix->items[i]->pods;
    /* Less than a step, so it only breaks ties: for nodes without GPUs. */
    double has_gpus = berth_node_devices(node)->count ? 0.5 : 0;
    return ceil(growth / pods / STEP) + has_gpus;
}

berth_placing place_unfragmented(const berth_state *state, berth_arena *arena) {
    pod_mix *mix = berth_alloc(arena, sizeof *mix);
    *mix = expected_mix(state, arena);
    return (berth_placing){mix->count ? rate : NULL, mix};
}

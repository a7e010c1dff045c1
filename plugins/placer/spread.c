/* The policy `spread`: the node that stays emptiest and, for a share, its emptiest GPU. */
#include "policies.h"

#include <glib.h>

/* The mean fraction of the node that the pod would leave free, over the resources that it needs. */
static double fraction_left(const berth_node *node, const berth_pod *pod) {
    double sum = 0;
    for (uint32_t i = 0; i < pod->needs.count; i++) {
        const berth_need *need = &pod->needs.items[i];
        sum += (double)(berth_node_available(node, need->resource) - need->amount) /
               (double)berth_node_capacity(node, need->resource);
    }
    return sum / MAX(1, pod->needs.count);
}

static double rate(G_GNUC_UNUSED void *context, const berth_node *node, const berth_pod *pod, int64_t *device) {
    const berth_integers *used = berth_node_devices(node);
    for (uint32_t i = 0; *device >= 0 && i < used->count; i++)
        if (used->items[i] < used->items[*device]) *device = i;
    return -fraction_left(node, pod);
}

berth_placing place_spread(G_GNUC_UNUSED berth_state *state, G_GNUC_UNUSED berth_arena *arena) {
    return (berth_placing){.rate = rate};
}

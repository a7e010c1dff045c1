/* The policy `fragmentation`: the place that adds least to the free GPU capacity that the expected pods could not use.
 * It extends the measure of Weng et al., "Beware of Fragmentation", USENIX ATC 2023, from the next pod to as many as
 * the node could take, so that a node is seen to run short of CPUs or memory before it has. It has no parameter.
 *
 * Capacity is counted in whole thousandths, so nodes that differ only in the order of their GPUs tie exactly. */
#include "policies.h"

#include <glib.h>

/* What is free on a node, as it is or as it would be with a pod. */
typedef struct {
    berth_amount *amounts; /* by resource; only those that the mix needs are set */
    int64_t unused;        /* GPUs */
    berth_integers parts;  /* of the other GPUs, where anything is */
} vacancy;

typedef struct {
    pod_mix mix;
    BERTH_LIST(berth_resource) resources; /* that the mix needs, each once */
    vacancy left;                         /* its memory serves for each node in turn */
    berth_arena *arena;
} rater;

/* `pod` may be NULL. `device` is the one that it shares, or negative. */
static void survey(rater *self, const berth_node *node, const berth_pod *pod, int64_t device) {
    vacancy *left = &self->left;
    for (uint32_t i = 0; i < self->resources.count; i++) {
        berth_resource resource = self->resources.items[i];
        left->amounts[resource] = berth_node_available(node, resource);
        for (uint32_t k = 0; pod && k < pod->needs.count; k++)
            if (pod->needs.items[k].resource == resource) left->amounts[resource] -= pod->needs.items[k].amount;
    }
    const berth_integers *used = berth_node_devices(node);
    left->unused = pod ? -(pod->gpu / BERTH_DEVICE) : 0;
    left->parts.count = 0;
    for (uint32_t i = 0; i < used->count; i++) {
        berth_amount part = BERTH_DEVICE - used->items[i] - (pod && i == device ? pod->gpu : 0);
        if (part == BERTH_DEVICE)
            left->unused++;
        else if (part > 0)
            BERTH_PUSH(self->arena, left->parts, part);
    }
}

/* Nothing if no such pod fits. Otherwise what is free on GPUs with room for one, as far as the other resources last. */
static berth_amount usable(const vacancy *left, const pod_shape *shape) {
    berth_amount room = left->unused * BERTH_DEVICE;
    for (uint32_t i = 0; i < left->parts.count; i++)
        if (left->parts.items[i] >= shape->gpu) room += left->parts.items[i];
    if (room < shape->gpu) return 0;
    for (uint32_t i = 0; i < shape->needs.count; i++) {
        const berth_need *need = &shape->needs.items[i];
        if (left->amounts[need->resource] < need->amount) return 0;
        double supplied = (double)left->amounts[need->resource] * (double)shape->gpu;
        if (supplied < (double)room * (double)need->amount) room = (berth_amount)(supplied / (double)need->amount);
    }
    return room;
}

static berth_amount free_gpu(const vacancy *left) {
    berth_amount all = left->unused * BERTH_DEVICE;
    for (uint32_t i = 0; i < left->parts.count; i++) all += left->parts.items[i];
    return all;
}

static double fragmentation(rater *self, const berth_node *node, const berth_pod *pod, int64_t device) {
    survey(self, node, pod, device);
    berth_amount all = free_gpu(&self->left);
    double sum = 0;
    for (uint32_t i = 0; all && i < self->mix.count; i++)
        sum += (double)self->mix.items[i]->pods * (double)(all - usable(&self->left, self->mix.items[i]));
    return sum;
}

/* The least fragmentation after the pod. `device` starts as the fullest that has room, which therefore wins ties. */
static double least_after(rater *self, const berth_node *node, const berth_pod *pod, int64_t *device) {
    const berth_integers *used = berth_node_devices(node);
    double least = fragmentation(self, node, pod, *device);
    if (*device < 0) return least;
    bool tried[BERTH_DEVICE] = {false};
    tried[used->items[*device]] = true;
    for (uint32_t i = 0; i < used->count; i++) {
        if (used->items[i] + pod->gpu > BERTH_DEVICE || tried[used->items[i]]) continue;
        tried[used->items[i]] = true;
        double after = fragmentation(self, node, pod, i);
        if (after >= least) continue;
        least = after;
        *device = i;
    }
    return least;
}

static double rate(void *context, const berth_node *node, const berth_pod *pod, int64_t *device) {
    rater *self = context;
    double before = fragmentation(self, node, NULL, -1);
    double spare = (double)free_gpu(&self->left) + (berth_node_devices(node)->count > 0);
    /* Growth is a whole number, so the fraction only breaks ties. */
    return least_after(self, node, pod, device) - before + spare / (spare + BERTH_DEVICE);
}

static void note_resource(rater *self, berth_resource resource) {
    for (uint32_t i = 0; i < self->resources.count; i++)
        if (self->resources.items[i] == resource) return;
    BERTH_PUSH(self->arena, self->resources, resource);
}

berth_placing place_unfragmented(berth_state *state, berth_arena *arena) {
    rater *self = berth_alloc(arena, sizeof *self);
    *self = (rater){.mix = expected_mix(state, arena), .arena = arena};
    berth_resource last = 0;
    for (uint32_t i = 0; i < self->mix.count; i++)
        for (uint32_t k = 0; k < self->mix.items[i]->needs.count; k++) {
            berth_resource resource = self->mix.items[i]->needs.items[k].resource;
            note_resource(self, resource);
            last = MAX(last, resource);
        }
    self->left.amounts = berth_alloc(arena, ((size_t)last + 1) * sizeof(berth_amount));
    return (berth_placing){.rate = self->mix.count ? rate : NULL, .context = self};
}

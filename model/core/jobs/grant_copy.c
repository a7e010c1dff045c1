/* Copies a grant of at most one place and no GPU, which saves looking up its queue, slots and resources by name.
 * What such a pod takes is the same on every node. */
#include "model/core/jobs/grant_copy.h"

static berth_node *only_node(const berth_job *original, const berth_assignment_list *pod_sets) {
    const grant *model = original->grant;
    if (model->place_count != 1 || model->places->device_count || !model->taken.count) return NULL;
    const berth_place *place = pod_sets->items[model->places->pod_set]->places.items[0];
    return place->devices.count ? NULL : berth_find_node(original->state, place->node);
}

static void *moved(const void *part, const grant *from, grant *to) {
    return (char *)to + ((const char *)part - (const char *)from);
}

grant *grant_copy(const berth_job *original, const berth_assignment_list *pod_sets) {
    const grant *model = original->grant;
    berth_node *node = model ? only_node(original, pod_sets) : NULL;
    if (!model || (model->place_count && !node)) return NULL;
    /* The charges are the end of a grant's allocation. */
    grant *self = g_memdup2(
        model, (size_t)((const char *)(model->charges.items + model->charges.capacity) - (const char *)model));
    self->counts = moved(model->counts, model, self);
    self->items = moved(model->items, model, self);
    self->places = moved(model->places, model, self);
    self->charges.items = moved(model->charges.items, model, self);
    self->taken.items = g_memdup2(model->taken.items, model->taken.count * sizeof(spot));
    if (node) *self->places = (grant_place){.node = node, .pod_set = model->places->pod_set};
    for (uint32_t i = 0; i < self->taken.count; i++) self->taken.items[i].node = node;
    return self;
}

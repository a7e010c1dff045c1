/* Checks places that someone else has chosen, and takes them. The ledger relies on this to keep nodes from being
 * overfilled. */
#include "model/core/state.h"

#include <inttypes.h>

typedef struct {
    const berth_job *job;
    berth_arena *arena;
    const char *label,
        *domain; /* the topology label that it requires where there are no levels, and its value so far */
} inspection;

static int check_place(inspection *self, const berth_pod *pod, const berth_place *place, berth_error *err) {
    berth_node *node = berth_find_node(self->job->state, place->node);
    if (!node) return berth_fail(err, "there is no node \"%s\"", place->node);
    if (!berth_node_suits(node, pod))
        return berth_fail(err, "node \"%s\" is not ready or does not suit it", node->name);
    if (self->label) {
        const char *value = berth_label_of(&node->spec->labels, self->label);
        if (!value || (self->domain && !g_str_equal(value, self->domain)))
            return berth_fail(err, "its pods do not share one %s", self->label);
        self->domain = value;
    }
    if (place->devices.count != pod_device_count(pod->gpu))
        return berth_fail(err, "a pod is given %u GPUs", place->devices.count);
    for (uint32_t i = 0; i < place->devices.count; i++)
        if (place->devices.items[i] >= node->devices.count)
            return berth_fail(err, "node \"%s\" has no GPU %" PRId64, node->name, place->devices.items[i]);
    bool fits = berth_node_room(node, pod, false);
    spots taken = {0};
    spots_add_pod(&taken, node, pod, &place->devices, self->arena);
    for (uint32_t i = 0; fits && i < taken.count; i++) {
        trial_spot(&taken.items[i], 1);
        fits = spot_is_within(&taken.items[i]);
    }
    return fits ? 0 : berth_fail(err, "it would overfill node \"%s\"", node->name);
}

static int check_pod_set(inspection *self, const berth_pod_set *set, const berth_assignment *given, berth_error *err) {
    berth_pod pod = berth_pod_of(self->job->state, berth_job_wants(self->job), set, given, self->arena);
    int64_t wanted = pod.backed.count ? given->count : 0;
    if (given->places.count != wanted)
        return berth_fail(err, "pod set \"%s\" has %u places, but needs %" PRId64, set->name, given->places.count,
                          wanted);
    g_autoptr(GHashTable) taken = pod.spec->apart ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;
    for (uint32_t i = 0; i < given->places.count; i++) {
        const berth_place *place = given->places.items[i];
        if (taken && !g_hash_table_add(taken, (char *)place->node))
            return berth_fail(err, "two of its pods would share node \"%s\"", place->node);
        if (check_place(self, &pod, place, err)) return -1;
    }
    return 0;
}

int berth_trial_occupy(const berth_job *job, const berth_assignment_list *pod_sets, berth_arena *arena,
                       berth_error *err) {
    const berth_job_spec *spec = berth_job_wants(job);
    const berth_pod_set_list *wanted = &spec->pod_sets;
    const char *required = spec->topology_required ? spec->topology : NULL;
    const berth_levels *levels = required ? berth_job_levels(job, pod_sets) : NULL;
    inspection self = {job, arena, levels ? NULL : required, NULL};
    size_t mark = berth_trial_mark(job->state);
    for (uint32_t i = 0; i < MIN(pod_sets->count, wanted->count); i++) {
        if (check_pod_set(&self, wanted->items[i], pod_sets->items[i], err) == 0) continue;
        berth_trial_undo(job->state, mark);
        return -1;
    }
    if (!levels || berth_places_depth(levels, pod_sets) >= berth_level_depth(levels, required)) return 0;
    berth_trial_undo(job->state, mark);
    return berth_fail(err, "its pods do not share one %s", required);
}

void berth_trial_shift(const berth_job *job, const berth_assignment_list *pod_sets, int sign, berth_arena *arena) {
    spots taken = spots_of(job, pod_sets, arena);
    for (uint32_t i = 0; i < taken.count; i++) trial_spot(&taken.items[i], sign);
}

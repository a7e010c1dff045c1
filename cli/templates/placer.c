/* Stands in for placer: each pod goes to the node that has the most free. Keeps nothing between rounds. */
#include <berth/nodes.h>
#include <berth/plugin.h>

/* The policy. The lowest rating wins. */
static double rate(void *context, const berth_node *node, const berth_pod *pod, int64_t *device) {
    (void)context, (void)device;
    return -(double)berth_node_room(node, pod, false);
}

/* An answer without admissions keeps the places that were proposed. */
static int on_decisions(berth_plugin *self, const berth_round_decisions *decisions, berth_error *err) {
    berth_round_placements answer = {.stamp = decisions->stamp};
    for (uint32_t i = 0; !decisions->evictions.count && i < decisions->admissions.count; i++) {
        const berth_admission *given = decisions->admissions.items[i];
        berth_admission *better = BERTH_ADD(berth_scratch(self), answer.admissions);
        *better = *given;
        if (berth_place_job(berth_find_job(berth_replica(self), given->job), &given->pod_sets,
                            &(berth_placing){.rate = rate}, berth_scratch(self), &better->pod_sets))
            continue;
        answer.admissions.count = 0;
        break;
    }
    return berth_publish(self, BERTH_ROUND_PLACEMENTS, &answer, err);
}

BERTH_PLUGIN(.name = "@NAME@", .handlers = BERTH_HANDLERS(BERTH_ON(round_decisions, on_decisions)));

/* A placer with the BestFit score of the FGD experiment, whose published result checks the packing benchmark's set-up.
 * It relies on that set-up: a round admits one pod at most, and nothing is booked or evicted. */
#include <berth/nodes.h>
#include <berth/plugin.h>

/* The score's scales, in thousandths: the most that a node of that cluster has. */
enum { MOST_CPU = 128000, MOST_GPU = 8000 };

typedef struct {
    berth_resource cpu, gpu;
} scored;

static double left_of(const berth_node *node, const berth_pod *pod, berth_resource resource) {
    berth_amount left = berth_node_available(node, resource);
    for (uint32_t i = 0; i < pod->needs.count; i++)
        if (pod->needs.items[i].resource == resource) left -= pod->needs.items[i].amount;
    return (double)left;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is berth_rate_fn */
static double rate(void *context, const berth_node *node, const berth_pod *pod, int64_t *device) {
    (void)device;
    const scored *by = context;
    double left = 0.5 * left_of(node, pod, by->cpu) / MOST_CPU + 0.5 * left_of(node, pod, by->gpu) / MOST_GPU;
    return -(int)(100 * (1 - left));
}

static int on_decisions(berth_plugin *self, const berth_round_decisions *decisions, berth_error *err) {
    berth_state *state = berth_replica(self);
    scored by = {berth_find_resource(state, "cpu"), berth_find_resource(state, "nvidia.com/gpu")};
    berth_round_placements answer = {.stamp = decisions->stamp};
    for (uint32_t i = 0; i < decisions->admissions.count; i++) {
        const berth_admission *given = decisions->admissions.items[i];
        berth_admission *moved = BERTH_ADD(berth_scratch(self), answer.admissions);
        *moved = *given;
        if (!berth_place_job(berth_find_job(state, given->job), &given->pod_sets,
                             &(berth_placing){.rate = rate, .context = &by}, berth_scratch(self), &moved->pod_sets))
            return berth_fail(err, "an admitted pod has no place");
    }
    return berth_publish(self, BERTH_ROUND_PLACEMENTS, &answer, err);
}

BERTH_PLUGIN(.name = "placer", .kind = BERTH_PLUGIN_KIND_DECIDES,
             .handlers = BERTH_HANDLERS(BERTH_ON(round_decisions, on_decisions)));

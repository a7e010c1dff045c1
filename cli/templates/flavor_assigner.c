/* Stands in for flavor-assigner: a job gets the first flavor that has room for all that it asks for, and evicts nobody.
 * Keeps nothing between rounds, so it can be replaced between any two. */
#include <berth/nodes.h>
#include <berth/plugin.h>

static bool try_flavor(berth_plugin *self, const berth_job *job, const char *name, berth_proposal *proposal) {
    berth_arena *arena = berth_scratch(self);
    const berth_flavor *flavor = berth_find_flavor(berth_replica(self), name);
    const berth_pod_set_list *wanted = &berth_job_wants(job)->pod_sets;
    berth_assignment_list pod_sets = {0};
    for (uint32_t i = 0; i < wanted->count; i++) {
        const berth_pod_set *pods = wanted->items[i];
        if (!flavor || !berth_flavor_suits(job, flavor, pods, NULL)) return false;
        berth_assignment *given = BERTH_ADD(arena, pod_sets);
        given->count = berth_live_count(pods);
        for (uint32_t k = 0; k < pods->requests.count; k++)
            BERTH_PUSH(arena, given->flavors, (berth_label){pods->requests.items[k].name, name});
    }
    berth_demand demand = {0};
    berth_error ignored;
    const size_t mark = berth_trial_mark(berth_replica(self));
    if (berth_job_demand(job, &pod_sets, arena, &demand, &ignored) || !berth_fits(berth_job_queue(job), &demand) ||
        !berth_place_job(job, &pod_sets, NULL, arena, &proposal->pod_sets))
        return false;
    berth_trial_undo(berth_replica(self), mark);
    proposal->mode = BERTH_MODE_FIT;
    proposal->level = berth_demand_level(berth_job_queue(job), &demand);
    return true;
}

/* The policy. */
static void propose(berth_plugin *self, const berth_job *job, berth_proposal *proposal) {
    const berth_resource_group_list *groups = &berth_queue_config(berth_job_queue(job))->groups;
    for (uint32_t i = 0; i < groups->count; i++) {
        const berth_flavor_quota_list flavors =
            berth_flavors_ranked(job, &groups->items[i]->flavors, berth_scratch(self));
        for (uint32_t k = 0; k < flavors.count; k++)
            if (try_flavor(self, job, flavors.items[k]->flavor, proposal)) return;
    }
    proposal->mode = BERTH_MODE_NO_FIT;
    proposal->reason = "no flavor has room for all of it";
}

static int on_heads(berth_plugin *self, const berth_round_heads *heads, berth_error *err) {
    berth_round_proposals answer = {.stamp = heads->stamp};
    if (berth_trial_resume(berth_replica(self), heads->progress, berth_scratch(self), err)) return -1;
    for (uint32_t i = 0; i < heads->heads.count; i++) {
        berth_proposal *proposal = BERTH_ADD(berth_scratch(self), answer.proposals);
        proposal->job = heads->heads.items[i]->job;
        propose(self, berth_find_job(berth_replica(self), proposal->job), proposal);
    }
    return berth_publish(self, BERTH_ROUND_PROPOSALS, &answer, err);
}

BERTH_PLUGIN(.name = "@NAME@", .handlers = BERTH_HANDLERS(BERTH_ON(round_heads, on_heads)));

/* Whether a job would fit the room that is idle in a Capacity Block. */
#include "model/core/state.h"

bool any_block_takes_jobs(const berth_state *state) {
    for (uint32_t i = 0; i < state->nodes.pools.count; i++)
        if (block_takes_jobs(berth_find_block(state, state->nodes.pools.items[i]->block))) return true;
    return false;
}

bool job_is_on_bought_machines(const berth_job *job) {
    if (!job_holds_quota(job)) return false;
    for (uint32_t i = 0; i < job->grant->place_count; i++) {
        const berth_pool_spec *pool = job->grant->places[i].node->pool;
        if (!pool || pool->block) return false;
    }
    return job->grant->place_count > 0;
}

/* The block's flavor if the queue lists it for the resource, or else the first that suits and has no nodes. */
static const char *flavor_for(const berth_job *job, const berth_pod_set *set, int group, const char *block) {
    const berth_flavor_quota_list *listed = &job_home(job)->spec->groups.items[group]->flavors;
    const char *found = NULL;
    for (uint32_t i = 0; i < listed->count; i++) {
        const char *name = listed->items[i]->flavor;
        const berth_flavor *flavor = berth_find_flavor(job->state, name);
        bool is_wanted = g_str_equal(name, block) || (!found && !berth_flavor_nodes(job->state, name)->count);
        if (is_wanted && flavor && berth_flavor_suits(job, flavor, set, NULL)) found = name;
    }
    return found;
}

static bool assign(const berth_job *job, const berth_pod_set *set, const char *block, berth_arena *arena,
                   berth_assignment *given) {
    bool is_in_block = false;
    given->count = berth_live_count(set);
    for (uint32_t i = 0; i <= set->requests.count; i++) {
        bool is_count = i == set->requests.count;
        const char *resource = is_count ? "pods" : set->requests.items[i].name;
        int group = berth_queue_group(job_home(job), resource);
        if (is_count ? group < 0 : !set->requests.items[i].value) continue;
        const char *flavor = group < 0 ? NULL : flavor_for(job, set, group, block);
        if (!flavor) return false;
        BERTH_PUSH(arena, given->flavors, (berth_label){resource, flavor});
        is_in_block |= g_str_equal(flavor, block);
    }
    return is_in_block;
}

/* A flavor may have other nodes beside those of its block. */
static bool stays_in_blocks(const berth_state *state, const berth_assignment_list *placed, berth_time until) {
    for (uint32_t i = 0; i < placed->count; i++)
        for (uint32_t k = 0; k < placed->items[i]->places.count; k++) {
            const berth_block *block = berth_find_node(state, placed->items[i]->places.items[k]->node)->block;
            if (!block || block->drain < until) return false;
        }
    return true;
}

static bool take(berth_job *job, const char *flavor, berth_arena *arena, berth_assignment_list *placed) {
    const berth_pod_set_list *sets = &berth_job_wants(job)->pod_sets;
    berth_assignment_list pod_sets = {0};
    berth_demand demand;
    berth_error ignored;
    for (uint32_t i = 0; i < sets->count; i++)
        if (!assign(job, sets->items[i], flavor, arena, BERTH_ADD(arena, pod_sets))) return false;
    berth_trial_remove(job);
    if (berth_job_demand(job, &pod_sets, arena, &demand, &ignored) || !berth_fits(job_home(job), &demand)) return false;
    berth_trial_hold(job_home(job), &demand);
    return berth_place_job(job, &pod_sets, NULL, arena, placed);
}

bool block_trial_take(berth_job *job, berth_time until, berth_arena *arena, berth_assignment_list *placed) {
    berth_state *state = job->state;
    if (!job_home(job) || job_home(job)->inactive || job_home(job)->held) return false;
    for (uint32_t i = 0; i < state->nodes.pools.count; i++) {
        const berth_pool_spec *pool = state->nodes.pools.items[i];
        if (!block_takes_jobs(berth_find_block(state, pool->block))) continue;
        const size_t mark = berth_trial_mark(state);
        if (take(job, pool->flavor, arena, placed) && stays_in_blocks(state, placed, until)) return true;
        berth_trial_undo(state, mark);
    }
    return false;
}

/* What pools and blocks mean for the choice of a flavor, and how to say so. */
#include "base/strings.h"
#include "model/core/state.h"

#include <inttypes.h>

const char *time_text(berth_arena *arena, berth_time time) {
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(time / 1000);
    g_autofree char *text = moment ? g_date_time_format(moment, "%FT%TZ") : NULL;
    return berth_format(arena, "%s", text ? text : "never");
}

bool berth_pool_may_launch(const berth_state *state, const berth_pool_spec *pool, berth_error *why) {
    const berth_pool_status *status = berth_find_pool_status(state, pool->name);
    const berth_block *block = berth_find_block(state, pool->block);
    berth_error ignored;
    if (!why) why = &ignored;
    if (pool->block && (!block || (block->problem && !block->state)))
        return !berth_fail(why, "nothing is known yet of block %s%s%s", pool->block, block ? ": " : "",
                           block ? block->problem : "");
    if (block && block->phase == BERTH_BLOCK_PHASE_UPCOMING) {
        berth_fail(why, "block %s starts at %s", block->id, time_text(state->scratch, block->start));
        berth_arena_clear(state->scratch);
        return false;
    }
    if (block && !block_takes_jobs(block))
        return !berth_fail(why, "block %s is %s", block->id,
                           block->phase == BERTH_BLOCK_PHASE_DRAINING ? "ending"
                           : !g_strcmp0(block->state, "active")       ? "over"
                           : block->state                             ? block->state
                                                                      : "not usable");
    if (status && status->paused_until)
        return !berth_fail(why, "pool %s is paused: %s", pool->name,
                           status->pause_cause ? status->pause_cause : "no cause was given");
    return true;
}

bool berth_flavor_is_prepaid(const berth_state *state, const char *flavor) {
    for (uint32_t i = 0; i < state->nodes.pools.count; i++) {
        const berth_pool_spec *pool = state->nodes.pools.items[i];
        if (g_str_equal(pool->flavor, flavor) && block_takes_jobs(berth_find_block(state, pool->block))) return true;
    }
    return false;
}

bool berth_flavor_is_bought(const berth_state *state, const char *flavor) {
    uint32_t bought = 0;
    for (uint32_t i = 0; i < state->nodes.pools.count; i++) {
        const berth_pool_spec *pool = state->nodes.pools.items[i];
        if (!pool->block && g_str_equal(pool->flavor, flavor)) bought += berth_pool_nodes(state, pool->name)->count;
    }
    return bought && bought == berth_flavor_nodes(state, flavor)->count;
}

bool pool_awaits_renewal(const berth_state *state, const berth_pool_spec *pool, const berth_job_spec *spec) {
    const berth_pool_status *status = berth_find_pool_status(state, pool->name);
    if (!state->nodes.with_terms.count || !status) return false;
    const berth_nodes *nodes = berth_pool_nodes(state, pool->name);
    const int64_t needed = pool_machines_for(status, spec);
    int64_t usable = 0;
    for (uint32_t i = 0; i < nodes->count; i++) usable += nodes->items[i]->spec->state == BERTH_NODE_STATE_READY;
    return usable < needed && needed <= nodes->count;
}

static const char *obstacle_of(const berth_job *job, const berth_pool_spec *pool, berth_arena *arena) {
    const berth_job_spec *spec = berth_job_wants(job);
    const berth_pool_status *status = berth_find_pool_status(job->state, pool->name);
    const berth_nodes *nodes = berth_pool_nodes(job->state, pool->name);
    berth_error why;
    if (!status || !status->capacity.count)
        return berth_format(arena, "the size of the nodes of pool %s is not known yet%s%s", pool->name,
                            status && status->problem ? ": " : "", status && status->problem ? status->problem : "");
    if (!pool->block && job->state->nodes.unheard)
        return berth_format(arena, "nothing is bought until its provider has been asked about block %s",
                            job->state->nodes.unheard);
    if (!berth_pool_may_launch(job->state, pool, &why)) return berth_format(arena, "%s", why.message);
    if (pool_is_short_for(status, spec))
        return berth_format(arena, "pool %s is paused for jobs of %" PRId64 " machines or more: %s", pool->name,
                            status->short_of, status->short_cause);
    if (pool_awaits_renewal(job->state, pool, spec))
        return berth_format(arena, "pool %s has changed, and its old machines must finish their jobs and go first",
                            pool->name);
    for (uint32_t i = 0; i < nodes->count; i++)
        if (node_outlasts(nodes->items[i], spec)) return NULL;
    if (!nodes->count) return NULL;
    const char *drain = time_text(arena, nodes->items[0]->block->drain);
    if (!spec->time_limit && !spec->checkpoints)
        return berth_format(arena,
                            "it does not last long enough: block %s is drained at %s, and the job has no time limit "
                            "and does not checkpoint",
                            pool->block, drain);
    return berth_format(arena, "it does not last long enough: block %s is drained at %s, before the job could end",
                        pool->block, drain);
}

const char *berth_pool_obstacle(const berth_job *job, const char *flavor, berth_arena *arena) {
    const berth_pool_spec_list *pools = &job->state->nodes.pools;
    const char *first = NULL;
    for (uint32_t i = 0; i < pools->count; i++) {
        if (!g_str_equal(pools->items[i]->flavor, flavor)) continue;
        const char *obstacle = obstacle_of(job, pool_owner(job->state, pools->items[i]), arena);
        if (!obstacle) return NULL;
        if (!first) first = obstacle;
    }
    return first;
}

/* Whether the queue lists the flavor, and it could hold every pod set at the time that the state foresees. */
static bool could_run(const berth_job *job, const berth_flavor *flavor, berth_arena *arena) {
    const berth_queue *queue = job_home(job);
    const berth_pod_set_list *sets = &berth_job_wants(job)->pod_sets;
    berth_assignment_list pod_sets = {0};
    bool is_listed = false;
    for (uint32_t i = 0; i < sets->count; i++) {
        berth_assignment *given = BERTH_ADD(arena, pod_sets);
        given->count = berth_live_count(sets->items[i]);
        if (!berth_flavor_suits(job, flavor, sets->items[i], NULL)) return false;
        for (uint32_t k = 0; k < sets->items[i]->requests.count; k++) {
            const char *resource = sets->items[i]->requests.items[k].name;
            berth_slot slot = berth_find_slot(job->state, flavor->name, resource);
            if (slot == BERTH_NO_SLOT || !queue->cells[slot].listed) continue;
            if (pods_request(sets->items[i], given->count, resource) > berth_top(queue, slot)) return false;
            BERTH_PUSH(arena, given->flavors, (berth_label){resource, flavor->name});
            is_listed = true;
        }
    }
    return is_listed && berth_could_place(job, &pod_sets, arena);
}

static bool has_block(const berth_state *state, const char *flavor) {
    for (uint32_t i = 0; i < state->nodes.pools.count; i++)
        if (state->nodes.pools.items[i]->block && g_str_equal(state->nodes.pools.items[i]->flavor, flavor)) return true;
    return false;
}

bool job_has_way_round(const berth_job *job, const berth_strings *avoids, berth_arena *arena) {
    if (!job_home(job)) return false;
    const berth_resource_group_list *groups = &job_home(job)->spec->groups;
    for (uint32_t i = 0; i < groups->count; i++) {
        bool is_needed = false, is_found = false;
        for (uint32_t k = 0; k < groups->items[i]->flavors.count; k++) {
            const char *name = groups->items[i]->flavors.items[k]->flavor;
            const berth_flavor *flavor = berth_find_flavor(job->state, name);
            if (strings_have(avoids, name))
                is_needed = true;
            else if (!is_found && flavor && !has_block(job->state, name))
                is_found = could_run(job, flavor, arena);
        }
        if (is_needed && !is_found) return false;
    }
    return true;
}

const berth_block *berth_awaited_block(const berth_job *job, berth_arena *arena) {
    berth_state *state = job->state;
    berth_time now = state->now, until = berth_add(job->queued, job->shape->lane->spec->block_wait);
    const berth_block *awaited = NULL;
    for (uint32_t i = 0;
         job->shape->lane->spec->block_wait && now < until && job_home(job) && i < state->nodes.pools.count; i++) {
        const berth_block *block = berth_find_block(state, state->nodes.pools.items[i]->block);
        const berth_flavor *flavor = berth_find_flavor(state, state->nodes.pools.items[i]->flavor);
        bool is_coming = block && block->phase == BERTH_BLOCK_PHASE_UPCOMING && block->start <= until;
        if (!flavor || !(is_coming || block_takes_jobs(block)) || (awaited && awaited->start <= block->start)) continue;
        state_foresee(state, is_coming ? MAX(now, block->start) : now, is_coming);
        if (could_run(job, flavor, arena)) awaited = block;
        state_foresee(state, now, false);
    }
    return awaited;
}

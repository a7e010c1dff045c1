/* What pools and Capacity Blocks have to do with a job's wait. */
#include "model/query/explain_reservations.h"

static berth_pool_spec_list pools_of(const subject *self, const char *flavor) {
    const berth_pool_spec_list *all = &self->state->nodes.pools;
    berth_pool_spec_list own = {0};
    for (uint32_t i = 0; i < all->count; i++)
        if (!g_strcmp0(all->items[i]->flavor, flavor))
            BERTH_PUSH(self->arena, own, (berth_pool_spec *)pool_owner(self->state, all->items[i]));
    return own;
}

/* Whether the pool's block is over, or will be drained before the job could end even at its earliest start there. */
static bool ends_too_soon(const subject *self, const berth_pool_spec *pool) {
    const berth_block *block = berth_find_block(self->state, pool->block);
    const berth_nodes *nodes = berth_pool_nodes(self->state, pool->name);
    if (!block || !block->end) return false;
    if (block->phase == BERTH_BLOCK_PHASE_UNUSABLE) return block->drain <= self->now;
    bool lasts = false;
    state_foresee(self->state, block_takes_jobs(block) ? self->now : MAX(self->now, block->start), false);
    for (uint32_t i = 0; i < nodes->count && !lasts; i++)
        lasts = node_outlasts(nodes->items[i], berth_job_wants(self->job));
    state_foresee(self->state, self->now, false);
    return !lasts;
}

static bool has_shape(const subject *self, const berth_pool_spec *pool) {
    const berth_pool_status *status = berth_find_pool_status(self->state, pool->name);
    return status && status->capacity.count;
}

static bool awaits_block_view(const subject *self, const berth_pool_spec *pool) {
    const berth_block *block = berth_find_block(self->state, pool->block);
    return pool->block ? !block || !block->state : self->state->nodes.unheard != NULL;
}

static const char *short_block_remedy(const subject *self, const berth_pool_spec *pool, const berth_block *block) {
    enum { SECOND = 1000 };
    berth_time left = berth_add(block->drain - MAX(self->now, block->start), -pool->boot_timeout) / SECOND * SECOND;
    if (left <= 0) return "extend the block, or use another flavor";
    return berth_format(self->arena,
                        "give it a time limit under %s; or submit it with --checkpoints if it saves its work; or "
                        "extend the block",
                        berth_duration_text(self->arena, left));
}

/* Sets the limit and the remedy, and returns whether the obstacle outlasts any waiting. */
static bool advise(const subject *self, const berth_pool_spec *pool, berth_verdict *verdict) {
    const berth_block *block = berth_find_block(self->state, pool->block);
    const berth_pool_status *status = berth_find_pool_status(self->state, pool->name);
    verdict->limit = "block";
    if (!has_shape(self, pool)) {
        verdict->limit = "pool";
        verdict->remedy =
            "wait for the provider to describe its instance types; `berth fleet status` shows any problem";
    } else if (awaits_block_view(self, pool)) {
        verdict->remedy = "wait for the provider to describe the block; `berth blocks` shows any problem";
    } else if (block && block->phase == BERTH_BLOCK_PHASE_UNUSABLE) {
        verdict->remedy = "give the pool another block, or use another flavor";
        return true;
    } else if (pool_is_short_for(status, berth_job_wants(self->job)) &&
               berth_pool_may_launch(self->state, pool, NULL)) {
        verdict->limit = "pool";
        verdict->remedy =
            berth_format(self->arena, "wait for the pause to end at %s", time_text(self->arena, status->short_until));
    } else if (pool_awaits_renewal(self->state, pool, berth_job_wants(self->job)) &&
               berth_pool_may_launch(self->state, pool, NULL)) {
        verdict->limit = "pool";
        verdict->remedy = "wait for the jobs on those machines to end; `berth nodes` shows them as drained";
    } else if (block && ends_too_soon(self, pool)) {
        if (block->phase == BERTH_BLOCK_PHASE_UPCOMING)
            verdict->detail = berth_format(self->arena, "%s, and does not last long enough: it is drained at %s",
                                           verdict->detail, time_text(self->arena, block->drain));
        verdict->remedy = short_block_remedy(self, pool, block);
        return true;
    } else if (block && !block_takes_jobs(block)) {
        verdict->remedy = "wait for the block to start";
    } else {
        verdict->limit = "pool";
        verdict->remedy =
            berth_format(self->arena, "wait for the pause to end at %s", time_text(self->arena, status->paused_until));
    }
    return false;
}

bool explain_pools(const candidate *tried, berth_verdict *verdict, bool *lasting) {
    const subject *self = tried->about;
    const char *obstacle = berth_pool_obstacle(self->job, tried->flavor, self->arena);
    if (!obstacle) return false;
    verdict->detail = obstacle;
    *lasting = advise(self, pools_of(self, tried->flavor).items[0], verdict);
    return true;
}

bool explain_awaited_block(const candidate *tried, berth_verdict *verdict) {
    const subject *self = tried->about;
    if (!self->awaited || !berth_flavor_is_bought(self->state, tried->flavor)) return false;
    verdict->limit = "block";
    verdict->detail =
        berth_format(self->arena, "nothing is bought while the job waits for block %s", self->awaited->id);
    verdict->remedy = "wait for the block; or submit the job without --wait-for-block";
    return true;
}

static bool flavor_ends_too_soon(const subject *self, const char *flavor) {
    const berth_pool_spec_list pools = pools_of(self, flavor);
    for (uint32_t i = 0; i < pools.count; i++)
        if (!ends_too_soon(self, pools.items[i])) return false;
    return pools.count;
}

/* Whether the verdict's flavor is one of those that its pod set could choose from in the same resource group. */
static bool is_alternative(const subject *self, const berth_verdict *verdict, const berth_verdict *other) {
    const berth_resource_group_list *groups = &self->queue->spec->groups;
    if (!other->flavor || !g_str_equal(verdict->pod_set, other->pod_set) || g_str_equal(other->limit, "unsuitable"))
        return false;
    for (uint32_t i = 0; i < groups->count; i++) {
        bool has_first = false, has_other = false;
        for (uint32_t k = 0; k < groups->items[i]->flavors.count; k++) {
            has_first |= g_str_equal(groups->items[i]->flavors.items[k]->flavor, verdict->flavor);
            has_other |= g_str_equal(groups->items[i]->flavors.items[k]->flavor, other->flavor);
        }
        if (has_first && has_other) return true;
    }
    return false;
}

bool explain_outlasts_flavors(const subject *self, const berth_verdict_list *verdicts) {
    for (uint32_t i = 0; !self->possible && i < verdicts->count; i++) {
        const berth_verdict *verdict = verdicts->items[i];
        bool all = verdict->flavor && is_alternative(self, verdict, verdict);
        for (uint32_t k = 0; all && k < verdicts->count; k++)
            all = !is_alternative(self, verdict, verdicts->items[k]) ||
                  flavor_ends_too_soon(self, verdicts->items[k]->flavor);
        if (all) return true;
    }
    return false;
}

const char *explain_pool_doubt(const subject *self, const berth_verdict_list *verdicts) {
    const berth_job_spec *spec = berth_job_wants(self->job);
    for (uint32_t i = 0; i < verdicts->count; i++) {
        if (g_str_equal(verdicts->items[i]->limit, "unsuitable")) continue;
        const berth_pool_spec_list pools = pools_of(self, verdicts->items[i]->flavor);
        for (uint32_t k = 0; k < pools.count; k++) {
            const berth_pool_spec *pool = pools.items[k];
            if (!has_shape(self, pool) || awaits_block_view(self, pool))
                return "whether it fits is not known until the providers have described the pools and blocks";
            if (pool_is_short_for(berth_find_pool_status(self->state, pool->name), spec))
                return "the provider lacked the machines for a job of its size; smaller jobs go first until that is "
                       "tried again";
            if (pool_awaits_renewal(self->state, pool, spec))
                return "it waits for the machines of a pool that has changed to be replaced";
        }
    }
    return explain_capacity_doubt(self, verdicts);
}

/* Of the nodes in the forecast, the one whose pool opens last, or else any that needs a machine. */
static const berth_node *slowest_node(const subject *self) {
    const berth_node *slowest = NULL;
    for (uint32_t i = 0; i < self->forecast.pod_sets.count; i++) {
        const berth_place_list *places = &self->forecast.pod_sets.items[i]->places;
        for (uint32_t k = 0; k < places->count; k++) {
            const berth_node *node = berth_find_node(self->state, places->items[k]->node);
            if (node && node_warmth_of(node) != NODE_READY && (!slowest || node_opens(node) > node_opens(slowest)))
                slowest = node;
        }
    }
    return slowest;
}

bool explain_note_pools(const subject *self, berth_strings *notes) {
    const berth_node *node = slowest_node(self);
    const berth_block *block = self->awaited ? self->awaited : node ? node->block : NULL;
    bool is_upcoming = block && block->phase == BERTH_BLOCK_PHASE_UPCOMING;
    bool is_late = is_upcoming && block->start <= self->now;
    if (is_upcoming)
        BERTH_PUSH(self->arena, *notes,
                   berth_format(self->arena, "it waits for the start of block %s%s", block->id,
                                is_late ? ", which is late" : ""));
    else if (node && node_opens(node))
        BERTH_PUSH(self->arena, *notes,
                   berth_format(self->arena, "it waits for the pause of pool %s to end", node->pool->name));
    if (self->awaited)
        BERTH_PUSH(
            self->arena, *notes,
            berth_format(self->arena, "if no block has taken it by %s, machines may be bought for it",
                         time_text(self->arena, berth_add(self->job->queued, berth_job_wants(self->job)->block_wait))));
    else if (node)
        BERTH_PUSH(self->arena, *notes, "once it is admitted, its machines must be launched and boot");
    explain_note_reservations(self, notes);
    return is_late;
}

static const char *machine_text(const berth_node *node, berth_arena *arena) {
    const berth_instance *instance = node->instance;
    if (!instance) return berth_format(arena, "pool %s has yet to launch its machine", node->pool->name);
    if (instance->phase == BERTH_INSTANCE_PHASE_TERMINATING)
        return "its last machine is terminating, and another will be launched";
    return berth_format(arena, "%s is %s, and is given up at %s unless it is ready",
                        instance->id ? instance->id : "its machine", codec_words_instance_phase[instance->phase],
                        time_text(arena, berth_add(instance->launched, node->pool->boot_timeout)));
}

void explain_machines(const berth_job *job, berth_arena *arena, berth_strings *notes) {
    enum { NODES_NAMED = 8 };
    g_autoptr(GHashTable) awaited = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < job->grant->place_count; i++) {
        berth_node *node = job->grant->places[i].node;
        if (node_warmth_of(node) != NODE_READY && g_hash_table_add(awaited, node) &&
            g_hash_table_size(awaited) <= NODES_NAMED)
            BERTH_PUSH(arena, *notes, berth_format(arena, "node %s: %s", node->name, machine_text(node, arena)));
    }
    if (g_hash_table_size(awaited) > NODES_NAMED)
        BERTH_PUSH(arena, *notes,
                   berth_format(arena, "and %u more nodes are not ready", g_hash_table_size(awaited) - NODES_NAMED));
}

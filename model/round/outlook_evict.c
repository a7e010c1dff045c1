/* The bound on evictions: a need cannot be met by them unless its queue has a right against some borrower or over its
 * own jobs, and it would fit with all of those jobs gone. The preemptor may still find that fairness stops it sooner.
 * docs/operators/admission.md and docs/operators/nodes.md have the rights. */
#include "model/round/outlook.h"

/* The jobs that could go, taken in until they are enough. */
typedef struct {
    probe *tried;
    heed what;
    bool on_nodes, in_parts;
    berth_amount *own; /* what its own queue's jobs could give, for each portion of the demand */
    bool has_own;
    berth_queues *exposed; /* the other queues that could lose jobs */
    bool one_will_do;
    bool is_narrow, any_narrow; /* the lead of the branch at hand is within the margin; that of any exposed queue is */
    int level;
    berth_amount *lacking;
    room_count room;
    bool has_room;
    uint8_t *is_exposed, *seen; /* by a queue's number, and a bit for each node */
} clearance;

bool slot_counts(const berth_queue *queue, berth_slot slot) {
    return !queue->spec->elastic || !queue->spec->guaranteed.count || !queue->tree->on_nodes ||
           berth_amount_of(&queue->spec->guaranteed, berth_slot_resource(queue->state, slot));
}

bool queue_may_evict(const berth_queue *queue) {
    return queue->spec->preempt != BERTH_PREEMPTION_NEVER ||
           (queue->spec->reclaim != BERTH_PREEMPTION_NEVER && queue->parent);
}

static bool by_share(const berth_state *state) { return state->policy.order == BERTH_ORDER_FAIR_SHARING; }

static int highest_first(const void *a, const void *b) {
    return berth_share_compare(((const borrower *)b)->share, ((const borrower *)a)->share);
}

static const borrowers *borrowers_of(outlook *at, const berth_queue *cohort) {
    queue_notes *notes = notes_of(at, cohort);
    if (notes->has_borrowers) return &notes->borrowers;
    notes->has_borrowers = true;
    for (uint32_t i = 0; i < cohort->children.count; i++) {
        berth_queue *child = cohort->children.items[i];
        if (child->is_cohort) borrowers_of(at, child);
        if (!child->inactive && berth_is_borrower(child))
            BERTH_PUSH(at->arena, notes->borrowers,
                       (borrower){child, by_share(at->state) ? berth_queue_share(child) : (berth_share){0}});
    }
    if (by_share(at->state) && notes->borrowers.count)
        qsort(notes->borrowers.items, notes->borrowers.count, sizeof(borrower), highest_first);
    return &notes->borrowers;
}

void note_borrowers(outlook *at, const berth_queue *root) { borrowers_of(at, root); }

static int64_t lowest_priority(outlook *at, const berth_queue *queue) {
    queue_notes *notes = notes_of(at, queue);
    if (notes->has_lowest) return notes->lowest;
    notes->has_lowest = true;
    notes->lowest = INT64_MAX;
    for (uint32_t i = 0; i < queue->running.count; i++)
        notes->lowest = MIN(notes->lowest, queue->running.items[i]->priority);
    return notes->lowest;
}

/* As berth_may_evict, but a branch's first job stands for the others only in its rank. */
static bool policy_allows(const probe *tried, const berth_job *admitted) {
    const berth_job *waiting = tried->need->job;
    if (admitted->status != BERTH_JOB_STATE_STOPPING &&
        (job_is_protected(admitted) || (tried->need->exact && waiting->rare->rebounds >= MOST_REBOUNDS)))
        return false;
    switch (admitted->queue == tried->queue ? tried->queue->spec->preempt : tried->queue->spec->reclaim) {
    case BERTH_PREEMPTION_NEVER: return false;
    case BERTH_PREEMPTION_ANY: return true;
    case BERTH_PREEMPTION_LOWER_PRIORITY: return admitted->priority < waiting->priority;
    default:
        /* Under a hook's order, a job further back may have been queued earlier. */
        return admitted->priority < waiting->priority ||
               (admitted->priority == waiting->priority &&
                (admitted->queued > waiting->queued || (!tried->need->exact && hooks_exist(waiting->state))));
    }
}

static bool may_go(const clearance *self, const berth_job *job) {
    const probe *tried = self->tried;
    if (job->removed || !policy_allows(tried, job)) return false;
    if (self->any_narrow && notes_of(tried->at, job->queue)->narrow_for == tried->at->clearances &&
        job->status != BERTH_JOB_STATE_STOPPING && berth_has_overtaken(job, tried->queue))
        return false;
    const passer who = probe_passer(tried, self->level);
    return self->what == HEED_ROOM || job->status == BERTH_JOB_STATE_STOPPING || !bookings_await(job, &who);
}

static void sum_own(clearance *self) {
    const probe *tried = self->tried;
    const berth_queue *queue = tried->queue;
    const berth_preemption policy = queue->spec->preempt;
    if (policy == BERTH_PREEMPTION_NEVER) return;
    const int64_t lowest = lowest_priority(tried->at, queue), priority = tried->need->job->priority;
    if (policy != BERTH_PREEMPTION_ANY &&
        (lowest > priority || (lowest == priority && policy == BERTH_PREEMPTION_LOWER_PRIORITY)))
        return;
    self->own = berth_alloc(tried->at->arena, tried->demand.count * sizeof *self->own);
    for (uint32_t i = 0; i < queue->running.count; i++) {
        const berth_job *job = queue->running.items[i];
        if (!may_go(self, job)) continue;
        self->has_own = true;
        for (uint32_t k = 0; k < tried->demand.count; k++)
            self->own[k] = berth_add(self->own[k], berth_demand_of(&job->grant->charges, tried->demand.items[k].slot));
    }
}

static berth_amount own_part(const clearance *self, uint32_t index) { return self->has_own ? self->own[index] : 0; }

/* Whether the queue, or a cohort on its way up to `side`, could hold the demand within its quota. */
static bool could_own(const clearance *self, const berth_queue *side) {
    const probe *tried = self->tried;
    for (const berth_queue *owner = tried->queue;; owner = owner->parent) {
        bool owns = true;
        for (uint32_t i = 0; owns && i < tried->demand.count; i++) {
            const berth_slot slot = tried->demand.items[i].slot;
            berth_amount rest = tried->demand.items[i].amount - (owner == tried->queue ? own_part(self, i) : 0);
            for (const berth_queue *below = tried->queue; below != owner; below = below->parent)
                rest -= MIN(rest, berth_spare(below, slot));
            owns = berth_add(berth_usage(owner, slot), rest) <= berth_quota(owner, slot) ||
                   (self->on_nodes && !slot_counts(owner, slot));
        }
        if (owns || owner == side) return owns;
    }
}

/* Whether this resource alone keeps a pod off the nodes. */
static bool lacks_on_nodes(probe *tried, uint32_t index) {
    const berth_resource resource = berth_find_resource(tried->at->state, tried->way->given.flavors.items[index].name);
    probe_pod(tried);
    probe alone = *tried; /* its lists still point into the other */
    for (uint32_t i = 0; i < tried->pod.needs.count; i++) {
        if (tried->pod.needs.items[i].resource != resource || resource == BERTH_NO_RESOURCE) continue;
        alone.pod.needs.items = &tried->pod.needs.items[i];
        alone.pod.needs.count = 1;
        if (!tried->at->state->nodes.resources.items[resource].is_gpu) alone.pod.gpu = 0;
        return !probe_has_nodes(&alone);
    }
    return false;
}

/* Under fair sharing, whether the queue might borrow nothing that is contested. */
static bool might_be_entitled(const clearance *self) {
    probe *tried = self->tried;
    for (uint32_t i = 0; i < tried->demand.count; i++) {
        const berth_portion need = tried->demand.items[i];
        if (berth_add(berth_usage(tried->queue, need.slot), need.amount) <= berth_quota(tried->queue, need.slot) ||
            (self->on_nodes && !slot_counts(tried->queue, need.slot)))
            continue;
        if (need.amount > berth_available(tried->queue, need.slot)) return false;
        if (self->on_nodes && tried->way && lacks_on_nodes(tried, i)) return false;
    }
    return true;
}

/* On quota alone, the share is taken again after each of the queue's own jobs has gone. */
static berth_share share_with_need(const clearance *self, const berth_queue *side) {
    const probe *tried = self->tried;
    for (uint32_t i = 0; i < tried->demand.count; i++)
        quota_charge(tried->queue, tried->demand.items[i].slot,
                     tried->demand.items[i].amount - (self->on_nodes ? 0 : own_part(self, i)));
    const berth_share share = berth_queue_share(side);
    for (uint32_t i = 0; i < tried->demand.count; i++)
        quota_charge(tried->queue, tried->demand.items[i].slot,
                     (self->on_nodes ? 0 : own_part(self, i)) - tried->demand.items[i].amount);
    return share;
}

/* Only for one job on quota alone is it known which slots are contested. */
static bool is_over(const clearance *self, const berth_queue *queue) {
    const probe *tried = self->tried;
    if (self->in_parts || (queue->is_cohort && by_share(queue->state))) return berth_is_borrower(queue);
    for (uint32_t i = 0; i < tried->demand.count; i++) {
        const berth_portion need = tried->demand.items[i];
        if (berth_usage(queue, need.slot) <= berth_quota(queue, need.slot)) continue;
        if (self->on_nodes ? slot_counts(queue, need.slot)
                           : !tried->need->exact || need.amount > berth_available(tried->queue, need.slot))
            return true;
    }
    return false;
}

static void expose(clearance *self, const berth_queue *branch);

static bool borrows_several(const berth_queue *queue) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < queue->tree->slots.count; i++)
        count += berth_usage(queue, queue->tree->slots.items[i]) > berth_quota(queue, queue->tree->slots.items[i]);
    return count > 1;
}

/* Those children but `own` whose share is above `mine`, which may be NULL. An equal one loses a job only if that leaves
 * its share as it is. */
static void expose_children(clearance *self, const berth_queue *cohort, const berth_queue *own,
                            const berth_share *mine) {
    const borrowers *noted = borrowers_of(self->tried->at, cohort);
    for (uint32_t i = 0; i < noted->count; i++) {
        const berth_queue *child = noted->items[i].queue;
        const int order = mine ? berth_share_compare(noted->items[i].share, *mine) : 1;
        if (order < 0 || (self->one_will_do && self->exposed->count)) break;
        if (mine)
            self->is_narrow =
                self->on_nodes && berth_share_compare(noted->items[i].share, berth_share_with_margin(*mine)) < 0;
        if (child != own && (order || borrows_several(child))) expose(self, child);
    }
}

/* Whether all the jobs that the queue runs have overtaken the line. */
static bool all_overtook(outlook *at, const berth_queue *queue, const berth_queue *line) {
    queue_notes *notes = notes_of(at, queue);
    for (uint32_t i = 0; !notes->has_eldest && i < queue->running.count; i++)
        if (!notes->eldest || queue->running.items[i]->admitted < notes->eldest->admitted)
            notes->eldest = queue->running.items[i];
    notes->has_eldest = true;
    return !notes->eldest || berth_has_overtaken(notes->eldest, line);
}

static void expose(clearance *self, const berth_queue *branch) {
    if (!is_over(self, branch)) return;
    outlook *at = self->tried->at;
    if (branch->is_cohort) {
        expose_children(self, branch, NULL, NULL);
    } else if (!self->is_narrow || !all_overtook(at, branch, self->tried->queue)) {
        BERTH_PUSH(at->arena, *self->exposed, (berth_queue *)branch);
        if (self->is_narrow) notes_of(at, branch)->narrow_for = at->clearances;
        self->any_narrow |= self->is_narrow;
    }
}

static void find_exposed(clearance *self) {
    const probe *tried = self->tried;
    outlook *at = tried->at;
    (self->exposed = &at->exposed)->count = 0;
    at->clearances++;
    if (tried->queue->spec->reclaim == BERTH_PREEMPTION_NEVER) return;
    for (const berth_queue *side = tried->queue; side->parent; side = side->parent) {
        if (!borrowers_of(at, side->parent)->count) continue;
        self->is_narrow = false;
        if (by_share(at->state) && !might_be_entitled(self)) {
            const berth_share mine = share_with_need(self, side);
            expose_children(self, side->parent, side, &mine);
        } else if (by_share(at->state) || tried->queue->spec->preempt_while_borrowing || could_own(self, side)) {
            expose_children(self, side->parent, side, NULL);
        }
    }
}

static bool is_in_reach(const clearance *self, const berth_job *job) {
    return job->status == BERTH_JOB_STATE_STOPPING ? !job->removed
                                                   : self->is_exposed[job->queue->number] && may_go(self, job);
}

static void clear_node(clearance *self, const berth_node *node) {
    probe *tried = self->tried;
    if (!node->spec || self->seen[node->index / 8] >> node->index % 8 & 1) return;
    self->seen[node->index / 8] |= 1 << node->index % 8;
    if (!berth_node_room(node, &tried->pod, true) || !berth_node_suits(node, &tried->pod)) return;
    berth_node sketch = probe_sketch(tried, node);
    const int64_t before = berth_node_room(&sketch, &tried->pod, false);
    for (uint32_t i = 0; i < node->jobs.count; i++) {
        const spots *taken = &node->jobs.items[i]->grant->taken;
        if (!is_in_reach(self, node->jobs.items[i])) continue;
        for (uint32_t k = 0; k < taken->count; k++)
            if (taken->items[k].node == node) sketch_charge(&sketch, &taken->items[k], -1);
    }
    self->has_room = room_count_add(&self->room, node, berth_node_room(&sketch, &tried->pod, false) - before);
}

static bool has_quota(const clearance *self) {
    for (uint32_t i = 0; i < self->tried->demand.count; i++)
        if (self->lacking[i] > 0) return false;
    return true;
}

/* Returns whether the queue had a job that may go. */
static bool take_quota(clearance *self, const berth_queue *queue) {
    const berth_demand *demand = &self->tried->demand;
    bool any = false;
    for (uint32_t i = 0; i < queue->running.count && !(any && has_quota(self)); i++) {
        const berth_job *job = queue->running.items[i];
        if (!may_go(self, job)) continue;
        any = true;
        for (uint32_t k = 0; k < demand->count; k++)
            self->lacking[k] -= MIN(self->lacking[k], berth_demand_of(&job->grant->charges, demand->items[k].slot));
    }
    return any;
}

static bool could_clear_quota(clearance *self) {
    const probe *tried = self->tried;
    self->lacking = berth_alloc(tried->at->arena, tried->demand.count * sizeof *self->lacking);
    for (uint32_t i = 0; i < tried->demand.count; i++) {
        const berth_portion need = tried->demand.items[i];
        self->lacking[i] = MAX(0, need.amount - berth_add(berth_available(tried->queue, need.slot), own_part(self, i)));
    }
    bool any = self->has_own;
    for (uint32_t i = 0; i < self->exposed->count && !(any && has_quota(self)); i++)
        any |= take_quota(self, self->exposed->items[i]);
    return any && has_quota(self);
}

static bool could_clear_nodes(clearance *self) {
    outlook *at = self->tried->at;
    if ((self->has_room = room_count_free(&self->room))) return true;
    if (self->has_own) BERTH_PUSH(at->arena, *self->exposed, self->tried->queue);
    g_autofree uint8_t *marks = g_malloc0(at->state->queue_count + at->state->nodes.all.count / 8 + 1);
    self->is_exposed = marks;
    self->seen = marks + at->state->queue_count;
    for (uint32_t i = 0; i < self->exposed->count; i++) self->is_exposed[self->exposed->items[i]->number] = true;
    for (uint32_t i = 0; i < self->exposed->count; i++) {
        const berth_jobs *running = &self->exposed->items[i]->running;
        for (uint32_t k = 0; k < running->count && !self->has_room; k++) {
            const grant *held = running->items[k]->grant;
            if (!may_go(self, running->items[k])) continue;
            for (uint32_t n = 0; n < held->place_count && !self->has_room; n++) clear_node(self, held->places[n].node);
        }
    }
    return self->has_room;
}

static int level_after_own(const clearance *self) {
    const probe *tried = self->tried;
    int level = 0;
    for (uint32_t i = 0; i < tried->demand.count; i++) {
        const berth_portion need = tried->demand.items[i];
        const int reach = berth_level(tried->queue, need.slot, need.amount - own_part(self, i), NULL);
        level = MAX(level, reach);
    }
    return level;
}

static bool is_capped(const clearance *self) {
    const probe *tried = self->tried;
    const passer who = probe_passer(tried, 0);
    for (uint32_t i = 0; tried->queue->booked.job && i < tried->demand.count; i++) {
        berth_portion usage = tried->demand.items[i];
        if (usage.amount <= own_part(self, i)) continue;
        usage.amount = berth_add(berth_usage(tried->queue, usage.slot), usage.amount - own_part(self, i));
        if (keeps_cap(rival_keeps(tried->at, tried->queue), &who, usage)) return true;
    }
    return false;
}

/* Leaves the bookings' quota held. */
static bool is_held_back(const clearance *self) {
    probe *tried = self->tried;
    if (self->what == HEED_ROOM || !tried->at->bookings.count) return false;
    if (is_capped(self)) return true;
    const int level = level_after_own(self);
    const berth_demand before = demand_available(tried->queue, &tried->demand, tried->at->arena);
    return probe_heed_bookings(tried, MAX(self->level, level)) &&
           keeps_deepen_lack(tried->queue, &tried->demand, &before);
}

static bool could_clear(clearance *self) {
    probe *tried = self->tried;
    const size_t mark = berth_trial_mark(tried->at->state);
    const bool cleared = !is_held_back(self) && could_clear_quota(self) && could_clear_nodes(self);
    berth_trial_undo(tried->at->state, mark);
    room_count_clear(&self->room);
    return cleared;
}

static bool is_within_top(const probe *tried) {
    for (uint32_t i = 0; i < tried->demand.count; i++)
        if (tried->demand.items[i].amount > berth_top(tried->queue, tried->demand.items[i].slot)) return false;
    return true;
}

/* A job that fits is proposed as it is, whatever then holds it back. In a branch there may be a larger one. */
static bool might_evict(probe *tried, void *context) {
    clearance self = {.tried = tried, .what = *(const heed *)context, .room.tried = tried};
    const berth_job *obstacle = NULL;
    self.in_parts = ways_of(tried->need->job)->parts.count > 1;
    if (self.in_parts && probe_obstacle(tried, HEED_ROOM, &obstacle) == BERTH_CAUSE_OTHER) return true;
    if (!is_within_top(tried)) return false;
    self.on_nodes = tried->queue->tree->on_nodes && nodes_of_flavor(tried->at->state, tried->way->flavor);
    self.level = eviction_level(tried->queue, probe_level(tried));
    sum_own(&self);
    find_exposed(&self);
    if (!self.has_own && !self.exposed->count) return false;
    if (tried->need->exact && probe_obstacle(tried, HEED_ROOM, &obstacle) == BERTH_CAUSE_OTHER) return false;
    return could_clear(&self) && !(self.what == HEED_RIVALS && queue_heeds_rivals(tried->queue, self.on_nodes) &&
                                   rival_of_evictor(tried->at, tried->need->job, &tried->demand));
}

bool demand_might_evict(outlook *at, const berth_queue *queue, const berth_demand *demand) {
    if (queue->spec->preempt != BERTH_PREEMPTION_NEVER) return true;
    probe tried = {.at = at, .queue = (berth_queue *)queue, .demand = *demand};
    clearance self = {.tried = &tried, .on_nodes = queue->tree->on_nodes, .in_parts = true, .one_will_do = true};
    find_exposed(&self);
    return self.exposed->count;
}

bool need_might_evict(outlook *at, const least_need *need, heed what, const lane_way **chosen) {
    return queue_may_evict(need->lane->queue) && need_passes(at, need, might_evict, &what, chosen);
}

/* Lets one round decide the cycles that would follow it, for as long as they are plain: every queue's next job is like
 * the one before it, and fits without borrowing. Nothing is then evicted, booked or taken back, so the assigner's
 * answer is known and only the order is left to decide.
 *
 * Trees that can want the same room form a group, which takes a cycle whole or not at all. No group depends on another,
 * so the result is the same however a round is divided among replicas. */
#include "model/round/cycles.h"

typedef struct {
    uint32_t lacking; /* queues with a line whose heads have not been admitted on general proposals */
    bool ended;
    bool packed; /* a further cycle has given out places */
} group;

/* A queue's way down its line. */
typedef struct {
    group *group;
    berth_bid bid;           /* of the job that it has reached, which is NULL past the end */
    berth_proposal proposal; /* the bid's */
    berth_job *other;        /* the first job of the next twins in line, or NULL */
    bool on_nodes;
    int64_t headroom; /* how many more of its shape the bounds allow */
} cursor;

typedef struct {
    visit_round *round;
    cursor **by_queue;
    BERTH_LIST(cursor *) cursors;
    GHashTable *groups; /* by island */
} sequel;

static void survey(group *self, const tree *each) {
    for (uint32_t i = 0; i < each->leaves.count; i++) {
        self->lacking += each->leaves.items[i]->lanes->len > 0;
        self->ended |= each->leaves.items[i]->booked.job != NULL;
    }
}

/* What a pool offers depends on a job's times, and on what was placed before. */
static group *group_of(sequel *self, tree *of) {
    const berth_state *state = self->round->state;
    group *found = g_hash_table_lookup(self->groups, of->island);
    if (found) return found;
    found = berth_alloc(self->round->arena, sizeof *found);
    g_hash_table_insert(self->groups, of->island, found);
    found->ended = of->on_nodes && state->nodes.pools.count;
    if (!of->on_nodes) survey(found, of);
    for (uint32_t i = 0; of->on_nodes && i < state->trees.count; i++)
        if (state->trees.items[i]->island == of->island) survey(found, state->trees.items[i]);
    return found;
}

static bool any_job(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const least_need *need) { return true; }

static berth_job *next_twins(const berth_job *first) {
    return line_find(job_home(first), (line_span){.after = first}, any_job, NULL);
}

static bool is_new(const berth_job *job) { return !job->twins->parked && !job->turn && !job->claim; }

static void begin(sequel *self, const berth_admission *admission) {
    berth_job *job = berth_find_job(self->round->state, admission->job);
    cursor *at = self->by_queue[job_home(job)->number];
    if (!at || !is_new(job) || job != line_first(job_home(job)) || job_home(job)->leader) return;
    at->group = group_of(self, job_home(job)->tree);
    at->group->lacking--;
    at->proposal = (berth_proposal){.mode = BERTH_MODE_FIT, .pod_sets = admission->pod_sets};
    at->bid = (berth_bid){.job = job, .queue = job_home(job), .proposal = &at->proposal};
    at->other = next_twins(job);
    at->headroom = lane_is_bounded(job->shape->lane) ? bounds_headroom(job) - 1 : INT64_MAX;
    at->on_nodes = berth_needs_places(job->state, &admission->pod_sets);
    BERTH_PUSH(self->round->arena, self->cursors, at);
}

/* Moves on to the next job, if any. Returns false if that needs a turn of its own. */
static bool step(cursor *at, berth_arena *arena) {
    const berth_job *last = at->bid.job;
    berth_job *next = at->bid.job = last->behind ? last->behind : at->other;
    berth_error ignored;
    if (!next) return true;
    job_prefetch(next->behind);
    if (!is_new(next) || next->shape->lane != last->shape->lane) return false;
    if (lane_is_bounded(next->shape->lane) && (next->shape != last->shape || at->headroom-- <= 0)) return false;
    if (next == at->other)
        at->other = next_twins(next);
    else if (at->other && line_goes_before(at->other, next))
        return false;
    at->proposal.job = next->id;
    if ((next->shape != last->shape || !at->bid.demand.count) &&
        berth_job_demand(next, &at->proposal.pod_sets, arena, &at->bid.demand, &ignored))
        return false;
    return !berth_demand_level(at->bid.queue, &at->bid.demand);
}

static bool is_live(const cursor *at) { return at->bid.job && !at->group->ended && !at->group->lacking; }

static bool admit(visit_round *round, const cursor *at) {
    berth_assignment_list placed = at->proposal.pod_sets;
    if (!berth_fits(at->bid.queue, &at->bid.demand) ||
        (at->on_nodes && !berth_place_job(at->bid.job, &at->proposal.pod_sets, NULL, round->arena, &placed)))
        return false;
    berth_trial_hold(at->bid.queue, &at->bid.demand);
    *BERTH_ADD(round->arena, round->decisions.admissions) =
        (berth_admission){.job = at->proposal.job, .pod_sets = placed};
    return true;
}

static void take_back_ended(const sequel *self, uint32_t from) {
    berth_admission_list *all = &self->round->decisions.admissions;
    uint32_t kept = from;
    for (uint32_t i = from; i < all->count; i++) {
        const berth_queue *queue = job_home(berth_find_job(self->round->state, all->items[i]->job));
        if (!self->by_queue[queue->number]->group->ended) all->items[kept++] = all->items[i];
    }
    all->count = kept;
}

/* Returns whether it has admitted anything. */
static bool run_cycle(const sequel *self, visit_order *order) {
    visit_round *round = self->round;
    const uint32_t before = round->decisions.admissions.count;
    bool any_failed = false;
    for (uint32_t i = 0; i < self->cursors.count; i++) {
        cursor *at = self->cursors.items[i];
        if (is_live(at) && !step(at, round->arena)) at->group->ended = true;
    }
    visit_order_begin(order, order->ordering);
    for (uint32_t i = 0; i < self->cursors.count; i++)
        if (is_live(self->cursors.items[i])) visit_order_enter(order, &self->cursors.items[i]->bid);
    visit_order_play(order);
    for (const berth_bid *bid; (bid = visit_order_first(order)); visit_order_advance(order, false)) {
        const cursor *at = self->by_queue[bid->queue->number];
        if (is_live(at) && !admit(round, at)) any_failed = at->group->ended = true;
    }
    if (any_failed) take_back_ended(self, before);
    for (uint32_t i = 0; i < self->cursors.count; i++)
        self->cursors.items[i]->group->packed |= self->cursors.items[i]->on_nodes && is_live(self->cursors.items[i]);
    return round->decisions.admissions.count > before;
}

/* Whether there are places among the first cycle's admissions, and all are in groups that are packed. */
static bool is_packed(const sequel *self, uint32_t first_cycle) {
    const visit_round *round = self->round;
    bool any = false;
    for (uint32_t i = 0; i < first_cycle; i++) {
        const berth_admission *each = round->decisions.admissions.items[i];
        if (!berth_needs_places(round->state, &each->pod_sets)) continue;
        const tree *of = job_home(berth_find_job(round->state, each->job))->tree;
        const group *its = g_hash_table_lookup(self->groups, of->island);
        if (!its || !its->packed) return false;
        any = true;
    }
    return any;
}

static bool any_has_follower(const berth_jobs *heads) {
    for (uint32_t i = 0; i < heads->count; i++)
        if (job_home(heads->items[i])->pending > 1) return true;
    return false;
}

void cycles_continue(visit_round *round, visit_order *order, const berth_jobs *general, int64_t cycles) {
    if (cycles < 2 || !any_has_follower(general) || order->ordering->keeps_turn) return;
    g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
    sequel self = {.round = round,
                   .by_queue = berth_alloc(round->arena, round->state->queue_count * sizeof(cursor *)),
                   .groups = groups};
    for (uint32_t i = 0; i < general->count; i++)
        self.by_queue[job_home(general->items[i])->number] = berth_alloc(round->arena, sizeof(cursor));
    const uint32_t first_cycle = round->decisions.admissions.count;
    for (uint32_t i = 0; i < first_cycle; i++) begin(&self, round->decisions.admissions.items[i]);
    while (--cycles && run_cycle(&self, order)) continue;
    round->decisions.packed = is_packed(&self, first_cycle);
}

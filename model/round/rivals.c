/* A job does not borrow what a waiting job would take back at once, for that would cost a start and a grace
 * period and gain nothing.
 *
 * A rival is a job of another branch that would have the right to evict in the borrower's queue, and that is about
 * to start itself. Rights form no circle, so jobs cannot wait for each other, and once the host is quiet there are no
 * rivals. */
#include "model/round/outlook.h"

typedef struct {
    outlook *at;
    const berth_job *job; /* that would borrow */
    berth_queue *queue;
    const berth_demand *demand; /* held as a trial change throughout */
    const berth_queue *side;    /* its branch of the cohort at hand, */
    berth_share share;          /* and that one's share */
    berth_portion borrowed;     /* the part of the demand at hand */
    const berth_queue *branch;  /* the other's, */
    bool searches;              /* the lines for rivals, or takes it that every queue might have one */
    berth_queue *other;         /* and its queue */
} contest;

static bool by_share(const contest *self) { return self->at->state->policy.order == BERTH_ORDER_FAIR_SHARING; }

static berth_amount unused(const berth_queue *queue, berth_slot slot) {
    return MAX(0, berth_quota(queue, slot) - berth_usage(queue, slot));
}

/* What a branch may borrow while its share stays below that of the borrower's side. */
static berth_amount fair_part(const contest *self) {
    if (!by_share(self)) return 0;
    const berth_slot slot = self->borrowed.slot;
    double pool = 0;
    for (uint32_t i = 0; i < self->queue->tree->slots.count; i++) {
        const berth_slot each = self->queue->tree->slots.items[i];
        if (berth_slot_resource(self->at->state, each) == berth_slot_resource(self->at->state, slot))
            pool += (double)berth_top(self->side->parent, each);
    }
    const double part = self->share.unweighted ? pool : self->share.value / 1000 * self->branch->spec->weight * pool;
    return part >= 1 ? (berth_amount)MIN(part * (1 - 1e-9), 0x1p62) : 0;
}

/* The most of the slot that the other queue could take with a right against the borrower. */
static berth_amount entitlement(const contest *self) {
    const berth_slot slot = self->borrowed.slot;
    if (self->other->inactive || !self->other->lanes->len || self->other->spec->reclaim == BERTH_PREEMPTION_NEVER)
        return 0;
    if (self->other->spec->preempt_while_borrowing && !by_share(self)) return BERTH_UNLIMITED;
    berth_amount most = berth_add(berth_quota(self->branch, slot) - berth_usage(self->branch, slot), fair_part(self));
    for (const berth_queue *owner = self->other; owner != self->branch; owner = owner->parent)
        if (owner == self->other || !by_share(self)) most = MAX(most, unused(owner, slot));
    return MAX(0, most);
}

static bool outranks_while_borrowing(const contest *self, const berth_job *waiting) {
    const berth_queue_spec *spec = self->other->spec;
    return spec->preempt_while_borrowing && self->job->priority < waiting->priority &&
           (!spec->borrowing_victim_ceiling.set || self->job->priority <= spec->borrowing_victim_ceiling.value);
}

/* Whether the queue's quota has room for the demand, `times` times. */
static bool owns(const berth_queue *owner, const berth_demand *demand, int times) {
    for (uint32_t i = 0; i < demand->count; i++) {
        const berth_portion need = demand->items[i];
        if (berth_add(berth_usage(owner, need.slot), times * need.amount) > berth_quota(owner, need.slot) &&
            slot_counts(owner, need.slot))
            return false;
    }
    return true;
}

static bool has_right(probe *tried, void *context) {
    const contest *self = context;
    bool wants_slot = false;
    for (uint32_t i = 0; i < tried->demand.count; i++) wants_slot |= tried->demand.items[i].slot == self->borrowed.slot;
    if (!wants_slot) return ways_of(tried->need->job)->parts.count > 1;
    if (owns(self->other, &tried->demand, 1)) return true;
    if (!by_share(self) && self->other == self->branch) return outranks_while_borrowing(self, tried->need->job);
    const size_t mark = berth_trial_mark(self->at->state);
    berth_trial_hold(self->other, &tried->demand);
    bool right = false;
    if (by_share(self))
        right = berth_share_compare(berth_queue_share(self->branch), self->share) < 0;
    else
        for (const berth_queue *owner = self->other; !right && owner != self->branch; owner = owner->parent)
            right = owns(owner->parent, &tried->demand, 0);
    berth_trial_undo(self->at->state, mark);
    return right || (!by_share(self) && outranks_while_borrowing(self, tried->need->job));
}

static bool is_rival(void *context, const least_need *need) {
    const contest *self = context;
    outlook *at = self->at;
    if (!need->lane->spec || need_was_refused(need)) return false;
    if (self->other->spec->reclaim != BERTH_PREEMPTION_ANY && need->job->priority <= self->job->priority) return false;
    if (!need_passes(at, need, has_right, context, NULL)) return false;
    const size_t mark = berth_trial_mark(at->state);
    berth_trial_release(self->queue, self->demand);
    const bool starts = need_fits(at, need, HEED_BOOKINGS, NULL);
    berth_trial_undo(at->state, mark);
    return starts;
}

static bool would_start(void *context, const least_need *need) {
    return need->lane->spec && !need_was_refused(need) && need_fits(context, need, HEED_BOOKINGS, NULL);
}

/* Mostly no job of the other queue fits, whoever the borrower is. */
static bool has_starter(const contest *self) {
    queue_notes *notes = notes_of(self->at, self->other);
    if (notes->knows_starter) return notes->has_starter;
    const size_t mark = berth_trial_mark(self->at->state);
    berth_trial_release(self->queue, self->demand);
    notes->knows_starter = true;
    notes->has_starter = line_find(self->other, (line_span){0}, would_start, self->at);
    berth_trial_undo(self->at->state, mark);
    return notes->has_starter;
}

/* A new job is taken at its word, since it is about to get its turn or to be parked. In a strict line, no job can start
 * before the head. */
static bool has_rival(contest *self, bool has_new) {
    const berth_queue *other = self->other;
    if (other->spec->strategy != BERTH_STRATEGY_STRICT_FIFO)
        return (has_new && other->spec->reclaim == BERTH_PREEMPTION_ANY && !other->spec->preempt_while_borrowing) ||
               (has_starter(self) && line_find(other, (line_span){0}, is_rival, self));
    const berth_job *head = berth_queue_head(other);
    if (!head || head->claim || (head->turn && !head->twins->cause)) return false;
    const least_need need = need_of(head);
    return is_rival(self, &need);
}

/* What the other branches want, added up until it is more than `spare`. */
typedef struct {
    berth_amount spare, wanted;
    const berth_queue *rival;
} tally;

static void add_wants(contest *self, berth_queue *below, tally *sum) {
    for (uint32_t i = 0; i < below->children.count && sum->wanted <= sum->spare; i++)
        add_wants(self, below->children.items[i], sum);
    if (below->is_cohort) return;
    self->other = below;
    const berth_amount right = entitlement(self);
    const want waiting = right ? want_of(self->at, below, self->borrowed.slot) : (want){0};
    if (waiting.all <= 0 || waiting.least > right || (self->searches && !has_rival(self, waiting.least_new <= right)))
        return;
    sum->wanted = berth_add(sum->wanted, MIN(right, waiting.all));
    sum->rival = below;
}

static tally add_up(contest *self, tally sum) {
    const berth_queues *siblings = &self->side->parent->children;
    for (uint32_t i = 0; i < siblings->count && sum.wanted <= sum.spare; i++) {
        self->branch = siblings->items[i];
        if (self->branch != self->side) add_wants(self, siblings->items[i], &sum);
    }
    return sum;
}

typedef struct {
    berth_resource resource;
    berth_amount found, enough;
} free_sum;

static bool add_free(void *context, berth_node *node) {
    free_sum *self = context;
    self->found = berth_add(self->found, berth_node_available(node, self->resource));
    return self->found < self->enough;
}

/* Whether the nodes have that much free beside the borrower's part. Quotas may promise more than there is. */
static bool nodes_have_free(const contest *self, berth_amount enough) {
    berth_state *state = self->at->state;
    const char *flavor = berth_slot_flavor(state, self->borrowed.slot);
    free_sum sum = {berth_find_resource(state, berth_slot_resource(state, self->borrowed.slot)), 0,
                    berth_add(enough, self->borrowed.amount)};
    if (sum.resource == BERTH_NO_RESOURCE || !nodes_of_flavor(state, flavor)) return true;
    berth_toleration all = {.operator_ = BERTH_TOLERATION_OPERATOR_EXISTS}, *tolerated = &all;
    berth_need least = {sum.resource, 1};
    const berth_pod any = {.spec = &(berth_job_spec){.checkpoints = true},
                           .set = &(berth_pod_set){.tolerations = {&tolerated, 1, 0}},
                           .flavors = &(berth_labels){0},
                           .needs = {&least, 1, 0},
                           .backed = {&flavor, 1, 0}};
    nodes_with_room(state, &any, add_free, &sum);
    return sum.found >= sum.enough;
}

/* What the siblings are about to take is held, since their cohort may then borrow in turn. */
static const berth_queue *rival_on_slot(contest *self, berth_amount *taken) {
    const berth_slot slot = self->borrowed.slot;
    const tally sum = add_up(self, (tally){.spare = berth_available(self->side->parent, slot)});
    *taken = berth_add(*taken, sum.wanted);
    if (sum.wanted > sum.spare || (sum.wanted && !nodes_have_free(self, *taken))) return sum.rival;
    berth_trial_hold(self->side->parent, &(berth_demand){&(berth_portion){slot, sum.wanted}, 1, 0});
    return NULL;
}

static bool borrows(const berth_queue *queue, berth_portion portion) {
    return portion.amount && berth_usage(queue, portion.slot) > berth_quota(queue, portion.slot) &&
           slot_counts(queue, portion.slot);
}

static const berth_queue *rival_above(contest *self, bool searches) {
    const size_t mark = berth_trial_mark(self->at->state);
    const berth_queue *rival = NULL;
    self->searches = searches;
    for (uint32_t i = 0; !rival && i < self->demand->count; i++) {
        berth_amount taken = 0;
        self->borrowed = self->demand->items[i];
        for (self->side = self->queue; !rival && self->side->parent && borrows(self->side, self->borrowed);
             self->side = self->side->parent) {
            self->share = berth_queue_share(self->side);
            rival = rival_on_slot(self, &taken);
        }
        berth_trial_undo(self->at->state, mark);
    }
    return rival;
}

bool queue_heeds_rivals(const berth_queue *queue, bool on_nodes) {
    return queue->parent && (on_nodes || queue->spec->strategy == BERTH_STRATEGY_BACKFILL);
}

/* Searching the lines is dear, and needless where there is room for all that the others might want. */
const berth_job *rival_of(outlook *at, const berth_job *job, const berth_demand *demand) {
    contest self = {.at = at, .job = job, .queue = job_home(job), .demand = demand};
    bool would_borrow = false;
    for (uint32_t i = 0; self.queue->parent && i < demand->count; i++) {
        const berth_portion need = demand->items[i];
        would_borrow |= need.amount > unused(self.queue, need.slot);
    }
    if (!would_borrow) return NULL;
    rival_keeps(at, self.queue);
    const size_t mark = berth_trial_mark(at->state);
    berth_trial_hold(self.queue, demand);
    const berth_queue *rival = rival_above(&self, false) ? rival_above(&self, true) : NULL;
    berth_trial_undo(at->state, mark);
    return rival ? line_first(rival) : NULL;
}

/* What it could take from its own queue's jobs, the queue does not borrow anew. */
const berth_job *rival_of_evictor(outlook *at, const berth_job *job, const berth_demand *demand) {
    const berth_queue *queue = job_home(job);
    berth_demand net = {0};
    for (uint32_t i = 0; i < demand->count; i++) BERTH_PUSH(at->arena, net, demand->items[i]);
    for (uint32_t i = 0; queue->spec->preempt != BERTH_PREEMPTION_NEVER && i < queue->running.count; i++) {
        const berth_job *own = queue->running.items[i];
        if (own->priority >= job->priority && queue->spec->preempt == BERTH_PREEMPTION_LOWER_PRIORITY) continue;
        for (uint32_t k = 0; own->priority <= job->priority && k < net.count; k++)
            net.items[k].amount -= MIN(net.items[k].amount, berth_demand_of(&own->grant->charges, net.items[k].slot));
    }
    return rival_of(at, job, &net);
}

/* How much a queue can count on. A booking that borrowed more would be overtaken or evicted again and again by the
 * waiting jobs of other queues, so it waits for its own queue's jobs to end instead.
 *
 * It is an estimate, which takes the queues of a tree as equals whatever cohorts lie between them. */
#include "model/round/outlook.h"

#include <math.h>

/* One slot of a tree, once every queue that can reclaim has what it wants of its own quota. */
typedef struct water {
    bool known;
    uint32_t takers;    /* how many such queues want any */
    berth_amount spare; /* what is then left to borrow */
    double level;       /* under fair sharing, how much of that goes to each unit of weight */
} water;

typedef struct {
    double wanted, weight;
} thirst;

static berth_amount reclaimable_want(outlook *at, const berth_queue *queue, berth_slot slot) {
    return queue->spec->reclaim == BERTH_PREEMPTION_NEVER ? 0 : want_of(at, queue, slot).all;
}

/* The part of a want that comes out of what the queue would otherwise lend. */
static berth_amount withheld(const berth_queue *queue, berth_slot slot, berth_amount wanted) {
    return MAX(0, MIN(wanted, berth_quota(queue, slot)) - queue->cells[slot].kept);
}

static int soonest_quenched(const void *a, const void *b) {
    const thirst *x = a, *y = b;
    return (x->wanted * y->weight > y->wanted * x->weight) - (x->wanted * y->weight < y->wanted * x->weight);
}

static double level_of(thirst *all, uint32_t count, double spare) {
    double weights = 0;
    qsort(all, count, sizeof *all, soonest_quenched);
    for (uint32_t i = 0; i < count; i++) weights += all[i].weight;
    for (uint32_t i = 0; i < count; i++) {
        if (all[i].wanted * weights > spare * all[i].weight) return spare / weights;
        spare -= all[i].wanted;
        weights -= all[i].weight;
    }
    return INFINITY;
}

static water measure(outlook *at, const tree *of, berth_slot slot) {
    water made = {.known = true, .spare = berth_quota(of->root, slot)};
    thirst *all = g_new(thirst, of->leaves.count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < of->leaves.count; i++) {
        const berth_queue *queue = of->leaves.items[i];
        const berth_amount wanted = reclaimable_want(at, queue, slot), beyond = wanted - berth_quota(queue, slot);
        made.takers += wanted > 0;
        made.spare -= MIN(made.spare, withheld(queue, slot, wanted));
        if (beyond > 0 && queue->spec->weight > 0) all[count++] = (thirst){(double)beyond, queue->spec->weight};
    }
    made.level =
        of->root->state->policy.order == BERTH_ORDER_FAIR_SHARING ? level_of(all, count, (double)made.spare) : INFINITY;
    g_free(all);
    return made;
}

static const water *water_of(outlook *at, const tree *of, berth_slot slot) {
    queue_notes *notes = notes_of(at, of->root);
    if (!notes->water) notes->water = berth_alloc(at->arena, at->state->slots->len * sizeof(water));
    if (!notes->water[slot].known) notes->water[slot] = measure(at, of, slot);
    return &notes->water[slot];
}

berth_amount ceiling_of(outlook *at, const berth_queue *queue, berth_slot slot) {
    if (!queue->parent || !slot_counts(queue, slot)) return BERTH_UNLIMITED;
    const water *found = water_of(at, queue->tree, slot);
    const berth_amount wanted = reclaimable_want(at, queue, slot), quota = berth_quota(queue, slot);
    if (found->takers == (wanted > 0)) return BERTH_UNLIMITED;
    const berth_amount left = berth_add(found->spare, withheld(queue, slot, wanted) + queue->cells[slot].kept);
    const double fair = isinf(found->level) ? INFINITY : (double)quota + found->level * queue->spec->weight;
    const berth_amount ceiling = fair < (double)left ? (berth_amount)fair : left;
    return ceiling >= berth_top(queue, slot) ? BERTH_UNLIMITED : MAX(ceiling, quota);
}

/* Under the other orders, a booking that borrows only ever gives way to the owners, and still goes before other
 * borrowers. Under fair sharing those would evict it. */
static bool is_bookable(probe *tried, G_GNUC_UNUSED void *unused) {
    outlook *at = tried->at;
    if (!tried->queue->booked.job &&
        bookings_fill(rival_bookings(at, tried->queue), tried->way->flavor, tried->need->job->priority))
        return false;
    for (uint32_t i = 0; at->state->policy.order == BERTH_ORDER_FAIR_SHARING && i < tried->demand.count; i++)
        if (tried->demand.items[i].amount > ceiling_of(at, tried->queue, tried->demand.items[i].slot)) return false;
    return probe_could_ever_fit(tried);
}

/* A job that must wait for a reservation to end would otherwise find its other nodes taken by then. */
bool need_is_bookable(outlook *at, const least_need *need) {
    at->state->nodes.view = RESERVATIONS_OUTWAITED;
    const bool bookable = need_passes(at, need, is_bookable, NULL, NULL);
    at->state->nodes.view = RESERVATIONS_BIND;
    return bookable;
}

/* The order of visits, as a tournament over the queue trees.
 *
 * Each cohort keeps its children in a heap by the bids that they put forward. The winner is at the top of every heap
 * on its way up, and a visit changes usage only along that way, so a turn costs one sift for each level. The heap is
 * local because GLib has none that lives in an arena. */
#include "model/round/visit.h"

struct visit_seat {
    const berth_queue *queue; /* NULL for the final */
    visit_seat *parent;
    BERTH_LIST(visit_seat *) children; /* those that still have a bid */
    berth_bid bid;                     /* what it puts forward, as judged at this seat */
    bool spent;                        /* that bid has been admitted, and stands for its queue's next job */
};

int berth_bid_compare(const berth_bid *a, const berth_bid *b) {
    int64_t first = berth_job_priority(a->job), second = berth_job_priority(b->job);
    if (first != second) return first > second ? -1 : 1;
    berth_time early = berth_job_queued(a->job), late = berth_job_queued(b->job);
    return (early > late) - (early < late);
}

static bool beats(const visit_order *order, const visit_seat *a, const visit_seat *b) {
    int result = order->ordering->compare(&a->bid, &b->bid);
    return result ? result < 0 : berth_job_number(a->bid.job) < berth_job_number(b->bid.job);
}

static void sift(const visit_order *order, visit_seat *seat, uint32_t at) {
    visit_seat **heap = seat->children.items;
    for (uint32_t next = 2 * at + 1; next < seat->children.count; at = next, next = 2 * at + 1) {
        if (next + 1 < seat->children.count && beats(order, heap[next + 1], heap[next])) next++;
        if (!beats(order, heap[next], heap[at])) return;
        visit_seat *loser = heap[at];
        heap[at] = heap[next];
        heap[next] = loser;
    }
}

static void put_forward(const visit_order *order, visit_seat *seat) {
    if (seat->children.count) {
        seat->bid = seat->children.items[0]->bid;
        seat->spent = seat->children.items[0]->spent;
    }
    seat->bid.rank = 0;
    seat->bid.branch = seat->parent == order->final ? NULL : seat->queue;
    seat->bid.now = order->now;
    seat->bid.arena = order->arena;
    seat->bid.over = false;
    seat->bid.share = (berth_share){0};
    if (!order->ordering->judge || !seat->parent || seat->parent == order->final) return;
    size_t mark = berth_trial_mark(order->state);
    berth_trial_hold(seat->bid.queue, &seat->bid.demand);
    order->ordering->judge(&seat->bid, seat->queue);
    berth_trial_undo(order->state, mark);
}

static visit_seat *add_seat(visit_order *order, const berth_queue *queue) {
    berth_queue *cohort = berth_queue_parent(queue);
    visit_seat *parent = cohort ? g_hash_table_lookup(order->cohorts, cohort) : order->final;
    if (!parent) {
        parent = add_seat(order, cohort);
        g_hash_table_insert(order->cohorts, cohort, parent);
    }
    visit_seat *seat = BERTH_ADD(order->arena, parent->children);
    seat->queue = queue;
    seat->parent = parent;
    return seat;
}

void visit_order_begin(visit_order *order, const berth_ordering *ordering) {
    g_hash_table_remove_all(order->cohorts);
    order->ordering = ordering;
    order->final = berth_alloc(order->arena, sizeof *order->final);
}

void visit_order_enter(visit_order *order, const berth_bid *bid) { add_seat(order, bid->queue)->bid = *bid; }

static void play(const visit_order *order, visit_seat *seat) {
    for (uint32_t i = 0; i < seat->children.count; i++) play(order, seat->children.items[i]);
    for (uint32_t i = seat->children.count / 2; i-- > 0;) sift(order, seat, i);
    put_forward(order, seat);
}

void visit_order_play(visit_order *order) { play(order, order->final); }

const berth_bid *visit_order_first(const visit_order *order) {
    return order->final->children.count ? &order->final->bid : NULL;
}

static void replace(const visit_order *order, visit_seat *seat, const berth_bid *bid) {
    if (seat->children.count) {
        replace(order, seat->children.items[0], bid);
        sift(order, seat, 0);
    } else {
        seat->bid = *bid;
    }
    put_forward(order, seat);
}

void visit_order_replace(visit_order *order, const berth_bid *bid) { replace(order, order->final, bid); }

/* Returns whether the seat has another bid. */
static bool advance(const visit_order *order, visit_seat *seat, bool stays) {
    visit_seat **heap = seat->children.items;
    if (!seat->children.count) {
        if (!stays) return false;
        seat->spent = true;
    } else {
        if (!advance(order, heap[0], stays)) heap[0] = heap[--seat->children.count];
        if (!seat->children.count) return false;
        sift(order, seat, 0);
    }
    put_forward(order, seat);
    return true;
}

void visit_order_advance(visit_order *order, bool admitted) {
    visit_seat *final = order->final;
    advance(order, final, admitted && order->ordering->keeps_turn);
    while (final->children.count && final->spent) {
        final->children.items[0] = final->children.items[--final->children.count];
        sift(order, final, 0);
        put_forward(order, final);
    }
}

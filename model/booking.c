/* Bookings, and what they take away from the jobs that would pass them.
 *
 * A booking gets the room of the jobs that it awaits, and the rest from what is free now. That rest is what a job
 * that outlasts the booked start may not touch. */
#include "model/arena.h"
#include "model/state.h"

void booking_free(berth_queue *queue) {
    berth_arena_free(g_steal_pointer(&queue->booking_arena));
    queue->booked = (berth_booked){0};
}

void booking_drop(berth_queue *queue) {
    if (!queue->booked.job) return;
    booking_free(queue);
    line_wake(queue);
    if (queue->tree->on_nodes) line_touch_nodes(queue->state, true);
}

void booking_make(berth_job *job, const berth_booking *booking) {
    berth_queue *queue = job_home(job);
    queue->booked.job == job ? booking_free(queue) : booking_drop(queue);
    queue->booking_arena = arena_new_small();
    queue->booked = (berth_booked){job, codec_copy(queue->booking_arena, &codec_booking, booking)};
}

const berth_booking *berth_job_booking(const berth_job *job) {
    const berth_queue *queue = job_home(job);
    return queue && queue->booked.job == job ? queue->booked.booking : NULL;
}

berth_bookings berth_all_bookings(const berth_state *state, berth_arena *arena) {
    berth_bookings all = {0};
    for (uint32_t i = 0; i < state->backfilling.count; i++) {
        const berth_booked *each = &state->backfilling.items[i]->booked;
        if (each->job && !each->job->shape->lane->stopped) BERTH_PUSH(arena, all, *each);
    }
    return all;
}

static int depth_of(const berth_queue *queue) { return queue->parent ? 1 + depth_of(queue->parent) : 0; }

/* The share of the queue's ancestor at that depth, or nothing below the queue itself. */
static berth_share past_at(const berth_queue *queue, int depth) {
    int steps = depth_of(queue) - depth;
    if (steps < 0) return (berth_share){0};
    while (steps-- > 0) queue = queue->parent;
    return berth_history_share(queue, queue->state->now);
}

/* Compares from the roots down, which orders all queues consistently. */
static int compare_pasts(const berth_queue *a, const berth_queue *b) {
    int result = 0, deepest = MAX(depth_of(a), depth_of(b));
    for (int depth = a->tree == b->tree; !result && depth <= deepest; depth++)
        result = berth_share_compare(past_at(a, depth), past_at(b, depth));
    return result;
}

/* Within a queue, the order is that of its line. Between queues, whoever borrows less goes first, so that a booking
 * never keeps a queue from its own quota; then, under the order by history, the lighter past; then the higher priority;
 * then the older booking. So bookings cannot wait for each other in a circle. */
static bool is_ahead(const berth_booked *other, const berth_job *job, int64_t level, const berth_booking *own) {
    if (other->job == job) return false;
    if (job_home(other->job) == job_home(job)) return line_goes_before(other->job, job);
    if (own) level = own->level;
    if (other->booking->level != level) return other->booking->level < level;
    bool by_history = job->state->policy.order == BERTH_ORDER_HISTORY;
    int past = by_history ? compare_pasts(job_home(other->job), job_home(job)) : 0;
    if (past) return past < 0;
    if (other->job->priority != job->priority) return other->job->priority > job->priority;
    if (!own) return true;
    return other->booking->since != own->since ? other->booking->since < own->since : other->job->id < job->id;
}

void booking_enter(berth_job *job, const berth_booking *booking) {
    berth_queue *queue = job_home(job);
    bool advances = queue->booked.job != job || booking->level < queue->booked.booking->level;
    booking_make(job, booking);
    /* Past use is compared at the event's time, since only the replicas that decide know a round's. */
    const berth_time now = job->state->now;
    job->state->now = job->state->time;
    /* Bookings that it has overtaken are made anew. */
    for (uint32_t i = 0; advances && i < job->state->backfilling.count; i++) {
        berth_queue *other = job->state->backfilling.items[i];
        if (!other->booked.job || !is_ahead(&queue->booked, other->booked.job, 0, other->booked.booking)) continue;
        if (queues_compete(other, queue)) line_wake(other);
    }
    job->state->now = now;
}

berth_bookings bookings_ahead(const berth_bookings *all, const berth_job *job, int64_t level, const berth_booking *own,
                              berth_arena *arena) {
    berth_bookings ahead = {0};
    for (uint32_t i = 0; !job->claim && i < all->count; i++)
        if (is_ahead(&all->items[i], job, level, own)) BERTH_PUSH(arena, ahead, all->items[i]);
    return ahead;
}

/* What a queue can take now without borrowing. */
static berth_amount own_room(const berth_queue *queue, berth_slot slot) {
    berth_amount unused = berth_quota(queue, slot) - berth_usage(queue, slot), available = berth_available(queue, slot);
    return CLAMP(unused, 0, available);
}

/* Holds the portion for a queue, but for what that would take of another queue's own quota. */
static bool keep_from(const berth_queue *passing, berth_queue *queue, berth_portion portion) {
    berth_demand kept = {&portion, 1, 0};
    berth_amount wanted = portion.amount, own = passing == queue ? 0 : own_room(passing, portion.slot);
    berth_trial_hold(queue, &kept);
    portion.amount = own - berth_available(passing, portion.slot);
    if (portion.amount > 0) berth_trial_release(queue, &kept);
    return portion.amount < wanted;
}

static bool reserve_quota(const berth_booked *booked, const berth_jobs *awaited, const berth_queue *passing,
                          berth_arena *arena) {
    berth_queue *queue = job_home(booked->job);
    berth_demand demand;
    berth_error err;
    if (berth_job_demand(booked->job, &booked->booking->pod_sets, arena, &demand, &err)) return false;
    size_t mark = berth_trial_mark(queue->state);
    for (uint32_t i = 0; i < awaited->count; i++) berth_trial_remove(awaited->items[i]);
    for (uint32_t i = 0; i < demand.count; i++) demand.items[i].amount -= berth_available(queue, demand.items[i].slot);
    berth_trial_undo(queue->state, mark);
    bool any = false;
    for (uint32_t i = 0; i < demand.count; i++) {
        berth_amount free_now = berth_available(queue, demand.items[i].slot),
                     amount = free_now + MIN(0, demand.items[i].amount);
        if (amount > 0) any |= keep_from(passing, queue, (berth_portion){demand.items[i].slot, amount});
    }
    return any;
}

static guint spot_hash(gconstpointer key) {
    const spot *where = key;
    return where->node->index * 4099 + (guint)where->resource * 131 + (guint)where->device;
}

static gboolean spot_equal(gconstpointer a, gconstpointer b) {
    const spot *x = a, *y = b;
    return x->node == y->node && x->resource == y->resource && x->device == y->device;
}

static bool reserve_nodes(const berth_booked *booked, const berth_jobs *awaited, berth_arena *arena) {
    spots needed = spots_of(booked->job, &booked->booking->pod_sets, arena);
    if (!needed.count) return false;
    g_autoptr(GHashTable) sums = g_hash_table_new(spot_hash, spot_equal);
    for (uint32_t i = 0; i < needed.count; i++) {
        spot *sum = g_hash_table_lookup(sums, &needed.items[i]);
        if (!sum) {
            g_hash_table_add(sums, &needed.items[i]);
            continue;
        }
        sum->amount = berth_add(sum->amount, needed.items[i].amount);
        needed.items[i].amount = 0;
    }
    for (uint32_t i = 0; i < awaited->count; i++) {
        const spots *coming = &awaited->items[i]->grant->taken;
        for (uint32_t k = 0; k < coming->count; k++) {
            spot *sum = g_hash_table_lookup(sums, &coming->items[k]);
            if (sum) sum->amount -= MIN(sum->amount, coming->items[k].amount);
        }
    }
    bool any = false;
    for (uint32_t i = 0; i < needed.count; i++) {
        if (needed.items[i].amount) trial_spot(&needed.items[i], 1);
        any |= needed.items[i].amount > 0;
    }
    return any;
}

static berth_jobs awaited_by(const berth_booked *booked, berth_arena *arena) {
    berth_jobs awaited = {0};
    for (uint32_t i = 0; i < booked->booking->awaits.count; i++) {
        berth_job *job = berth_find_job(booked->job->state, booked->booking->awaits.items[i]);
        if (job && job_holds_quota(job) && !job->removed) BERTH_PUSH(arena, awaited, job);
    }
    return awaited;
}

const berth_booked *berth_trial_reserve(const berth_bookings *bookings, const berth_job *job, berth_time now,
                                        berth_arena *arena) {
    berth_time limit = berth_job_wants(job)->time_limit, end = limit ? berth_add(now, limit) : BERTH_NEVER;
    const berth_booked *first = NULL;
    for (uint32_t i = 0; i < bookings->count; i++) {
        const berth_booked *booked = &bookings->items[i];
        if (end <= booked->booking->start) continue;
        berth_jobs awaited = awaited_by(booked, arena);
        bool same_tree = job_home(booked->job)->tree == berth_job_queue(job)->tree;
        bool on_quota = same_tree && reserve_quota(booked, &awaited, berth_job_queue(job), arena),
             on_nodes = reserve_nodes(booked, &awaited, arena);
        if (!first && (on_quota || on_nodes)) first = booked;
    }
    return first;
}

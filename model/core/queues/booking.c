/* The bookings of the state, and their ranks.
 *
 * A booking stands until something that it rests on changes: the last of the jobs that it awaits ends, another job or
 * booking takes one of its nodes, or the configuration changes. It is stale from the next wake of its tree, and its
 * job then gets a turn. */
#include "base/arena.h"
#include "base/multimap.h"
#include "model/core/state.h"

static void index_booking(berth_queue *queue, bool present) {
    berth_state *state = queue->state;
    const berth_integers *awaits = &queue->booked.booking->awaits;
    state->rebooked = state->seq;
    present ? g_ptr_array_add(state->booked, queue) : (void)g_ptr_array_remove_fast(state->booked, queue);
    for (uint32_t i = 0; i < awaits->count; i++)
        multimap_set(state->awaited, GSIZE_TO_POINTER(awaits->items[i]), queue, present);
    for (uint32_t i = 0; i < queue->booked_nodes.count; i++)
        multimap_set(state->booked_nodes, queue->booked_nodes.items[i], queue, present);
}

void booking_free(berth_queue *queue) {
    if (queue->booked.booking) index_booking(queue, false);
    berth_arena_free(g_steal_pointer(&queue->booking_arena));
    queue->booked = (berth_booked){0};
    queue->booked_nodes = (berth_nodes){0};
    queue->spoiled = 0;
}

void booking_drop(berth_queue *queue) {
    if (!queue->booked.job) return;
    booking_free(queue);
    line_wake(queue);
    if (queue->tree->on_nodes) line_touch_nodes(queue->state, true);
}

static void list_nodes(berth_queue *queue, const berth_assignment_list *pod_sets) {
    berth_nodes *nodes = &queue->booked_nodes;
    for (uint32_t i = 0; i < pod_sets->count; i++)
        for (uint32_t k = 0; k < pod_sets->items[i]->places.count; k++) {
            berth_node *node = nodes_named(queue->state, pod_sets->items[i]->places.items[k]->node);
            if (!nodes->count || nodes->items[nodes->count - 1] != node) BERTH_PUSH(queue->booking_arena, *nodes, node);
        }
}

void booking_make(berth_job *job, const berth_booking *booking) {
    berth_queue *queue = job_home(job);
    if (queue->booked.job && queue->booked.job != job) bookings_note_departure(queue->booked.job);
    queue->booked.job == job ? booking_free(queue) : booking_drop(queue);
    queue->booking_arena = arena_new_small();
    queue->booked = (berth_booked){job, codec_copy(queue->booking_arena, &codec_booking, booking)};
    list_nodes(queue, &booking->pod_sets);
    index_booking(queue, true);
}

/* Renewing it at once would let one new booking set off all the others. */
static void spoil(berth_queue *queue) {
    if (!queue->spoiled) queue->spoiled = queue->state->seq;
}

void booking_spoil(berth_queue *queue) {
    if (queue->booked.job) spoil(queue);
}

/* A round's admissions are entered before its bookings, though some may have been decided after them. */
static bool has_newcomer(const berth_queue *queue) {
    for (uint32_t i = 0; i < queue->booked_nodes.count; i++) {
        const berth_jobs *jobs = &queue->booked_nodes.items[i]->jobs;
        for (uint32_t k = 0; k < jobs->count; k++) {
            const berth_job *job = jobs->items[k];
            if (job->status == BERTH_JOB_STATE_PROVISIONING && job->admitted == job->state->time &&
                job_end_from(job, job->admitted) > queue->booked.booking->start)
                return true;
        }
    }
    return false;
}

/* A first forecast takes loans for ordinary jobs, since only a booking has a right to them. */
static bool may_recall_any(const berth_job *job) {
    const berth_jobs *loans = &job->state->loans;
    for (uint32_t i = 0; i < loans->count; i++)
        if (loan_is_owed(loans->items[i], job)) return true;
    return false;
}

void booking_enter(berth_job *job, const berth_booking *booking) {
    const berth_queue *queue = job_home(job);
    const berth_booking *last = berth_job_booking(job);
    const bool stays = last && last->level == booking->level && last->start == booking->start;
    const bool is_first = !last;
    if (!job->rare->first_booked) job_rare(job)->first_booked = job->state->time;
    booking_make(job, booking);
    if (has_newcomer(queue)) spoil(job_home(job));
    if (is_first && may_recall_any(job)) {
        spoil(job_home(job));
        line_wake(job_home(job));
    }
    /* Past use is compared at the event's time, since only the plugins that decide know a round's. */
    const berth_time now = job->state->now;
    job->state->now = job->state->time;
    for (uint32_t i = 0; !stays && i < queue->booked_nodes.count; i++)
        for (GSList *each = multimap_get(job->state->booked_nodes, queue->booked_nodes.items[i]); each;
             each = each->next) {
            const berth_booked *other = &((berth_queue *)each->data)->booked;
            if (booking_is_ahead(&queue->booked, other->job, 0, other->booking)) spoil(each->data);
        }
    job->state->now = now;
}

void bookings_note_arrival(const berth_job *job) {
    const grant *given = job_charge(job);
    const berth_time end = job_end_from(job, job->state->time);
    for (uint32_t i = 0; i < given->place_count; i++)
        for (GSList *each = multimap_get(job->state->booked_nodes, given->places[i].node); each; each = each->next)
            if (end > ((berth_queue *)each->data)->booked.booking->start) spoil(each->data);
}

/* A booking lists the jobs that it awaits from the last to end, which fixes its start. */
static void cease_to_await(berth_queue *queue, berth_job_id id) {
    berth_integers *awaits = (berth_integers *)&queue->booked.booking->awaits;
    uint32_t at = 0;
    while (awaits->items[at] != id) at++;
    memmove(awaits->items + at, awaits->items + at + 1, (--awaits->count - at) * sizeof *awaits->items);
    multimap_set(queue->state->awaited, GSIZE_TO_POINTER(id), queue, false);
    queue->state->rebooked = queue->state->seq;
    if (at) return;
    spoil(queue);
    line_wake(queue);
}

void bookings_note_departure(const berth_job *job) {
    for (const GSList *first; (first = multimap_get(job->state->awaited, GSIZE_TO_POINTER(job->id)));)
        cease_to_await(first->data, job->id);
}

bool booking_is_stale(const berth_queue *queue) {
    for (uint32_t i = 0; i < queue->booked_nodes.count; i++)
        if (berth_node_status(queue->booked_nodes.items[i]) != BERTH_NODE_STATE_READY) return true;
    return queue->spoiled && queue->spoiled <= tree_woken(queue->tree);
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

berth_bookings bookings_rivalling(const berth_bookings *all, const berth_queue *queue, berth_arena *arena) {
    berth_bookings rivals = {0};
    for (uint32_t i = 0; i < all->count; i++)
        if (queues_compete(job_home(all->items[i].job), queue)) BERTH_PUSH(arena, rivals, all->items[i]);
    return rivals;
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
bool booking_is_ahead(const berth_booked *other, const berth_job *job, int64_t level, const berth_booking *own) {
    if (other->job == job || job->claim) return false;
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

berth_bookings bookings_ahead(const berth_bookings *all, const berth_job *job, int64_t level, const berth_booking *own,
                              berth_arena *arena) {
    berth_bookings ahead = {0};
    for (uint32_t i = 0; i < all->count; i++)
        if (booking_is_ahead(&all->items[i], job, level, own)) BERTH_PUSH(arena, ahead, all->items[i]);
    return ahead;
}

passer passer_from(const berth_job *job, int64_t level, berth_time now) {
    return (passer){.job = job, .level = level, .end = job_end_from(job, now)};
}

/* A booked job has its booking's rank, which can be better or worse than that of the others in its branch. */
static bool is_ahead_of_branch(const berth_booked *booked, const passer *who) {
    const berth_booked *own = &job_home(who->job)->booked;
    const bool may_hold_own = own->job && (own->job == who->job || line_goes_before(who->job, own->job));
    return booking_is_ahead(booked, who->job, who->level, NULL) &&
           (!may_hold_own || booking_is_ahead(booked, own->job, 0, own->booking));
}

bool booking_binds(const berth_booked *booked, const passer *who) {
    if (booked->booking->start ? who->end <= booked->booking->start : who->on_loan) return false;
    if (booked->booking->reservations.count && reservations_favour(&booked->booking->reservations, who->job))
        return false;
    return who->for_branch ? is_ahead_of_branch(booked, who)
                           : booking_is_ahead(booked, who->job, who->level, berth_job_booking(who->job));
}

bool job_is_awaited(const berth_job *job) { return multimap_get(job->state->awaited, GSIZE_TO_POINTER(job->id)); }

static bool is_on_booked_node(const berth_job *job, const berth_queue *queue) {
    for (uint32_t i = 0; i < job->grant->place_count; i++)
        if (g_slist_find(multimap_get(job->state->booked_nodes, job->grant->places[i].node), queue)) return true;
    return false;
}

/* A booking cannot keep another queue from its own quota, but only off its nodes. */
static bool guards(const berth_queue *queue, const berth_job *admitted, const passer *who) {
    return line_has(queue->booked.job) && booking_binds(&queue->booked, who) &&
           (who->level || queue == job_home(who->job) || is_on_booked_node(admitted, queue));
}

/* Whether the job may have been let into the booking's room because it ends in time. Bookings of one instant are ranked
 * by a `since` that runs a little ahead of the clock. */
static bool has_passed(const berth_job *admitted, const berth_queue *queue) {
    enum { AHEAD_MS = 1000 };
    const berth_booking *booking = queue->booked.booking;
    return admitted->admitted >= booking->since - AHEAD_MS &&
           job_end_from(admitted, admitted->admitted) <= booking->start && queues_compete(queue, admitted->queue);
}

bool bookings_await(const berth_job *admitted, const passer *who) {
    const berth_state *state = admitted->state;
    for (GSList *each = multimap_get(state->awaited, GSIZE_TO_POINTER(admitted->id)); each; each = each->next)
        if (guards(each->data, admitted, who)) return true;
    for (guint i = 0; admitted->shape->time_limit && i < state->booked->len; i++)
        if (has_passed(admitted, state->booked->pdata[i]) && guards(state->booked->pdata[i], admitted, who))
            return true;
    return false;
}

int eviction_level(const berth_queue *queue, int level) {
    return queue->spec->preempt == BERTH_PREEMPTION_NEVER || berth_is_borrower(queue) ? level : 0;
}

bool berth_is_booked_away(const berth_job *admitted, const berth_job *waiting, int level, berth_time now) {
    const passer who = passer_from(waiting, eviction_level(job_home(waiting), level), now);
    return admitted->status != BERTH_JOB_STATE_STOPPING && bookings_await(admitted, &who);
}

static bool is_on_flavor(const berth_booking *booking, const char *flavor) {
    for (uint32_t i = 0; i < booking->pod_sets.count; i++)
        for (uint32_t k = 0; k < booking->pod_sets.items[i]->flavors.count; k++)
            if (g_str_equal(booking->pod_sets.items[i]->flavors.items[k].value, flavor)) return true;
    return false;
}

bool bookings_fill(const berth_bookings *rivals, const char *flavor, int64_t priority) {
    uint32_t count = 0, awaited = 0;
    for (uint32_t i = 0; rivals->count >= FEW_BOOKINGS && i < rivals->count; i++) {
        const berth_booked *each = &rivals->items[i];
        if (each->job->priority < priority || !is_on_flavor(each->booking, flavor)) continue;
        awaited += each->booking->awaits.count;
        if (++count == MOST_BOOKINGS || (count >= FEW_BOOKINGS && awaited >= MOST_AWAITED)) return true;
    }
    return false;
}

/* A job is passed over only if the bounds of model/round/outlook.h show that its turn would change nothing. They are
 * applied afresh in each round, so nothing has to be put back in line when room is freed.
 *
 * What the bounds let through can still fail: fairness stops an eviction, or a stage has rules of its own. Such a job
 * is doubtful, and gets one turn for each wake of its tree. Those turns go through the line as a scan, which the host
 * carries from round to round and which a wake does not start over. A job that simply fits never waits for a scan. */
#include "model/round/screen.h"

enum {
    MOST_PARKS = 1024, /* of new jobs, in one round and for trees that share room */
    MOST_MISSES = 8,   /* queues that are searched in vain once some room has been given out */
};

/* One queue's part in the round. */
typedef struct {
    screening *round;
    berth_queue *queue;
    const berth_scan *scan;   /* NULL if none is under way or done */
    const berth_job *scanned; /* the last job that it has tried, unless it is done */
    berth_job *head;
    berth_job *due;        /* gets the turn unless a job ahead of it does, since it needs a booking */
    berth_job *candidate;  /* passes the bounds on room alone */
    bool fits;             /* or might evict, */
    const lane_way **ways; /* on these */
    heed heeds;
    bool on_loan;         /* is how its head would start */
    bool had_room;        /* for some job, were it not for bookings and rivals */
    bool rebid, searched; /* the latter: all the way to its head, with no room held */
} screen;

typedef BERTH_LIST(screen *) screens;

struct screening {
    outlook *at;
    int64_t seq;
    screen **by_queue;
    screens all;
    berth_scan_list scans;
    const lane_way **ways; /* for the test at hand */
    uint32_t room;
};

static bool has_leaving(outlook *at, const berth_queue *queue) {
    queue_notes *notes = shared_notes_of(at, queue);
    for (uint32_t i = 0; !notes->has_leaving && !notes->leaving && i < at->state->stopping.count; i++) {
        const berth_job *job = at->state->stopping.items[i];
        notes->leaving = queues_compete(job->queue, queue) && !berth_job_is_claimed(job);
    }
    notes->has_leaving = true;
    return notes->leaving;
}

/* Only a stage can say why it is refused, set its timer for a block, or claim the room of a job that is stopping. */
static bool needs_first_turn(const screen *self, const least_need *need) {
    outlook *at = self->round->at;
    return ways_of(need->job)->refused || need->lane->spec->block_wait ||
           (at->state->stopping.count && queue_may_evict(self->queue) && has_leaving(at, self->queue));
}

static bool may_try_again(const screen *self, const least_need *need) {
    if (!need->parked) return true;
    if (need->parked >= tree_woken(self->queue->tree)) return false;
    return !self->scan || (self->scanned && (!need->exact || line_goes_before(self->scanned, need->job)));
}

static bool can_take_claim(const screen *self, const least_need *need) {
    berth_job *job = (berth_job *)need->job;
    if (need->exact && !line_has(job)) return false;
    if (!need->parked || need->limit) return !need->parked;
    if (!may_try_again(self, need)) return false;
    if (!need->exact || !berth_job_awaits_others(job)) return true;
    const size_t mark = berth_trial_mark(job->state);
    berth_error ignored;
    berth_trial_remove(job);
    const bool fits = berth_fits(self->queue, &job->claim->grant->charges) &&
                      !berth_trial_occupy(job, &job->claim->terms->pod_sets, self->round->at->arena, &ignored);
    berth_trial_undo(job->state, mark);
    return fits;
}

/* Notes how, for one job. */
static bool is_worth_a_turn(void *context, const least_need *need) {
    screen *self = context;
    outlook *at = self->round->at;
    if (self->on_loan && !need_may_take_loan(need)) return false;
    if (!need->lane->spec || (!need->parked && needs_first_turn(self, need))) {
        const bool worth = need->lane->spec || can_take_claim(self, need);
        if (worth && need->exact) self->ways = NULL;
        return worth;
    }
    const uint32_t parts = ways_of(need->job)->parts.count;
    if (self->round->room < parts)
        self->round->ways = berth_alloc(at->arena, (self->round->room = parts) * sizeof(lane_way *));
    const lane_way **ways = self->round->ways;
    const bool again = may_try_again(self, need);
    least_need asked = *need;
    asked.on_loan = self->on_loan;
    const bool fits = (again || !need_was_refused(need)) && need_fits(at, &asked, self->heeds, ways);
    if (!fits && !(again && !self->on_loan && need_might_evict(at, need, self->heeds, ways))) return false;
    if (need->exact) {
        self->fits = fits;
        self->ways = parts ? memcpy(berth_alloc(at->arena, parts * sizeof *ways), ways, parts * sizeof *ways) : NULL;
    }
    return true;
}

static berth_job *find_candidate(screen *self, heed what) {
    self->heeds = what;
    if (!line_might_move(self->round->at, self->queue)) return NULL;
    return line_find(self->queue, (line_span){.before = self->due}, is_worth_a_turn, self);
}

static bool wants_booking(void *context, const least_need *need) {
    const screen *self = context;
    return need->lane->spec && may_try_again(self, need) && need_is_bookable(self->round->at, need);
}

static berth_job *find_due(screen *self) {
    berth_job *booked = self->queue->booked.job;
    berth_job *ahead = line_find(self->queue, (line_span){.before = booked}, wants_booking, self);
    return ahead || !booked || !line_has(booked) || !booking_is_stale(self->queue) ? ahead : booked;
}

typedef struct {
    const char *flavor;
    int64_t priority;
    bool is_full;
} fullness;

typedef BERTH_LIST(fullness) fullnesses;

static bool is_full(outlook *at, const berth_queue *queue, const char *flavor, fullnesses *known) {
    enum { MOST_KNOWN = 32 };
    const int64_t priority = summary_of(queue)->priority;
    for (uint32_t i = 0; i < known->count; i++)
        if (known->items[i].priority == priority && g_str_equal(known->items[i].flavor, flavor))
            return known->items[i].is_full;
    const bool full = bookings_fill(rival_bookings(at, queue), flavor, priority);
    if (known->count < MOST_KNOWN) BERTH_PUSH(at->arena, *known, (fullness){flavor, priority, full});
    return full;
}

static bool might_book(outlook *at, const berth_queue *queue, fullnesses *known) {
    const berth_resource_group_list *groups = &queue->spec->groups;
    if (at->bookings.count < FEW_BOOKINGS) return true;
    for (uint32_t i = 0; i < groups->count; i++)
        for (uint32_t k = 0; k < groups->items[i]->flavors.count; k++)
            if (!is_full(at, queue, groups->items[i]->flavors.items[k]->flavor, known)) return true;
    return false;
}

static int by_first_job(const void *a, const void *b) {
    const berth_job *x = line_first((*(screen *const *)a)->queue), *y = line_first((*(screen *const *)b)->queue);
    return line_goes_before(x, y) ? -1 : 1;
}

/* Where bookings are scarce, the job that has waited longest gets the next. */
static void find_all_due(screening *round, const screens *queues) {
    screens unbooked = {0};
    fullnesses known = {0};
    for (uint32_t i = 0; i < queues->count; i++) {
        screen *each = queues->items[i];
        if (each->queue->spec->strategy != BERTH_STRATEGY_BACKFILL) continue;
        if (each->queue->booked.job)
            each->due = find_due(each);
        else if (might_book(round->at, each->queue, &known))
            BERTH_PUSH(round->at->arena, unbooked, each);
    }
    if (!unbooked.count) return;
    int64_t free = MAX(1, MOST_BOOKINGS - (int64_t)rival_bookings(round->at, queues->items[0]->queue)->count);
    if (unbooked.count > free) qsort((void *)unbooked.items, unbooked.count, sizeof(screen *), by_first_job);
    for (uint32_t i = 0; i < unbooked.count && free; i++)
        if ((unbooked.items[i]->due = find_due(unbooked.items[i]))) free--;
}

static void note_scan(screen *self, const berth_job *after, int64_t began) {
    *BERTH_ADD(self->round->at->arena, self->round->scans) =
        (berth_scan){.queue = self->queue->spec->name, .after = after ? after->id : 0, .began = began};
}

/* Takes the result of a full search with no room held. Returns false if that must be done again, from the top. */
static bool take_result(screen *self, berth_job *found) {
    self->head = found ? found : self->due;
    self->searched = true;
    if (self->head || !self->scanned) return true;
    note_scan(self, NULL, self->scan->began);
    self->scanned = NULL;
    if (tree_woken(self->queue->tree) <= self->scan->began) return true;
    self->scan = NULL;
    if (self->queue->spec->strategy == BERTH_STRATEGY_BACKFILL) self->due = find_due(self);
    return false;
}

static void search_fully(screen *self) {
    while (!take_result(self, find_candidate(self, HEED_RIVALS))) {
    }
}

static berth_bid bid_for(const screen *self, berth_job *job) {
    berth_arena *arena = self->round->at->arena;
    const lane_ways *ways = ways_of(job);
    const least_need need = need_of(job);
    berth_proposal *proposal = berth_alloc(arena, sizeof *proposal);
    *proposal = (berth_proposal){.job = job->id, .mode = self->fits ? BERTH_MODE_FIT : BERTH_MODE_PREEMPT};
    berth_bid bid = {.job = job, .queue = self->queue, .proposal = proposal};
    for (uint32_t i = 0; i < ways->parts.count; i++) {
        probe tried;
        probe_begin(&tried, self->round->at, &need, &ways->parts.items[i], self->ways[i]);
        while (proposal->pod_sets.count <= tried.part->pod_set) BERTH_ADD(arena, proposal->pod_sets);
        berth_assignment *given = proposal->pod_sets.items[tried.part->pod_set];
        given->count = tried.way->given.count;
        for (uint32_t k = 0; k < tried.demand.count; k++) {
            BERTH_PUSH(arena, given->flavors, tried.way->given.flavors.items[k]);
            berth_demand_add(&bid.demand, tried.demand.items[k].slot, tried.demand.items[k].amount, arena);
        }
        proposal->level = MAX(proposal->level, probe_level(&tried));
    }
    return bid;
}

/* A job that has lost its room in a round that gave nothing out may do so again, and must not stand in the way. */
static bool hold_room(const screen *self) {
    berth_job *job = self->head;
    if (!self->ways || (job->turn && job->turn->turn == BERTH_TURN_RETRY)) return false;
    const berth_bid bid = bid_for(self, job);
    berth_trial_hold(self->queue, &bid.demand);
    if (self->fits)
        berth_place_job(job, &bid.proposal->pod_sets, NULL, self->round->at->arena, &(berth_assignment_list){0});
    return true;
}

/* Returns false if the queue's candidate has given way to another, whose bid now stands in its place. */
static bool settle_bid(screen *self, visit_order *order, bool any_held, int *misses) {
    berth_job *found = NULL;
    if (!any_held) {
        search_fully(self);
        found = self->head == self->due ? NULL : self->head;
    } else if (find_candidate(self, HEED_ROOM)) {
        *misses += !(found = find_candidate(self, HEED_RIVALS));
    }
    self->head = found ? found : self->due;
    if (!found) self->ways = NULL;
    if (!self->ways || found == self->candidate || self->rebid) return true;
    const berth_bid bid = bid_for(self, found);
    visit_order_replace(order, &bid);
    self->rebid = true;
    self->head = self->due;
    self->searched = false;
    return false;
}

/* Goes through the candidates in the order of their visits, holding room for each that it finds. One that the room no
 * longer suffices for would only be told so. */
static void choose_among(screening *round, visit_order *order, const berth_queue *any, uint32_t bids) {
    outlook *at = round->at;
    const size_t mark = berth_trial_mark(at->state);
    bool any_held = false;
    int misses = 0;
    rival_keeps(at, any);
    visit_order_play(order);
    for (const berth_bid *bid; misses < MOST_MISSES && (bid = visit_order_first(order));) {
        screen *self = round->by_queue[bid->queue->number];
        if (!settle_bid(self, order, any_held, &misses)) continue;
        if (--bids && self->head) any_held |= hold_room(self);
        visit_order_advance(order, false);
    }
    berth_trial_undo(at->state, mark);
}

static void find_heads(screening *round, const screens *queues, visit_order *order) {
    uint32_t bids = 0;
    if (order) visit_order_begin(order, order->ordering);
    for (uint32_t i = 0; i < queues->count; i++) {
        screen *self = queues->items[i];
        self->candidate = order ? find_candidate(self, HEED_ROOM) : NULL;
        self->had_room = !order || self->candidate;
        if (order && !self->candidate && take_result(self, NULL)) continue;
        if (!self->candidate || !self->ways) {
            search_fully(self);
            continue;
        }
        const berth_bid bid = bid_for(self, self->candidate);
        note_borrowers(round->at, self->queue->tree->root);
        visit_order_enter(order, &bid);
        self->head = self->due;
        bids++;
    }
    if (bids) choose_among(round, order, queues->items[0]->queue, bids);
}

/* Room is lent only when no job has a better use for it. */
static void screen_together(screening *round, const screens *queues, visit_order *order) {
    screens takers = {0};
    find_all_due(round, queues);
    find_heads(round, queues, order);
    for (uint32_t i = 0; i < queues->count; i++) {
        screen *each = queues->items[i];
        if (each->head) return;
        if (each->had_room && each->queue->spec->loans) BERTH_PUSH(round->at->arena, takers, each);
    }
    if (!takers.count || !rival_bookings(round->at, takers.items[0]->queue)->count) return;
    for (uint32_t i = 0; i < takers.count; i++) {
        takers.items[i]->on_loan = notes_of(round->at, takers.items[i]->queue)->on_loan = true;
        takers.items[i]->rebid = false;
    }
    find_heads(round, &takers, order);
}

/* A blocked head holds the quota that it waits for against later visits, unless its queue can take that back. */
static berth_job *strict_head(screen *self) {
    berth_job *head = berth_queue_head(self->queue);
    if (!head || head->claim || !head->turn || head->turn->turn != BERTH_TURN_BLOCK ||
        self->queue->spec->reclaim != BERTH_PREEMPTION_ANY)
        return head;
    const least_need need = need_of(head);
    self->heeds = HEED_RIVALS;
    return is_worth_a_turn(self, &need) ? head : NULL;
}

/* Returns whether the line needs no search. A job that is new at the head of its line gets its turn in any case. */
static bool has_plain_head(screen *self) {
    const berth_queue *queue = self->queue;
    if (queue->spec->strategy == BERTH_STRATEGY_STRICT_FIFO) {
        self->head = strict_head(self);
        return true;
    }
    if (queue->summary && queue->summary->is_settled) return false;
    const bool is_led = queue->leader && line_has(queue->leader) && !queue->leader->twins->parked;
    berth_job *first = is_led ? queue->leader : line_first(queue);
    if (!first->twins->parked && line_has(first)) self->head = first;
    return self->head;
}

static screen *screen_of(screening *self, berth_queue *queue) {
    screen **made = &self->by_queue[queue->number];
    if (!*made) *(*made = berth_alloc(self->at->arena, sizeof **made)) = (screen){.round = self, .queue = queue};
    return *made;
}

static void add_tree(screening *self, const tree *each, screens *searched) {
    for (uint32_t i = 0; i < each->leaves.count; i++) {
        if (!each->leaves.items[i]->lanes->len) continue;
        screen *added = BERTH_PUSH(self->at->arena, self->all, screen_of(self, each->leaves.items[i]));
        if (!has_plain_head(added)) BERTH_PUSH(self->at->arena, *searched, added);
    }
}

static void resume_scans(screening *self, const berth_scan_list *scans) {
    for (uint32_t i = 0; i < scans->count; i++) {
        berth_queue *queue = berth_find_queue(self->at->state, scans->items[i]->queue);
        const berth_job *scanned = berth_find_job(self->at->state, scans->items[i]->after);
        if (!queue) continue;
        screen *resumed = screen_of(self, queue);
        resumed->scan = codec_copy(self->at->arena, &codec_scan, scans->items[i]);
        resumed->scanned = scanned;
    }
}

screening *screen_heads(outlook *at, const berth_round_open *open, visit_order *order, berth_jobs *heads) {
    screening *self = berth_alloc(at->arena, sizeof *self);
    *self = (screening){.at = at,
                        .seq = open->stamp->seq,
                        .by_queue = berth_alloc(at->arena, at->state->queue_count * sizeof(screen *))};
    resume_scans(self, &open->scans);
    const tree_list trees = trees_with_a_turn(at->state, open, at->arena);
    g_autoptr(GHashTable) by_island = g_hash_table_new(NULL, NULL);
    BERTH_LIST(screens *) on_nodes = {0};
    for (uint32_t i = 0; i < trees.count; i++) {
        const tree *each = trees.items[i];
        screens alone = {0}, *together = each->on_nodes ? g_hash_table_lookup(by_island, each->island) : &alone;
        if (!together) g_hash_table_insert(by_island, each->island, together = BERTH_ADD(at->arena, on_nodes));
        add_tree(self, each, together);
        if (alone.count) screen_together(self, &alone, order);
    }
    for (uint32_t i = 0; i < on_nodes.count; i++)
        if (on_nodes.items[i]->count) screen_together(self, on_nodes.items[i], order);
    for (uint32_t i = 0; i < self->all.count; i++)
        if (self->all.items[i]->head) BERTH_PUSH(at->arena, *heads, self->all.items[i]->head);
    return self;
}

void screen_pass_over(screening *self, const berth_job *head) {
    screen *queue = self->by_queue[job_home(head)->number];
    const bool simply_fits = head != queue->due && queue->ways && queue->fits && head->twins->cause;
    if (!simply_fits && (!queue->scan || (queue->scanned && line_goes_before(queue->scanned, head))))
        note_scan(queue, head, queue->scan ? queue->scan->began : self->seq);
}

static bool is_new(G_GNUC_UNUSED void *context, const least_need *need) { return !need->parked && need->lane->spec; }

static void park_new_jobs(const screen *self, berth_round_decisions *decisions) {
    outlook *at = self->round->at;
    queue_notes *shared = shared_notes_of(at, self->queue);
    line_span span = {.before = self->head};
    while (!shared->has_changed && shared->parks < MOST_PARKS &&
           (span.after = line_find(self->queue, span, is_new, NULL))) {
        berth_deferral parking = {.job = span.after->id, .turn = BERTH_TURN_PARK};
        parking.booking = (berth_booking *)berth_job_booking(span.after);
        if ((parking.cause = job_obstacle(at, span.after, &parking.reason)))
            *BERTH_ADD(at->arena, decisions->deferrals) = parking;
        shared->parks++;
    }
}

void screen_conclude(screening *self, berth_round_decisions *decisions) {
    for (uint32_t i = 0; i < self->all.count; i++)
        if (self->all.items[i]->searched && !summary_of(self->all.items[i]->queue)->is_settled)
            park_new_jobs(self->all.items[i], decisions);
    decisions->scans = self->scans;
}

/* When a waiting job will fit, if admitted jobs end at their time limits and nothing else happens. It walks the
 * timeline only as far as that.
 *
 * A job that waits for one without a limit gets no time, but it does get particular jobs to wait for, and newcomers
 * cannot add to those. That is why it does not starve. */
#include "model/round/outlook.h"

typedef struct {
    const berth_job *job;
    berth_queue *queue;
    berth_arena *arena;
    const forecast_terms *terms;
    bool smallest;       /* ask for the fewest pods that the job can start with */
    bool frugal;         /* it waits for a block, so nothing may be bought for it */
    berth_amount *usage; /* of its queue as things are, by slot */
    timeline_walk walk;
    departures departures; /* as far as the walk has come */
    uint32_t gone;         /* how many of them have been taken off */
} forecaster;

/* A job that is larger than the ceiling can only hope for the best. A queue that is far above it is about to lose jobs,
 * and no booking waits for all of those to end. */
static berth_amount ceiling_for(const forecaster *self, berth_portion need) {
    const berth_amount ceiling =
        self->terms->at && need.amount ? ceiling_of(self->terms->at, self->queue, need.slot) : BERTH_UNLIMITED;
    return need.amount <= ceiling ? MAX(ceiling, self->usage[need.slot] - need.amount) : BERTH_UNLIMITED;
}

static bool has_quota(const forecaster *self, const berth_demand *demand) {
    if (!berth_fits(self->queue, demand) || pinned_excess(self->job, demand)) return false;
    for (uint32_t i = 0; i < demand->count; i++) {
        const berth_portion need = demand->items[i];
        const berth_amount usage = berth_add(berth_usage(self->queue, need.slot), need.amount);
        if (usage > berth_quota(self->queue, need.slot) && usage > ceiling_for(self, need)) return false;
    }
    return true;
}

static bool works(forecaster *self, const berth_assignment_list *pod_sets, berth_assignment_list *placed) {
    berth_demand demand;
    berth_error err;
    if (berth_job_demand(self->job, pod_sets, self->arena, &demand, &err) || !has_quota(self, &demand)) return false;
    size_t mark = berth_trial_mark(self->job->state);
    bool found = self->terms->standing ? !berth_trial_occupy(self->job, pod_sets, self->arena, &err)
                                       : berth_place_job(self->job, pod_sets, NULL, self->arena, placed);
    berth_trial_undo(self->job->state, mark);
    return found;
}

/* Gives the last of the pod sets the first flavor of the part with which all of them work. */
static bool choose_flavor(forecaster *self, const berth_assignment_list *pod_sets, const lane_part *part,
                          berth_assignment_list *placed) {
    berth_labels *flavors = &pod_sets->items[pod_sets->count - 1]->flavors;
    const uint32_t first = flavors->count;
    const least_need need = need_of(self->job);
    for (uint32_t i = 0; i < part->ways.count; i++) {
        const lane_way *way = &part->ways.items[i];
        if (!way_is_open(&need, part, way)) continue;
        if (self->frugal && berth_flavor_is_bought(self->job->state, way->flavor)) continue;
        flavors->count = first;
        for (uint32_t k = 0; k < way->given.flavors.count; k++)
            BERTH_PUSH(self->arena, *flavors, way->given.flavors.items[k]);
        if (works(self, pod_sets, placed)) return true;
    }
    return false;
}

static bool fits(forecaster *self, berth_assignment_list *placed) {
    if (self->terms->standing) return works(self, &self->terms->standing->pod_sets, placed);
    const berth_pod_set_list *sets = &berth_job_wants(self->job)->pod_sets;
    const lane_ways *ways = ways_of(self->job);
    berth_assignment_list pod_sets = {0};
    for (uint32_t i = 0, part = 0; i < sets->count; i++) {
        BERTH_ADD(self->arena, pod_sets)->count =
            self->smallest ? pods_fewest(sets->items[i]) : berth_live_count(sets->items[i]);
        for (; part < ways->parts.count && ways->parts.items[part].pod_set == i; part++)
            if (!choose_flavor(self, &pod_sets, &ways->parts.items[part], placed)) return false;
    }
    /* Choosing the last flavor has tried them all, unless the last pod set asks for nothing. */
    const bool tried = ways->parts.count && ways->parts.items[ways->parts.count - 1].pod_set + 1 == sets->count;
    return tried || works(self, &pod_sets, placed);
}

static void set_present(const forecaster *self, const departure *each, bool present) {
    if (each->pod_sets) {
        (present ? berth_trial_hold : berth_trial_release)(job_home(each->job), &each->demand);
        berth_trial_shift(each->job, each->pod_sets, present ? 1 : -1, self->arena);
    } else {
        (present ? berth_trial_restore : berth_trial_remove)(each->job);
    }
}

/* Takes off that many, or all if there are fewer. */
static bool fits_after(forecaster *self, uint32_t count, berth_assignment_list *placed) {
    for (departure next; self->departures.count < count && timeline_next(&self->walk, &next);) {
        if (self->terms->at_once && next.end > self->terms->now) break;
        BERTH_PUSH(self->arena, self->departures, next);
    }
    count = MIN(count, self->departures.count);
    while (self->gone < count) set_present(self, &self->departures.items[self->gone++], false);
    while (self->gone > count) set_present(self, &self->departures.items[--self->gone], true);
    return fits(self, placed);
}

/* More departures only make more room, so the fewest that do can be found by doubling and then halving. */
static bool find_first_fit(forecaster *self, berth_assignment_list *placed) {
    uint32_t low = 0, high = 0;
    for (; !fits_after(self, high, placed); high += high / 2 + 1) {
        if (self->gone < high) return false;
        low = high + 1;
    }
    for (high = self->gone; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (fits_after(self, middle, placed))
            high = middle;
        else
            low = middle + 1;
    }
    return fits_after(self, low, placed);
}

static void start_walk(forecaster *self) {
    const forecast_terms *terms = self->terms;
    departures more = {0};
    for (uint32_t i = 0; i < terms->granted.count; i++) BERTH_PUSH(self->arena, more, terms->granted.items[i]);
    for (uint32_t i = 0; i < terms->ahead.count; i++) {
        const berth_booked *booked = &terms->ahead.items[i];
        const berth_time start = booked->booking->start;
        departure each = {.job = booked->job, .pod_sets = &booked->booking->pod_sets};
        each.end = start ? job_end_from(booked->job, MAX(start, terms->now)) : BERTH_NEVER;
        berth_error err;
        if (berth_job_demand(each.job, each.pod_sets, self->arena, &each.demand, &err)) continue;
        set_present(self, &each, true);
        BERTH_PUSH(self->arena, more, each);
    }
    self->walk = timeline_start(self->job, terms->now, &more, self->arena);
}

static void fill_node(berth_node *node) {
    for (berth_resource each = 0; each < (berth_resource)node->state->nodes.resources.count; each++)
        if (berth_node_available(node, each) > 0)
            trial_spot(&(spot){node, each, NO_DEVICE, berth_node_available(node, each)}, 1);
}

/* The nodes of these places on which no job has ended. */
static berth_nodes idle_among(const forecaster *self, const berth_assignment_list *placed) {
    berth_nodes idle = {0};
    for (uint32_t i = 0; i < placed->count; i++)
        for (uint32_t k = 0; k < placed->items[i]->places.count; k++) {
            berth_node *node = berth_find_node(self->job->state, placed->items[i]->places.items[k]->node);
            bool freed = false;
            for (uint32_t n = 0; n < node->jobs.count; n++) freed |= node->jobs.items[n]->removed;
            if (!freed) BERTH_PUSH(self->arena, idle, node);
        }
    return idle;
}

/* Room that is free now stands idle while it is booked, so the job is moved off it to room that comes free, as far as
 * there is any. A node that it cannot leave shows that there is no more. */
static void spare_idle_nodes(forecaster *self, berth_assignment_list *placed) {
    enum { MOST_MOVES = 12 };
    berth_state *state = self->job->state;
    const size_t start = berth_trial_mark(state);
    uint32_t step = UINT32_MAX;
    for (int move = 0; step && move < MOST_MOVES; move++) {
        const berth_nodes idle = idle_among(self, placed);
        const size_t mark = berth_trial_mark(state);
        berth_assignment_list moved = {0};
        step = MIN(step, idle.count);
        for (uint32_t i = 0; i < step; i++) fill_node(idle.items[i]);
        if (step && works(self, placed, &moved)) {
            *placed = moved;
        } else {
            berth_trial_undo(state, mark);
            step /= 2;
        }
    }
    berth_trial_undo(state, start);
}

static bool all_within(const spots *taken) {
    for (uint32_t i = 0; i < taken->count; i++)
        if (!spot_is_within(&taken->items[i])) return false;
    return true;
}

/* Keeps, of the departures so far, those that the booking cannot do without. */
static void name_awaited(forecaster *self, berth_booking *forecast) {
    berth_demand demand;
    berth_error err;
    berth_time start = self->terms->now;
    if (berth_job_demand(self->job, &forecast->pod_sets, self->arena, &demand, &err)) return;
    spots taken = spots_of(self->job, &forecast->pod_sets, self->arena);
    for (uint32_t i = 0; i < taken.count; i++) trial_spot(&taken.items[i], 1);
    for (uint32_t i = self->gone; i-- > 0;) {
        const departure *each = &self->departures.items[i];
        const size_t mark = berth_trial_mark(self->job->state);
        set_present(self, each, true);
        if (has_quota(self, &demand) && all_within(&taken)) continue;
        berth_trial_undo(self->job->state, mark);
        BERTH_PUSH(self->arena, forecast->awaits, each->job->id);
        start = MAX(start, each->end);
    }
    forecast->start = start == BERTH_NEVER ? 0 : start;
    forecast->level = berth_demand_level(self->queue, &demand);
    berth_demand ceilings = {0};
    for (uint32_t i = 0; i < demand.count; i++) {
        const berth_portion ceiling = {demand.items[i].slot, ceiling_for(self, demand.items[i])};
        if (ceiling.amount != BERTH_UNLIMITED) BERTH_PUSH(self->arena, ceilings, ceiling);
    }
    forecast->ceiling = berth_demand_write(self->job->state, &ceilings, self->arena);
}

/* A booking keeps its rank or gains, for two that could trade ranks would do so for ever. A new one is younger than
 * those ahead of it even within one instant. */
static void set_rank(const forecaster *self, berth_booking *forecast) {
    const berth_bookings *ahead = &self->terms->ahead;
    const berth_booking *last = berth_job_booking(self->job);
    forecast->since = last ? last->since : self->terms->now;
    if (last) forecast->level = MIN(forecast->level, last->level);
    for (uint32_t i = 0; !last && i < ahead->count; i++)
        forecast->since = MAX(forecast->since, berth_add(ahead->items[i].booking->since, 1));
}

static bool forecast_once(const berth_job *job, const forecast_terms *terms, bool frugal, berth_arena *arena,
                          berth_booking *forecast) {
    forecaster self = {.job = job, .queue = job_home(job), .arena = arena, .terms = terms, .frugal = frugal};
    *forecast = (berth_booking){.pod_sets = terms->standing ? terms->standing->pod_sets : (berth_assignment_list){0}};
    if (!self.queue || !job_could_ever_fit(job, arena)) return false;
    size_t mark = berth_trial_mark(job->state);
    berth_trial_remove((berth_job *)job);
    self.usage = berth_alloc(arena, job->state->slots->len * sizeof *self.usage);
    for (uint32_t i = 0; i < self.queue->tree->slots.count; i++)
        self.usage[self.queue->tree->slots.items[i]] = berth_usage(self.queue, self.queue->tree->slots.items[i]);
    start_walk(&self);
    bool ever = find_first_fit(&self, &forecast->pod_sets);
    if (!ever && !terms->standing && job_can_shrink(job)) {
        self.smallest = true;
        ever = find_first_fit(&self, &forecast->pod_sets);
    }
    if (ever) {
        if (self.gone && !terms->standing) spare_idle_nodes(&self, &forecast->pod_sets);
        name_awaited(&self, forecast);
        set_rank(&self, forecast);
    }
    berth_trial_undo(job->state, mark);
    return ever;
}

static void foresee(berth_state *state, const forecast_terms *terms, berth_time time) {
    state_foresee(state, time, time > terms->now);
    if (!terms->books) shares_follow(state);
}

/* Takes pools and reservations as they will be at `from`. A start that comes later than that is checked again at its
 * own time, when a block may no longer last long enough, or a reservation be too near. */
static bool forecast_from(const berth_job *job, const forecast_terms *terms, berth_time from, berth_arena *arena,
                          berth_booking *forecast) {
    berth_state *state = job->state;
    const bool has_dates = g_tree_nnodes(state->fleet[FLEET_BLOCKS]) || reservations_exist(state);
    state_foresee(state, terms->now, false);
    bool frugal = berth_awaited_block(job, arena);
    for (;;) {
        foresee(state, terms, from);
        bool found = forecast_once(job, terms, frugal, arena, forecast);
        foresee(state, terms, terms->now);
        if (!found || !forecast->start) return found;
        if (forecast->start <= from || !has_dates) break;
        from = forecast->start;
    }
    forecast->start = MAX(forecast->start, from);
    return true;
}

/* The best forecast so far. */
typedef struct {
    const berth_job *job;
    const forecast_terms *terms;
    berth_arena *arena;
    berth_booking *best;
    bool found;
} search;

static bool starts_by(const search *self, berth_time time) {
    return self->found && self->best->start && self->best->start <= time;
}

/* Returns whether the job would fit at some time after nodes have opened then. */
static bool try_opening(search *self, berth_time opens) {
    berth_booking later;
    if (!forecast_from(self->job, self->terms, MAX(opens, self->terms->now + 1), self->arena, &later)) return false;
    if (!self->found || (later.start && !starts_by(self, later.start))) *self->best = later;
    return self->found = true;
}

static void try_pools(search *self) {
    const berth_state *state = self->job->state;
    for (uint32_t i = 0; i < state->nodes.pools.count; i++) {
        const berth_nodes *nodes = berth_pool_nodes(state, state->nodes.pools.items[i]->name);
        berth_time opens = 0;
        for (uint32_t k = 0; k < nodes->count && !opens; k++) opens = node_opens(nodes->items[k]);
        if (opens && opens != BERTH_NEVER && !starts_by(self, opens)) try_opening(self, opens);
    }
}

/* An end after which the job could not fit at all costs little. The others each cost a walk of the timeline. */
static void try_reservations(search *self) {
    enum { MOST_WALKS = 4 };
    berth_time end = self->terms->now;
    for (int walks = 0; walks < MOST_WALKS; walks += try_opening(self, end)) {
        end = reservations_next_end(self->job->state, end);
        if (end == BERTH_NEVER || starts_by(self, end)) return;
    }
}

bool forecast_start(const berth_job *job, const forecast_terms *terms, berth_arena *arena, berth_booking *forecast) {
    search self = {job, terms, arena, forecast, false};
    self.found = forecast_from(job, terms, terms->now, arena, forecast);
    try_pools(&self);
    if (job_home(job) && job_home(job)->tree->on_nodes && !terms->at_once) try_reservations(&self);
    if (self.found && reservations_exist(job->state))
        forecast->reservations =
            reservations_in_places(job, &forecast->pod_sets, forecast->start ? forecast->start : BERTH_NEVER, arena);
    return self.found;
}

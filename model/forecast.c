/* When a waiting job will fit, if admitted jobs end at their time limits and nothing else happens.
 *
 * Jobs without a limit are taken to end after all others, the oldest first. A job that waits for them gets no time,
 * but it does get particular jobs to wait for, and newcomers cannot add to those. That is why it does not starve. */
#include "model/state.h"

/* A job that is admitted or has a claim, or else a booking that is taken to have started already. */
typedef struct {
    berth_job *job;
    const berth_booking *booking;
    berth_demand demand; /* of the booking */
    berth_time end;
    berth_time began; /* this and `id` are copied so that sorting does not visit the jobs */
    berth_job_id id;
} departure;

typedef struct {
    const berth_job *job;
    berth_queue *queue;
    berth_arena *arena;
    berth_time now;
    bool smallest; /* ask for the fewest pods that the job can start with */
    bool frugal;   /* it waits for a block, so nothing may be bought for it */
    BERTH_LIST(departure) departures;
    uint32_t gone; /* how many of them have been taken off */
} timeline;

/* When an admitted job will have ended at the latest, or BERTH_NEVER. */
static berth_time job_deadline(const berth_job *job, berth_time now) {
    berth_time limit = berth_job_wants(job)->time_limit;
    if (job->status == BERTH_JOB_STATE_STOPPING) return now;
    if (!limit) return BERTH_NEVER;
    berth_time end = berth_add(job->status == BERTH_JOB_STATE_RUNNING ? job->started : now, limit);
    return MAX(end, now);
}

static bool works(const timeline *self, const berth_assignment_list *pod_sets, berth_assignment_list *placed) {
    berth_demand demand;
    berth_error err;
    if (berth_job_demand(self->job, pod_sets, self->arena, &demand, &err) || !berth_fits(self->queue, &demand))
        return false;
    size_t mark = berth_trial_mark(self->job->state);
    bool found = berth_place_job(self->job, pod_sets, NULL, self->arena, placed);
    berth_trial_undo(self->job->state, mark);
    return found;
}

/* Gives the last of the pod sets the first flavor of the group with which all of them work. */
static bool choose_flavor(const timeline *self, const berth_assignment_list *pod_sets, int group,
                          berth_assignment_list *placed) {
    const berth_resource_group *offer = self->queue->spec->groups.items[group];
    const berth_pod_set *set = berth_job_wants(self->job)->pod_sets.items[pod_sets->count - 1];
    berth_labels *flavors = &pod_sets->items[pod_sets->count - 1]->flavors;
    uint32_t first = flavors->count;
    for (uint32_t i = 0; i < offer->resources.count; i++) {
        const char *resource = offer->resources.items[i];
        if ((berth_amount_of(&set->requests, resource) || g_str_equal(resource, "pods")) &&
            berth_queue_group(self->queue, resource) == group)
            BERTH_PUSH(self->arena, *flavors, (berth_label){resource, NULL});
    }
    for (uint32_t i = 0; first < flavors->count && i < offer->flavors.count; i++) {
        const berth_flavor *flavor = berth_find_flavor(self->job->state, offer->flavors.items[i]->flavor);
        if (!flavor || !berth_flavor_suits(self->job, flavor, set, NULL)) continue;
        if (self->frugal && berth_flavor_is_bought(self->job->state, flavor->name)) continue;
        for (uint32_t k = first; k < flavors->count; k++) flavors->items[k].value = flavor->name;
        if (works(self, pod_sets, placed)) return true;
    }
    return first == flavors->count;
}

static bool fits(const timeline *self, berth_assignment_list *placed) {
    const berth_pod_set_list *sets = &berth_job_wants(self->job)->pod_sets;
    berth_assignment_list pod_sets = {0};
    for (uint32_t i = 0; i < sets->count; i++) {
        const berth_pod_set *set = sets->items[i];
        int64_t live = berth_live_count(set);
        BERTH_ADD(self->arena, pod_sets)->count = self->smallest && set->min_count && live ? set->min_count : live;
        for (uint32_t k = 0; k < set->requests.count; k++)
            if (live && set->requests.items[k].value && berth_queue_group(self->queue, set->requests.items[k].name) < 0)
                return false;
        for (uint32_t group = 0; group < self->queue->spec->groups.count; group++)
            if (!choose_flavor(self, &pod_sets, (int)group, placed)) return false;
        if (set->fault) return false;
    }
    return works(self, &pod_sets, placed);
}

static void set_present(const timeline *self, const departure *each, bool present) {
    if (each->booking) {
        (present ? berth_trial_hold : berth_trial_release)(job_home(each->job), &each->demand);
        berth_trial_shift(each->job, &each->booking->pod_sets, present ? 1 : -1, self->arena);
    } else {
        (present ? berth_trial_restore : berth_trial_remove)(each->job);
    }
}

static bool fits_after(timeline *self, uint32_t departures, berth_assignment_list *placed) {
    while (self->gone < departures) set_present(self, &self->departures.items[self->gone++], false);
    while (self->gone > departures) set_present(self, &self->departures.items[--self->gone], true);
    return fits(self, placed);
}

static void add_departure(timeline *self, departure each) {
    each.began = job_holds_quota(each.job) ? each.job->admitted : BERTH_NEVER;
    each.id = each.job->id;
    BERTH_PUSH(self->arena, self->departures, each);
}

static void add_job(timeline *self, berth_job *job) {
    if (job->removed || job == self->job) return;
    if (job_charge(job)->charged->tree == self->queue->tree || job_charge(job)->place_count)
        add_departure(self, (departure){.job = job, .end = job_deadline(job, self->now)});
}

static void add_booking(timeline *self, const berth_booked *booked) {
    berth_time limit = berth_job_wants(booked->job)->time_limit, start = booked->booking->start;
    departure each = {.job = booked->job, .booking = booked->booking};
    each.end = limit && start ? berth_add(MAX(start, self->now), limit) : BERTH_NEVER;
    berth_error err;
    if (berth_job_demand(each.job, &each.booking->pod_sets, self->arena, &each.demand, &err)) return;
    set_present(self, &each, true);
    add_departure(self, each);
}

static int soonest_first(const void *a, const void *b) {
    const departure *x = a, *y = b;
    if (x->end != y->end) return x->end < y->end ? -1 : 1;
    if (x->began != y->began) return x->began < y->began ? -1 : 1;
    return (x->id > y->id) - (x->id < y->id);
}

static void list_departures(timeline *self, const berth_bookings *ahead) {
    const berth_state *state = self->job->state;
    for (uint32_t i = 0; i < state->trees.count; i++) {
        const tree *each = state->trees.items[i];
        if (each != self->queue->tree && !self->queue->tree->on_nodes) continue;
        for (uint32_t k = 0; k < each->leaves.count; k++)
            for (uint32_t r = 0; r < each->leaves.items[k]->running.count; r++)
                add_job(self, each->leaves.items[k]->running.items[r]);
    }
    for (uint32_t i = 0; i < state->claimants.count; i++) add_job(self, state->claimants.items[i]);
    for (uint32_t i = 0; i < ahead->count; i++) add_booking(self, &ahead->items[i]);
    if (self->departures.count) qsort(self->departures.items, self->departures.count, sizeof(departure), soonest_first);
}

/* More departures only make more room, so the fewest that do can be found by halving. */
static void find_first_fit(timeline *self, berth_assignment_list *placed) {
    uint32_t low = 0;
    for (uint32_t high = self->departures.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (fits_after(self, middle, placed))
            high = middle;
        else
            low = middle + 1;
    }
    fits_after(self, low, placed);
}

static bool all_within(const spots *taken) {
    for (uint32_t i = 0; i < taken->count; i++)
        if (!spot_is_within(&taken->items[i])) return false;
    return true;
}

/* Keeps, of the departures so far, those that the booking cannot do without. */
static void name_awaited(const timeline *self, berth_booking *forecast) {
    berth_demand demand;
    berth_error err;
    berth_time start = self->now;
    if (berth_job_demand(self->job, &forecast->pod_sets, self->arena, &demand, &err)) return;
    spots taken = spots_of(self->job, &forecast->pod_sets, self->arena);
    for (uint32_t i = 0; i < taken.count; i++) trial_spot(&taken.items[i], 1);
    for (uint32_t i = self->gone; i-- > 0;) {
        const departure *each = &self->departures.items[i];
        set_present(self, each, true);
        if (berth_fits(self->queue, &demand) && all_within(&taken)) continue;
        set_present(self, each, false);
        BERTH_PUSH(self->arena, forecast->awaits, each->job->id);
        start = MAX(start, each->end);
    }
    forecast->start = start == BERTH_NEVER ? 0 : start;
    for (uint32_t i = 0; i < demand.count; i++) {
        int level = berth_level(self->queue, demand.items[i].slot, demand.items[i].amount, NULL);
        forecast->level = MAX(forecast->level, level);
    }
}

/* A booking keeps its rank or gains, for two that could trade ranks would do so for ever. A new one is younger than
 * those ahead of it even within one instant. */
static void set_rank(const timeline *self, const berth_bookings *ahead, berth_booking *forecast) {
    const berth_booking *last = berth_job_booking(self->job);
    forecast->since = last ? last->since : self->now;
    if (last) forecast->level = MIN(forecast->level, last->level);
    for (uint32_t i = 0; !last && i < ahead->count; i++)
        forecast->since = MAX(forecast->since, berth_add(ahead->items[i].booking->since, 1));
}

static bool forecast_once(const berth_job *job, const berth_bookings *ahead, berth_time now, bool frugal,
                          berth_arena *arena, berth_booking *forecast) {
    timeline self = {.job = job, .queue = job_home(job), .arena = arena, .now = now, .frugal = frugal};
    *forecast = (berth_booking){0};
    if (!self.queue || !berth_queue_accepts(self.queue, job)) return false;
    size_t mark = berth_trial_mark(job->state);
    berth_trial_remove((berth_job *)job);
    list_departures(&self, ahead);
    self.smallest = !fits_after(&self, self.departures.count, &forecast->pod_sets);
    bool ever = !self.smallest || fits(&self, &forecast->pod_sets);
    if (ever) {
        find_first_fit(&self, &forecast->pod_sets);
        name_awaited(&self, forecast);
        set_rank(&self, ahead, forecast);
    }
    berth_trial_undo(job->state, mark);
    return ever;
}

/* Takes pools as they will be at `from`. A start that comes later than that is checked again at its own time, when a
 * block may no longer last long enough. */
static bool forecast_from(const berth_job *job, const berth_bookings *ahead, berth_time now, berth_time from,
                          berth_arena *arena, berth_booking *forecast) {
    state_foresee(job->state, now, false);
    bool frugal = berth_awaited_block(job, arena);
    for (;;) {
        state_foresee(job->state, from, from > now);
        bool found = forecast_once(job, ahead, now, frugal, arena, forecast);
        state_foresee(job->state, now, false);
        if (!found || !forecast->start) return found;
        if (forecast->start <= from || !job->state->nodes.pools.count) break;
        from = forecast->start;
    }
    forecast->start = MAX(forecast->start, from);
    return true;
}

bool forecast_start(const berth_job *job, const berth_bookings *ahead, berth_time now, berth_arena *arena,
                    berth_booking *forecast) {
    const berth_pool_spec_list *pools = &job->state->nodes.pools;
    bool found = forecast_from(job, ahead, now, now, arena, forecast);
    for (uint32_t i = 0; i < pools->count; i++) {
        const berth_nodes *nodes = berth_pool_nodes(job->state, pools->items[i]->name);
        berth_time opens = 0;
        for (uint32_t k = 0; k < nodes->count && !opens; k++) opens = node_opens(nodes->items[k]);
        if (!opens || opens == BERTH_NEVER || (found && forecast->start && forecast->start <= opens)) continue;
        berth_booking later;
        if (!forecast_from(job, ahead, now, MAX(opens, now + 1), arena, &later)) continue;
        if (!found || (later.start && (!forecast->start || later.start < forecast->start))) *forecast = later;
        found = true;
    }
    return found;
}

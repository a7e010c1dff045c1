/* What admitted jobs draw from budgets. A draw keeps its own terms, so that it takes back exactly what it has added. */
#include "model/core/spending/spending.h"

/* No job's rate is taken to be higher, so that no sum can overflow. */
#define HIGHEST_RATE ((wide_sum)1 << 58)

typedef struct {
    budget_state *from;
    wide_sum rate;
    berth_time span, to_stop;
} draw_part;

typedef struct {
    berth_time started; /* 0 until it has */
    bool is_limited;
    uint32_t count;
    draw_part parts[];
} draw;

static budget_table *table_of(const berth_job *job) { return &job->state->spending->budgets; }

wide_sum budget_rate(berth_budget_unit unit, wide_sum metered) {
    const wide_sum rate =
        unit == BERTH_BUDGET_UNIT_COST ? (metered + NODE_PARTS - 1) / NODE_PARTS : metered * (1000000 / BERTH_DEVICE);
    return CLAMP(rate, 0, HIGHEST_RATE);
}

wide_sum grant_rate(berth_state *state, const grant *given, berth_budget_unit unit) {
    wide_sum sum = 0;
    for (uint32_t i = 0; unit == BERTH_BUDGET_UNIT_COST && i < given->place_count; i++)
        sum += price_of_pod(&given->places[i], given).cost;
    for (uint32_t i = 0; unit == BERTH_BUDGET_UNIT_GPU_HOURS && i < given->charges.count; i++)
        if (slot_kind_of(state, given->charges.items[i].slot) == SLOT_GPUS) sum += given->charges.items[i].amount;
    return budget_rate(unit, sum);
}

berth_time budget_span(const budget_state *self, const berth_job_spec *spec, berth_time limit) {
    const berth_time grace = MAX(0, spec->grace.set ? spec->grace.value : self->grace);
    return MIN(berth_add(limit ? limit : BUDGET_REACTION_MS, grace), BUDGET_LONGEST);
}

/* An executor ends a job at its limit even while the host is down, and reports that only later. */
static wide_sum drawn(const draw *self, const draw_part *part, berth_time time) {
    const berth_time most = self->is_limited ? part->span : BUDGET_LONGEST;
    return self->started ? part->rate * CLAMP(time - self->started, 0, most) : 0;
}

static void count(const draw *self, int sign) {
    for (const draw_part *part = self->parts; part < self->parts + self->count; part++) {
        draw_sums *sums = self->is_limited ? &part->from->limited : &part->from->open;
        const wide_sum rate = sign * part->rate;
        if (self->is_limited) part->from->holds += rate * part->span;
        *(self->started ? &sums->rate : &sums->coming) += rate;
        sums->offset += rate * self->started;
        sums->to_stop += rate * part->to_stop;
    }
}

/* Puts what it has drawn until now on the budgets' `base`, or takes it off. */
static void settle(const draw *self, berth_time now, int sign) {
    for (const draw_part *part = self->parts; part < self->parts + self->count; part++)
        part->from->base += sign * drawn(self, part, now);
}

static berth_time start_of(const berth_job *job) {
    const bool is_presumed = g_hash_table_contains(table_of(job)->presumed, GSIZE_TO_POINTER(job->id));
    return CLAMP(is_presumed ? job->admitted : job->started, 0, BUDGET_LONGEST);
}

void draw_begin(berth_job *job) {
    const GPtrArray *budgets = budgets_of(job->queue);
    if (!budgets) return;
    const berth_job_spec *spec = job->shape->lane->spec;
    draw *self = g_malloc(sizeof *self + budgets->len * sizeof *self->parts);
    *self = (draw){.started = start_of(job), .is_limited = job->shape->time_limit};
    for (guint i = 0; i < budgets->len; i++) {
        budget_state *from = budgets->pdata[i];
        const wide_sum rate = grant_rate(job->state, job->grant, from->id.unit);
        if (rate)
            self->parts[self->count++] =
                (draw_part){from, rate, budget_span(from, spec, job->shape->time_limit), budget_span(from, spec, 0)};
    }
    count(self, 1);
    settle(self, job->state->time, -1);
    g_hash_table_insert(table_of(job)->draws, job, self);
}

static void drop(const berth_job *job) {
    const draw *self = g_hash_table_lookup(table_of(job)->draws, job);
    if (!self) return;
    budgets_advance(job->state);
    count(self, -1);
    settle(self, job->state->time, 1);
    g_hash_table_remove(table_of(job)->draws, job);
}

/* Whether its executor may have started it, although no event says so. */
static bool may_have_started(const berth_job *job) {
    return !job->grant->is_metered && !job->rare->after.count && !job->rare->gated && !job_awaited_node(job);
}

/* A start is not recorded once the job has been told to stop, so it may have run until it did. */
static void charge_unseen_run(const berth_job *job) {
    const draw *self = g_hash_table_lookup(table_of(job)->draws, job);
    if (!self || self->started || job->status != BERTH_JOB_STATE_STOPPING || !may_have_started(job)) return;
    budgets_advance(job->state);
    const berth_time span = MAX(0, job->state->time - job->admitted);
    for (const draw_part *part = self->parts; part < self->parts + self->count; part++) {
        const berth_time most = MIN(part->span, part->to_stop);
        part->from->base += part->rate * MIN(span, most);
    }
}

void draw_end(berth_job *job) {
    if (!table_of(job)->all->len) return;
    charge_unseen_run(job);
    drop(job);
    g_hash_table_remove(table_of(job)->presumed, GSIZE_TO_POINTER(job->id));
}

void draw_renew(berth_job *job) {
    if (!table_of(job)->all->len) return;
    drop(job);
    draw_begin(job);
}

/* What ran low only on paper does not stay so. */
void draw_refund(berth_state *state, const berth_event_budget_refunded *event) {
    const berth_job *job = berth_find_job(state, event->job);
    const draw *self = g_hash_table_lookup(state->spending->budgets.draws, job);
    if (!self) return;
    budgets_advance(state);
    count(self, -1);
    for (const draw_part *part = self->parts; part < self->parts + self->count; part++) {
        budget_state *to = part->from;
        to->base += drawn(self, part, MAX(event->ended, to->since));
        if (budget_runs_low(to, state->time) <= state->time) continue;
        to->standing = BERTH_BUDGET_STANDING_OPEN;
        to->spared = 0;
    }
    g_hash_table_remove(state->spending->budgets.draws, job);
}

static void restart(draw *self, const berth_job *job) {
    count(self, -1);
    self->started = start_of(job);
    count(self, 1);
}

static void presume(void *key, void *self, G_GNUC_UNUSED void *unused) {
    const berth_job *job = key;
    if (!may_have_started(job)) return;
    g_hash_table_add(table_of(job)->presumed, GSIZE_TO_POINTER(job->id));
    restart(self, job);
}

/* A job whose start was not recorded may have run all the while, and its executor will not say since when. */
void draws_after_outage(berth_state *state) {
    state->spending->budgets.resumed = state->time;
    g_hash_table_foreach(state->spending->budgets.draws, presume, NULL);
}

static void follow_job(void *job, void *self, G_GNUC_UNUSED void *unused) { restart(self, job); }

void draws_jump(berth_state *state) { g_hash_table_foreach(state->spending->budgets.draws, follow_job, NULL); }

wide_sum *draws_until(const berth_state *state, berth_time time) {
    const budget_table *table = &state->spending->budgets;
    wide_sum *sums = g_new0(wide_sum, table->all->len + 1);
    GHashTableIter draws;
    g_hash_table_iter_init(&draws, table->draws);
    for (const draw *each = NULL; g_hash_table_iter_next(&draws, NULL, (void **)&each);)
        for (const draw_part *part = each->parts; part < each->parts + each->count; part++)
            sums[part->from->number] += drawn(each, part, time);
    return sums;
}

bool job_draws_on(const berth_job *job, const budget_state *which) {
    const draw *self = g_hash_table_lookup(table_of(job)->draws, job);
    for (uint32_t i = 0; self && i < self->count; i++)
        if (!which || self->parts[i].from == which) return true;
    return false;
}

static wide_sum drawn_by(const draw_sums *sums, berth_time now) {
    return sums->rate * MIN(now, BUDGET_LONGEST) - sums->offset;
}

wide_sum budget_committed(const budget_state *self, berth_time now) {
    return self->base + self->holds + drawn_by(&self->open, now) + self->open.to_stop;
}

/* The last instant at which a sum that grows at this rate is within the most. */
static berth_time reaches(wide_sum sum, wide_sum rate, wide_sum most, berth_time now) {
    if (sum > most) return now;
    return rate && (most - sum) / rate < BUDGET_LONGEST ? berth_add(now, (berth_time)((most - sum) / rate))
                                                        : BERTH_NEVER;
}

berth_time budget_runs_low(const budget_state *self, berth_time now) {
    return reaches(budget_committed(self, now), self->open.rate, self->amount / 100 * self->warn_at - 1, now);
}

/* A hold is a promise. It is broken only if the holds do not fit, and then as late as can be: jobs often end early. */
berth_time budget_stops(const budget_state *self, bool limited, berth_time now) {
    const draw_sums *open = &self->open, *held = &self->limited;
    const wide_sum committed = budget_committed(self, now);
    if (!(limited ? held : open)->to_stop) return BERTH_NEVER;
    if (!limited) return reaches(committed, open->rate, self->amount, now);
    const wide_sum if_all_stop = committed - self->holds + drawn_by(held, now) + held->to_stop;
    return MAX(reaches(committed - open->to_stop, open->rate, self->amount, now),
               reaches(if_all_stop, open->rate + held->rate, self->amount, now));
}

/* The jobs that are about to start count as if they did so now, since the host may not live to hear of it. A hold
 * that fits stays good, for the jobs without one are stopped in time. */
berth_time berth_job_funded_until(const berth_job *job, berth_time now) {
    const draw *self = g_hash_table_lookup(table_of(job)->draws, job);
    if (!self || !self->count) return 0;
    berth_time until = BERTH_NEVER;
    for (const draw_part *part = self->parts; part < self->parts + self->count; part++) {
        budget_state soon = *part->from;
        if (self->is_limited && budget_committed(&soon, now) - soon.open.to_stop <= soon.amount) continue;
        for (int limited = 0; limited <= 1; limited++) {
            draw_sums *sums = limited ? &soon.limited : &soon.open;
            sums->rate += sums->coming;
            sums->offset += sums->coming * MIN(now, BUDGET_LONGEST);
        }
        const berth_time stops = budget_stops(&soon, self->is_limited, now);
        until = MIN(until, stops);
    }
    return until;
}

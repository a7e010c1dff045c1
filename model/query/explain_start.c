/* When a waiting job should start. The timeline knows only admitted jobs and bookings, so whatever else could move
 * the start is said in a note. */
#include "model/query/explain.h"

#include <inttypes.h>

static bool is_now(const subject *self, const berth_booking *forecast) {
    return !forecast->awaits.count && forecast->start <= self->now;
}

static bool fits_now(const subject *self, berth_booking *forecast) {
    return forecast_start(self->job, &(forecast_terms){.now = self->now}, self->arena, forecast) &&
           is_now(self, forecast);
}

static bool can_pass_bookings(const subject *self, berth_booking *forecast) {
    size_t mark = berth_trial_mark(self->state);
    berth_trial_reserve(&self->ahead, self->job, self->now, self->arena);
    berth_booking passing;
    bool fits = fits_now(self, &passing);
    berth_trial_undo(self->state, mark);
    if (fits) *forecast = passing;
    return fits;
}

static bool can_take_loan(subject *self) {
    least_need need = need_of(self->job);
    need.on_loan = true;
    return !need.parked && need_may_take_loan(&need) && need_fits(&self->at, &need, HEED_BOOKINGS, NULL);
}

static const berth_job *find_rival(subject *self) {
    berth_demand demand;
    berth_error ignored;
    if (self->job->claim ||
        !queue_heeds_rivals(self->queue, berth_needs_places(self->state, &self->forecast.pod_sets)) ||
        berth_job_demand(self->job, &self->forecast.pod_sets, self->arena, &demand, &ignored))
        return NULL;
    return rival_of(&self->at, self->job, &demand);
}

void explain_forecast(subject *self) {
    forecast_terms terms = {.now = self->now};
    self->at = outlook_new(self->state, self->now, self->arena);
    self->awaited = berth_awaited_block(self->job, self->arena);
    self->possible = forecast_start(self->job, &terms, self->arena, &self->forecast);
    self->ahead = bookings_ahead(rival_bookings(&self->at, self->queue), self->job, self->forecast.level,
                                 berth_job_booking(self->job), self->arena);
    if (!self->possible) return;
    if (is_now(self, &self->forecast) &&
        (!self->ahead.count || can_pass_bookings(self, &self->forecast) || (self->on_loan = can_take_loan(self))) &&
        !(self->rival = find_rival(self)))
        return;
    terms = (forecast_terms){.now = self->now, .ahead = self->ahead, .at = &self->at};
    if (berth_job_booking(self->job))
        self->forecast = *berth_job_booking(self->job);
    else
        self->possible = forecast_start(self->job, &terms, self->arena, &self->forecast);
}

bool explain_remove_evictable(const subject *self) {
    const berth_queues *leaves = &self->queue->tree->leaves;
    bool any = false;
    for (uint32_t i = 0; i < leaves->count; i++) {
        const berth_queue *queue = leaves->items[i];
        if (queue != self->queue && !berth_is_borrower(queue)) continue;
        for (uint32_t k = 0; k < queue->running.count; k++) {
            if (!berth_may_evict(self->job, queue->running.items[k])) continue;
            berth_trial_remove(queue->running.items[k]);
            any = true;
        }
    }
    return any;
}

/* If the scheduler has given the job a turn, it has already looked for victims. */
static bool might_preempt(const subject *self) {
    const berth_job *job = self->job;
    if (job->claim || (job->turn && !job_woken(job)) || (job->twins && job->twins->parked)) return false;
    size_t mark = berth_trial_mark(self->state);
    bool helps = explain_remove_evictable(self) && fits_now(self, &(berth_booking){0});
    berth_trial_undo(self->state, mark);
    return helps;
}

static void note(const subject *self, berth_reply_explanation *reply, const char *text) {
    BERTH_PUSH(self->arena, reply->notes, text);
}

static void note_awaited(const subject *self, berth_reply_explanation *reply) {
    const berth_booking *forecast = &self->forecast;
    if (!forecast->awaits.count) return;
    note(self, reply,
         berth_format(self->arena, "it waits for the end of %s%s", explain_jobs_text(self, &forecast->awaits),
                      !forecast->start              ? ", which no time limit fixes"
                      : forecast->start > self->now ? ", which may come before the time limit"
                                                    : ""));
    if (might_preempt(self))
        note(self, reply, "it could preempt: evicting jobs that its queue's policy allows would make room sooner");
    if (job_can_shrink(self->job)) note(self, reply, "it may start sooner with fewer pods");
}

/* A booked job is on the timeline already, unless the line is strict. A parked one cannot use what is free now. */
static int64_t count_rivals(const subject *self, bool room_now) {
    int64_t rivals = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->state->twins);
    for (void *data = NULL; g_hash_table_iter_next(&each, &data, NULL);) {
        const twins *group = data;
        if (group->lane->queue != self->queue || group->lane->stopped || (room_now && group->parked)) continue;
        for (const berth_job *job = group->first; job && job != self->job && line_goes_before(job, self->job);
             job = job->behind)
            rivals += !berth_job_booking(job);
    }
    return rivals;
}

/* Returns whether the jobs ahead leave the start unknown. */
static bool note_rivals(const subject *self, bool room_now, berth_reply_explanation *reply) {
    bool strict = self->queue->spec->strategy == BERTH_STRATEGY_STRICT_FIFO;
    int64_t rivals = berth_job_booking(self->job) ? 0 : count_rivals(self, room_now && !strict);
    if (!rivals) return false;
    note(
        self, reply,
        berth_format(self->arena, "%" PRId64 " %s ahead of it in line, %s", rivals, rivals == 1 ? "job is" : "jobs are",
                     strict ? "and a StrictFIFO queue lets none pass" : "so this is the earliest that it could start"));
    return strict;
}

/* What must be done before the job gets any turn, or NULL. */
static const char *stoppage(const subject *self) {
    if (self->job->rare->blocked) return self->job->rare->blocked;
    if (self->job->held) return "it is held until `berth release`";
    if (self->job->shape->lane->stopped) return "its local queue is stopped";
    if (self->job->rare->dependent) return "it joins the line once its dependencies are met";
    if (job_is_barred(self->job))
        return "it gets no turn while it would exceed a limit or a budget; the jobs behind it go on";
    if (budgets_of(self->queue) && line_is_parked(self->job) && self->forecast.start &&
        self->forecast.start <= self->now)
        return "there is room, but it waits for nodes that its budgets can pay for";
    if (!self->queue->inactive) return NULL;
    return berth_format(self->arena, "queue %s %s%s", self->queue->spec->name, self->queue->inactive,
                        self->queue->held ? ", until `berth release -q`" : "");
}

void explain_start(const subject *self, berth_reply_explanation *reply) {
    const char *stopped = stoppage(self);
    if (stopped) note(self, reply, stopped);
    bool for_good = false;
    if (job_is_barred(self->job)) bounds_reason(self->job, &for_good, self->arena);
    if (for_good) {
        reply->estimate = "never";
        return;
    }
    const char *doubt = self->possible ? NULL : explain_pool_doubt(self, &reply->verdicts);
    if (doubt) {
        reply->estimate = "unknown";
        note(self, reply, doubt);
        return;
    }
    if (!self->possible) {
        reply->estimate = "never";
        note(self, reply, "with the queues and nodes as they are, it would not fit even if nothing else ran");
        return;
    }
    berth_time start = MAX(self->forecast.start, self->job->rare->not_before);
    if (self->awaited) start = MAX(start, self->awaited->start);
    bool late = explain_note_pools(self, &reply->notes);
    note_awaited(self, reply);
    if (self->on_loan && !self->rival)
        note(self, reply, "the room is booked, so it would run on loan and may be evicted for the booked job");
    if (self->job->rare->not_before && !job_awaits_begin(self->job))
        note(self, reply, "it backs off after an attempt that could not run");
    bool blocked = note_rivals(self, !self->forecast.awaits.count, reply);
    if (stopped || blocked || late || (self->rival && !self->forecast.awaits.count) || !self->forecast.start) {
        reply->estimate = "unknown";
        return;
    }
    reply->estimate = start > self->now ? "at" : "now";
    reply->start = MAX(start, self->now);
    reply->booked = berth_job_booking(self->job);
}

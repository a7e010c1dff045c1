/* Budgets against a world of its own: a plugin that admits anything, an executor that runs jobs on while the host is
 * down, and a host that is killed at any moment. What the jobs really use is summed apart from the ledger. */
#include "host/ledger/ledger.h"
#include "tests/unit/unit.h"

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, GRACE = 5 * SECOND, SLOWEST_STOP = SECOND };
enum { MONTHLY_HOURS = 3, GRANTED_HOURS = 9, WORLDS = 40, STEPS = 250 };

/* 2030-02-01T00:00:00Z */
static const berth_time FEBRUARY = INT64_C(1896134400000);
static const char *const QUEUES[] = {"a", "b"};

typedef struct {
    berth_job_id job;
    int64_t attempt, gpus;
    const char *queue;
    berth_time start, end; /* real, as is the world's time */
    berth_outcome outcome;
    bool is_asked_to_stop, is_reported;
} run;

typedef struct {
    store face;
    GPtrArray *snapshot, *batches;
    input *defaults;
    ledger *ledger;
    berth_time now, clock_error;
    bool clock_jumps; /* then nobody can say when a job ended in an outage, and what it is charged may break holds */
    GArray *runs;
} world;

static int read_all(const GPtrArray *all, store_reader *reader, void *context, berth_error *err) {
    for (guint i = 0; all && i < all->len; i++)
        if (reader(context, g_bytes_get_data(all->pdata[i], NULL), g_bytes_get_size(all->pdata[i]), err)) return -1;
    return 0;
}

static int load(store *face, store_reader *on_part, store_reader *on_batch, void *context, berth_error *err) {
    const world *self = (world *)face;
    return read_all(self->snapshot, on_part, context, err) ? -1 : read_all(self->batches, on_batch, context, err);
}

static void remember(store *face, const store_batch *batch) {
    g_ptr_array_add(((world *)face)->batches, g_bytes_ref(batch->events));
    face->durable_seq = batch->last_seq;
}

/* Returns when upkeep is next due. */
static berth_time commit(const world *self) {
    const berth_time due = ledger_upkeep(self->ledger);
    g_bytes_unref(ledger_commit(self->ledger));
    berth_arena_clear(self->ledger->scratch);
    return due == BERTH_NEVER ? due : due - self->clock_error;
}

static void see_that_holds_are_kept(void *context, berth_topic topic, const void *body) {
    const berth_event_job_evicted *event = body;
    if (topic == BERTH_EVENT_JOB_EVICTED && g_str_equal(event->reason, "BudgetExhausted"))
        assert_int_equal(berth_find_job(context, event->job)->shape->time_limit, 0);
}

static void start_host(world *self, berth_time jump) {
    self->ledger = ledger_open(&self->face, &self->defaults->settings, &(berth_error){0});
    assert_non_null(self->ledger);
    if (!self->clock_jumps) self->ledger->observer = see_that_holds_are_kept;
    self->ledger->observer_context = self->ledger->state;
    self->ledger->now = self->now + self->clock_error;
    if (jump) ledger_jump(self->ledger, jump);
    g_bytes_unref(ledger_commit(self->ledger));
    self->clock_error += jump;
    EMIT(self->ledger, host_started, .epoch = self->ledger->state->epoch + 1);
    commit(self);
}

static void configure(const world *self) {
    berth_config config = {0};
    BERTH_ADD(unit_arena, config.flavors)->name = "f";
    berth_queue_spec *cohort = BERTH_ADD(unit_arena, config.cohorts);
    *cohort = (berth_queue_spec){.name = "all", .weight = 1};
    *BERTH_ADD(unit_arena, cohort->budgets) = (berth_budget_spec){.amount = GRANTED_HOURS, .grant = "g"};
    for (size_t i = 0; i < G_N_ELEMENTS(QUEUES); i++) {
        berth_queue_spec *queue = BERTH_ADD(unit_arena, config.queues);
        *queue = (berth_queue_spec){.name = QUEUES[i], .parent = "all", .weight = 1};
        BERTH_ADD(unit_arena, queue->budgets)->amount = MONTHLY_HOURS;
        berth_resource_group *group = BERTH_ADD(unit_arena, queue->groups);
        BERTH_PUSH(unit_arena, group->resources, "gpu");
        berth_flavor_quota *quota = BERTH_ADD(unit_arena, group->flavors);
        quota->flavor = "f";
        BERTH_PUSH(unit_arena, quota->nominal, (berth_named_amount){"gpu", INT64_C(1000) * BERTH_DEVICE});
    }
    assert_int_equal(ledger_apply(self->ledger, &config, &(berth_strings){0}, &(berth_error){0}), 0);
    commit(self);
}

static void submit(const world *self) {
    berth_request_job_submit request = {0};
    berth_submission *job = BERTH_ADD(unit_arena, request.submissions);
    job->spec = berth_alloc(unit_arena, sizeof *job->spec);
    *job->spec = (berth_job_spec){.namespace_ = "default",
                                  .queue = QUEUES[unit_roll(0, 1)],
                                  .time_limit = unit_roll(0, 2) ? unit_roll(SECOND, 10 * MINUTE) : 0,
                                  .grace = {.set = true, .value = GRACE}};
    berth_pod_set *pods = BERTH_ADD(unit_arena, job->spec->pod_sets);
    *pods = (berth_pod_set){.name = "main", .count = 1};
    BERTH_PUSH(unit_arena, pods->requests, (berth_named_amount){"gpu", unit_roll(1, 8) * BERTH_DEVICE});
    const submitter from = {.user = "ann"};
    assert_int_equal(ledger_submit(self->ledger, &request, &from, &(berth_reply_submitted){0}, &(berth_error){0}), 0);
}

static void admit_everything(const world *self) {
    berth_round_decisions decisions = {0};
    berth_arena *arena = self->ledger->scratch;
    for (const berth_job *job = self->ledger->state->oldest; job; job = job->newer) {
        if (job->status != BERTH_JOB_STATE_PENDING) continue;
        berth_admission *admission = BERTH_ADD(arena, decisions.admissions);
        admission->job = job->id;
        berth_assignment *given = BERTH_ADD(arena, admission->pod_sets);
        given->count = 1;
        BERTH_PUSH(arena, given->flavors, (berth_label){"gpu", "f"});
    }
    ledger_decide(self->ledger, &decisions, &(berth_strings){0});
}

static run *run_of(const world *self, const berth_job *job) {
    for (guint i = self->runs->len; i-- > 0;) {
        run *each = &g_array_index(self->runs, run, i);
        if (each->job == job->id) return each->attempt == job->attempts ? each : NULL;
    }
    return NULL;
}

static void end_by(run *self, berth_time time, berth_outcome outcome) {
    if (time >= self->end) return;
    self->end = time;
    self->outcome = outcome;
}

static void launch(const world *self, const berth_job *job) {
    run fresh = {.job = job->id,
                 .attempt = job->attempts,
                 .gpus = job->shape->amounts[0] / BERTH_DEVICE,
                 .queue = job->queue->spec->name[0] == 'a' ? QUEUES[0] : QUEUES[1],
                 .start = self->now,
                 .end = self->now + unit_roll(1, 20 * MINUTE),
                 .outcome = unit_roll(0, 4) ? BERTH_OUTCOME_SUCCEEDED : BERTH_OUTCOME_DISRUPTED};
    if (job->shape->time_limit) end_by(&fresh, self->now + job->shape->time_limit + GRACE, BERTH_OUTCOME_TIMED_OUT);
    g_array_append_val(self->runs, fresh);
}

/* The executor acts on what is durable. */
static void act(const world *self) {
    for (const berth_job *job = self->ledger->state->oldest; job; job = job->newer) {
        if (!job_holds_quota(job)) continue;
        if (!run_of(self, job)) launch(self, job);
        run *own = run_of(self, job);
        if (job->status != BERTH_JOB_STATE_STOPPING || own->is_asked_to_stop) continue;
        own->is_asked_to_stop = true;
        end_by(own, self->now + unit_roll(0, SLOWEST_STOP) + GRACE, BERTH_OUTCOME_STOPPED);
    }
}

/* Returns when the next attempt ends. */
static berth_time report(const world *self) {
    berth_time next = BERTH_NEVER;
    for (guint i = 0; i < self->runs->len; i++) {
        run *each = &g_array_index(self->runs, run, i);
        if (each->is_reported) continue;
        berth_report seen = {.job = each->job, .attempt = each->attempt, .outcome = BERTH_OUTCOME_STARTED};
        ledger_report(self->ledger, NULL, &seen);
        each->is_reported = each->end <= self->now;
        if (!each->is_reported) next = MIN(next, each->end);
        seen.outcome = each->outcome;
        seen.ended_ago = self->now - each->end;
        if (each->is_reported) ledger_report(self->ledger, NULL, &seen);
    }
    return next;
}

static void pass_time(world *self, berth_time span) {
    const berth_time end = self->now + span;
    for (berth_time next = self->now; self->now < end;) {
        self->now = MIN(next, end);
        self->ledger->now = self->now + self->clock_error;
        report(self);
        commit(self);
        act(self);
        const berth_time ending = report(self), due = commit(self);
        next = MAX(self->now + 1, MIN(ending, due));
    }
}

static void leave_jobs_alone(const world *self) {
    for (const berth_job *job = self->ledger->state->oldest; job; job = job->newer) {
        const berth_time until = job_holds_quota(job) ? berth_job_funded_until(job, self->ledger->now) : BERTH_NEVER;
        assert_true(until == BERTH_NEVER || !job->shape->time_limit || self->clock_jumps);
        if (until != BERTH_NEVER)
            end_by(run_of(self, job), until - self->clock_error + SLOWEST_STOP + GRACE, BERTH_OUTCOME_DISRUPTED);
    }
}

static void kill_host(world *self) {
    if (unit_roll(0, 1)) {
        g_clear_pointer(&self->snapshot, g_ptr_array_unref);
        self->snapshot = snapshot_take(self->ledger->state);
        g_ptr_array_set_size(self->batches, 0);
    }
    leave_jobs_alone(self);
    admit_everything(self); /* which is never committed */
    ledger_close(self->ledger);
    self->now += unit_roll(0, 3) ? unit_roll(0, MINUTE) : unit_roll(0, HOUR);
    start_host(self, self->clock_jumps ? unit_roll(-60, 60) * 24 * HOUR : 0);
    pass_time(self, 1);
}

static void disturb(const world *self) {
    const berth_job *job =
        berth_find_job(self->ledger->state, unit_roll(1, (int32_t)self->ledger->state->last_job + 1));
    if (!job || job_has_ended(job)) return;
    const berth_integers ids = {&(int64_t){job->id}, 1, 0};
    assert_int_equal(ledger_hold(self->ledger, &ids, true, true, &(berth_error){0}), 0);
    assert_int_equal(ledger_hold(self->ledger, &ids, false, true, &(berth_error){0}), 0);
}

static void step(world *self) {
    const int64_t roll = unit_roll(0, 19);
    if (roll < 5)
        submit(self);
    else if (roll < 10)
        admit_everything(self);
    else if (roll < 13)
        disturb(self);
    else if (roll < 14)
        kill_host(self);
    else
        pass_time(self, unit_roll(1, MINUTE));
    commit(self);
    act(self);
}

/* In GPU-milliseconds. A NULL queue stands for all. */
static int64_t really_used(const world *self, const char *queue, berth_time from, berth_time to) {
    int64_t sum = 0;
    for (guint i = 0; i < self->runs->len; i++) {
        const run *each = &g_array_index(self->runs, run, i);
        const berth_time span = MIN(each->end, to) - MAX(each->start, from);
        if (span > 0 && (!queue || each->queue == queue)) sum += each->gpus * span;
    }
    return sum;
}

/* Returns how much of the grant was used. Once the clock has jumped, no calendar says what a month is. */
static int64_t live_through(bool clock_jumps) {
    world self = {.face = {.load = load, .commit = remember},
                  .batches = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
                  .defaults = input_new(),
                  .now = FEBRUARY - unit_roll(MINUTE, HOUR),
                  .clock_jumps = clock_jumps,
                  .runs = g_array_new(FALSE, FALSE, sizeof(run))};
    start_host(&self, 0);
    configure(&self);
    for (int i = 0; i < STEPS; i++) step(&self);
    pass_time(&self, HOUR);
    for (size_t i = 0; !clock_jumps && i < G_N_ELEMENTS(QUEUES); i++) {
        assert_in_range(really_used(&self, QUEUES[i], 0, FEBRUARY), 0, MONTHLY_HOURS * HOUR);
        assert_in_range(really_used(&self, QUEUES[i], FEBRUARY, BERTH_NEVER), 0, MONTHLY_HOURS * HOUR);
    }
    const int64_t used = really_used(&self, NULL, 0, BERTH_NEVER);
    assert_in_range(used, 0, GRANTED_HOURS * HOUR);
    ledger_close(self.ledger);
    input_free(self.defaults);
    g_clear_pointer(&self.snapshot, g_ptr_array_unref);
    g_ptr_array_unref(self.batches);
    g_array_unref(self.runs);
    return used;
}

UNIT_TEST(no_budget_is_overspent_whatever_is_admitted_and_whenever_the_host_is_killed) {
    int64_t most = 0;
    for (int i = 0; i < WORLDS; i++) {
        const int64_t used = live_through(i % 3 == 2);
        most = MAX(most, used);
    }
    assert_true(most > INT64_C(95) * GRANTED_HOURS * HOUR / 100);
}

/* What users, machines, executors and hostile plugins do to a host. Many steps are refused, which is as intended.
 * Each draw is a statement of its own, so that a seed means the same with every compiler. */
#include "tests/promises/world.h"

enum { MINUTE = 60000, HOUR = 60 * MINUTE, MOST_DRAIN_STEPS = 3000 };

static berth_error *ignored(const world *self) { return berth_alloc(self->host.ledger->scratch, sizeof(berth_error)); }

/* Prefers a job that is in a phase between the two. */
static berth_job_id some_job(world *self, phase from, phase to) {
    int count = (int)self->entries.count, first = roll(self, count);
    for (int i = 0; i < count; i++) {
        phase now = self->entries.items[(first + i) % count].phase;
        if (now >= from && now <= to) return (first + i) % count + 1;
    }
    return first + 1;
}

static void cancel(world *self) {
    berth_job_id id = some_job(self, WAITING, STARTED);
    (void)ledger_cancel(self->host.ledger, &(berth_integers){&id, 1, 0}, &(berth_strings){0}, ignored(self));
}

static void hold_job(world *self, berth_job_id id, bool held) {
    (void)ledger_hold(self->host.ledger, &(berth_integers){&id, 1, 0}, held, true, ignored(self));
}

static void hold_or_release(world *self) {
    berth_job_id id = some_job(self, WAITING, STARTED);
    const berth_job *job = berth_find_job(self->host.ledger->state, id);
    if (job) hold_job(self, id, !job->held);
}

static void reprioritise(world *self) {
    berth_job_id id = some_job(self, WAITING, STARTED);
    (void)ledger_prioritize(self->host.ledger, &(berth_integers){&id, 1, 0}, roll(self, 5), true, ignored(self));
}

/* Quota only grows, since what runs may stay above a quota that was cut. */
static void apply(world *self) {
    berth_error err;
    team *lucky = &self->teams[roll(self, QUEUES)];
    lucky->quota[roll(self, RESOURCES)] += UNIT;
    input *in = cluster_input(self);
    if (ledger_apply(self->host.ledger, &in->config, &(berth_strings){0}, &err)) broken(self, 0, "%s", err.message);
    input_free(in);
}

static void set_node(world *self, int node, berth_node_state state) {
    berth_error err;
    const char *name = self->machines[node].name;
    if (self->machines[node].state == state) return;
    self->machines[node].state = state;
    if (ledger_change_nodes(self->host.ledger, &(berth_request_node_change){.nodes = {&name, 1, 0}, .state = state},
                            &err))
        broken(self, 0, "%s", err.message);
}

static void change_node(world *self) {
    int node = roll(self, NODES);
    berth_node_state fault = PICK(self, berth_node_state, BERTH_NODE_STATE_LOST, BERTH_NODE_STATE_DRAINED);
    set_node(self, node, self->machines[node].state == BERTH_NODE_STATE_READY ? fault : BERTH_NODE_STATE_READY);
}

static void pass_time(world *self) { self->now += PICK(self, int, 1, 1000, 30000, 120000, 700000); }

static void report(world *self, berth_job_id id, int64_t attempt, berth_outcome outcome) {
    ledger_report(self->host.ledger, NULL, &(berth_report){.job = id, .attempt = attempt, .outcome = outcome});
}

/* The report comes twice, and one about an earlier or a later attempt must change nothing. */
static void report_anything(world *self) {
    const berth_state *state = self->host.ledger->state;
    berth_job_id id = some_job(self, GATED, STARTED);
    int64_t attempt = self->entries.items[id - 1].attempt;
    berth_outcome outcome = PICK(self, berth_outcome, BERTH_OUTCOME_STARTED, BERTH_OUTCOME_SUCCEEDED,
                                 BERTH_OUTCOME_FAILED, BERTH_OUTCOME_REJECTED, BERTH_OUTCOME_LOST);
    int64_t before = state->seq;
    report(self, id, attempt > 1 ? attempt - 1 : attempt + 1, outcome);
    if (state->seq != before) broken(self, 6, "a stale report made an event");
    if (!attempt) return;
    report(self, id, attempt, outcome);
    before = state->seq;
    report(self, id, attempt, outcome);
    if (state->seq != before) broken(self, 6, "a repeated report made an event");
}

/* Plays an executor that catches up, having been silent since the last time. */
static void execute(world *self) {
    for (const berth_job *job = self->host.ledger->state->oldest; job; job = job->newer)
        if (job->status == BERTH_JOB_STATE_STOPPING)
            report(self, job->id, job->attempts, BERTH_OUTCOME_STOPPED);
        else if (berth_job_may_start(job))
            report(self, job->id, job->attempts, BERTH_OUTCOME_STARTED);
        else if (job->status == BERTH_JOB_STATE_RUNNING && job->started + berth_job_wants(job)->duration <= self->now)
            report(self, job->id, job->attempts, BERTH_OUTCOME_SUCCEEDED);
}

/* Well formed as a rule, but blind to what is free. */
static berth_assignment_list blind_assignment(world *self, const entry *job) {
    berth_arena *arena = self->host.ledger->scratch;
    berth_assignment_list pod_sets = {0};
    berth_assignment *given = BERTH_ADD(arena, pod_sets);
    int flavor = roll(self, FLAVORS);
    given->count = job->pods - (roll(self, 6) == 0);
    BERTH_PUSH(arena, given->flavors, (berth_label){"cpu", berth_format(arena, "f%d", flavor)});
    if (job->request[GPUS]) BERTH_PUSH(arena, given->flavors, (berth_label){GPU, given->flavors.items[0].value});
    for (int64_t pod = roll(self, 8) == 0; flavor == ON_NODES && pod < given->count; pod++) {
        berth_place *place = BERTH_ADD(arena, given->places);
        place->node = self->machines[roll(self, self->has_cloud ? NODES + POOL_NODES : NODES)].name;
        for (berth_amount left = job->request[GPUS]; left > 0; left -= UNIT) {
            int64_t device = roll(self, 4);
            BERTH_PUSH(arena, place->devices, device);
        }
    }
    return pod_sets;
}

static void decide_with_hostility(world *self) {
    ledger *books = self->host.ledger;
    berth_round_decisions decisions = {0};
    if (!self->has_hostile_rounds) return;
    for (int i = 0; i < 4; i++) {
        berth_job_id id = some_job(self, WAITING, i ? WAITING : ENDED);
        berth_assignment_list pod_sets = blind_assignment(self, &self->entries.items[id - 1]);
        for (int times = 1 + roll(self, 2); times; times--)
            *BERTH_ADD(books->scratch, decisions.admissions) = (berth_admission){.job = id, .pod_sets = pod_sets};
        berth_eviction *eviction = BERTH_ADD(books->scratch, decisions.evictions);
        eviction->by = some_job(self, WAITING, WAITING);
        if (eviction->by == id) eviction->pod_sets = pod_sets;
        berth_job_id victim = some_job(self, GATED, STARTED);
        *BERTH_ADD(books->scratch, eviction->victims) = (berth_victim){.job = victim, .reason = "InClusterQueue"};
        if (roll(self, 3)) decisions.evictions.count--;
    }
    state_foresee(books->state, self->now, false);
    self->host.rounds.decide(&self->host, &decisions);
}

static void restart(world *self) {
    if (!self->has_journal) return;
    drive_close(self);
    drive_open(self);
}

void steps_take_one(world *self) {
    typedef void (*step)(world *);
    step chosen = PICK(self, step, cluster_submit, cluster_submit, cluster_submit, cluster_submit, cluster_submit,
                       execute, execute, execute, pass_time, pass_time, report_anything, report_anything, cancel,
                       hold_or_release, reprioritise, apply, change_node, decide_with_hostility, restart);
    (self->entries.count ? chosen : cluster_submit)(self);
    if (self->has_people && !roll(self, 4)) people_requeue(self);
    drive_settle(self);
}

static void report_stall(world *self) {
    if (!self->fold->live_jobs) broken(self, 6, "%s is never released", cloud_find_billed(self)->name);
    const berth_job *job = berth_find_job(self->host.ledger->state, some_job(self, WAITING, STARTED));
    outlook at = outlook_new(job->state, self->host.ledger->now, self->host.ledger->scratch);
    broken(self, 6, "job %d never ends: %s", (int)job->id, view_reason(&at, job));
}

/* A job stays parked after a refused decision until something changes, so only those runs get a change for free. */
void steps_drain(world *self) {
    for (int node = 0; node < NODES; node++) set_node(self, node, BERTH_NODE_STATE_READY);
    for (uint32_t id = 1; id <= self->entries.count; id++) hold_job(self, id, false);
    if (self->has_hostile_rounds) apply(self);
    drive_settle(self);
    for (int64_t quiet = 0, last = self->step + MOST_DRAIN_STEPS; self->fold->live_jobs || cloud_find_billed(self);
         self->step++) {
        int64_t before = self->settled;
        if (!self->has_executor) execute(self);
        drive_settle(self);
        quiet = self->settled == before ? quiet + 1 : 0;
        if (quiet) self->now += self->has_cloud ? quiet * quiet * MINUTE : HOUR;
        if (quiet > 24 || self->step > last) report_stall(self);
    }
}

/* Replays a trace. Plugins that act run on the loop and read its clock, so an instant is over when no message is left
 * and no round is due, and the next is the earliest of the arrivals and all timers. */
#include "base/log.h"
#include "formats/config/config.h"
#include "host/ledger/ledger.h"
#include "simulator/replay/replay.h"

/* Plugins that poll never fall silent, so with nothing admitted or to come, this much quiet is the end. */
enum { LONGEST_QUIET_MS = 24 * 3600 * 1000 };

typedef struct {
    struct host *host;
    ledger *ledger;
    const berth_simulated_cloud *cloud;
    const trace *load;
    const spectator *viewer;
    berth_time start, last_change, last_begin;
    berth_time last_progress; /* when a job last came or ended */
    uint32_t arrived, refused;
    berth_arena *arena; /* of one arrival */
} simulation;

static void observe(void *context, berth_topic topic, const void *body) {
    simulation *self = context;
    if (topic == BERTH_EVENT_JOB_SUBMITTED || topic == BERTH_EVENT_JOB_FINISHED || topic == BERTH_EVENT_JOB_STARTED)
        self->last_change = self->ledger->now;
    if (topic == BERTH_EVENT_JOB_SUBMITTED)
        self->last_begin = MAX(self->last_begin, ((const berth_event_job_submitted *)body)->not_before);
    if (topic == BERTH_EVENT_JOB_SUBMITTED || topic == BERTH_EVENT_JOB_FINISHED)
        self->last_progress = self->ledger->now;
    self->viewer->event(self->viewer->context, self->ledger->state, topic, body);
}

static berth_time next_arrival(const simulation *self) {
    return self->arrived < self->load->arrivals.count
               ? berth_add(self->start, self->load->arrivals.items[self->arrived].at)
               : BERTH_NEVER;
}

static int submit_arrivals(simulation *self, berth_error *err) {
    ledger *books = self->ledger;
    for (; next_arrival(self) <= books->now; self->arrived++) {
        const arrival *each = &self->load->arrivals.items[self->arrived];
        berth_submission *job = codec_copy(self->arena, &codec_submission, each->job);
        if (job->begin) job->begin += self->start;
        if (virtual_review(self->host, job, each->user, self->arena, err)) return -1;
        if (job->refusal && !self->refused++)
            log_at(BERTH_LOG_WARNING, "berth", "job \"%s\" is left out: %s", job->name ? job->name : "job",
                   job->refusal);
        job->spec->executor = NULL;
        berth_request_job_submit request = {.submissions = {&job, 1, 0}, .ignore_image = true};
        if (!job->refusal &&
            ledger_submit(books, &request, &(submitter){.user = each->user}, &(berth_reply_submitted){0}, err))
            return -1;
        berth_arena_clear(books->scratch);
        berth_arena_clear(self->arena);
    }
    return 0;
}

/* What ends at an instant has ended before anything is decided at it. */
static int settle(simulation *self, berth_error *err) {
    if (submit_arrivals(self, err)) return -1;
    int due = 0;
    while ((due = virtual_advance(self->host, err)) > 0)
        if (virtual_round(self->host, err)) return -1;
    return due;
}

static berth_time last_block_end(const berth_state *state) {
    berth_time last = 0;
    for (GTreeNode *at = g_tree_node_first(state->fleet[FLEET_BLOCKS]); at; at = g_tree_node_next(at))
        last = MAX(last, berth_find_block(state, g_tree_node_key(at))->end);
    return last;
}

static bool has_running_jobs(const berth_state *state) {
    GHashTableIter queues;
    g_hash_table_iter_init(&queues, state->queues);
    for (const berth_queue *queue = NULL; g_hash_table_iter_next(&queues, NULL, (void **)&queue);)
        for (uint32_t i = 0; i < queue->running.count; i++)
            if (queue->running.items[i]->started && berth_job_wants(queue->running.items[i])->duration) return true;
    return false;
}

static berth_time last_sell_out_end(const berth_simulated_cloud *cloud) {
    berth_time last = 0;
    for (uint32_t i = 0; i < cloud->pools.count; i++)
        for (uint32_t k = 0; k < cloud->pools.items[i]->sold_out.count; k++)
            last = MAX(last, cloud->pools.items[i]->sold_out.items[k]->end);
    return last;
}

static bool has_machines_to_release(const berth_state *state) {
    for (uint32_t i = 0; i < state->nodes.pools.count; i++) {
        const berth_pool_spec *pool = state->nodes.pools.items[i];
        const berth_nodes *nodes = berth_pool_nodes(state, pool->name);
        for (int64_t k = pool->min_nodes; k < nodes->count; k++)
            if (nodes->items[k]->instance) return true;
    }
    return false;
}

static bool awaits_budget(const simulation *self, const berth_job *job) {
    bool for_good = false;
    const bool is_short = job->twins && job_home(job) && budgets_reason(job, &for_good, self->arena);
    berth_arena_clear(self->arena);
    return is_short && !for_good;
}

/* A job that a whole month's budget does not see to its end would start again for ever. */
static berth_time awaited_month(const simulation *self) {
    const berth_state *state = self->ledger->state;
    const budget_table *budgets = &state->spending->budgets;
    bool renews = false;
    for (guint i = 0; i < budgets->in_force->len; i++) {
        const budget_state *each = budgets->in_force->pdata[i];
        renews |= !each->id.grant && each->base > 0;
    }
    if (!renews || budgets->next_month > month_start(self->last_progress, 2)) return 0;
    for (const berth_job *job = state->oldest; job; job = job->newer)
        if (awaits_budget(self, job)) return budgets->next_month;
    return 0;
}

/* A block is paid for to its end and a machine until it is released, so a simulation lasts until then. */
static berth_time next_instant(const simulation *self) {
    const berth_state *state = self->ledger->state;
    berth_time next = MIN(next_arrival(self), virtual_next_timer(self->host));
    if (next_arrival(self) != BERTH_NEVER || has_running_jobs(state)) return next;
    berth_time end = last_block_end(state);
    if (state->live_jobs) end = MAX(end, berth_add(reservations_last_end(state), LONGEST_QUIET_MS));
    if (state->live_jobs) end = MAX(end, berth_add(last_sell_out_end(self->cloud), LONGEST_QUIET_MS));
    if (state->live_jobs) end = MAX(end, berth_add(self->last_begin, LONGEST_QUIET_MS));
    if (state->live_jobs || has_machines_to_release(state)) end = MAX(end, self->last_change + LONGEST_QUIET_MS);
    if (state->live_jobs && next > end) end = awaited_month(self);
    return next <= end ? next : BERTH_NEVER;
}

static int replay(simulation *self, berth_time until, berth_error *err) {
    ledger *books = self->ledger;
    for (berth_time now = self->start; now != BERTH_NEVER && now <= until; now = next_instant(self)) {
        books->now = MAX(books->now, now);
        if (settle(self, err)) return -1;
        self->viewer->settled(self->viewer->context, books->state, books->now);
    }
    if (next_instant(self) != BERTH_NEVER) books->now = until;
    self->viewer->ended(self->viewer->context, books->state, books->now);
    return 0;
}

/* A job of the trace may depend on one that ended long before. */
static void remember_if_needed(input *in, const trace *load) {
    for (uint32_t i = 0; i < load->arrivals.count; i++)
        if (load->arrivals.items[i].job->after.count) in->settings.retention = in->settings.retained_jobs = INT64_MAX;
}

int replay_trace(const host_options *options, const trace *load, berth_time start, berth_time until,
                 const spectator *viewer, berth_error *err) {
    simulation self = {.load = load, .viewer = viewer, .start = start, .last_change = start};
    host_options own = *options;
    remember_if_needed(own.input, load);
    if (!(own.cloud = input_simulated_cloud(own.input, start, err))) return -1;
    self.cloud = own.cloud;
    if (!(self.host = virtual_open(&own, start, err))) return -1;
    self.ledger = virtual_ledger(self.host);
    self.ledger->observer = observe;
    self.ledger->observer_context = &self;
    self.arena = berth_arena_new();
    const bool failed = virtual_load(self.host, err) || replay(&self, until, err);
    self.ledger->observer = NULL;
    berth_arena_free(self.arena);
    if (self.refused) log_at(BERTH_LOG_WARNING, "berth", "jobs that hooks have refused: %u", self.refused);
    virtual_close(self.host);
    return failed ? -1 : 0;
}

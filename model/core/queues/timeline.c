/* The admitted jobs in the order of their ends, kept from one round to the next.
 *
 * Jobs without a limit are taken to end after all others, the oldest first. A job that has not started ends its limit
 * after whatever the present is, so those are kept apart, by their limits. One that will be evicted for a
 * reservation ends at the start of that. */
#include "model/core/state.h"

struct timeline {
    GTree *running, *starting;
    GHashTable *cut; /* the reservation that ends each such job */
    bool has_cuts;   /* there are reservations; a timeline does not outlast a change of those */
};

berth_time job_end_from(const berth_job *job, berth_time start) {
    return job->shape->time_limit ? berth_add(start, job->shape->time_limit) : BERTH_NEVER;
}

static int compare_ends(const berth_job *x, berth_time first, const berth_job *y, berth_time second) {
    if (first != second) return first < second ? -1 : 1;
    const berth_time one = job_holds_quota(x) ? x->admitted : BERTH_NEVER;
    const berth_time other = job_holds_quota(y) ? y->admitted : BERTH_NEVER;
    if (one != other) return one < other ? -1 : 1;
    return (x->id > y->id) - (x->id < y->id);
}

static const berth_reservation *cut_by(const timeline *self, const berth_job *job) {
    return self->has_cuts ? g_hash_table_lookup(self->cut, job) : NULL;
}

static berth_time end_of(const timeline *self, const berth_job *job, berth_time start) {
    const berth_reservation *cut = cut_by(self, job);
    return cut ? cut->start : job_end_from(job, start);
}

static int by_end(gconstpointer a, gconstpointer b, gpointer self) {
    const berth_job *x = a, *y = b;
    return compare_ends(x, end_of(self, x, x->started), y, end_of(self, y, y->started));
}

static timeline **place_for(tree *of) { return of->on_nodes ? &of->root->state->timeline : &of->timeline; }

static const timeline *line_for(const berth_job *job) {
    return job_holds_quota(job) && job->status != BERTH_JOB_STATE_STOPPING ? *place_for(job->queue->tree) : NULL;
}

static GTree *part_for(const timeline *self, const berth_job *job) {
    return job->status == BERTH_JOB_STATE_RUNNING || cut_by(self, job) ? self->running : self->starting;
}

void timeline_leave(const berth_job *job) {
    const timeline *self = line_for(job);
    if (!self) return;
    g_tree_remove(part_for(self, job), job);
    if (cut_by(self, job)) g_hash_table_remove(self->cut, job);
}

void timeline_enter(berth_job *job) {
    const timeline *self = line_for(job);
    if (!self) return;
    const berth_reservation *ahead = self->has_cuts ? reservation_ahead_of(job) : NULL;
    if (ahead && ahead->start < job_end_from(job, job->started ? job->started : job->admitted))
        g_hash_table_insert(self->cut, job, (void *)ahead);
    g_tree_insert(part_for(self, job), job, NULL);
}

static void timeline_free(timeline *self) {
    g_tree_destroy(self->running);
    g_tree_destroy(self->starting);
    g_hash_table_destroy(self->cut);
    g_free(self);
}

void timelines_free(berth_state *state) {
    g_clear_pointer(&state->timeline, timeline_free);
    for (uint32_t i = 0; i < state->trees.count; i++) g_clear_pointer(&state->trees.items[i]->timeline, timeline_free);
}

static const timeline *timeline_of(const berth_queue *queue) {
    timeline **self = place_for(queue->tree);
    if (*self) return *self;
    *self = g_new(timeline, 1);
    **self = (timeline){g_tree_new_with_data(by_end, *self), g_tree_new_with_data(by_end, *self),
                        g_hash_table_new(NULL, NULL), reservations_exist(queue->state)};
    for (uint32_t i = 0; i < queue->state->trees.count; i++) {
        tree *each = queue->state->trees.items[i];
        for (uint32_t k = 0; place_for(each) == self && k < each->leaves.count; k++)
            for (uint32_t r = 0; r < each->leaves.items[k]->running.count; r++)
                timeline_enter(each->leaves.items[k]->running.items[r]);
    }
    return *self;
}

static int soonest_first(const void *a, const void *b) {
    const departure *x = a, *y = b;
    return compare_ends(x->job, x->end, y->job, y->end);
}

static bool matters(const timeline_walk *self, const berth_job *job) {
    const grant *held = job_charge(job);
    return !job->removed &&
           (held->charged->tree == self->queue->tree || (held->place_count && self->queue->tree->on_nodes));
}

static void add_others(timeline_walk *self, const berth_jobs *jobs, berth_arena *arena) {
    for (uint32_t i = 0; i < jobs->count; i++) {
        berth_job *job = jobs->items[i];
        const berth_time end = job->claim ? job_end_from(job, self->now) : self->now;
        if (matters(self, job)) BERTH_PUSH(arena, self->others, (departure){.job = job, .end = end});
    }
}

timeline_walk timeline_start(const berth_job *waiting, berth_time now, const departures *more, berth_arena *arena) {
    const berth_queue *queue = job_home(waiting);
    const timeline *line = timeline_of(queue);
    timeline_walk self = {.waiting = waiting,
                          .queue = queue,
                          .now = now,
                          .running = g_tree_node_first(line->running),
                          .starting = g_tree_node_first(line->starting)};
    add_others(&self, &queue->state->stopping, arena);
    add_others(&self, &queue->state->claimants, arena);
    for (uint32_t i = 0; i < queue->state->loans.count; i++) {
        berth_job *job = queue->state->loans.items[i];
        if (loan_is_owed(job, waiting) && matters(&self, job))
            BERTH_PUSH(arena, self.others, (departure){.job = job, .end = now - 1});
    }
    for (uint32_t i = 0; i < more->count; i++) BERTH_PUSH(arena, self.others, more->items[i]);
    if (self.others.count) qsort(self.others.items, self.others.count, sizeof(departure), soonest_first);
    return self;
}

static bool is_ahead(const timeline_walk *self, const berth_job *job) {
    return matters(self, job) && !loan_is_owed(job, self->waiting);
}

/* Has no job at the end. */
static departure peek(const timeline_walk *self, GTreeNode **at) {
    while (*at && !is_ahead(self, g_tree_node_key(*at))) *at = g_tree_node_next(*at);
    if (!*at) return (departure){0};
    berth_job *job = g_tree_node_key(*at);
    const berth_time end =
        end_of(line_for(job), job, job->status == BERTH_JOB_STATE_RUNNING ? job->started : self->now);
    return (departure){.job = job, .end = MAX(end, self->now)};
}

static bool goes_first(const departure *one, const departure *other) {
    return one->job && (!other->job || soonest_first(one, other) < 0);
}

bool timeline_next(timeline_walk *self, departure *next) {
    const departure running = peek(self, &self->running), starting = peek(self, &self->starting);
    GTreeNode **from = goes_first(&starting, &running) ? &self->starting : &self->running;
    *next = from == &self->starting ? starting : running;
    if (self->next_other < self->others.count && goes_first(&self->others.items[self->next_other], next))
        *next = self->others.items[self->next_other++];
    else if (next->job)
        *from = g_tree_node_next(*from);
    return next->job;
}

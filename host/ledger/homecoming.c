/* Takes jobs off machines that are paid by the hour when a Capacity Block has idle room for them, if that costs them
 * no work: they checkpoint, or have not started. Such a job is evicted and keeps its place in line, and since a round
 * tries a block before any other flavor, it starts there. */
#include "host/ledger/rules.h"

enum { LEAST_STAY_MS = 30 * 60 * 1000, FIRST_REST_MS = 5 * 60 * 1000, MOST_DOUBLINGS = 10 };

static bool is_movable(const berth_job *job, G_GNUC_UNUSED const void *unused) {
    if (!job_is_on_bought_machines(job) || job->cancelling) return false;
    if (job->status == BERTH_JOB_STATE_STOPPING) return true;
    bool waits = job->status == BERTH_JOB_STATE_PROVISIONING && job_awaited_node(job);
    return (waits || berth_job_wants(job)->checkpoints) && !job_is_protected(job) && !job->rare->loan &&
           !job->rare->after.count && !job->grant->stated;
}

/* Another job may take the room first. So each attempt is left alone for twice as long as the last, and every job gets
 * to its next checkpoint in the end. */
static berth_time rested_at(const berth_job *job) {
    if (job->attempts < 2) return 0;
    return berth_add(job->started ? job->started : job->admitted,
                     (berth_time)FIRST_REST_MS << MIN(job->attempts - 2, MOST_DOUBLINGS));
}

static double price_of(const berth_job *job) { return job->grant->places[0].node->pool->price; }

/* Those that are leaving will take their room anyway. Then gangs, which fit least easily, and the dearest. */
static int most_urgent_first(const void *a, const void *b) {
    const berth_job *x = *(berth_job *const *)a, *y = *(berth_job *const *)b;
    int leaving = (y->status == BERTH_JOB_STATE_STOPPING) - (x->status == BERTH_JOB_STATE_STOPPING);
    if (leaving) return leaving;
    if (x->grant->place_count != y->grant->place_count) return x->grant->place_count > y->grant->place_count ? -1 : 1;
    if (price_of(x) != price_of(y)) return price_of(x) > price_of(y) ? -1 : 1;
    return (x->id > y->id) - (x->id < y->id);
}

/* A job whose machine boots already gains nothing from waiting for another. */
static bool may_go_to(const berth_job *job, const berth_assignment_list *placed) {
    for (uint32_t i = 0; i < placed->count; i++)
        for (uint32_t k = 0; k < placed->items[i]->places.count; k++) {
            const berth_node *node = berth_find_node(job->state, placed->items[i]->places.items[k]->node);
            if (g_hash_table_lookup(job->state->booked_nodes, node)) return false;
            if (!job->started && node_warmth_of(node) != NODE_READY) return false;
        }
    return true;
}

static bool ends_soon(const ledger *self, const berth_job *job) {
    const berth_time limit = berth_job_wants(job)->time_limit;
    return job->started && limit && berth_add(job->started, limit) < berth_add(self->now, FIRST_REST_MS);
}

berth_time homecoming_review(ledger *self) {
    berth_jobs jobs = ledger_admitted(self, is_movable, NULL), movers = {0};
    berth_time next = BERTH_NEVER;
    if (jobs.count) qsort((void *)jobs.items, jobs.count, sizeof(berth_job *), most_urgent_first);
    state_foresee(self->state, self->now, false);
    for (uint32_t i = 0; i < jobs.count; i++) {
        berth_job *job = jobs.items[i];
        berth_assignment_list placed = {0};
        const size_t mark = berth_trial_mark(self->state);
        bool is_leaving = job->status == BERTH_JOB_STATE_STOPPING;
        berth_time until = is_leaving || !job->started ? 0 : berth_add(self->now, LEAST_STAY_MS);
        if (!block_trial_take(job, until, self->scratch, &placed) || is_leaving) continue;
        if (rested_at(job) > self->now) next = MIN(next, rested_at(job));
        if (rested_at(job) <= self->now && !ends_soon(self, job) && may_go_to(job, &placed))
            BERTH_PUSH(self->scratch, movers, job);
        else
            berth_trial_undo(self->state, mark);
    }
    berth_trial_undo(self->state, 0);
    for (uint32_t i = 0; i < movers.count; i++)
        ledger_evict(self, movers.items[i], "BlockIdle", NULL,
                     "evicted to leave machines that are paid by the hour for idle room in a Capacity Block");
    return next;
}

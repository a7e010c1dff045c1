/* Takes jobs past machines that fail them: to a ready node rather than one that boots, and to their next flavor rather
 * than one on which they keep losing machines. Neither costs a job its place in line. */
#include "host/ledger/rules.h"

enum { MOST_LOSSES = 3, WORTHWHILE_RUN_MS = 3600000, HEAD_START_MS = 1000 };

/* A job that checkpoints keeps what it did in a long run, so its count starts again. */
int64_t detours_count_loss(const ledger *self, const berth_job *job) {
    bool gained = berth_job_wants(job)->checkpoints && job->started && self->now - job->started >= WORTHWHILE_RUN_MS;
    return gained ? 1 : job->rare->losses + 1;
}

void detours_divert(ledger *self, const berth_job *job) {
    if (job->rare->losses < MOST_LOSSES) return;
    berth_strings avoids = ((berth_job_spec *)codec_copy(self->scratch, &codec_job_spec, berth_job_wants(job)))->avoids;
    const uint32_t known = avoids.count;
    for (uint32_t i = 0; i < job->grant->item_count; i++) {
        const char *flavor = ((const slot_name *)self->state->slots->pdata[job->grant->items[i].slot])->flavor;
        if (berth_flavor_is_bought(self->state, flavor) && !strings_have(&avoids, flavor))
            BERTH_PUSH(self->scratch, avoids, flavor);
    }
    state_foresee(self->state, self->now, false);
    if (avoids.count > known && job_has_way_round(job, &avoids, self->scratch))
        EMIT(self, job_diverted, .job = job->id, .avoids = avoids);
}

static gboolean has_diverted_jobs(G_GNUC_UNUSED void *key, void *each, G_GNUC_UNUSED void *unused) {
    return ((const lane *)each)->spec->avoids.count && ((const lane *)each)->pending;
}

/* A poor flavor is better than none. */
static void end_dead_ends(ledger *self) {
    if (!g_hash_table_find(self->state->lanes, has_diverted_jobs, NULL)) return;
    for (const berth_job *job = self->state->oldest; job; job = job->newer) {
        const berth_strings *avoids = &job->shape->lane->spec->avoids;
        if (avoids->count && job->status == BERTH_JOB_STATE_PENDING && !job_has_way_round(job, avoids, self->scratch))
            EMIT(self, job_diverted, .job = job->id);
    }
}

static bool waits_for_machine(const berth_job *job, G_GNUC_UNUSED const void *unused) {
    return job->status == BERTH_JOB_STATE_PROVISIONING && !job->rare->after.count && !job->rare->loan &&
           !job->grant->stated && job_awaited_node(job);
}

/* A booking does not keep a node from a job that was ahead in line. */
static bool is_kept_from(const berth_job *job, const berth_node *node) {
    for (const GSList *each = g_hash_table_lookup(job->state->booked_nodes, node); each; each = each->next)
        if (line_goes_before(((const berth_queue *)each->data)->booked.job, job)) return true;
    return false;
}

static bool may_start_on(const berth_job *job, const berth_assignment_list *pod_sets) {
    for (uint32_t i = 0; i < pod_sets->count; i++)
        for (uint32_t k = 0; k < pod_sets->items[i]->places.count; k++) {
            const berth_node *node = berth_find_node(job->state, pod_sets->items[i]->places.items[k]->node);
            if (node_warmth_of(node) != NODE_READY || is_kept_from(job, node)) return false;
        }
    return true;
}

static void move(ledger *self, berth_job *job) {
    const berth_assignment_list given = berth_job_assignments(job, self->scratch);
    berth_assignment_list placed = {0};
    berth_trial_remove(job);
    bool found = berth_place_job(job, &given, NULL, self->scratch, &placed);
    berth_trial_undo(self->state, 0);
    if (!found || !may_start_on(job, &placed)) return;
    EMIT(self, job_moved, .job = job->id, .pod_sets = placed);
    ledger_warn_newcomer(self, job);
}

static bool is_any_awaited(const berth_nodes *all) {
    for (uint32_t i = all->count; i-- > 0 && all->items[i]->pool;)
        if (all->items[i]->jobs.count && node_warmth_of(all->items[i]) != NODE_READY) return true;
    return false;
}

/* This comes before the next round, so a job that is admitted already has the room before one that is not. */
static void move_waiting(ledger *self) {
    if (!is_any_awaited(&self->state->nodes.all)) return;
    const berth_jobs waiting = ledger_admitted(self, waits_for_machine, NULL);
    for (uint32_t i = 0; i < waiting.count; i++) move(self, waiting.items[i]);
}

static void review_changes(ledger *self) {
    static const berth_topic causes[] = {
        BERTH_EVENT_JOB_FINISHED,  BERTH_EVENT_JOB_REQUEUED, BERTH_EVENT_JOB_UNCLAIMED,  BERTH_EVENT_INSTANCE_CHANGED,
        BERTH_EVENT_POOL_CHANGED,  BERTH_EVENT_NODE_CHANGED, BERTH_EVENT_CONFIG_APPLIED, BERTH_EVENT_CONFIG_DELETED,
        BERTH_EVENT_BLOCK_CHANGED, BERTH_EVENT_JOB_MATURED,  BERTH_EVENT_JOB_STARTED};
    bool is_due = false;
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) is_due |= self->state->prev[causes[i]] > self->detours_reviewed;
    if (!is_due || !g_tree_nnodes(self->state->fleet[FLEET_POOLS])) return;
    self->detours_reviewed = self->state->seq;
    state_foresee(self->state, self->now, false);
    end_dead_ends(self);
    move_waiting(self);
    /* Jobs that wait have the room first, so rounds get a head start. */
    const berth_time soon = berth_add(self->now, HEAD_START_MS);
    if (any_block_takes_jobs(self->state) && (!self->homecoming_due || self->homecoming_due > soon))
        self->homecoming_due = soon;
}

berth_time detours_review(ledger *self) {
    review_changes(self);
    if (self->homecoming_due && self->homecoming_due <= self->now) {
        const berth_time next = homecoming_review(self);
        self->homecoming_due = next == BERTH_NEVER ? 0 : next;
    }
    return self->homecoming_due ? self->homecoming_due : BERTH_NEVER;
}

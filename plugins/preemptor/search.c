/* What all kinds of search share: who may be a victim, in what order, and when enough have gone. */
#include "search.h"

bool search_counts(const search *s, const berth_queue *queue, berth_slot slot) {
    const berth_queue_spec *config = berth_queue_config(queue);
    return !s->pod_sets.count || !config->elastic || !config->guaranteed.count ||
           berth_amount_of(&config->guaranteed, berth_slot_resource(s->state, slot));
}

bool search_is_over(const search *s, const berth_queue *queue) {
    for (uint32_t i = 0; i < s->contested.count; i++) {
        berth_slot slot = s->contested.items[i].slot;
        if (berth_usage(queue, slot) > berth_quota(queue, slot) && search_counts(s, queue, slot)) return true;
    }
    return false;
}

static bool is_on_contested_slot(const search *s, const berth_job *job) {
    const berth_demand *charges = berth_job_charges(job);
    for (uint32_t i = 0; i < charges->count; i++)
        for (uint32_t j = 0; j < s->contested.count; j++)
            if (charges->items[i].slot == s->contested.items[j].slot) return true;
    return false;
}

void search_collect(const search *s, berth_queue *queue, candidates *list) {
    const berth_queue_spec *config = berth_queue_config(s->queue);
    bool outside = queue != s->queue;
    if ((outside ? config->reclaim : config->preempt) == BERTH_PREEMPTION_NEVER || !berth_queue_is_active(queue))
        return;
    const berth_jobs *running = berth_queue_running(queue);
    for (uint32_t i = 0; i < running->count; i++) {
        berth_job *job = running->items[i];
        /* In a redo, the jobs that others have doomed are removed already. */
        if (berth_trial_is_removed(job) || !berth_may_evict(s->job, job)) continue;
        /* Flavors can share a node, so there a job can be in the way whatever it is charged to. */
        if (!s->pod_sets.count && !is_on_contested_slot(s, job)) continue;
        BERTH_PUSH(s->arena, *list,
                   (candidate){.job = job,
                               .queue = queue,
                               .reason = outside ? RECLAMATION : IN_QUEUE,
                               .leaving = berth_job_status(job) == BERTH_JOB_STATE_STOPPING,
                               .outside = outside,
                               .priority = berth_job_priority(job),
                               .admitted = berth_job_admitted(job)});
    }
}

int search_victim_order(const void *a, const void *b) {
    const candidate *first = a, *second = b;
    if (first->leaving != second->leaving) return first->leaving ? -1 : 1;
    if (first->outranked != second->outranked) return first->outranked ? -1 : 1;
    if (first->outside != second->outside) return first->outside ? -1 : 1;
    if (first->priority != second->priority) return first->priority < second->priority ? -1 : 1;
    if (first->admitted != second->admitted) return first->admitted > second->admitted ? -1 : 1;
    berth_job_id one = berth_job_number(first->job), other = berth_job_number(second->job);
    return (one > other) - (one < other);
}

bool search_fits(const search *s, bool may_borrow) {
    for (uint32_t i = 0; !may_borrow && i < s->need.count; i++) {
        berth_portion need = s->need.items[i];
        if (berth_add(berth_usage(s->queue, need.slot), need.amount) > berth_quota(s->queue, need.slot)) return false;
    }
    return berth_fits(s->queue, &s->need);
}

void search_remove(search *s, const candidate *victim) {
    berth_trial_remove(victim->job);
    BERTH_PUSH(s->arena, s->victims, *victim);
}

void search_trim(search *s, bool may_borrow) {
    candidate *victims = s->victims.items;
    for (uint32_t i = s->victims.count - 1; i-- > 0;) {
        berth_trial_restore(victims[i].job);
        if (!search_fits(s, may_borrow)) berth_trial_remove(victims[i].job);
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < s->victims.count; i++)
        if (berth_trial_is_removed(victims[i].job)) victims[kept++] = victims[i];
    s->victims.count = kept;
}

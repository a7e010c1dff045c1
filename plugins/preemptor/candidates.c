/* Who may be a victim, and in what order. Candidates are read from the library's index one at a time, so a search pays
 * for those that it looks at and not for all that there are. */
#include "search.h"

source *source_new(const search *s, berth_queue *queue) {
    const berth_queue_spec *config = berth_queue_config(s->queue);
    bool outside = queue != s->queue;
    if ((outside ? config->reclaim : config->preempt) == BERTH_PREEMPTION_NEVER || !berth_queue_is_active(queue) ||
        !berth_queue_running(queue)->count)
        return NULL;
    source *made = berth_alloc(s->arena, sizeof *made);
    made->queue = queue;
    made->reason = outside ? RECLAMATION : IN_QUEUE;
    made->outside = outside;
    made->ceiling = berth_victim_ceiling(s->job, queue);
    return made;
}

candidate candidate_of(const source *from, berth_job *job) {
    int64_t priority = berth_job_priority(job);
    bool while_borrowing = from->while_borrowing.set && priority <= from->while_borrowing.value;
    return (candidate){.job = job,
                       .from = from,
                       .reason = while_borrowing ? WHILE_BORROWING : from->reason,
                       .leaving = berth_job_status(job) == BERTH_JOB_STATE_STOPPING,
                       .needs_own_quota = from->needs_own_quota && !while_borrowing,
                       .priority = priority,
                       .cost = berth_job_eviction_cost(job),
                       .admitted = berth_job_admitted(job)};
}

/* On nodes, the jobs that are stopping count as gone already. */
candidate candidate_after(const search *s, const source *from, const berth_demand *slots, const berth_job *previous) {
    berth_job *job = berth_next_victim(s->job, from->queue, slots, !s->pod_sets.count, previous);
    while (job && search_is_booked_away(s, job))
        job = berth_next_victim(s->job, from->queue, slots, !s->pod_sets.count, job);
    return job ? candidate_of(from, job) : (candidate){0};
}

int candidate_order(const void *a, const void *b) {
    const candidate *first = a, *second = b;
    if (first->leaving != second->leaving) return first->leaving ? -1 : 1;
    if (first->from->outranked != second->from->outranked) return first->from->outranked ? -1 : 1;
    if (first->from->outside != second->from->outside) return first->from->outside ? -1 : 1;
    if (first->priority != second->priority) return first->priority < second->priority ? -1 : 1;
    if (first->cost != second->cost) return first->cost < second->cost ? -1 : 1;
    if (first->admitted != second->admitted) return first->admitted > second->admitted ? -1 : 1;
    berth_job_id one = berth_job_number(first->job), other = berth_job_number(second->job);
    return (one > other) - (one < other);
}

static int in_order(gconstpointer a, gconstpointer b, gpointer walk) {
    return ((const candidate_walk *)walk)->order(a, b);
}

candidate_walk walk_start(const search *s, const sources *among, const berth_demand *slots, GCompareFunc order) {
    candidate_walk walk = {s, slots, order, g_sequence_new(NULL)};
    candidate *heads = berth_alloc(s->arena, among->count * sizeof *heads);
    for (uint32_t i = 0; i < among->count; i++) {
        heads[i] = candidate_after(s, among->items[i], slots, NULL);
        if (heads[i].job) g_sequence_insert_sorted(walk.heads, &heads[i], in_order, &walk);
    }
    return walk;
}

const candidate *walk_peek(const candidate_walk *walk) {
    return g_sequence_is_empty(walk->heads) ? NULL : g_sequence_get(g_sequence_get_begin_iter(walk->heads));
}

void walk_on(const candidate_walk *walk, bool same_source) {
    GSequenceIter *first = g_sequence_get_begin_iter(walk->heads);
    candidate *head = g_sequence_get(first);
    *head = same_source ? candidate_after(walk->search, head->from, walk->slots, head->job) : (candidate){0};
    head->job ? g_sequence_sort_changed(first, in_order, (void *)walk) : g_sequence_remove(first);
}

void walk_end(candidate_walk *walk) { g_sequence_free(walk->heads); }

/* How each queue stands in sum, how long its jobs have waited, and who took from whom. */
#include "model/query/query.h"

enum { MOST_TAKINGS = 100 };

typedef struct {
    double sum;
    int64_t count, longest;
} waits;

/* From a queue or cohort to its waits. */
static GHashTable *measure_waits(const view_context *self) {
    GHashTable *all = g_hash_table_new(NULL, NULL);
    for (const berth_job *job = self->state->oldest; job; job = job->newer) {
        if (!line_has(job)) continue;
        const berth_time wait = MAX(0, self->now - job->queued);
        for (berth_queue *queue = job_home(job); queue; queue = berth_queue_parent(queue)) {
            waits *own = g_hash_table_lookup(all, queue);
            if (!own) g_hash_table_insert(all, queue, own = berth_alloc(self->arena, sizeof *own));
            *own = (waits){own->sum + (double)wait, own->count + 1, MAX(own->longest, wait)};
        }
    }
    return all;
}

static berth_queue_sample sample_of(const view_context *self, const berth_queue_view *view, const waits *waited) {
    berth_queue_sample sample = {.queue = view->name,
                                 .time = self->now,
                                 .pending = view->pending,
                                 .running = view->running,
                                 .longest_wait = waited ? waited->longest : 0,
                                 .mean_wait = waited ? (int64_t)(waited->sum / (double)waited->count) : 0};
    for (uint32_t i = 0; i < view->quotas.count; i++) {
        const berth_quota_view *each = view->quotas.items[i];
        view_add_amount(&sample.used, each->resource, each->used, self->arena);
        view_add_amount(&sample.borrowed, each->resource, each->borrowed, self->arena);
        view_add_amount(&sample.quota, each->resource, each->quota, self->arena);
    }
    return sample;
}

static bool is_below(const view_context *self, const char *name, const berth_queue *top) {
    const berth_queue *queue = berth_find_queue(self->state, name);
    while (queue && queue != top) queue = berth_queue_parent(queue);
    return queue != NULL;
}

typedef struct {
    const berth_queue *queue;
    GHashTable *by_pair;
    berth_taking_list all;
} tally;

static void count_eviction(const view_context *self, const berth_job *job, const berth_attempt *attempt, tally *sums) {
    const berth_job *taker = attempt->evicted_by ? berth_find_job(self->state, attempt->evicted_by) : NULL;
    if (!taker) return;
    const char *from = view_queue_name(job), *by = view_queue_name(taker);
    if (!is_below(self, from, sums->queue) && !is_below(self, by, sums->queue)) return;
    g_autofree char *pair = g_strconcat(from, "\n", by, NULL);
    berth_taking *taking = g_hash_table_lookup(sums->by_pair, pair);
    if (!taking) g_hash_table_insert(sums->by_pair, g_steal_pointer(&pair), taking = BERTH_ADD(self->arena, sums->all));
    *taking = (berth_taking){.from = from,
                             .by = by,
                             .evictions = taking->evictions + 1,
                             .last = MAX(taking->last, attempt->ended ? attempt->ended : self->now)};
}

static int oldest_first(const void *left, const void *right) {
    const berth_taking *a = *(berth_taking *const *)left, *b = *(berth_taking *const *)right;
    return (a->last > b->last) - (a->last < b->last);
}

static berth_taking_list takings_of(const view_context *self, const berth_queue *queue) {
    g_autoptr(GHashTable) by_pair = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    tally sums = {.queue = queue, .by_pair = by_pair};
    for (const berth_job *job = self->state->oldest; job; job = job->newer) {
        if (!job->attempts || (self->only_user && !g_str_equal(job->user, self->only_user))) continue;
        const berth_attempt_list *past = &job_history(job)->attempts;
        for (uint32_t i = 0; i < past->count; i++) count_eviction(self, job, past->items[i], &sums);
    }
    if (sums.all.count) qsort((void *)sums.all.items, sums.all.count, sizeof(berth_taking *), oldest_first);
    const uint32_t excess = sums.all.count - MIN(sums.all.count, MOST_TAKINGS);
    return excess ? (berth_taking_list){sums.all.items + excess, MOST_TAKINGS, 0} : sums.all;
}

static const berth_queue *queue_of(const view_context *self, const berth_queue_view *view) {
    const berth_queues *cohorts = &self->state->cohorts;
    for (uint32_t i = 0; view->cohort && i < cohorts->count; i++)
        if (g_str_equal(cohorts->items[i]->spec->name, view->name)) return cohorts->items[i];
    return berth_find_queue(self->state, view->name);
}

int view_samples(const view_context *self, const berth_request_queue_sample *request, berth_reply_samples *reply,
                 berth_error *err) {
    const berth_queue_view_list views = view_queues(self, &(berth_request_queue_list){.name = request->queue}).queues;
    if (request->queue && !views.count) return lookup_queue(self->state, request->queue, self->arena, err) ? 0 : -1;
    g_autoptr(GHashTable) waited = measure_waits(self);
    for (uint32_t i = 0; i < views.count; i++) {
        const berth_queue_view *view = views.items[i];
        const berth_queue *queue = queue_of(self, view);
        /* A name that both have means the queue. */
        if (view->cohort && berth_find_queue(self->state, view->name)) continue;
        *BERTH_ADD(self->arena, reply->samples) = sample_of(self, view, g_hash_table_lookup(waited, queue));
        if (request->queue) reply->takings = takings_of(self, queue);
    }
    return 0;
}

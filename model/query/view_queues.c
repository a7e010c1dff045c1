/* Queues and cohorts, as `berth queues` shows them. Claims do not count as use. */
#include "model/query/query.h"

#include <float.h>

static double share_of(const berth_queue *queue, berth_time now) {
    berth_order order = queue->state->policy.order;
    if (order == BERTH_ORDER_GUARANTEE) return berth_guarantee_share(queue);
    berth_share share = order == BERTH_ORDER_HISTORY ? berth_history_share(queue, now) : berth_queue_share(queue);
    return share.unweighted ? DBL_MAX : MIN(DBL_MAX, order == BERTH_ORDER_HISTORY ? share.value : share.value / 1000);
}

static void add_quotas(const berth_queue *queue, berth_time now, berth_queue_view *view, berth_arena *arena) {
    for (uint32_t i = 0; i < queue->tree->slots.count; i++) {
        berth_slot slot = queue->tree->slots.items[i];
        const cell *own = &queue->cells[slot];
        const char *flavor = berth_slot_flavor(queue->state, slot), *resource = berth_slot_resource(queue->state, slot);
        if (!own->quota && !own->usage && !own->listed) continue;
        berth_quota_view quota = {flavor,
                                  resource,
                                  own->quota,
                                  own->usage,
                                  MAX(0, own->usage - own->quota),
                                  berth_available(queue, slot),
                                  berth_past_use(queue, slot, now),
                                  own->kept,
                                  {.set = own->borrowing_limit != BERTH_UNLIMITED, .value = own->borrowing_limit}};
        *BERTH_ADD(arena, view->quotas) = quota;
    }
}

typedef struct {
    int64_t pending, running;
} job_counts;

/* Returns the jobs at and below the queue, which count for its cohort whether or not it is on the page. */
static job_counts add_queue(const view_context *self, const berth_request_queue_list *request, const berth_queue *queue,
                            int depth, berth_reply_queues *reply) {
    bool shown = (!request->name || g_str_equal(request->name, queue->spec->name)) &&
                 view_is_on_page(reply->total++, request->offset, request->limit);
    berth_queue_view *view = shown ? BERTH_ADD(self->arena, reply->queues) : NULL;
    job_counts jobs = {queue->pending, queue->running.count};
    reply->pending += jobs.pending;
    reply->running += jobs.running;
    for (uint32_t i = 0; i < queue->children.count; i++) {
        job_counts below = add_queue(self, request, queue->children.items[i], depth + 1, reply);
        jobs.pending += below.pending;
        jobs.running += below.running;
    }
    if (!view) return jobs;
    *view = (berth_queue_view){.name = queue->spec->name,
                               .cohort = queue->is_cohort,
                               .parent = queue->spec->parent,
                               .depth = depth,
                               .pending = jobs.pending,
                               .running = jobs.running,
                               .share = share_of(queue, self->now),
                               .elastic = queue->spec->elastic,
                               .inactive = queue->inactive};
    add_quotas(queue, self->now, view, self->arena);
    return jobs;
}

berth_reply_queues view_queues(const view_context *self, const berth_request_queue_list *request) {
    berth_reply_queues reply = {.seq = self->state->seq};
    size_t mark = berth_trial_mark(self->state);
    claims_lift(self->state);
    for (uint32_t i = 0; i < self->state->trees.count; i++)
        add_queue(self, request, self->state->trees.items[i]->root, 0, &reply);
    berth_trial_undo(self->state, mark);
    return reply;
}

/* Answers to queries about jobs and queues. They point into the state, and are valid until its next event. */
#include "host/ledger.h"

#include <float.h>

enum { JOBS_PER_PAGE = 10000 };

static const char *why_in_line(const ledger *self, const berth_job *job) {
    const peers *group = job->peers;
    const berth_job *head = berth_queue_head(job->shape->queue);
    if (group->parking.data) {
        const turn *verdict = job->turn ? job->turn : group->first->turn;
        return verdict ? verdict->reason : "waiting for quota, as an equal job was found to be";
    }
    if (head != job) return berth_format(self->scratch, "behind %s in line", ledger_mention(self, head));
    return job->turn ? job->turn->reason : "next in line";
}

static const char *why_pending(const ledger *self, const berth_job *job) {
    const berth_queue *queue = job->shape->queue;
    const berth_job_spec *spec = job->shape->spec;
    if (job->held) return "held";
    if (job->not_before)
        return berth_format(self->scratch, "backing off for %s%s%s",
                            berth_duration_text(self->scratch, (job->not_before - self->now + 999) / 1000 * 1000),
                            job->message ? ": " : "", job->message ? job->message : "");
    if (!queue && !spec->local_queue) return "its queue is not defined";
    if (!queue || job->shape->stopped)
        return berth_format(self->scratch, "local queue \"%s\" of namespace \"%s\" %s", spec->local_queue,
                            spec->namespace_, queue ? "is stopped" : "is not defined or leads to no queue");
    if (queue->inactive) return berth_format(self->scratch, "queue \"%s\" %s", queue->spec->name, queue->inactive);
    return why_in_line(self, job);
}

const char *view_reason(const ledger *self, const berth_job *job) {
    if (job->status == BERTH_JOB_STATE_PENDING) return why_pending(self, job);
    if (job->status != BERTH_JOB_STATE_PROVISIONING) return job->message;
    const berth_node *node = job_awaited_node(job);
    if (node)
        return berth_format(
            self->scratch, "waiting for the machine of node %s, which is %s%s%s", node->name,
            codec_words_instance_phase[node->instance ? node->instance->phase : BERTH_INSTANCE_PHASE_OFF],
            node->pool_status && node->pool_status->problem ? ": " : "",
            node->pool_status && node->pool_status->problem ? node->pool_status->problem : "");
    return job->after.count ? "waiting for evicted jobs to stop" : "waiting for the executor to start it";
}

static const char *queue_name(const berth_job *job) {
    if (job->grant && job->status != BERTH_JOB_STATE_PENDING) return job->grant->queue;
    return job->shape->queue ? job->shape->queue->spec->name : "";
}

static void add_job(const ledger *self, const berth_job *job, berth_job_view_list *views) {
    berth_job_view view = {
        .id = job->id,
        .name = job->name,
        .queue = queue_name(job),
        .user = job->user,
        .origin = job->origin,
        .state = job->status,
        .priority = job->priority,
        .attempts = job->attempts,
        .held = job->held,
        .reason = view_reason(self, job),
        .exit_code = job->exit_code,
        .queued = job->queued,
        .started = job->started,
        .ended = job->ended,
        .booked = berth_job_booking(job) ? berth_job_booking(job)->start : 0,
        .spec = job->shape->spec,
        .pod_sets = berth_job_assignments(job, self->scratch),
    };
    *BERTH_ADD(self->scratch, *views) = view;
}

static const berth_job *job_after(const berth_state *state, berth_job_id id) {
    const berth_job *job = berth_find_job(state, id);
    if (job) return job->newer;
    for (job = state->oldest; job && job->id <= id;) job = job->newer;
    return job;
}

int view_jobs(const ledger *self, const berth_request_job_list *request, const char *user, berth_reply_jobs *reply,
              berth_error *err) {
    reply->seq = self->state->seq;
    for (uint32_t i = 0; i < request->jobs.count; i++) {
        const berth_job *job = ledger_job(self, request->jobs.items[i], err);
        if (!job) return -1;
        add_job(self, job, &reply->jobs);
    }
    if (request->jobs.count) return 0;
    if (request->queue && !ledger_queue(self, request->queue, err)) return -1;
    int64_t limit = request->limit ? MIN(request->limit, JOBS_PER_PAGE) : JOBS_PER_PAGE;
    for (const berth_job *job = job_after(self->state, request->after); job && !reply->more; job = job->newer) {
        if ((job_has_ended(job) && !request->all) || (request->queue && !g_str_equal(queue_name(job), request->queue)))
            continue;
        if (user && !g_str_equal(job->user, user)) continue;
        reply->more = reply->jobs.count == limit;
        if (!reply->more) add_job(self, job, &reply->jobs);
    }
    return 0;
}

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
                                  berth_free(queue, slot),
                                  berth_past_use(queue, slot, now)};
        *BERTH_ADD(arena, view->quotas) = quota;
    }
}

static const berth_queue_view *add_queue(const berth_queue *queue, int depth, berth_time now,
                                         berth_queue_view_list *views, berth_arena *arena) {
    berth_queue_view *view = BERTH_ADD(arena, *views);
    *view = (berth_queue_view){.name = queue->spec->name,
                               .cohort = queue->is_cohort,
                               .parent = queue->spec->parent,
                               .depth = depth,
                               .pending = queue->pending,
                               .running = queue->running.count,
                               .share = share_of(queue, now),
                               .inactive = queue->inactive};
    add_quotas(queue, now, view, arena);
    for (uint32_t i = 0; i < queue->children.count; i++) {
        const berth_queue_view *child = add_queue(queue->children.items[i], depth + 1, now, views, arena);
        view->pending += child->pending;
        view->running += child->running;
    }
    return view;
}

berth_queue_view_list view_queues(const ledger *self, berth_arena *arena) {
    berth_state *state = self->state;
    ledger_lift_claims(self);
    berth_queue_view_list views = {0};
    for (uint32_t i = 0; i < state->trees.count; i++)
        add_queue(state->trees.items[i]->root, 0, self->now, &views, arena);
    berth_trial_undo(state, 0);
    return views;
}

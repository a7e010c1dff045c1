/* Jobs, as `berth jobs` shows them, each with the reason why it waits. */
#include "model/query/query.h"

#include <inttypes.h>

enum { JOBS_PER_PAGE = 10000, PLACES_PER_PAGE = 100000, PASSINGS_PER_PAGE = 1500 };

static const char *why_claiming(const berth_job *job, berth_arena *arena) {
    const berth_integers *victims = &job->claim->terms->victims;
    for (uint32_t i = 0; i < victims->count; i++) {
        const berth_job *victim = berth_find_job(job->state, victims->items[i]);
        if (!victim || victim->status != BERTH_JOB_STATE_STOPPING) continue;
        const int64_t more = job->claim->stopping - 1;
        return berth_format(arena, "waiting for %s%s to stop; the room is claimed for it",
                            lookup_mention(victim, arena),
                            more ? berth_format(arena, " and %" PRId64 " more", more) : "");
    }
    return berth_job_awaits_others(job) ? "waiting for the victims of other jobs to stop; the room is claimed for it"
                                        : "next in line";
}

static const char *why_in_line(outlook *at, const berth_job *job) {
    const berth_queue *queue = job_home(job);
    const turn *verdict = job->turn || !job->twins->parked ? job->turn : job->twins->first->turn;
    const char *reason = NULL;
    if (job->claim && job->turn) return why_claiming(job, at->arena);
    const bool is_strict = queue->spec->strategy == BERTH_STRATEGY_STRICT_FIFO;
    const berth_job *head = is_strict && !line_is_parked(job) ? berth_queue_head(queue) : job;
    if (head != job) return berth_format(at->arena, "behind %s in line", lookup_mention(head, at->arena));
    if (verdict && verdict->reason && (verdict->turn == BERTH_TURN_LEAD || !job_woken(job->twins->first)))
        return verdict->reason;
    if (job_obstacle(at, job, &reason)) return reason;
    if (verdict && verdict->reason) return verdict->reason;
    head = berth_queue_head(queue);
    return head && head != job && line_goes_before(head, job)
               ? berth_format(at->arena, "behind %s in line", lookup_mention(head, at->arena))
               : "next in line";
}

static const char *why_pending(outlook *at, const berth_job *job) {
    berth_arena *arena = at->arena;
    const berth_time now = at->now;
    const berth_queue *queue = job_home(job);
    const berth_job_spec *spec = job->shape->lane->spec;
    if (job->held) return job->rare->blocked ? job->rare->blocked : "held";
    if (job->rare->awaited) return rulings_reason(job, arena);
    if (job->rare->not_before)
        return berth_format(arena, "%s for %s%s%s", job->rare->sidelined ? "set aside" : "backing off",
                            berth_duration_text(arena, (job->rare->not_before - now + 999) / 1000 * 1000),
                            job->rare->message ? ": " : "", job->rare->message ? job->rare->message : "");
    if (!queue && !spec->local_queue) return "its queue is not defined";
    if (!queue || job->shape->lane->stopped)
        return berth_format(arena, "local queue \"%s\" of namespace \"%s\" %s", spec->local_queue, spec->namespace_,
                            queue ? "is stopped" : "is not defined or leads to no queue");
    if (queue->inactive) return berth_format(arena, "queue \"%s\" %s", queue->spec->name, queue->inactive);
    return why_in_line(at, job);
}

const char *view_reason(outlook *at, const berth_job *job) {
    berth_arena *arena = at->arena;
    if (job->status == BERTH_JOB_STATE_PENDING) return why_pending(at, job);
    if (job->status == BERTH_JOB_STATE_RUNNING && job->rare->loan && !job->rare->message)
        return "on loan: it may be evicted for a booked job";
    if (job->status != BERTH_JOB_STATE_PROVISIONING) return job->rare->message;
    if (job->rare->gated) return rulings_reason(job, arena);
    const berth_node *node = job_awaited_node(job);
    if (node)
        return berth_format(
            arena, "waiting for the machine of node %s, which is %s%s%s", node->name,
            codec_words_instance_phase[node->instance ? node->instance->phase : BERTH_INSTANCE_PHASE_OFF],
            node->pool_status && node->pool_status->problem ? ": " : "",
            node->pool_status && node->pool_status->problem ? node->pool_status->problem : "");
    return job->rare->after.count ? "waiting for evicted jobs to stop" : "waiting for the executor to start it";
}

static const char *queue_name(const berth_job *job) {
    if (job->grant && job->status != BERTH_JOB_STATE_PENDING) return job->grant->queue;
    return job_home(job) ? job_home(job)->spec->name : "";
}

static void add_job(const view_context *self, outlook *at, const berth_job *job, berth_job_view_list *views) {
    berth_job_view view = {
        .id = job->id,
        .name = job->name,
        .queue = queue_name(job),
        .user = job->user,
        .origin = job->rare->origin,
        .executor = berth_job_executor(job),
        .state = job->status,
        .priority = job->priority,
        .attempts = job->attempts,
        .held = job->held,
        .in_line = line_has(job) && !job_home(job)->inactive,
        .may_start = berth_job_may_start(job),
        .reason = view_reason(at, job),
        .exit_code = job->exit_code,
        .peak_memory = job->rare->peak_memory,
        .cpu_time = job->rare->cpu_time,
        .out_of_memory = job->rare->out_of_memory,
        .queued = job->queued,
        .started = job->started,
        .ended = job->ended,
        .booked = berth_job_booking(job) ? berth_job_booking(job)->start : 0,
        .on_loan = job->rare->loan,
        .labels = berth_job_tags(job)->labels,
        .annotations = berth_job_tags(job)->annotations,
        .rulings = job->rare->rulings ? job->rare->rulings->all : (berth_ruling_list){0},
        .spec = shape_describe(job->shape, self->arena),
        .pod_sets = berth_job_assignments(job, self->arena),
    };
    *BERTH_ADD(self->arena, *views) = view;
}

static const berth_job *next_job(const berth_request_job_list *request, const berth_job *job) {
    return request->newest_first ? job->older : job->newer;
}

/* The job that the page starts after may have been forgotten. */
static const berth_job *first_job(const berth_state *state, const berth_request_job_list *request) {
    const berth_job *job = berth_find_job(state, request->after);
    if (job) return next_job(request, job);
    job = request->newest_first ? state->newest : state->oldest;
    while (job && request->after && (request->newest_first ? job->id > request->after : job->id < request->after))
        job = next_job(request, job);
    return job;
}

static bool is_wanted(const berth_request_job_list *request, unsigned states, const berth_job *job) {
    if (states ? !(states >> job->status & 1) : job_has_ended(job) && !request->all) return false;
    return labels_match(request->labels, &berth_job_tags(job)->labels) &&
           (!request->queue || g_str_equal(queue_name(job), request->queue)) &&
           (!request->user || g_str_equal(job->user, request->user));
}

int view_jobs(const view_context *self, const berth_request_job_list *request, berth_reply_jobs *reply,
              berth_error *err) {
    if (request->jobs.count > JOBS_PER_PAGE)
        return berth_fail_as(err, "limit", "a list may name at most %d jobs; ask in parts", JOBS_PER_PAGE);
    reply->seq = self->state->seq;
    outlook at = outlook_new(self->state, self->now, self->arena);
    for (uint32_t i = 0; i < request->jobs.count; i++) {
        const berth_job *job = lookup_job(self->state, request->jobs.items[i], err);
        if (!job) return -1;
        add_job(self, &at, job, &reply->jobs);
    }
    if (request->jobs.count) return 0;
    unsigned states = 0;
    if (view_choose_states(codec_words_job_state, &request->states, &states, err)) return -1;
    if (request->queue && !lookup_queue(self->state, request->queue, self->arena, err)) return -1;
    int64_t limit = request->limit ? MIN(request->limit, JOBS_PER_PAGE) : JOBS_PER_PAGE, places = 0;
    for (const berth_job *job = first_job(self->state, request); job; job = next_job(request, job)) {
        if (!is_wanted(request, states, job)) continue;
        reply->more = reply->jobs.count == limit || places >= PLACES_PER_PAGE || at.passings >= PASSINGS_PER_PAGE;
        if (reply->more) break;
        add_job(self, &at, job, &reply->jobs);
        places += job->grant ? job->grant->place_count : 0;
    }
    return 0;
}

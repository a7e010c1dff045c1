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

const char *view_restraint(const berth_job *job, berth_arena *arena) {
    bool for_good = false;
    if (job->rare->dependent) return dependency_reason(job, arena);
    if (job_awaits_begin(job))
        return berth_format(arena, "it is to begin at %s", time_text(arena, job->rare->not_before));
    return job_is_barred(job) ? bounds_reason(job, &for_good, arena) : NULL;
}

static const char *why_pending(outlook *at, const berth_job *job) {
    berth_arena *arena = at->arena;
    const berth_time now = at->now;
    const berth_queue *queue = job_home(job);
    const berth_job_spec *spec = job->shape->lane->spec;
    if (job->held) return job->rare->blocked ? job->rare->blocked : "held";
    if (job->rare->awaited) return rulings_reason(job, arena);
    const char *restraint = view_restraint(job, arena);
    if (restraint) return restraint;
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

/* The owner only says which lane the job is in. */
static berth_job_spec *spec_of(const berth_job *job, berth_arena *arena) {
    berth_job_spec *spec = shape_describe(job->shape, arena);
    if (!spec->owner) return spec;
    spec = memcpy(berth_alloc(arena, sizeof *spec), spec, sizeof *spec);
    spec->owner = NULL;
    return spec;
}

berth_job_view view_job(outlook *at, const berth_job *job) {
    return (berth_job_view){
        .id = job->id,
        .name = job->name,
        .queue = view_queue_name(job),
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
        .spec = spec_of(job, at->arena),
        .pod_sets = berth_job_assignments(job, at->arena),
        .task = (berth_task *)berth_job_task(job),
        .conditions = (berth_conditions *)job->rare->conditions,
        .retried = job_history(job)->retried,
    };
}

static const berth_job *next_job(const berth_request_job_list *request, const berth_job *job) {
    return request->newest_first ? job->older : job->newer;
}

static const berth_job *past_array(const berth_request_job_list *request, const berth_job *task) {
    const berth_job_id array = task->rare->task.array;
    while (task && task->rare->task.array == array) task = next_job(request, task);
    return task;
}

/* The job that the page starts after may have been forgotten. */
static const berth_job *first_job(const berth_state *state, const berth_request_job_list *request) {
    const berth_job *job = lookup_first(state, request->after);
    if (job) return job->id == request->after ? next_job(request, job) : past_array(request, job);
    job = request->newest_first ? state->newest : state->oldest;
    while (job && request->after && (request->newest_first ? job->id > request->after : job->id < request->after))
        job = next_job(request, job);
    return job;
}

static bool is_wanted(const berth_request_job_list *request, const selection *chosen, const berth_job *job) {
    return (chosen->states || request->all || !job_has_ended(job)) &&
           (!request->array || job->rare->task.array == request->array) && selection_has(chosen, job);
}

static int view_named(outlook *at, const berth_integers *ids, berth_job_view_list *views, berth_error *err) {
    if (ids->count > JOBS_PER_PAGE)
        return berth_fail_as(err, "limit", "a list may name at most %d jobs; ask in parts", JOBS_PER_PAGE);
    g_autoptr(GHashTable) summed = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < ids->count; i++) {
        job_array *array = array_find(at->state, ids->items[i]);
        const berth_job *job = array ? NULL : lookup_job(at->state, ids->items[i], err);
        if (!job && !array) return -1;
        const berth_job_view *same = g_hash_table_lookup(summed, array);
        berth_job_view *view = BERTH_ADD(at->arena, *views);
        *view = same ? *same : array ? view_array(at, array) : view_job(at, job);
        if (array) g_hash_table_insert(summed, array, view);
    }
    return 0;
}

typedef struct {
    const berth_request_job_list *request;
    berth_reply_jobs *reply;
    outlook *at;
    int64_t places;
} page;

static const job_array *folded_into(const berth_request_job_list *request, const berth_job *job) {
    return request->fold_arrays && !request->array ? job_array_of(job) : NULL;
}

/* False if the page is full. */
static bool add_to_page(page *self, const berth_job *job) {
    const int64_t limit = self->request->limit ? MIN(self->request->limit, JOBS_PER_PAGE) : JOBS_PER_PAGE;
    berth_reply_jobs *reply = self->reply;
    reply->more =
        reply->jobs.count == limit || self->places >= PLACES_PER_PAGE || self->at->passings >= PASSINGS_PER_PAGE;
    if (reply->more) return false;
    const job_array *array = folded_into(self->request, job);
    *BERTH_ADD(self->at->arena, reply->jobs) = array ? view_array(self->at, array) : view_job(self->at, job);
    self->places += job->grant ? job->grant->place_count : 0;
    return true;
}

static const berth_job *after_row(const berth_request_job_list *request, const berth_job *job) {
    return folded_into(request, job) ? past_array(request, job) : next_job(request, job);
}

static int add_found(const view_context *self, page *out, const selection *chosen, berth_error *err) {
    const berth_request_job_list *request = out->request;
    job_search search;
    if (job_search_open(&search, self, request->search, err)) return -1;
    for (const berth_job *job = first_job(self->state, request); job;) {
        const bool is_row =
            is_wanted(request, chosen, job) && job_search_offer(&search, job, folded_into(request, job));
        job = is_row ? after_row(request, job) : next_job(request, job);
    }
    g_autoptr(GArray) rows = job_search_finish(&search);
    out->reply->total = (berth_optional){.set = true, .value = rows->len};
    for (int64_t i = request->search->offset; i < rows->len; i++)
        if (!add_to_page(out, g_array_index(rows, sort_entry, i).item)) break;
    return 0;
}

int view_jobs(const view_context *self, const berth_request_job_list *request, berth_reply_jobs *reply,
              berth_error *err) {
    reply->seq = self->state->seq;
    outlook at = outlook_new(self->state, self->now, self->arena);
    if (request->jobs.count) return view_named(&at, &request->jobs, &reply->jobs, err);
    if (request->array && !array_find(self->state, request->array))
        return berth_fail_as(err, "not-found", "there is no array %" PRId64, request->array);
    const berth_job_filter filter = {request->queue, request->user,  request->states,        request->labels,
                                     request->name,  request->since, .until = request->until};
    selection chosen;
    if (selection_open(&chosen, self, &filter, err)) return -1;
    page out = {request, reply, &at, 0};
    if (request->search) return add_found(self, &out, &chosen, err);
    for (const berth_job *job = first_job(self->state, request); job;) {
        const bool is_row = is_wanted(request, &chosen, job);
        if (is_row && !add_to_page(&out, job)) break;
        job = is_row ? after_row(request, job) : next_job(request, job);
    }
    return 0;
}

/* The host with a clock that stands still and no disk, saying what it would do. It has no executor: an evicted job
 * is taken to have stopped before the next round. */
#include "base/log.h"
#include "host/ledger/ledger.h"
#include "simulator/replay/replay.h"

#include <inttypes.h>

/* A job that is admitted this often in one instant is being passed back and forth. */
enum { MOST_ATTEMPTS = 20 };

typedef struct {
    berth_arena *arena;
    plan *result;
    const berth_state *state;
    berth_integers stopping;
    const char *restless;
} recorder;

static const char *full_name(const recorder *self, berth_job_id id) {
    const berth_job *job = berth_find_job(self->state, id);
    const char *name = berth_format(self->arena, "%s/%s", berth_job_wants(job)->namespace_, job->name);
    const berth_task *task = berth_job_task(job);
    return task ? berth_format(self->arena, "%s_%" PRId64, name, task->index) : name;
}

static void record_admission(recorder *self, const berth_event_job_admitted *event) {
    event = codec_copy(self->arena, &codec_event_job_admitted, event);
    const berth_job_spec *spec =
        codec_copy(self->arena, &codec_job_spec, berth_job_wants(berth_find_job(self->state, event->job)));
    plan_admission admission = {full_name(self, event->job), event->queue, spec, event->pod_sets};
    BERTH_PUSH(self->arena, self->result->admitted, admission);
    if (event->attempt > MOST_ATTEMPTS) self->restless = admission.job;
}

static void record(void *context, berth_topic topic, const void *body) {
    recorder *self = context;
    if (topic == BERTH_EVENT_JOB_ADMITTED) record_admission(self, body);
    if (topic != BERTH_EVENT_JOB_EVICTED) return;
    const berth_event_job_evicted *event = body;
    plan_eviction eviction = {full_name(self, event->job), full_name(self, event->by),
                              berth_format(self->arena, "%s", event->reason)};
    BERTH_PUSH(self->arena, self->result->preempted, eviction);
    BERTH_PUSH(self->arena, self->stopping, event->job);
}

static void stop_evicted(ledger *books, recorder *seen) {
    for (uint32_t i = 0; i < seen->stopping.count; i++) {
        const berth_job *job = berth_find_job(seen->state, seen->stopping.items[i]);
        ledger_report(books, NULL,
                      &(berth_report){.job = job->id, .attempt = job->attempts, .outcome = BERTH_OUTCOME_STOPPED});
    }
    seen->stopping.count = 0;
}

static int run_rounds(struct host *self, recorder *seen, int64_t most, berth_error *err) {
    for (int64_t round = 0; (!most || round < most) && !seen->restless; round++) {
        if (round) stop_evicted(virtual_ledger(self), seen);
        const int due = virtual_advance(self, err);
        if (due <= 0) return due;
        if (virtual_round(self, err)) return -1;
    }
    return 0;
}

static void survey(const ledger *books, recorder *seen) {
    const berth_reply_queues queues =
        view_queues(&(view_context){books->state, books->now, seen->arena, NULL}, &(berth_request_queue_list){0});
    seen->result->queues = ((berth_reply_queues *)codec_copy(seen->arena, &codec_reply_queues, &queues))->queues;
    for (const berth_job *job = books->state->oldest; job; job = job->newer)
        if (job->status == BERTH_JOB_STATE_STOPPING) BERTH_PUSH(seen->arena, seen->stopping, job->id);
}

/* This is no part of the result, which reads the same wherever the plugins run. */
static void tell_workloads(berth_plugin_view_list all) {
    for (uint32_t i = 0; i < all.count; i++) {
        const berth_plugin_view *each = all.items[i];
        uint32_t namesakes = 0;
        for (uint32_t k = 0; k < all.count; k++) namesakes += g_str_equal(all.items[k]->name, each->name);
        if (namesakes > 1)
            log_at(BERTH_LOG_INFO, "berth", "a replica of %s was asked %" PRId64 " times", each->name, each->asked);
    }
}

static int make_plan(struct host *self, input *in, int64_t most, plan *result, berth_error *err) {
    ledger *books = virtual_ledger(self);
    recorder seen = {.arena = in->arena, .result = result, .state = books->state};
    if (virtual_load(self, err)) return -1;
    survey(books, &seen);
    books->observer = record;
    books->observer_context = &seen;
    int failed = run_rounds(self, &seen, most, err);
    books->observer = NULL;
    tell_workloads(virtual_plugins(self, in->arena));
    if (seen.restless)
        BERTH_PUSH(in->arena, in->warnings,
                   berth_format(in->arena, "the plan does not settle: %s is evicted again and again", seen.restless));
    outlook at = outlook_new(books->state, books->now, books->scratch);
    for (const berth_job *job = seen.state->oldest; job; job = job->newer)
        if (job->status == BERTH_JOB_STATE_PENDING)
            BERTH_PUSH(in->arena, result->pending,
                       (plan_wait){full_name(&seen, job->id), berth_format(in->arena, "%s", view_reason(&at, job))});
    return failed;
}

int replay_plan(const host_options *options, berth_time now, int64_t most, plan *result, berth_error *err) {
    host_options own = *options;
    own.takes_one_cycle = most > 0;
    *result = (plan){0};
    struct host *self = virtual_open(&own, now, err);
    if (!self) return -1;
    const int failed = make_plan(self, own.input, most, result, err);
    virtual_close(self);
    return failed;
}

/* Builds states from events. */
#include "tests/model/history.h"

berth_event happen(berth_state *state, berth_topic topic, void *body) {
    berth_error err;
    const berth_event event = {topic, body};
    *(berth_event_header *)body = (berth_event_header){.seq = state->seq + 1, .time = state->time};
    if (state_apply(state, &event, &err)) fail_msg("%s", err.message);
    return event;
}

berth_state *state_with(berth_config config) {
    berth_state *state = state_new();
    state->time = 1000;
    BERTH_ADD(unit_arena, config.flavors)->name = "f";
    happen(state, BERTH_EVENT_CONFIG_APPLIED, &(berth_event_config_applied){.config = &config});
    return state;
}

static berth_amounts cpus(berth_amount amount) {
    berth_amounts list = {0};
    if (amount != NO_LIMIT) BERTH_PUSH(unit_arena, list, (berth_named_amount){"cpu", amount});
    return list;
}

berth_queue_spec *cpu_queue(const char *name, const char *parent, berth_amount nominal, berth_amount borrowing_limit,
                            berth_amount lending_limit) {
    berth_queue_spec *queue = berth_alloc(unit_arena, sizeof *queue);
    *queue = (berth_queue_spec){.name = name, .parent = parent, .weight = 1};
    berth_resource_group *group = BERTH_ADD(unit_arena, queue->groups);
    BERTH_PUSH(unit_arena, group->resources, "cpu");
    *BERTH_ADD(unit_arena, group->flavors) = (berth_flavor_quota){.flavor = "f",
                                                                  .nominal = cpus(nominal),
                                                                  .borrowing_limit = cpus(borrowing_limit),
                                                                  .lending_limit = cpus(lending_limit)};
    return queue;
}

berth_slot cpu_slot(const berth_state *state) { return berth_find_slot(state, "f", "cpu"); }

berth_job_spec *cpu_spec(const char *queue, berth_amount cpu) {
    berth_job_spec *spec = berth_alloc(unit_arena, sizeof *spec);
    *spec = (berth_job_spec){.namespace_ = "default", .queue = queue};
    *BERTH_ADD(unit_arena, spec->pod_sets) = (berth_pod_set){.name = "main", .count = 1, .requests = cpus(cpu)};
    return spec;
}

berth_job *submit(berth_state *state, berth_job_spec *spec, int64_t priority) {
    happen(state, BERTH_EVENT_JOB_SUBMITTED,
           &(berth_event_job_submitted){
               .job = state->last_job + 1, .name = "job", .user = "ann", .priority = priority, .spec = spec});
    return state->newest;
}

berth_event admit(berth_job *job, const char *node) {
    berth_event_job_admitted *event = berth_alloc(unit_arena, sizeof *event);
    *event =
        (berth_event_job_admitted){.job = job->id, .attempt = job->attempts + 1, .queue = job_home(job)->spec->name};
    for (uint32_t i = 0; i < berth_job_wants(job)->pod_sets.count; i++) {
        berth_assignment *given = BERTH_ADD(unit_arena, event->pod_sets);
        given->count = 1;
        BERTH_PUSH(unit_arena, given->flavors, (berth_label){"cpu", "f"});
        if (node) BERTH_ADD(unit_arena, given->places)->node = node;
    }
    return happen(job->state, BERTH_EVENT_JOB_ADMITTED, event);
}

void move_on(berth_job *job, const char *node) {
    berth_state *state = job->state;
    const int64_t luck = unit_roll(0, 5);
    state->time += unit_roll(0, 2);
    if (job_has_ended(job)) return;
    if (luck == 0)
        happen(state, BERTH_EVENT_JOB_REPRIORITIZED,
               &(berth_event_job_reprioritized){.job = job->id, .priority = unit_roll(0, 3)});
    else if (job->status == BERTH_JOB_STATE_PENDING)
        admit(job, node);
    else if (job->status == BERTH_JOB_STATE_PROVISIONING)
        happen(state, BERTH_EVENT_JOB_STARTED, &(berth_event_job_started){.job = job->id});
    else if (job->status == BERTH_JOB_STATE_STOPPING)
        happen(state, BERTH_EVENT_JOB_REQUEUED, &(berth_event_job_requeued){.job = job->id});
    else if (luck < 3)
        happen(state, BERTH_EVENT_JOB_EVICTED, &(berth_event_job_evicted){.job = job->id, .reason = "Test"});
    else
        happen(state, BERTH_EVENT_JOB_FINISHED,
               &(berth_event_job_finished){.job = job->id, .state = BERTH_JOB_STATE_SUCCEEDED});
}

berth_job *any_job(const berth_state *state) {
    return berth_find_job(state, unit_roll(MAX(1, (int32_t)state->last_job - 60), (int32_t)state->last_job));
}

static void restore(void *state, const GString *bytes, G_GNUC_UNUSED bool is_last) {
    berth_error err;
    const berth_state_snapshot *part = codec_decode(unit_arena, &codec_state_snapshot, bytes->str, bytes->len, &err);
    if (!part || snapshot_restore(state, part, &err)) fail_msg("%s", err.message);
}

berth_state *restored(const berth_state *state, snapshot_scope scope) {
    berth_state *copy = state_new();
    snapshot_write(state, scope, restore, copy);
    return copy;
}

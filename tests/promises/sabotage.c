/* Breaks each promise on purpose, to show that the audit notices. */
#include "tests/promises/world.h"

/* Submits a job of two pods to q0, and admits `count` of them, on the node if one is given, without asking the judge.
 */
static berth_job_id force(world *self, const char *node, berth_amount cpus, berth_amount gpus, int64_t count) {
    const char *flavor = node ? "f0" : "f1";
    ledger *books = self->host.ledger;
    berth_arena *arena = books->scratch;
    berth_job_id id = books->state->last_job + 1;
    berth_job_spec spec = {.namespace_ = "default", .queue = "q0"};
    berth_pod_set *pods = BERTH_ADD(arena, spec.pod_sets);
    *pods = (berth_pod_set){.name = "main", .count = 2};
    BERTH_PUSH(arena, pods->requests, (berth_named_amount){"cpu", cpus});
    BERTH_PUSH(arena, pods->requests, (berth_named_amount){GPU, gpus});
    EMIT(books, job_submitted, .job = id, .name = "forced", .user = "user", .spec = &spec);
    berth_assignment_list pod_sets = {0};
    berth_assignment *given = BERTH_ADD(arena, pod_sets);
    given->count = count;
    BERTH_PUSH(arena, given->flavors, (berth_label){"cpu", flavor});
    BERTH_PUSH(arena, given->flavors, (berth_label){GPU, flavor});
    for (int64_t pod = 0; node && pod < count; pod++) {
        berth_place *place = BERTH_ADD(arena, given->places);
        place->node = node;
        BERTH_PUSH(arena, place->devices, 0);
    }
    EMIT(books, job_admitted, .job = id, .attempt = 1, .queue = "q0", .pod_sets = pod_sets);
    return id;
}

static berth_job_id force_modestly(world *self) { return force(self, "n0", 1, 1, 2); }

static void start_twice(world *self) {
    ledger *books = self->host.ledger;
    berth_job_id id = force_modestly(self);
    EMIT(books, job_started, .job = id, .attempt = 1);
    audit_event(self, BERTH_EVENT_JOB_STARTED, &(berth_event_job_started){.seq = books->state->seq + 1, .job = id});
}

static void hide_an_event(world *self) {
    ledger *books = self->host.ledger;
    berth_job_id id = force_modestly(self);
    books->observer = NULL;
    EMIT(books, job_started, .job = id, .attempt = 1);
    books->observer = audit_event;
    force_modestly(self);
}

static void publish_early(world *self) {
    force_modestly(self);
    host_commit(&self->host);
    hub_release(self->host.hub, self->host.ledger->state->seq);
}

static void start_without_machine(world *self) {
    berth_job_id id = force(self, self->machines[NODES].name, 1, 1, 2);
    EMIT(self->host.ledger, job_started, .job = id, .attempt = 1);
}

static void launch_twice(world *self) {
    berth_launch launch = {.token = "forced", .pool = "q/spot", .nodes = {&self->machines[NODES].name, 1, 0}};
    self->machines[NODES].phase = BERTH_INSTANCE_PHASE_READY;
    audit_event(self, BERTH_EVENT_LAUNCH_PLANNED,
                &(berth_event_launch_planned){.seq = self->fold->seq + 1, .launch = &launch});
}

static void spoil_a_copy(world *self) {
    drive_replace_plugin(self, 0);
    ((const hosted *)self->host.plugins->hosted->pdata[0])->local->local->state->epoch++;
}

static void spoil_an_excerpt(world *self) {
    berth_job_id id = force_modestly(self);
    host_commit(&self->host);
    host_pump(&self->host);
    berth_find_job(self->witness->state, id)->priority++;
}

void sabotage(world *self) {
    const char *what = self->sabotage;
    if (g_str_equal(what, "quota")) force(self, NULL, (berth_amount)UNIT * UNIT, 1, 2);
    if (g_str_equal(what, "node")) force(self, "n0", self->machines[0].capacity[CPUS], 1, 2);
    if (g_str_equal(what, "device")) force(self, "n0", 1, UNIT, 2);
    if (g_str_equal(what, "gang")) force(self, "n0", 1, 1, 1);
    if (g_str_equal(what, "start")) start_twice(self);
    if (g_str_equal(what, "cold")) start_without_machine(self);
    if (g_str_equal(what, "block")) force(self, self->machines[NODES + POOL_NODES - 1].name, 1, 1, 2);
    if (g_str_equal(what, "launch")) launch_twice(self);
    if (g_str_equal(what, "disk")) publish_early(self);
    if (g_str_equal(what, "gap")) hide_an_event(self);
    if (g_str_equal(what, "copy")) spoil_a_copy(self);
    if (g_str_equal(what, "excerpt")) spoil_an_excerpt(self);
    if (g_str_equal(what, "fold")) self->fold->epoch++;
    if (g_str_equal(what, "decision") && self->replaces_plugins) force_modestly(self);
    if (g_str_equal(what, "stall")) self->host.rounds.deadline = BERTH_NEVER;
    if (g_str_equal(what, "reason"))
        berth_find_job(self->host.ledger->state, force_modestly(self))->status = BERTH_JOB_STATE_RUNNING;
    drive_settle(self);
}

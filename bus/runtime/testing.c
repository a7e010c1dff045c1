/* Stands in for the host in a plugin's unit test. The plugin has its real runtime, on a socket inside the process. */
#include "bus/runtime/runtime.h"
#include "model/core/core.h"

#include <berth/testing.h>

#define TEST_TIME INT64_C(1700000000000)

struct berth_test {
    void *context, *socket;
    berth_plugin *plugin;
    berth_state *state;
    berth_arena *arena;
    berth_time now;
    int64_t rounds;
    berth_events sent; /* those that have been taken have no topic */
};

static void settle(berth_test *self) {
    berth_error err;
    while (runtime_receive(self->plugin)) continue;
    runtime_settle(self->plugin);
    for (wire_message message; wire_receive(self->socket, false, &message); wire_close(&message))
        BERTH_PUSH(self->arena, self->sent, (berth_event){message.topic, wire_body(&message, self->arena, &err)});
}

void berth_test_send(berth_test *self, berth_topic topic, const void *message) {
    g_autoptr(GBytes) body = wire_encode(topic, message, CODEC_SPARSE);
    wire_send(self->socket, NULL, topic, body, NULL);
    settle(self);
}

const void *berth_test_take(berth_test *self, berth_topic topic) {
    for (uint32_t i = 0; i < self->sent.count; i++) {
        if (self->sent.items[i].topic != topic) continue;
        self->sent.items[i].topic = BERTH_NO_TOPIC;
        return self->sent.items[i].body;
    }
    return NULL;
}

static void *open_end(void *context, int (*attach)(void *socket, const char *address)) {
    void *socket = zmq_socket(context, ZMQ_PAIR);
    wire_set(socket, ZMQ_LINGER, 0);
    if (attach(socket, "inproc://test")) g_error("cannot open a socket: %s", zmq_strerror(errno));
    return socket;
}

berth_test *berth_test_new(const berth_plugin_descriptor *plugin, const berth_labels *settings, berth_error *err) {
    berth_test *self = g_new(berth_test, 1);
    *self = (berth_test){.context = zmq_ctx_new(), .state = state_new(), .arena = berth_arena_new(), .now = TEST_TIME};
    self->socket = open_end(self->context, zmq_bind);
    self->plugin = runtime_new(plugin, open_end(self->context, zmq_connect), &self->now, self->state);
    berth_test_send(self, BERTH_REPLY_WELCOME,
                    &(berth_reply_welcome){.settings = settings ? *settings : (berth_labels){0}, .now = self->now});
    if (plugin->kind != BERTH_PLUGIN_KIND_DECIDES)
        berth_test_send(self, BERTH_HOLDER_APPOINTED, &(berth_holder_appointed){.term = 1});
    if (!self->plugin->failed) return self;
    *err = self->plugin->failure;
    berth_test_free(self);
    return NULL;
}

void berth_test_free(berth_test *self) {
    if (!self) return;
    runtime_free(self->plugin);
    zmq_close(self->socket);
    zmq_ctx_term(self->context);
    state_free(self->state);
    berth_arena_free(self->arena);
    g_free(self);
}

berth_plugin *berth_test_plugin(const berth_test *self) { return self->plugin; }

int berth_test_event(berth_test *self, berth_topic topic, void *event, berth_error *err) {
    if (!codec_is_event(topic)) return berth_fail(err, "the topic is not an event's");
    *(berth_event_header *)event = (berth_event_header){self->state->seq + 1, self->now, self->state->prev[topic]};
    if (state_apply(self->state, &(berth_event){topic, event}, err)) return -1;
    runtime_hear(self->plugin, &(berth_event){topic, event});
    settle(self);
    return 0;
}

static void must_apply(berth_test *self, berth_topic topic, void *event) {
    berth_error err;
    if (berth_test_event(self, topic, event, &err)) g_error("%s", err.message);
}

static berth_amounts so_many(const berth_test *self, int64_t cpus) {
    berth_amounts amounts = {0};
    BERTH_PUSH(self->arena, amounts, (berth_named_amount){"cpu", berth_multiply(cpus, berth_resource_scale("cpu"))});
    return amounts;
}

void berth_test_queue(berth_test *self, const char *name, int64_t cpus) {
    berth_config config = {0};
    BERTH_ADD(self->arena, config.flavors)->name = "default";
    *BERTH_ADD(self->arena, config.nodes) = (berth_node_spec){.name = name, .capacity = so_many(self, cpus)};
    berth_queue_spec *queue = BERTH_ADD(self->arena, config.queues);
    *queue = (berth_queue_spec){.name = name, .weight = 1, .preempt = BERTH_PREEMPTION_LOWER_PRIORITY};
    berth_resource_group *group = BERTH_ADD(self->arena, queue->groups);
    BERTH_PUSH(self->arena, group->resources, "cpu");
    *BERTH_ADD(self->arena, group->flavors) = (berth_flavor_quota){.flavor = "default", .nominal = so_many(self, cpus)};
    must_apply(self, BERTH_EVENT_CONFIG_APPLIED, &(berth_event_config_applied){.config = &config});
}

berth_job_id berth_test_submit(berth_test *self, const char *queue, int64_t cpus, int64_t priority) {
    berth_job_spec spec = {.namespace_ = "default", .queue = queue};
    *BERTH_ADD(self->arena, spec.pod_sets) =
        (berth_pod_set){.name = "main", .count = 1, .requests = so_many(self, cpus)};
    berth_event_job_submitted event = {
        .job = self->state->last_job + 1, .name = "job", .user = "user", .priority = priority, .spec = &spec};
    must_apply(self, BERTH_EVENT_JOB_SUBMITTED, &event);
    return event.job;
}

static const char *queue_of(const berth_test *self, berth_job_id id) {
    const berth_job *job = berth_find_job(self->state, id);
    if (!job || !berth_job_queue(job)) g_error("the job or its queue does not exist");
    return berth_format(self->arena, "%s", berth_job_queue(job)->spec->name);
}

berth_assignment_list berth_test_assignment(berth_test *self, berth_job_id job) {
    berth_assignment_list pod_sets = {0};
    berth_assignment *given = BERTH_ADD(self->arena, pod_sets);
    given->count = 1;
    BERTH_PUSH(self->arena, given->flavors, (berth_label){"cpu", "default"});
    BERTH_ADD(self->arena, given->places)->node = queue_of(self, job);
    return pod_sets;
}

void berth_test_admit(berth_test *self, berth_job_id job) {
    berth_event_job_admitted event = {
        .job = job, .queue = queue_of(self, job), .pod_sets = berth_test_assignment(self, job)};
    event.attempt = berth_find_job(self->state, job)->attempts + 1;
    must_apply(self, BERTH_EVENT_JOB_ADMITTED, &event);
}

berth_stamp *berth_test_stamp(berth_test *self) {
    berth_stamp *stamp = berth_alloc(self->arena, sizeof *stamp);
    *stamp = (berth_stamp){.round = ++self->rounds, .seq = self->state->seq, .now = self->now};
    return stamp;
}

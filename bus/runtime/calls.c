/* Which of a plugin's callbacks a message reaches. An executor hears nothing of another's jobs. */
#include "bus/runtime/runtime.h"
#include "model/core/core.h"

void runtime_call(berth_plugin *self, berth_topic topic, const void *body) {
    berth_error err;
    if (self->handlers[topic] && runtime_may_call(self))
        runtime_check(self, self->handlers[topic](self, body, &err), &err);
}

static bool concerns(const berth_plugin *self, const berth_job *job) {
    return self->descriptor->kind != BERTH_PLUGIN_KIND_EXECUTES || berth_executes(self, job);
}

static void tell_of_change(berth_plugin *self, const berth_job *job) {
    berth_error err;
    if (self->descriptor->job_changed && runtime_may_call(self))
        runtime_check(self, self->descriptor->job_changed(self, job, &err), &err);
}

static void tell_of_machine(berth_plugin *self, const berth_event_instance_changed *event) {
    const berth_node *node = berth_find_node(self->state, event->instance->node);
    if (!node) return;
    const berth_jobs *jobs = berth_node_jobs(node);
    for (uint32_t i = 0; i < jobs->count; i++)
        if (concerns(self, jobs->items[i])) tell_of_change(self, jobs->items[i]);
}

static bool changes_its_job(berth_topic topic) {
    switch (topic) {
    case BERTH_EVENT_JOB_SUBMITTED:
    case BERTH_EVENT_JOB_ADMITTED:
    case BERTH_EVENT_JOB_CLEARED:
    case BERTH_EVENT_JOB_MOVED:
    case BERTH_EVENT_JOB_STARTED:
    case BERTH_EVENT_JOB_EVICTED:
    case BERTH_EVENT_JOB_CANCELLING:
    case BERTH_EVENT_JOB_REQUEUED:
    case BERTH_EVENT_JOB_RECOUNTED:
    case BERTH_EVENT_JOB_FINISHED: return true;
    default: return false;
    }
}

void runtime_call_for_event(berth_plugin *self, const berth_event *event) {
    const berth_job *job = NULL;
    if (event->topic == BERTH_EVENT_JOB_SUBMITTED || event_is_about_a_job(event->topic))
        job = berth_find_job(self->state, ((const berth_event_job_held *)event->body)->job);
    if (job && !concerns(self, job)) return;
    runtime_call(self, event->topic, event->body);
    if (changes_its_job(event->topic) || (event->topic == BERTH_EVENT_JOB_RULED && job && berth_job_may_start(job)))
        tell_of_change(self, job);
    if (event->topic == BERTH_EVENT_INSTANCE_CHANGED) tell_of_machine(self, event->body);
}

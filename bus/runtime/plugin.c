/* What a plugin can ask of its runtime, apart from waiting and reporting. */
#include "base/log.h"
#include "bus/runtime/runtime.h"
#include "model/core/core.h"

void *berth_data(const berth_plugin *self) { return self->data; }

void berth_set_data(berth_plugin *self, void *data) { self->data = data; }

berth_state *berth_replica(const berth_plugin *self) { return self->state; }

berth_arena *berth_scratch(const berth_plugin *self) { return self->scratch; }

const char *berth_state_dir(const berth_plugin *self) { return self->welcome->state_dir; }

const berth_simulated_cloud *berth_simulation(const berth_plugin *self) { return self->welcome->cloud; }

berth_time berth_now(const berth_plugin *self) {
    return self->clock ? *self->clock : self->time_of_day ? clock_read(self->time_of_day) : clock_wall();
}

bool berth_executes(const berth_plugin *self, const berth_job *job) {
    return executors_agree(self->welcome->executor, berth_job_executor(job));
}

bool berth_executes_flavor(const berth_plugin *self, const char *flavor) {
    const berth_flavor *found = berth_find_flavor(self->state, flavor);
    return found && executors_agree(self->welcome->executor, flavor_executor(self->state, found));
}

const char *berth_setting(const berth_plugin *self, const char *name, const char *otherwise) {
    const char *value = berth_label_of(&self->welcome->settings, name);
    return value ? value : otherwise;
}

int berth_setting_duration(const berth_plugin *self, const char *name, const char *otherwise, berth_time *span,
                           berth_error *err) {
    if (berth_duration_parse(berth_setting(self, name, otherwise), span, err) == 0) return 0;
    return berth_fail(err, "setting \"%s\": %s", name, err->message);
}

void berth_log_at(const berth_plugin *self, berth_log_level level, const char *format, ...) {
    va_list args;
    va_start(args, format);
    log_at_v(level, self->descriptor->name, format, args);
    va_end(args);
}

void berth_log(const berth_plugin *self, const char *format, ...) {
    va_list args;
    va_start(args, format);
    log_at_v(BERTH_LOG_INFO, self->descriptor->name, format, args);
    va_end(args);
}

int berth_publish(berth_plugin *self, berth_topic topic, const void *message, berth_error *err) {
    if (!codec_is_round(topic)) return berth_fail(err, "a plugin publishes only the topics of rounds");
    if (runtime_send(self, topic, message, NULL)) return 0;
    return berth_fail_as(err, "unavailable", "cannot send %s: %s", codec_topics[topic].name, zmq_strerror(errno));
}

void berth_notify(berth_plugin *self, const char *topic, const berth_labels *fields) {
    runtime_send(self, BERTH_REQUEST_NOTICE_PUBLISH, &(berth_request_notice_publish){.topic = topic, .fields = *fields},
                 NULL);
}

void berth_request(berth_plugin *self, berth_topic topic, const void *request, berth_reply_fn *call, void *context) {
    if (!call) {
        runtime_send(self, topic, request, NULL);
        return;
    }
    if (!++self->last_tag) self->last_tag++;
    g_autoptr(GBytes) tag = g_bytes_new(&self->last_tag, sizeof self->last_tag);
    g_hash_table_insert(self->requests, GUINT_TO_POINTER(self->last_tag),
                        g_memdup2(&(awaited){call, context}, sizeof(awaited)));
    runtime_send(self, topic, request, tag);
}

/* What a plugin's runtime does with each message from the host.
 * A plugin is never called with a copy of the state that has missed an event: a gap stops all calls until a fresh
 * snapshot. */
#include "bus/runtime/runtime.h"
#include "base/loop.h"
#include "model/core/core.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

bool runtime_send(berth_plugin *self, berth_topic topic, const void *body, GBytes *tag) {
    g_autoptr(GBytes) bytes = wire_encode(topic, body, CODEC_SPARSE);
    bool sent = wire_send(self->socket, NULL, topic, bytes, tag);
    self->sent += sent;
    return sent;
}

void runtime_tell_fault(berth_plugin *self, const char *message, bool fatal) {
    runtime_send(self, BERTH_REQUEST_PLUGIN_FAULT, &(berth_request_plugin_fault){.message = message, .fatal = fatal},
                 NULL);
    if (fatal) berth_fail(&self->failure, "%s", message);
    self->failed |= fatal;
}

void runtime_check(berth_plugin *self, int result, const berth_error *err) {
    berth_trial_undo(self->state, 0);
    if (result) runtime_tell_fault(self, err->message, false);
}

static void answer(berth_plugin *self, const awaited *request, const void *reply, const berth_error *refusal) {
    request->call(self, reply, refusal, request->context);
    berth_trial_undo(self->state, 0);
}

void runtime_abandon_requests(berth_plugin *self) {
    berth_error gone;
    berth_fail_as(&gone, "unavailable", "the plugin has lost touch with the host");
    g_autoptr(GHashTable) requests = self->requests;
    self->requests = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, requests);
    for (awaited *request = NULL; g_hash_table_iter_next(&each, NULL, (void **)&request);)
        answer(self, request, NULL, &gone);
}

static bool needs_state(const berth_plugin_descriptor *plugin) {
    return !plugin->hooks || plugin->handlers || plugin->job_changed || plugin->synced;
}

void runtime_join(berth_plugin *self) {
    const berth_plugin_descriptor *plugin = self->descriptor;
    berth_request_plugin_join request = {.name = plugin->name,
                                         .kind = plugin->kind,
                                         .pid = getpid(),
                                         .model = self->ledger_state || !needs_state(plugin) ? 0 : MODEL_VERSION,
                                         .hook = runtime_hook_spec(plugin, self->scratch),
                                         .machine = g_get_host_name(),
                                         .stands_by = true,
                                         .term = self->term,
                                         .needs_image = plugin->needs_image,
                                         .needs_pods_apart = plugin->needs_pods_apart,
                                         .needs_command = plugin->needs_command,
                                         .admitted_only = plugin->admitted_only,
                                         .splits = plugin->splits};
    for (berth_topic topic = 0; (int)topic < CODEC_TOPICS; topic++)
        if (self->handlers[topic] && codec_is_round(topic))
            BERTH_PUSH(self->scratch, request.topics, codec_topics[topic].name);
    for (const char *const *prefix = plugin->notices; prefix && *prefix; prefix++)
        BERTH_PUSH(self->scratch, request.notices, *prefix);
    self->in_step = false;
    state_free(g_steal_pointer(&self->loading));
    runtime_abandon_requests(self);
    runtime_send(self, BERTH_REQUEST_PLUGIN_JOIN, &request, NULL);
}

berth_plugin *runtime_new(const berth_plugin_descriptor *descriptor, void *socket, const berth_time *clock,
                          berth_state *ledger_state) {
    berth_plugin *self = g_new(berth_plugin, 1);
    *self = (berth_plugin){.descriptor = descriptor,
                           .socket = socket,
                           .clock = clock,
                           .scratch = berth_arena_new(),
                           .lasting = berth_arena_new(),
                           .report_arena = berth_arena_new(),
                           .state = state_new(),
                           .ledger_state = needs_state(descriptor) ? ledger_state : NULL,
                           .visitor = visitor_new(),
                           .wake_at = BERTH_NEVER,
                           .stop_fd = -1,
                           .heard_at = clock_uptime(),
                           .loop = g_main_context_new(),
                           .watches = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)loop_remove),
                           .timers = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)loop_remove, g_free),
                           .requests = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (const berth_handler *each = descriptor->handlers; each && each->topic; each++)
        self->handlers[each->topic] = each->call;
    runtime_join(self);
    return self;
}

static void drop_state(const berth_plugin *self) {
    if (self->state != self->ledger_state) state_free(self->state);
}

void runtime_free(berth_plugin *self) {
    if (!self) return;
    runtime_stand_down(self);
    if (self->monitor) {
        zmq_socket_monitor(self->socket, NULL, 0);
        zmq_close(self->monitor);
    }
    for (wire_message message; self->put_aside.length && runtime_next_message(self, &message);) wire_close(&message);
    zmq_close(self->socket);
    drop_state(self);
    visitor_free(self->visitor);
    state_free(self->loading);
    g_hash_table_destroy(self->requests);
    g_hash_table_destroy(self->watches);
    g_hash_table_destroy(self->timers);
    g_main_context_unref(self->loop);
    berth_arena_free(self->scratch);
    berth_arena_free(self->lasting);
    berth_arena_free(self->report_arena);
    g_free(self);
}

int runtime_check_settings(const berth_plugin_descriptor *descriptor, const berth_labels *settings, berth_error *err) {
    static const char *const none[] = {NULL};
    const char *const *known = descriptor->settings ? descriptor->settings : none;
    for (uint32_t i = 0; i < settings->count; i++) {
        const char *name = settings->items[i].name;
        if (g_strv_contains(known, name)) continue;
        g_autofree char *list = g_strjoinv(", ", (char **)known);
        return berth_fail(err, "it has no setting \"%s\" (its settings: %s)", name, *list ? list : "none");
    }
    return 0;
}

const char *runtime_mark_directory(const char *path, berth_arena *arena) {
    g_autofree char *boot = NULL;
    struct stat directory;
    if (!path || stat(path, &directory) || !g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL))
        return "";
    return berth_format(arena, "%s:%ju:%ju", g_strchomp(boot), (uintmax_t)directory.st_dev,
                        (uintmax_t)directory.st_ino);
}

static bool shares_state_dir(const berth_reply_welcome *welcome, berth_arena *arena) {
    const char *mark = welcome->state_mark;
    return !mark || (*mark && g_str_equal(mark, runtime_mark_directory(welcome->state_dir, arena)));
}

/* The settings are those of the last welcome before it starts. */
static void take_welcome(berth_plugin *self, berth_reply_welcome *welcome) {
    berth_error err;
    if (welcome->standby && self->term) runtime_stand_down(self);
    if (self->started) return;
    self->let_in = true;
    if (!shares_state_dir(welcome, self->scratch)) welcome->state_dir = NULL;
    berth_arena_clear(self->lasting);
    self->time_of_day = berth_alloc(self->lasting, sizeof *self->time_of_day);
    *self->time_of_day = clock_at(welcome->now);
    self->welcome = codec_copy(self->lasting, &codec_reply_welcome, welcome);
    if (runtime_check_settings(self->descriptor, &self->welcome->settings, &err))
        runtime_tell_fault(self, err.message, true);
    else if (self->descriptor->kind == BERTH_PLUGIN_KIND_DECIDES)
        runtime_start(self);
}

static void take_state(berth_plugin *self, berth_state *state) {
    visitor_reset(self->visitor);
    drop_state(self);
    self->state = state;
    self->in_step = true;
    runtime_announce(self);
}

static void on_welcome(berth_plugin *self, berth_reply_welcome *welcome) {
    take_welcome(self, welcome);
    if (self->ledger_state && !self->failed) take_state(self, self->ledger_state);
    if (!needs_state(self->descriptor) && !self->failed) take_state(self, state_new());
}

static void on_snapshot(berth_plugin *self, const berth_state_snapshot *part) {
    berth_error err;
    if (!part->part) {
        state_free(self->loading);
        self->loading = state_new();
        self->loading->is_excerpt = self->descriptor->admitted_only;
        self->next_part = 0;
    }
    if (!self->loading || part->part != self->next_part++) return;
    if (snapshot_restore(self->loading, part, &err))
        runtime_tell_fault(self, err.message, true);
    else if (part->last)
        take_state(self, g_steal_pointer(&self->loading));
}

static berth_job_id entry_subject(const void *excerpt, uint32_t index) {
    return prefetch_subject(&((const berth_state_excerpt *)excerpt)->entries.items[index]->event);
}

static bool listens(const berth_plugin *self, const berth_event *event) {
    return !self->awaits_epoch && (self->handlers[event->topic] || self->descriptor->job_changed);
}

bool runtime_hear(berth_plugin *self, const berth_event *event) {
    if (!listens(self, event) || !self->ledger_state || !self->in_step || self->failed) return false;
    runtime_call_for_event(self, event);
    berth_arena_clear(self->scratch);
    return true;
}

static void on_batch(berth_plugin *self, berth_state_batch *batch) {
    berth_error err;
    if (!self->in_step) return;
    if (batch->seq != self->state->seq + 1) {
        runtime_join(self);
        return;
    }
    batch_number(batch);
    for (uint32_t i = 0; i < batch->events.count && !self->failed; i++) {
        const berth_event *event = &batch->events.items[i];
        prefetch_ahead(self->state, batch->events.items, batch->events.count, i, prefetch_event);
        if (state_apply(self->state, event, &err))
            runtime_tell_fault(self, err.message, true);
        else if (listens(self, event))
            runtime_call_for_event(self, event);
    }
}

static void on_excerpt(berth_plugin *self, const berth_state_excerpt *excerpt) {
    berth_error err;
    if (!self->in_step) return;
    if (excerpt->after > self->state->seq || excerpt->seq <= self->state->seq) {
        runtime_join(self);
        return;
    }
    for (uint32_t i = 0; i < excerpt->entries.count && !self->failed; i++) {
        const berth_excerpt_entry *entry = excerpt->entries.items[i];
        prefetch_ahead(self->state, excerpt, excerpt->entries.count, i, entry_subject);
        const int applied = excerpt_apply(self->state, entry, &err);
        if (applied < 0) runtime_tell_fault(self, err.message, true);
        if (applied <= 0) continue;
        if (listens(self, &entry->event)) runtime_call_for_event(self, &entry->event);
        excerpt_forget(self->state, &entry->event);
    }
    self->state->seq = excerpt->seq;
}

/* Whatever the host sent before a heartbeat has arrived before it, so a copy that differs has lost something. */
static void on_heartbeat(berth_plugin *self, const berth_heartbeat *beat) {
    if (!needs_state(self->descriptor)) self->state->seq = beat->seq;
    if (!self->in_step || (!self->ledger_state && beat->seq != self->state->seq))
        runtime_join(self);
    else
        runtime_tell_alive(self);
}

static void on_round(berth_plugin *self, berth_topic topic, const void *body) {
    const berth_stamp *stamp = *(const berth_stamp *const *)body;
    state_foresee(self->state, stamp->now, false);
    if (self->in_step && stamp->seq == self->state->seq) runtime_call(self, topic, body);
}

static void on_notice(berth_plugin *self, const berth_notice *notice) {
    if (self->in_step) runtime_call(self, BERTH_NOTICE, notice);
}

static void on_dismissed(berth_plugin *self, const berth_holder_dismissed *dismissal) {
    if (dismissal->term == self->term) runtime_stand_down(self);
}

static void on_reply(berth_plugin *self, wire_message *message, const void *body) {
    berth_error refusal;
    bool refused = message->topic == BERTH_REPLY_ERROR;
    const berth_reply_error *error = body;
    if (refused) berth_fail_as(&refusal, error->code, "%s", error->message);
    uint32_t tag = 0;
    if (zmq_msg_size(&message->tag) == sizeof tag) memcpy(&tag, zmq_msg_data(&message->tag), sizeof tag);
    runtime_awaits_callback(self, tag) ? runtime_may_call(self) : runtime_is_in_office(self);
    g_autofree awaited *request = NULL;
    if (g_hash_table_steal_extended(self->requests, GUINT_TO_POINTER(tag), NULL, (void **)&request)) {
        answer(self, request, refused ? NULL : body, refused ? &refusal : NULL);
    } else if (refused) {
        berth_log_at(self, BERTH_LOG_WARNING, "the host refused a message: %s", refusal.message);
        if (!self->welcome) berth_fail(&self->failure, "it was not let in");
        self->failed |= !self->welcome;
    }
}

static void dispatch(berth_plugin *self, wire_message *message, void *body) {
    if (message->topic == BERTH_REPLY_WELCOME)
        on_welcome(self, body);
    else if (message->topic == BERTH_STATE_BATCH)
        on_batch(self, body);
    else if (message->topic == BERTH_STATE_EXCERPT)
        on_excerpt(self, body);
    else if (codec_is_round(message->topic))
        on_round(self, message->topic, body);
    else if (message->topic == BERTH_STATE_SNAPSHOT)
        on_snapshot(self, body);
    else if (message->topic == BERTH_HOOK_SUBMIT)
        runtime_on_hook_submit(self, body);
    else if (message->topic == BERTH_HOOK_RULE)
        runtime_on_hook_rule(self, body);
    else if (message->topic == BERTH_NOTICE)
        on_notice(self, body);
    else if (message->topic == BERTH_HOLDER_APPOINTED)
        runtime_on_appointed(self, body);
    else if (message->topic == BERTH_HOLDER_DISMISSED)
        on_dismissed(self, body);
    else if (message->topic == BERTH_HEARTBEAT)
        on_heartbeat(self, body);
    else
        on_reply(self, message, body);
}

bool runtime_receive(berth_plugin *self) {
    wire_message message;
    berth_error err;
    if (!runtime_next_message(self, &message)) return false;
    /* A topic from a later version is passed over, as an unknown field is. */
    if (message.topic && !self->failed) {
        void *body = wire_body(&message, self->scratch, &err);
        body ? dispatch(self, &message, body) : runtime_tell_fault(self, err.message, false);
        runtime_meet_epoch(self);
    }
    wire_close(&message);
    berth_arena_clear(self->scratch);
    return true;
}

/* When a plugin is in office: from `start` to `stop`. One that decides is from its welcome on; one that acts only
 * while it holds its post. A lease counts from when a sign of life was sent, and the host's from when that arrived,
 * so the holder's always ends first. */
#include "bus/runtime/runtime.h"
#include "model/core/core.h"

enum { PROBE_AFTER_MS = 3 * WIRE_HEARTBEAT_MS };

void runtime_start(berth_plugin *self) {
    berth_error err;
    self->started = !self->descriptor->start || self->descriptor->start(self, &err) == 0;
    berth_trial_undo(self->state, 0);
    if (!self->started) runtime_tell_fault(self, err.message, true);
}

void runtime_stand_down(berth_plugin *self) {
    bool started = self->started;
    self->started = self->awaits_epoch = false;
    self->confirmed_at = 0;
    runtime_abandon_requests(self);
    if (started && self->descriptor->stop) self->descriptor->stop(self);
    berth_trial_undo(self->state, 0);
    runtime_send_reports(self);
    /* What `stop` has asked must not be answered to a plugin that is gone. */
    g_hash_table_remove_all(self->requests);
    g_hash_table_remove_all(self->watches);
    g_hash_table_remove_all(self->timers);
    self->wake_at = BERTH_NEVER;
    self->data = NULL;
    if (self->term)
        runtime_send(self, BERTH_REQUEST_PLUGIN_RESIGN, &(berth_request_plugin_resign){.term = self->term}, NULL);
    self->term = self->lease = self->holders = 0;
    g_clear_pointer(&self->dealt, g_hash_table_unref);
}

bool runtime_is_in_office(berth_plugin *self) {
    if (self->lease && clock_uptime() >= self->renewed_at + self->lease) {
        berth_log_at(self, BERTH_LOG_WARNING, "its lease has run out, so it stops acting and joins again as a standby");
        runtime_stand_down(self);
        runtime_join(self);
    }
    return self->started;
}

bool runtime_may_call(berth_plugin *self) {
    if (runtime_is_in_office(self) && !runtime_confirm(self)) {
        runtime_stand_down(self);
        runtime_join(self);
    }
    return self->started;
}

/* A host that has dropped this plugin refuses the answer. A snapshot that is still in part by then has lost
 * the rest. */
static void on_answered(berth_plugin *self, G_GNUC_UNUSED const void *reply, const berth_error *refusal,
                        void *context) {
    g_autofree berth_time *sent_at = context;
    self->probing = false;
    if (!refusal) self->renewed_at = MAX(self->renewed_at, *sent_at);
    if (refusal ? !g_str_equal(refusal->code, "denied") : !self->loading) return;
    if (refusal && self->term) runtime_stand_down(self);
    runtime_join(self);
}

bool runtime_awaits_callback(const berth_plugin *self, uint32_t tag) {
    const awaited *request = g_hash_table_lookup(self->requests, GUINT_TO_POINTER(tag));
    return request && request->call != on_answered;
}

void runtime_tell_alive(berth_plugin *self) {
    berth_time now = clock_uptime();
    berth_request(self, BERTH_REQUEST_PLUGIN_ALIVE, &(berth_request_plugin_alive){.seq = self->state->seq}, on_answered,
                  g_memdup2(&now, sizeof now));
}

/* Over a link that was cut, only sending shows that the other end has let go. */
void runtime_probe(berth_plugin *self) {
    if (self->probing || clock_uptime() - self->heard_at < PROBE_AFTER_MS) return;
    self->probing = true;
    runtime_tell_alive(self);
}

/* Until its epoch begins, the state does not say what the takeover means for the jobs. */
static void call_synced(berth_plugin *self) {
    berth_error err;
    self->awaits_epoch = self->started && self->state->epoch < self->welcome->epoch;
    if (!self->awaits_epoch && runtime_may_call(self) && self->descriptor->synced)
        runtime_check(self, self->descriptor->synced(self, &err), &err);
}

void runtime_meet_epoch(berth_plugin *self) {
    if (self->awaits_epoch && self->in_step && !self->failed) call_synced(self);
}

/* `synced` comes first, so that a newcomer which fails there does not take over; then the sign of life, from which
 * the lease of an appointment counts. */
void runtime_announce(berth_plugin *self) {
    call_synced(self);
    if (!self->in_step) return;
    runtime_tell_alive(self);
    runtime_send(self, BERTH_REQUEST_PLUGIN_READY, &(berth_request_plugin_ready){0}, NULL);
}

static void take_share(berth_plugin *self, const berth_holder_share *share) {
    g_clear_pointer(&self->dealt, g_hash_table_unref);
    self->holders = share ? share->holders : 0;
    if (!share) return;
    self->holder_index = share->index;
    self->dealt = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < share->names.count; i++)
        g_hash_table_insert(self->dealt, g_strdup(share->names.items[i]), GUINT_TO_POINTER(i));
}

int64_t berth_holder_count(const berth_plugin *self) { return MAX(1, self->holders); }

bool berth_holds(const berth_plugin *self, const char *name) {
    if (!self->holders) return true;
    void *position = NULL;
    int64_t number = 0;
    if (name && g_hash_table_lookup_extended(self->dealt, name, NULL, &position))
        number = GPOINTER_TO_UINT(position);
    else
        for (const char *c = name; c && *c; c++) number += (unsigned char)*c;
    return number % self->holders == self->holder_index;
}

void runtime_on_appointed(berth_plugin *self, const berth_holder_appointed *appointment) {
    if (!self->in_step || self->started) return;
    self->term = appointment->term;
    self->lease = appointment->lease;
    take_share(self, appointment->share);
    runtime_is_in_office(self);
    if (self->term) runtime_start(self);
    if (self->started) runtime_announce(self);
}

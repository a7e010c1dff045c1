/* What the host waits for, as tasks on its loop. The hub, the listeners and the plugins' processes add their own. */
#include "host/serve/hooks/hooks.h"
#include "host/serve/machine/local_node.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    MESSAGES_PER_TURN = 256, /* these two keep a flood of requests from starving rounds and the disk */
    REQUESTS_MS = 5,
    GATHERING_MS = 4,
};

int host_watch_signals(bool hangups) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    /* Plugins' processes inherit the mask, so a SIGHUP that is sent to them too does not end them. */
    if (hangups) sigaddset(&stops, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &stops, SFD_CLOEXEC);
}

static int signal_fd(void *self) { return ((host *)self)->signal_fd; }

static void take_signal(void *data) {
    host *self = data;
    struct signalfd_siginfo taken;
    if (read(self->signal_fd, &taken, sizeof taken) != sizeof taken) return;
    self->reload_wanted |= taken.ssi_signo == SIGHUP;
    self->stopping |= taken.ssi_signo != SIGHUP;
}

/* The disk */

/* Each commit wakes the disk, the journal's thread and the executor. So while rounds follow one another and no answer
 * waits, their batches are gathered for a moment. */
static void flush(host *self) {
    if (!self->store || !self->store->has_unflushed(self->store)) return;
    if (!self->flush_at) self->flush_at = monotonic_now() + GATHERING_MS;
    const bool is_busy = self->rounds.open || host_has_round_due(self);
    if (is_busy && !self->is_awaited && monotonic_now() < self->flush_at) return;
    self->store->flush(self->store);
    self->flush_at = 0;
    self->is_awaited = false;
}

static int disk_fd(void *self) { return ((host *)self)->store->fd; }

static berth_time until_flush(void *data) {
    const host *self = data;
    return self->flush_at ? loop_until(self->flush_at) : BERTH_NEVER;
}

static void release_durable(void *data) {
    host *self = data;
    int64_t durable = 0;
    const bool had_room = host_has_room(self);
    (void)self->store->durable(self->store, &durable, &self->failure);
    if (self->follows) {
        host_catch_up(self);
        return;
    }
    /* Plugins act on what is released. Those of a host that has lost the lead are about to be stopped. */
    if (!host_is_sure_to_lead(self)) return;
    hub_release(self->hub, durable);
    if (had_room && !host_has_room(self)) log_at(BERTH_LOG_ERROR, "berth", "%s: " HOST_NO_ROOM, self->state_dir);
    if (!had_room && host_has_room(self))
        log_at(BERTH_LOG_INFO, "berth", "%s: there is room on the disk again", self->state_dir);
}

static int snapshot_fd(void *data) {
    const host *self = data;
    return host_has_room(self) ? compaction_fd(&self->compaction, self->ledger) : -1;
}

static berth_time until_compaction(void *data) {
    const host *self = data;
    return self->started && host_has_room(self) && compaction_has_work(&self->compaction, self->ledger) ? 0
                                                                                                        : BERTH_NEVER;
}

static void compact(void *data) {
    host *self = data;
    compaction_tend(&self->compaction, self->ledger);
}

/* Time */

static berth_time until_upkeep(void *data) {
    host *self = data;
    if (!self->started || rounds_hold_state(&self->rounds) || self->upkeep_at == BERTH_NEVER) return BERTH_NEVER;
    const berth_time left = self->upkeep_at - host_read_clock(self);
    return self->virtual_time && left > 0 ? BERTH_NEVER : left;
}

static void keep_up(void *data) {
    host *self = data;
    host_read_clock(self);
    self->upkeep_at = ledger_upkeep(self->ledger);
    host_commit(self);
}

static berth_time until_round_expires(void *self) { return rounds_patience(&((host *)self)->rounds); }

static void expire_round(void *data) {
    host *self = data;
    if (rounds_expire(&self->rounds) && self->virtual_time) berth_fail(&self->failure, "a round got no result");
    /* The next try opens at once, so this may be upkeep's only moment. */
    if (until_upkeep(self) <= 0) keep_up(self);
}

/* A slow or hung stage does not keep users waiting: its try is then run again on the state that they leave. */
static berth_time until_overtaking(void *data) {
    const host *self = data;
    return !self->virtual_time && rounds_hold_state(&self->rounds) && self->waiting.length
               ? rounds_until_overtaken(&self->rounds)
               : BERTH_NEVER;
}

static void overtake(void *data) {
    host *self = data;
    self->rounds.is_overtaken |= until_overtaking(self) <= 0;
}

static berth_time until_shadows(void *data) {
    const host *self = data;
    return shadows_have_work(&self->rounds) && !host_has_round_due(self) ? 0 : BERTH_NEVER;
}

static void compare_shadows(void *self) { shadows_compare(&((host *)self)->rounds); }

static berth_time until_hooks(void *data) {
    host *self = data;
    if (self->follows) return BERTH_NEVER;
    if (self->hooks->all->len) host_read_clock(self);
    return hooks_patience(self);
}

static void tend_hooks(void *self) { host_pump(self); }

static berth_time until_heartbeat(void *self) { return loop_until(((host *)self)->heartbeat_at); }

static void beat(void *data) {
    host *self = data;
    self->heartbeat_at = monotonic_now() + WIRE_HEARTBEAT_MS;
    if (self->follows) strays_stop(self->ledger->state, self->state_dir);
    if (self->follows || !host_is_sure_to_lead(self)) return;
    plugins_check_health(self->plugins);
    if (!self->virtual_time && self->started) host_watch_clock(self);
    if (self->started) host_log_reconciling(self);
    hub_heartbeat(self->hub);
}

/* Requests */

static int router_fd(void *self) { return wire_fd(((host *)self)->hub->router); }

static berth_time until_request(void *self) { return wire_patience(((host *)self)->hub->router); }

static void take_requests(void *data) {
    host *self = data;
    wire_message message;
    const berth_time end = monotonic_now() + REQUESTS_MS;
    if (!self->follows && !host_is_sure_to_lead(self)) return;
    host_read_clock(self);
    for (int i = 0; i < MESSAGES_PER_TURN && monotonic_now() < end && wire_receive(self->hub->router, true, &message);
         i++) {
        channel *from = g_rc_box_new0(channel);
        const char *identity = zmq_msg_gets(&message.name, "User-Id");
        *from = (channel){.socket = self->hub->router,
                          .route = g_bytes_new(zmq_msg_data(&message.route), zmq_msg_size(&message.route)),
                          .remote = access_public_key(identity),
                          .identity = g_strdup(identity)};
        requests_take(self, from, &message);
        channel_unref(from);
    }
}

void host_add_tasks(host *self) {
    static const loop_task always[] = {
        {signal_fd, NULL, take_signal},     {NULL, until_round_expires, expire_round}, {NULL, until_upkeep, keep_up},
        {NULL, until_heartbeat, beat},      {router_fd, until_request, take_requests}, {NULL, until_hooks, tend_hooks},
        {NULL, until_overtaking, overtake}, {NULL, until_shadows, compare_shadows},
    };
    static const loop_task with_store[] = {{disk_fd, until_flush, release_durable},
                                           {snapshot_fd, until_compaction, compact}};
    self->upkeep_at = BERTH_NEVER;
    self->heartbeat_at = monotonic_now() + WIRE_HEARTBEAT_MS;
    self->tasks = g_ptr_array_new_with_free_func((GDestroyNotify)loop_remove);
    for (size_t i = 0; self->store && i < G_N_ELEMENTS(with_store); i++)
        g_ptr_array_add(self->tasks, loop_add(self->loop, &with_store[i], self));
    for (size_t i = 0; i < G_N_ELEMENTS(always); i++)
        g_ptr_array_add(self->tasks, loop_add(self->loop, &always[i], self));
}

int host_turn(host *self, bool at_once, berth_error *err) {
    flush(self);
    if (!self->rounds.open) hub_send_bundles(self->hub);
    g_main_context_iteration(self->loop, !at_once);
    host_read_clock(self);
    if (!self->follows && !host_is_deposed(self)) {
        host_pump(self);
        plugins_tend(self->plugins, !self->rounds.open);
        host_record_notes(self);
        if (hooks_tend(self)) host_pump(self);
    }
    *err = self->failure;
    return *self->failure.code ? -1 : 0;
}

/* Puts the host together, and moves messages through it. */
#include "base/log.h"
#include "host/hub/catch_up.h"
#include "host/serve/host.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    MESSAGES_PER_TURN = 256, /* these two keep a flood of requests from starving rounds and the disk */
    REQUESTS_MS = 5,
    GATHERING_MS = 4,
    STARTUP_PATIENCE_MS = 120000,
    REOPEN_MS = 10,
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

void host_commit(host *self) {
    if (self->ledger->head.seq) self->upkeep_at = ledger_upkeep(self->ledger);
    g_autoptr(GBytes) batch = ledger_commit(self->ledger);
    if (!batch) return;
    hub_commit(self->hub, batch, self->ledger->state->seq);
    if (!self->journal) hub_release(self->hub, self->ledger->state->seq);
}

static void pump_channel(host *self, channel *local) {
    while (local->unread && runtime_receive(local->local)) local->unread--;
    local->has_heard = false;
    runtime_settle(local->local);
    for (wire_message message; local->taken < local->local->sent && wire_receive(local->socket, false, &message);) {
        local->taken++;
        requests_take(self, local, &message);
    }
}

static bool has_local_mail(const hub *bus) {
    for (guint i = 0; i < bus->local->len; i++) {
        const channel *local = bus->local->pdata[i];
        if (local->unread || local->has_heard || local->taken < local->local->sent) return true;
    }
    return false;
}

void host_pump(host *self) {
    do {
        for (guint i = 0; i < self->hub->local->len; i++) pump_channel(self, self->hub->local->pdata[i]);
        requests_resume(self);
    } while (has_local_mail(self->hub));
}

static void take_requests(host *self) {
    wire_message message;
    const berth_time end = monotonic_now() + REQUESTS_MS;
    for (int i = 0; i < MESSAGES_PER_TURN && monotonic_now() < end && wire_receive(self->hub->router, true, &message);
         i++) {
        channel *from = g_rc_box_new0(channel);
        *from = (channel){.socket = self->hub->router,
                          .route = g_bytes_new(zmq_msg_data(&message.route), zmq_msg_size(&message.route))};
        access_mark(from, &message);
        requests_take(self, from, &message);
        channel_unref(from);
    }
}

/* Each commit wakes the disk, the journal's thread and the executor. So while rounds follow one another and no answer
 * waits, their batches are gathered for a moment. */
static void flush_journal(host *self) {
    const bool is_busy = self->rounds.open || rounds_due(self);
    if (!self->journal || !journal_has_unflushed(self->journal)) return;
    if (!self->flush_at) self->flush_at = monotonic_now() + GATHERING_MS;
    if (is_busy && !self->is_awaited && monotonic_now() < self->flush_at) return;
    journal_flush(self->journal);
    self->flush_at = 0;
    self->is_awaited = false;
}

static long patience(const host *self) {
    berth_time until_round = self->rounds.deadline ? self->rounds.deadline : BERTH_NEVER;
    berth_time until_upkeep = self->virtual_time || self->rounds.open ? BERTH_NEVER : self->upkeep_at;
    berth_time chores = MIN(supervisor_deadline(self->roster), self->flush_at ? self->flush_at : BERTH_NEVER);
    berth_time steady = MIN(MIN(self->heartbeat_at, until_round), chores) - monotonic_now(),
               wall = until_upkeep - wire_now();
    return MAX(0, MIN(steady, wall));
}

/* Once for each time that the clock falls behind, and not for the small steps of a time service. */
static void report_clock(host *self) {
    enum { NOTICED_MS = 5000 };
    const berth_time lag = self->ledger->now - wire_now();
    if (lag > NOTICED_MS && !self->clock.behind)
        log_at(BERTH_LOG_WARNING, "berth",
               "the clock is %s behind the journal; the host's time runs slowly until it has caught up",
               berth_duration_text(self->ledger->scratch, lag - lag % 1000));
    self->clock.behind = lag > (self->clock.behind ? 0 : NOTICED_MS);
}

static void keep_time(host *self, bool greet) {
    if (!self->virtual_time)
        self->ledger->now = host_clock_read(&self->clock, self->ledger->state->time, wire_now(), monotonic_now());
    if (rounds_expire(self) && self->virtual_time) berth_fail(&self->failure, "a round got no result");
    if (self->started && !self->rounds.open && self->upkeep_at <= self->ledger->now) {
        self->upkeep_at = ledger_upkeep(self->ledger);
        host_commit(self);
    }
    bool due = monotonic_now() >= self->heartbeat_at;
    if (due) {
        self->heartbeat_at = monotonic_now() + WIRE_HEARTBEAT_MS;
        health_check(self->roster, self->ledger->settings->plugin_timeout);
        if (!self->virtual_time) report_clock(self);
    }
    if (due || greet) hub_heartbeat(self->hub, self->ledger->state);
}

static void tend_processes(host *self) {
    berth_error err;
    if (supervisor_tend(self->roster, &err) == 0) return;
    if (self->started && !self->virtual_time)
        log_at(BERTH_LOG_ERROR, "berth", "%s; it will be started again", err.message);
    else if (!*self->failure.code)
        self->failure = err;
}

static void take_signal(host *self) {
    struct signalfd_siginfo taken;
    if (read(self->signal_fd, &taken, sizeof taken) != sizeof taken) return;
    self->reload_wanted |= taken.ssi_signo == SIGHUP;
    self->stopping |= taken.ssi_signo != SIGHUP;
}

/* The socket may be NULL. */
static zmq_pollitem_t readable(void *socket) {
    return (zmq_pollitem_t){.socket = socket, .fd = -1, .events = ZMQ_POLLIN};
}

int host_turn(host *self, bool at_once, berth_error *err) {
    enum { ROUTER, ZAP, EVENTS, TCP_EVENTS, DISK, SIGNALS, CATCH_UP, COMPACTION, PROCESSES };
    if (self->journal && self->started) compaction_tend(&self->compaction, self->ledger);
    guint count = PROCESSES + self->roster->members->len;
    g_autoptr(GArray) room = g_array_sized_new(FALSE, FALSE, sizeof(zmq_pollitem_t), count);
    zmq_pollitem_t *items = (zmq_pollitem_t *)g_array_set_size(room, count)->data;
    items[ROUTER] = readable(self->hub->router);
    const long most = doors_reopen(self->hub) ? LONG_MAX : REOPEN_MS;
    items[ZAP] = readable(self->hub->zap);
    items[EVENTS] = readable(self->hub->outlets[OUTLET_LOCAL].socket);
    items[TCP_EVENTS] = readable(self->hub->outlets[OUTLET_TCP].socket);
    items[DISK] = (zmq_pollitem_t){.fd = self->journal ? journal_fd(self->journal) : -1, .events = ZMQ_POLLIN};
    items[CATCH_UP] = (zmq_pollitem_t){.fd = catch_up_fd(self->hub), .events = ZMQ_POLLIN};
    items[COMPACTION] = (zmq_pollitem_t){.fd = compaction_fd(&self->compaction, self->ledger), .events = ZMQ_POLLIN};
    items[SIGNALS] = (zmq_pollitem_t){.fd = self->signal_fd, .events = ZMQ_POLLIN};
    for (guint i = PROCESSES; i < count; i++)
        items[i] = (zmq_pollitem_t){.fd = ((member *)self->roster->members->pdata[i - PROCESSES])->pidfd,
                                    .events = ZMQ_POLLIN};
    flush_journal(self);
    if (!self->rounds.open) hub_send_bundles(self->hub);
    if (zmq_poll(items, (int)count, at_once ? 0 : MIN(most, patience(self))) < 0) return 0;

    if (items[SIGNALS].revents) take_signal(self);
    if (items[ZAP].revents) access_authenticate(self->hub->zap, self->hub->keys, self->hub->has_group);
    bool greet = (items[EVENTS].revents || items[TCP_EVENTS].revents) && publisher_listen(self->hub);
    int64_t durable = 0;
    if (items[DISK].revents) {
        if (journal_durable(self->journal, &durable, err)) return -1;
        hub_release(self->hub, durable);
    }
    catch_up_tend(self->hub);
    keep_time(self, greet);
    if (items[ROUTER].revents) take_requests(self);
    tend_processes(self);
    host_pump(self);
    changeover_tend(self);
    *err = self->failure;
    return *self->failure.code ? -1 : 0;
}

static int await_plugins(host *self, berth_error *err) {
    berth_time deadline = monotonic_now() + STARTUP_PATIENCE_MS;
    for (bool first = true; first || roster_laggard(self->roster); first = false) {
        if (host_turn(self, first, err)) return -1;
        if (self->stopping) return berth_fail(err, "stopped before it was ready");
        if (monotonic_now() > deadline && roster_laggard(self->roster))
            return berth_fail(err, "plugin \"%s\" did not join the bus in time",
                              roster_laggard(self->roster)->setting.name);
    }
    return 0;
}

int host_open(host *self, const char *socket_dir, berth_error *err) {
    const host_settings *settings = &self->options->input->settings;
    journal_retention retention = {settings->retention, settings->retained_bytes};
    if (self->state_dir && !(self->journal = journal_open(self->state_dir, retention, err))) return -1;
    if (!(self->ledger = ledger_open(self->journal, settings, err))) return -1;
    if (!(self->hub = hub_new(socket_dir, &settings->bus, self->ledger->state, self->journal, err))) return -1;
    self->ledger->audience = hub_hear;
    self->ledger->audience_context = self->hub;
    self->ledger->now = self->virtual_start;
    self->upkeep_at = BERTH_NEVER;
    self->heartbeat_at = monotonic_now() + WIRE_HEARTBEAT_MS;
    if (settings->executor) lineup_find_executors(self->options->input, self->ledger->state, self->ledger->scratch);
    cloud_needs cloud = {0};
    if (!self->virtual_time || self->options->cloud)
        cloud = lineup_cloud_needs(self->options->input, self->ledger->state, self->ledger->scratch);
    g_autoptr(GArray) lineup = lineup_choose(self->options, cloud);
    self->roster = roster_start(self->hub, socket_dir, lineup, self->virtual_time ? &self->ledger->now : NULL, err);
    return self->roster ? await_plugins(self, err) : -1;
}

void host_close(host *self) {
    requests_discard(self);
    changeover_discard(self);
    compaction_abandon(&self->compaction);
    rounds_close(self);
    roster_stop(self->roster);
    hub_free(self->hub);
    ledger_close(self->ledger);
    if (self->journal) journal_close(self->journal);
    if (self->signal_fd >= 0) close(self->signal_fd);
}

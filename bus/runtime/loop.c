/* The loop of a plugin that has a thread or a process to itself: its socket, its reports and its `wake`. */
#include "base/loop.h"
#include "bus/runtime/runtime.h"

#include <glib-unix.h>

/* Keeps a flood of state from starving the plugin's descriptors. */
enum { MESSAGES_PER_TURN = 64 };

void runtime_send_reports(berth_plugin *self) {
    if (!self->reports.reports.count || !runtime_send(self, BERTH_REQUEST_JOB_REPORT, &self->reports, NULL)) return;
    self->reports = (berth_request_job_report){0};
    berth_arena_clear(self->report_arena);
}

void berth_report_attempt(berth_plugin *self, const berth_report *report) {
    enum { REPORTS_PER_MESSAGE = 2048 };
    berth_report *copy = BERTH_ADD(self->report_arena, self->reports.reports);
    *copy = *report;
    if (report->message) copy->message = berth_format(self->report_arena, "%.1000s", report->message);
    if (report->node) copy->node = berth_format(self->report_arena, "%s", report->node);
    if (self->reports.reports.count % REPORTS_PER_MESSAGE == 0) runtime_send_reports(self);
}

void runtime_settle(berth_plugin *self) {
    berth_error err;
    if (runtime_is_in_office(self) && self->wake_at != BERTH_NEVER && self->wake_at <= berth_now(self) &&
        runtime_may_call(self)) {
        self->wake_at = BERTH_NEVER;
        if (self->descriptor->wake) runtime_check(self, self->descriptor->wake(self, &err), &err);
        berth_arena_clear(self->scratch);
    }
    runtime_send_reports(self);
}

void berth_wake_at(berth_plugin *self, berth_time time) { self->wake_at = time; }

void runtime_monitor(berth_plugin *self, void *context) {
    const char *address = "inproc://monitor";
    self->monitor = zmq_socket(context, ZMQ_PAIR);
    if (!self->monitor || zmq_connect(self->monitor, address) ||
        zmq_socket_monitor(self->socket, address, ZMQ_EVENT_DISCONNECTED))
        g_error("cannot monitor a socket: %s", zmq_strerror(errno));
}

static int monitor_fd(void *plugin) { return wire_fd(((berth_plugin *)plugin)->monitor); }

static berth_time monitor_patience(void *plugin) { return wire_patience(((berth_plugin *)plugin)->monitor); }

/* The request waits in the socket until there is a host again. */
static void rejoin(void *plugin) {
    berth_plugin *self = plugin;
    if (wire_patience(self->monitor)) return;
    for (wire_message loss; wire_receive(self->monitor, false, &loss);) wire_close(&loss);
    while (runtime_receive(self)) self->heard_at = clock_uptime();
    if (self->term) runtime_stand_down(self);
    runtime_join(self);
    berth_arena_clear(self->scratch);
}

static int socket_fd(void *plugin) { return wire_fd(((berth_plugin *)plugin)->socket); }

/* It also ends the wait when `wake` is due, when the lease runs out, and in time to probe a silent host. */
static berth_time socket_patience(void *plugin) {
    const berth_plugin *self = plugin;
    berth_time wait = MIN(self->wake_at - berth_now(self), WIRE_HEARTBEAT_MS);
    if (self->lease) wait = MIN(wait, self->renewed_at + self->lease - clock_uptime());
    return wire_patience(self->socket) && !self->put_aside.length ? wait : 0;
}

static void receive(void *plugin) {
    berth_plugin *self = plugin;
    int count = 0;
    while (count < MESSAGES_PER_TURN && runtime_receive(self)) count++;
    if (count) self->heard_at = clock_uptime();
}

static gboolean on_stop(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *stopped) {
    *(bool *)stopped = true;
    return G_SOURCE_CONTINUE;
}

void runtime_serve(berth_plugin *self, int stop_fd) {
    static const loop_task losses = {monitor_fd, monitor_patience, rejoin};
    static const loop_task messages = {socket_fd, socket_patience, receive};
    bool stopped = false;
    self->stop_fd = stop_fd;
    /* Its priority leaves everything else out of the turn in which it comes. */
    GSource *stop = g_unix_fd_source_new(stop_fd, G_IO_IN);
    g_source_set_priority(stop, G_PRIORITY_HIGH);
    g_source_set_callback(stop, G_SOURCE_FUNC(on_stop), &stopped, NULL);
    g_source_attach(stop, self->loop);
    GSource *sources[] = {stop, loop_add(self->loop, &losses, self), loop_add(self->loop, &messages, self)};
    while (!self->failed) {
        g_main_context_iteration(self->loop, TRUE);
        if (stopped) break;
        if (self->monitor) runtime_probe(self);
        runtime_settle(self);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) loop_remove(sources[i]);
}

/* The loop of a plugin that has a thread or a process to itself: its socket, its descriptors and its timer. */
#include "bus/runtime/runtime.h"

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
    if (self->reports.reports.count % REPORTS_PER_MESSAGE == 0) runtime_send_reports(self);
}

void runtime_settle(berth_plugin *self) {
    berth_error err;
    if (runtime_may_call(self) && self->wake_at != BERTH_NEVER && self->wake_at <= berth_now(self)) {
        self->wake_at = BERTH_NEVER;
        if (self->descriptor->wake) runtime_check(self, self->descriptor->wake(self, &err), &err);
        berth_arena_clear(self->scratch);
    }
    runtime_send_reports(self);
}

void berth_wake_at(berth_plugin *self, berth_time time) { self->wake_at = time; }

static watch *find_watch(const berth_plugin *self, int fd) {
    for (guint i = 0; i < self->watches->len; i++)
        if (g_array_index(self->watches, watch, i).fd == fd) return &g_array_index(self->watches, watch, i);
    return NULL;
}

void berth_unwatch(berth_plugin *self, int fd) {
    const watch *found = find_watch(self, fd);
    if (found) g_array_remove_index_fast(self->watches, (guint)(found - &g_array_index(self->watches, watch, 0)));
}

void berth_watch(berth_plugin *self, int fd, berth_watch_fn *call, void *context) {
    watch fresh = {fd, call, context};
    berth_unwatch(self, fd);
    g_array_append_val(self->watches, fresh);
}

/* An earlier callback of this turn may have closed the descriptor and given its number to another watch. */
static void call_if_readable(berth_plugin *self, int fd) {
    berth_error err;
    const watch *found = runtime_may_call(self) ? find_watch(self, fd) : NULL;
    if (!found || zmq_poll(&(zmq_pollitem_t){.fd = fd, .events = ZMQ_POLLIN}, 1, 0) != 1) return;
    runtime_check(self, found->call(self, found->context, &err), &err);
    berth_arena_clear(self->scratch);
}

void runtime_monitor(berth_plugin *self, void *context) {
    const char *address = "inproc://monitor";
    self->monitor = zmq_socket(context, ZMQ_PAIR);
    if (!self->monitor || zmq_connect(self->monitor, address) ||
        zmq_socket_monitor(self->socket, address, ZMQ_EVENT_DISCONNECTED))
        g_error("cannot monitor a socket: %s", zmq_strerror(errno));
}

/* The request waits in the socket until there is a host again. */
static void rejoin(berth_plugin *self) {
    for (wire_message loss; wire_receive(self->monitor, false, &loss);) wire_close(&loss);
    while (runtime_receive(self)) {
    }
    if (self->term) runtime_stand_down(self);
    runtime_join(self);
    berth_arena_clear(self->scratch);
}

void runtime_serve(berth_plugin *self, int stop_fd) {
    enum { SOCKET, MONITOR, STOP, WATCHES };
    while (!self->failed) {
        guint count = WATCHES + self->watches->len;
        g_autoptr(GArray) room = g_array_sized_new(FALSE, FALSE, sizeof(zmq_pollitem_t), count);
        zmq_pollitem_t *items = (zmq_pollitem_t *)g_array_set_size(room, count)->data;
        items[SOCKET] = (zmq_pollitem_t){.socket = self->socket, .events = ZMQ_POLLIN};
        items[MONITOR] = (zmq_pollitem_t){.socket = self->monitor, .fd = -1, .events = ZMQ_POLLIN};
        items[STOP] = (zmq_pollitem_t){.fd = stop_fd, .events = ZMQ_POLLIN};
        for (guint i = WATCHES; i < count; i++)
            items[i] =
                (zmq_pollitem_t){.fd = g_array_index(self->watches, watch, i - WATCHES).fd, .events = ZMQ_POLLIN};
        berth_time wait = self->wake_at - berth_now(self);
        if (self->lease) wait = MIN(wait, self->renewed_at + self->lease - runtime_steady());
        if (zmq_poll(items, (int)count, CLAMP(wait, 0, WIRE_HEARTBEAT_MS)) < 0) continue;
        if (items[STOP].revents) return;
        if (items[MONITOR].revents) rejoin(self);
        if (items[SOCKET].revents) self->heard_at = runtime_steady();
        if (self->monitor) runtime_probe(self);
        for (guint i = WATCHES; i < count; i++)
            if (items[i].revents) call_if_readable(self, items[i].fd);
        for (int i = 0; i < MESSAGES_PER_TURN && runtime_receive(self); i++) {
        }
        runtime_settle(self);
    }
}

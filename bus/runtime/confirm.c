/* Where hosts share a journal, a plugin that was frozen or cut off cannot tell whether its host still leads. A host
 * answers only while it does, and for `trust` longer nobody takes over. So a plugin that acts is called only within
 * that span of a question that has been answered. Otherwise its whole loop waits here, and with it all that it has
 * queued. */
#include "bus/runtime/runtime.h"

/* One that the host has not started then stands down, and so is free to look for the next leader. */
enum { STRANGERS_PATIENCE_MS = 3 * WIRE_HEARTBEAT_MS };

static bool is_trusted(const berth_plugin *self) {
    return self->confirmed_at && clock_uptime() < self->confirmed_at + self->welcome->trust;
}

/* False if no answer can be of use any more. */
static bool await_message(const berth_plugin *self, berth_time asked_at) {
    zmq_pollitem_t items[] = {{.socket = self->socket, .events = ZMQ_POLLIN},
                              {.fd = self->stop_fd, .events = ZMQ_POLLIN},
                              {.socket = self->monitor, .events = ZMQ_POLLIN}};
    zmq_poll(items, self->monitor ? 3 : 2, WIRE_HEARTBEAT_MS);
    const berth_time end = MIN(self->renewed_at + self->lease, asked_at + STRANGERS_PATIENCE_MS);
    return !items[1].revents && !items[2].revents && (!self->lease || clock_uptime() < end);
}

/* The tag is the time of asking, which no other request's has the size of. */
static bool ask(berth_plugin *self) {
    const berth_time now = clock_uptime();
    g_autoptr(GBytes) tag = g_bytes_new(&now, sizeof now);
    if (!runtime_send(self, BERTH_REQUEST_PLUGIN_ALIVE, &(berth_request_plugin_alive){.seq = self->state->seq}, tag))
        return false;
    for (wire_message message; await_message(self, now);) {
        if (!wire_receive(self->socket, false, &message)) continue;
        if (zmq_msg_size(&message.tag) != sizeof now || memcmp(zmq_msg_data(&message.tag), &now, sizeof now) != 0) {
            g_queue_push_tail(&self->put_aside, g_memdup2(&message, sizeof message));
            continue;
        }
        const bool is_confirmed = message.topic != BERTH_REPLY_ERROR;
        wire_close(&message);
        if (is_confirmed) self->confirmed_at = self->renewed_at = now;
        return is_confirmed;
    }
    return false;
}

/* An answer may itself have waited, in the host or in a frozen process, so it can take a second question. */
bool runtime_confirm(berth_plugin *self) {
    if (!self->welcome->trust || self->stop_fd < 0) return true;
    while (!is_trusted(self))
        if (!ask(self)) return false;
    return true;
}

bool runtime_next_message(berth_plugin *self, wire_message *message) {
    g_autofree wire_message *first = g_queue_pop_head(&self->put_aside);
    if (first) *message = *first;
    return first || wire_receive(self->socket, false, message);
}

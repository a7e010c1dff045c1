/* Opens the sockets, and keeps the plugins that run on the host's loop. */
#include "host/hub/hub.h"

void *hub_socket(void *context, int type, int high_water) {
    void *socket = zmq_socket(context, type);
    if (!socket) g_error("cannot open a socket: %s", zmq_strerror(errno));
    wire_set(socket, ZMQ_LINGER, 200);
    wire_set(socket, ZMQ_SNDHWM, high_water);
    return socket;
}

void *hub_dial(void *context, const char *address) {
    void *socket = hub_socket(context, ZMQ_DEALER, 0);
    if (zmq_connect(socket, address) == 0) return socket;
    zmq_close(socket);
    return NULL;
}

hub *hub_new(GMainContext *loop, berth_state *state, bool has_listeners, bool has_disk) {
    hub *self = g_new(hub, 1);
    *self = (hub){.context = zmq_ctx_new(),
                  .loop = loop,
                  .local = g_ptr_array_new_with_free_func(channel_unref),
                  .peers = g_ptr_array_new_with_free_func(peer_free),
                  .state = state,
                  .has_disk = has_disk,
                  .seq = state->seq,
                  .durable = state->seq,
                  .scratch = berth_arena_new()};
    self->backlogs = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, backlog_unref);
    self->routed = backlog_new(NULL);
    self->published = backlog_new(NULL);
    zmq_ctx_set(self->context, ZMQ_IO_THREADS, has_listeners);
    self->router = hub_socket(self->context, ZMQ_ROUTER, HUB_HIGH_WATER);
    wire_set(self->router, ZMQ_ROUTER_MANDATORY, 1);
    zmq_bind(self->router, HUB_INPROC);
    self->catching_up = loop_add(loop, &catch_up_task, self);
    return self;
}

void hub_free(hub *self) {
    if (!self) return;
    outbox_clear(self);
    transcript_clear(&self->transcript);
    for (guint i = 0; i < self->local->len; i++) {
        const channel *each = self->local->pdata[i];
        runtime_free(each->local);
        zmq_close(each->socket);
    }
    g_ptr_array_unref(self->peers);
    g_ptr_array_unref(self->local);
    snapshot_stream_close(self->snapshot);
    excerpts_clear(&self->excerpts);
    loop_remove(self->catching_up);
    berth_arena_free(self->scratch);
    zmq_close(self->router);
    for (outlet_id id = 0; id < OUTLETS; id++) publisher_close(self, id);
    zmq_ctx_term(self->context);
    g_hash_table_destroy(self->backlogs);
    backlog_unref(self->routed);
    backlog_unref(self->published);
    g_free(self);
}

channel *channel_ref(channel *self) { return g_rc_box_acquire(self); }

static void channel_clear(void *data) {
    channel *self = data;
    g_bytes_unref(self->route);
    g_free(self->identity);
}

void channel_unref(void *self) { g_rc_box_release_full(self, channel_clear); }

/* A socket of its own lets the host know exactly when there is a message, so a round costs no system call. */
channel *hub_add_local(hub *self, const berth_plugin_descriptor *descriptor, const berth_time *clock, bool borrows) {
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *address = g_strconcat("inproc://plugin-", unique, NULL);
    channel *fresh = g_rc_box_new0(channel);
    fresh->socket = hub_socket(self->context, ZMQ_DEALER, 0);
    zmq_bind(fresh->socket, address);
    fresh->local = runtime_new(descriptor, hub_dial(self->context, address), clock, borrows ? self->state : NULL);
    g_ptr_array_add(self->local, fresh);
    return fresh;
}

void hub_hear(void *context, const berth_event *event) {
    hub *self = context;
    excerpts_note(&self->excerpts, self->state, event);
    for (guint i = 0; i < self->local->len; i++) {
        channel *each = self->local->pdata[i];
        hub_note_call(self, each);
        each->has_heard |= runtime_hear(each->local, event);
    }
    hub_note_call(self, NULL);
}

void hub_remove_local(hub *self, channel *local) {
    hub_drop(self, hub_peer(self, local), "it was retired");
    runtime_free(g_steal_pointer(&local->local));
    zmq_close(g_steal_pointer(&local->socket));
    g_ptr_array_remove(self->local, local);
}

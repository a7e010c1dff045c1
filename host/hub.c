/* Opens the sockets. */
#include "host/hub.h"

#include <sys/stat.h>

enum {
    /* Messages queued for one receiver. Past this they are dropped, and it catches up from the gap. */
    HIGH_WATER = 200000,
    /* A frame above CODEC_MAX_REQUEST is refused with a reason. One above this is not even read: its sender is cut off.
     */
    MAX_FRAME = 4 * CODEC_MAX_REQUEST,
};

static void set(void *socket, int option, int value) { zmq_setsockopt(socket, option, &value, sizeof value); }

static void *open_socket(void *context, int type, int high_water) {
    void *socket = zmq_socket(context, type);
    if (!socket) g_error("cannot open a socket: %s", zmq_strerror(errno));
    set(socket, ZMQ_LINGER, 200);
    set(socket, ZMQ_SNDHWM, high_water);
    return socket;
}

void *hub_dial(void *context, const char *address) {
    void *socket = open_socket(context, ZMQ_DEALER, 0);
    if (zmq_connect(socket, address) == 0) return socket;
    zmq_close(socket);
    return NULL;
}

static int listen_on(void *socket, const char *socket_dir, const char *name, int64_t max_frame, berth_error *err) {
    g_autofree char *address = wire_address(socket_dir, name, err);
    if (!address) return -1;
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &max_frame, sizeof max_frame);
    mode_t mask = umask(077);
    int failed = zmq_bind(socket, address), cause = errno;
    umask(mask);
    return failed ? berth_fail(err, "cannot listen on %s: %s", address, zmq_strerror(cause)) : 0;
}

hub *hub_new(const char *socket_dir, int64_t seq, berth_error *err) {
    hub *self = g_new(hub, 1);
    *self = (hub){.context = zmq_ctx_new(),
                  .local = g_ptr_array_new_with_free_func(channel_unref),
                  .peers = g_ptr_array_new_with_free_func(peer_free),
                  .seq = seq,
                  .durable = seq,
                  .subscriptions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                  .scratch = berth_arena_new()};
    zmq_ctx_set(self->context, ZMQ_IO_THREADS, socket_dir != NULL);
    self->router = open_socket(self->context, ZMQ_ROUTER, HIGH_WATER);
    self->events = open_socket(self->context, ZMQ_XPUB, HIGH_WATER);
    set(self->router, ZMQ_ROUTER_MANDATORY, 1);
    set(self->events, ZMQ_XPUB_VERBOSE, 1);
    zmq_bind(self->router, HUB_INPROC);
    if (socket_dir && (listen_on(self->events, socket_dir, WIRE_EVENTS_SOCKET, 4096, err) ||
                       listen_on(self->router, socket_dir, WIRE_CONTROL_SOCKET, MAX_FRAME, err)))
        hub_free(g_steal_pointer(&self));
    return self;
}

void hub_free(hub *self) {
    if (!self) return;
    outbox_clear(self);
    for (guint i = 0; i < self->local->len; i++) {
        const channel *each = self->local->pdata[i];
        runtime_free(each->local);
        zmq_close(each->socket);
    }
    g_ptr_array_unref(self->peers);
    g_ptr_array_unref(self->local);
    g_clear_pointer(&self->snapshot, g_ptr_array_unref);
    g_hash_table_destroy(self->subscriptions);
    berth_arena_free(self->scratch);
    zmq_close(self->router);
    zmq_close(self->events);
    zmq_ctx_term(self->context);
    g_free(self);
}

channel *channel_ref(channel *self) { return g_rc_box_acquire(self); }

static void channel_clear(void *self) { g_bytes_unref(((channel *)self)->route); }

void channel_unref(void *self) { g_rc_box_release_full(self, channel_clear); }

/* A socket of its own lets the host know exactly when there is a message, so a round costs no system call. */
channel *hub_add_local(hub *self, const berth_plugin_descriptor *descriptor, const berth_time *clock) {
    g_autofree char *address = g_strdup_printf("inproc://plugin-%u", self->local->len);
    channel *fresh = g_rc_box_new0(channel);
    fresh->socket = open_socket(self->context, ZMQ_DEALER, 0);
    zmq_bind(fresh->socket, address);
    fresh->local = runtime_new(descriptor, hub_dial(self->context, address), clock);
    g_ptr_array_add(self->local, fresh);
    return fresh;
}

void hub_remove_local(hub *self, channel *local) {
    g_ptr_array_remove(self->peers, hub_peer(self, local));
    runtime_free(g_steal_pointer(&local->local));
    zmq_close(g_steal_pointer(&local->socket));
    g_ptr_array_remove(self->local, local);
}

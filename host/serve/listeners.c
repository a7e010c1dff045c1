/* The host's listeners. ZeroMQ gives each the security options that its socket has at the moment of binding, so one
 * ROUTER serves local clients in the clear and TCP under CURVE. All of them name a ZAP domain. */
#include "formats/config/keys.h"
#include "host/hub/hub.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A frame above CODEC_MAX_REQUEST is refused with a reason. One above this is not read: its sender is cut off. */
    MAX_FRAME = 4 * CODEC_MAX_REQUEST,
    MAX_SUBSCRIPTION = 4096,
};

static int listen_on(void *socket, const char *address, const char *door, int64_t max_frame, berth_error *err) {
    if (zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &max_frame, sizeof max_frame) ||
        zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, door, strlen(door)) || zmq_bind(socket, address))
        return berth_fail(err, "cannot listen on %s: %s", address, zmq_strerror(errno));
    return 0;
}

static int listen_locally(void *socket, const char *dir, const char *name, const char *door, int64_t max_frame,
                          berth_error *err) {
    g_autofree char *address = wire_address(dir, name, err);
    if (!address) return -1;
    const mode_t mask = umask(077);
    const int result = listen_on(socket, address, door, max_frame, err);
    umask(mask);
    return result;
}

/* Replaces the address with the one that was bound, in which a port of * has become a number. */
static int listen_on_tcp(const hub *self, void *socket, char **address, const char *door, int64_t max_frame,
                         berth_error *err) {
    const int yes = 1;
    if (zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &yes, sizeof yes) ||
        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, self->secret_key, KEY_LETTERS + 1))
        return berth_fail(err, "cannot listen on %s: this libzmq has no CURVE", *address);
    wire_keep_alive(socket);
    wire_set(socket, ZMQ_IPV6, strchr(*address, '[') != NULL);
    if (listen_on(socket, *address, door, max_frame, err)) return -1;
    char bound[PATH_MAX] = "";
    zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, bound, &(size_t){sizeof bound});
    g_free(*address);
    *address = g_strdup(bound);
    return 0;
}

/* Members can pass through the directory to the one socket; everything else in it is private to its owner. */
static int open_to_group(const char *dir, const char *name, berth_error *err) {
    const struct group *members = getgrnam(name);
    if (!members) return berth_fail(err, "bus.group: there is no group \"%s\" on this machine", name);
    g_autofree char *socket = g_build_filename(dir, WIRE_CONTROL_SOCKET, NULL);
    if (chown(dir, (uid_t)-1, members->gr_gid) || chmod(dir, S_IRWXU | S_IXGRP) ||
        chown(socket, (uid_t)-1, members->gr_gid) || chmod(socket, S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP))
        return berth_fail(err, "bus.group: cannot open %s to the group \"%s\": %s; the host's user must belong to it",
                          dir, name, g_strerror(errno));
    return 0;
}

static int open_tcp_events(hub *self, berth_error *err) {
    void *socket = publisher_open(self, OUTLET_TCP);
    wire_set(socket, ZMQ_LINGER, 0);
    if (listen_on_tcp(self, socket, &self->tcp_events, DOOR_TCP_EVENTS, MAX_SUBSCRIPTION, err) == 0) return 0;
    publisher_close(self, OUTLET_TCP);
    return -1;
}

static int open_tcp(hub *self, const bus_settings *settings, berth_error *err) {
    if (!settings->listen && !settings->events) return 0;
    self->secret_key = g_strdup(keys_read_one(settings->secret_key, true, self->scratch, err));
    if (!self->secret_key) return -1;
    self->tcp_requests = g_strdup(settings->listen);
    self->tcp_events = g_strdup(settings->events);
    if (self->tcp_requests && listen_on_tcp(self, self->router, &self->tcp_requests, DOOR_TCP, MAX_FRAME, err))
        return -1;
    return self->tcp_events ? open_tcp_events(self, err) : 0;
}

int doors_open(hub *self, const char *dir, const bus_settings *settings, berth_error *err) {
    if (!(self->keys = keyring_read(settings->keys, dir, err))) return -1;
    self->has_group = settings->group != NULL;
    self->zap = hub_socket(self->context, ZMQ_REP, 0);
    if (zmq_bind(self->zap, "inproc://zeromq.zap.01"))
        return berth_fail(err, "cannot authenticate connections: %s", zmq_strerror(errno));
    if (listen_locally(publisher_open(self, OUTLET_LOCAL), dir, WIRE_EVENTS_SOCKET, DOOR_LOCAL_EVENTS, MAX_SUBSCRIPTION,
                       err) ||
        listen_locally(self->router, dir, WIRE_CONTROL_SOCKET, DOOR_LOCAL, MAX_FRAME, err))
        return -1;
    return settings->group && open_to_group(dir, settings->group, err) ? -1 : open_tcp(self, settings, err);
}

/* A publishing socket cannot end one connection, nor even tell whose it is. */
void doors_expel_subscribers(hub *self) { publisher_close(self, OUTLET_TCP); }

/* ZeroMQ lets go of the port in the background, so it may take more than one try. */
bool doors_reopen(hub *self) {
    berth_error err;
    return !self->tcp_events || self->outlets[OUTLET_TCP].socket || open_tcp_events(self, &err) == 0;
}

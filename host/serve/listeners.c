/* The host's listeners. ZeroMQ gives each the security options that its socket has at the moment of binding, so one
 * ROUTER serves local clients in the clear and TCP under CURVE. All of them name a ZAP domain. */
#include "host/serve/listeners.h"
#include "base/log.h"
#include "formats/config/config.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A frame above CODEC_MAX_REQUEST is refused with a reason. One above this is not read: its sender is cut off. */
    MAX_FRAME = 4 * CODEC_MAX_REQUEST,
    MAX_SUBSCRIPTION = 4096,
    REOPEN_MS = 10,
};

static int listen_on(void *socket, const char *address, const char *domain, int64_t max_frame, berth_error *err) {
    if (zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &max_frame, sizeof max_frame) ||
        zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, domain, strlen(domain)) || zmq_bind(socket, address))
        return berth_fail(err, "cannot listen on %s: %s", address, zmq_strerror(errno));
    return 0;
}

static int listen_locally(void *socket, const char *dir, const char *name, const char *domain, int64_t max_frame,
                          berth_error *err) {
    g_autofree char *address = wire_address(dir, name, err);
    if (!address) return -1;
    const mode_t mask = umask(077);
    const int result = listen_on(socket, address, domain, max_frame, err);
    umask(mask);
    return result;
}

/* Replaces the address with the one that was bound, in which a port of * has become a number. */
static int listen_on_tcp(const listeners *self, void *socket, char **address, const char *domain, int64_t max_frame,
                         berth_error *err) {
    const int yes = 1;
    if (zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &yes, sizeof yes) ||
        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, self->secret_key, KEY_LETTERS + 1))
        return berth_fail(err, "cannot listen on %s: this libzmq has no CURVE", *address);
    wire_keep_alive(socket);
    wire_set(socket, ZMQ_IPV6, strchr(*address, '[') != NULL);
    if (listen_on(socket, *address, domain, max_frame, err)) return -1;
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

static int open_tcp_events(listeners *self, berth_error *err) {
    void *socket = publisher_open(self->hub, OUTLET_TCP);
    wire_set(socket, ZMQ_LINGER, 0);
    if (listen_on_tcp(self, socket, &self->tcp_events, DOMAIN_TCP_EVENTS, MAX_SUBSCRIPTION, err) == 0) return 0;
    publisher_close(self->hub, OUTLET_TCP);
    return -1;
}

static int open_tcp(listeners *self, const bus_settings *settings, berth_error *err) {
    if (!settings->listen && !settings->events) return 0;
    self->secret_key = g_strdup(keys_read_one(settings->secret_key, true, self->hub->scratch, err));
    if (!self->secret_key) return -1;
    self->tcp_requests = g_strdup(settings->listen);
    self->tcp_events = g_strdup(settings->events);
    if (self->tcp_requests && listen_on_tcp(self, self->hub->router, &self->tcp_requests, DOMAIN_TCP, MAX_FRAME, err))
        return -1;
    return self->tcp_events ? open_tcp_events(self, err) : 0;
}

static int zap_fd(void *self) { return wire_fd(((listeners *)self)->zap); }

static berth_time zap_patience(void *self) { return wire_patience(((listeners *)self)->zap); }

static void authenticate(void *data) {
    const listeners *self = data;
    access_authenticate(self->zap, self->keys, self->has_group);
}

static berth_time until_reopening(void *data) {
    const listeners *self = data;
    return self->tcp_events && !self->hub->outlets[OUTLET_TCP].socket ? loop_until(self->reopen_at) : BERTH_NEVER;
}

/* ZeroMQ lets go of the port in the background, so it may take more than one try. */
static void reopen(void *data) {
    listeners *self = data;
    berth_error err;
    if (open_tcp_events(self, &err)) self->reopen_at = monotonic_now() + REOPEN_MS;
}

int listeners_open(listeners *self, hub *bus, const char *dir, const bus_settings *settings, berth_error *err) {
    static const loop_task authenticating = {zap_fd, zap_patience, authenticate},
                           reopening = {NULL, until_reopening, reopen};
    *self = (listeners){.hub = bus,
                        .authenticating = loop_add(bus->loop, &authenticating, self),
                        .reopening = loop_add(bus->loop, &reopening, self)};
    self->keys = keyring_new(&(berth_reply_keys){0}, NULL);
    self->has_group = settings->group != NULL;
    self->zap = hub_socket(self->hub->context, ZMQ_REP, 0);
    if (zmq_bind(self->zap, "inproc://zeromq.zap.01"))
        return berth_fail(err, "cannot authenticate connections: %s", zmq_strerror(errno));
    if (listen_locally(publisher_open(self->hub, OUTLET_LOCAL), dir, WIRE_EVENTS_SOCKET, DOMAIN_LOCAL_EVENTS,
                       MAX_SUBSCRIPTION, err) ||
        listen_locally(self->hub->router, dir, WIRE_CONTROL_SOCKET, DOMAIN_LOCAL, MAX_FRAME, err))
        return -1;
    return settings->group && open_to_group(dir, settings->group, err) ? -1 : open_tcp(self, settings, err);
}

void listeners_close(listeners *self) {
    loop_remove(self->authenticating);
    loop_remove(self->reopening);
    g_clear_pointer(&self->zap, zmq_close);
    keyring_free(self->keys);
    g_free(self->secret_key);
    g_free(self->tcp_requests);
    g_free(self->tcp_events);
}

static void drop_plugins(hub *bus, const berth_key_view *key) {
    for (guint i = bus->peers->len; i-- > 0;) {
        peer *each = bus->peers->pdata[i];
        if (g_strcmp0(access_public_key(each->channel->identity), key->public_key) != 0) continue;
        log_at(BERTH_LOG_WARNING, "berth", "plugin \"%s\" is dropped, because its key \"%s\" was revoked or changed",
               each->said->name, key->name);
        hub_drop(bus, each, "its key was revoked or changed");
    }
}

void listeners_change_keys(listeners *self, keyring *fresh) {
    bool may_subscribe = false;
    for (uint32_t i = 0; i < self->keys->all.keys.count; i++) {
        const berth_key_view *key = self->keys->all.keys.items[i];
        if (key->revoked || codec_same(&codec_key_view, key, keyring_find(fresh, key->public_key))) continue;
        drop_plugins(self->hub, key);
        may_subscribe |= key->role != BERTH_ROLE_SUBMITTER;
    }
    keyring_free(self->keys);
    self->keys = fresh;
    /* A publishing socket cannot end one connection, nor even tell whose it is. The others come back by themselves. */
    if (may_subscribe) publisher_close(self->hub, OUTLET_TCP);
}

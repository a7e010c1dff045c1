/* One plugin as a process of its own. With several addresses, each leader gets a new runtime on a new socket, so that
 * nothing which was meant for one reaches the next. */
#include "base/loop.h"
#include "host/serve/host.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { SILENCE_MS = WIRE_HEARTBEAT_MS + 200, LOOK_MS = 50, SEARCH_MS = 200, REFUSAL_MS = 2000 };

typedef struct {
    const berth_plugin_descriptor *descriptor;
    client *hosts;
    int signal_fd, replaced_fd, stop_fd; /* the last is readable when one of the others is */
    berth_plugin *plugin;
    berth_time look_at;
    bool was_let_in;
} process;

static bool is_readable(int fd, int timeout) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout) > 0;
}

static berth_time until_look(void *self) { return loop_until(((process *)self)->look_at); }

/* The other hosts are asked only while this one's heartbeats stay out. */
static void look_for_successor(void *data) {
    process *self = data;
    const berth_time until_suspect = self->plugin->heard_at + SILENCE_MS - clock_uptime();
    self->look_at = monotonic_now() + MAX(until_suspect, LOOK_MS);
    if (until_suspect > 0)
        client_hang_up(self->hosts);
    else if (client_leader_is_replaced(self->hosts))
        eventfd_write(self->replaced_fd, 1);
}

static int run(process *self, void *context, void *socket, berth_error *err) {
    static const loop_task looking = {NULL, until_look, look_for_successor};
    berth_plugin *plugin = self->plugin = runtime_new(self->descriptor, socket, NULL, NULL);
    GSource *lookout = client_has_several(self->hosts) ? loop_add(plugin->loop, &looking, self) : NULL;
    runtime_monitor(plugin, context);
    runtime_serve(plugin, self->stop_fd);
    loop_remove(lookout);
    self->was_let_in = plugin->let_in;
    /* The host should read why it has given up before it sees the process end. */
    if (plugin->failed && plugin->let_in) is_readable(self->signal_fd, WIRE_HEARTBEAT_MS);
    const int result = plugin->failed ? berth_fail(err, "plugin \"%s\" has given up: %s", self->descriptor->name,
                                                   plugin->failure.message)
                                      : 0;
    runtime_free(plugin);
    return result;
}

static int serve_one(process *self, berth_error *err) {
    void *context = zmq_ctx_new(), *socket = hub_socket(context, ZMQ_DEALER, 0);
    int result = client_connect(self->hosts, socket, err);
    if (result == 0)
        result = run(self, context, socket, err);
    else
        zmq_close(socket);
    zmq_ctx_term(context);
    return result;
}

/* Returns 1 with a leader, or 0 after a signal. Hosts that go on refusing the key would be waited for in vain. */
static int await_leader(process *self, berth_error *err) {
    const berth_time worry_at = monotonic_now() + REFUSAL_MS;
    for (bool has_warned = false; !is_readable(self->signal_fd, 0);) {
        if (client_find_leader(self->hosts, SEARCH_MS, err) == 0) return 1;
        if (monotonic_now() < worry_at) continue;
        if (!client_host_is_away(err)) return -1;
        if (!has_warned) log_at(BERTH_LOG_WARNING, "berth", "%s; waiting for one", err->message);
        has_warned = true;
    }
    return 0;
}

/* A plugin that was not let in may have come just as the leader stepped down. */
static int serve_each(process *self, berth_error *err) {
    berth_error refusal = {0};
    int found = 0;
    for (int64_t refused_in = 0; (found = await_leader(self, err)) > 0;) {
        if (client_epoch(self->hosts) == refused_in) {
            *err = refusal;
            return -1;
        }
        eventfd_read(self->replaced_fd, &(eventfd_t){0});
        if (serve_one(self, err) == 0) continue;
        if (self->was_let_in) return -1;
        client_hang_up(self->hosts);
        refused_in = client_epoch(self->hosts);
        refusal = *err;
    }
    return found;
}

static int serve_leaders(process *self, berth_error *err) {
    struct epoll_event readable = {.events = EPOLLIN};
    self->replaced_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    self->stop_fd = epoll_create1(EPOLL_CLOEXEC);
    const int result = epoll_ctl(self->stop_fd, EPOLL_CTL_ADD, self->signal_fd, &readable) ||
                               epoll_ctl(self->stop_fd, EPOLL_CTL_ADD, self->replaced_fd, &readable)
                           ? berth_fail(err, "cannot watch the hosts: %s", g_strerror(errno))
                           : serve_each(self, err);
    close(self->stop_fd);
    close(self->replaced_fd);
    return result;
}

int host_run_plugin(const char *path, client *to, berth_error *err) {
    process self = {.descriptor = loader_open(path, err), .hosts = to};
    if (!self.descriptor) return -1;
    /* A host that is not up yet is waited for, but one that refuses the key would be waited for in vain. */
    if (!client_has_several(to) && client_probe(to, err) && !client_host_is_away(err)) return -1;
    self.stop_fd = self.signal_fd = host_watch_signals(false);
    const int result = client_has_several(to) ? serve_leaders(&self, err) : serve_one(&self, err);
    close(self.signal_fd);
    return result;
}

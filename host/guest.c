/* One plugin as a process of its own. */
#include "host/loop.h"

#include <poll.h>
#include <unistd.h>

int host_run_plugin(const char *path, const char *address, berth_error *err) {
    const berth_plugin_descriptor *descriptor = loader_open(path, err);
    if (!descriptor) return -1;
    int signal_fd = host_watch_signals(), result = 0;
    void *context = zmq_ctx_new(), *socket = hub_dial(context, address);
    if (socket) {
        berth_plugin *plugin = runtime_new(descriptor, socket, NULL);
        runtime_monitor(plugin, context);
        runtime_serve(plugin, signal_fd);
        /* The host should read why it has given up before it sees the process end. */
        if (plugin->failed && plugin->let_in)
            poll(&(struct pollfd){.fd = signal_fd, .events = POLLIN}, 1, WIRE_HEARTBEAT_MS);
        if (plugin->failed)
            result = berth_fail(err, "plugin \"%s\" has given up: %s", descriptor->name, plugin->failure.message);
        runtime_free(plugin);
    } else {
        result = berth_fail(err, "cannot connect to \"%s\": it is not a ZeroMQ address", address);
    }
    zmq_ctx_term(context);
    close(signal_fd);
    return result;
}

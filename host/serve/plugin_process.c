/* One plugin as a process of its own. */
#include "host/serve/host.h"

#include <poll.h>
#include <unistd.h>

int host_run_plugin(const char *path, client *to, berth_error *err) {
    const berth_plugin_descriptor *descriptor = loader_open(path, err);
    if (!descriptor) return -1;
    /* A host that is not up yet is waited for, but one that refuses the key would be waited for in vain. */
    if (client_probe(to, err) && !client_host_is_away(err)) return -1;
    int signal_fd = host_watch_signals(false);
    void *context = zmq_ctx_new(), *socket = hub_socket(context, ZMQ_DEALER, 0);
    int result = client_connect(to, socket, err);
    if (result == 0) {
        berth_plugin *plugin = runtime_new(descriptor, socket, NULL, NULL);
        runtime_monitor(plugin, context);
        runtime_serve(plugin, signal_fd);
        /* The host should read why it has given up before it sees the process end. */
        if (plugin->failed && plugin->let_in)
            poll(&(struct pollfd){.fd = signal_fd, .events = POLLIN}, 1, WIRE_HEARTBEAT_MS);
        if (plugin->failed)
            result = berth_fail(err, "plugin \"%s\" has given up: %s", descriptor->name, plugin->failure.message);
        runtime_free(plugin);
    } else {
        zmq_close(socket);
    }
    zmq_ctx_term(context);
    close(signal_fd);
    return result;
}

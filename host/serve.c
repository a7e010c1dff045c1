/* The host as a server, and one plugin as a process. */
#include "host/loop.h"

#include <inttypes.h>
#include <unistd.h>

/* Rounds that follow one another share a look at the sockets and a hand-over to the journal. */
enum { BURST_US = 1000 };

static void add_default_queue(input *in) {
    berth_arena *arena = in->arena;
    berth_queue_spec *queue = BERTH_ADD(arena, in->config.queues);
    berth_resource_group *group = BERTH_ADD(arena, queue->groups);
    berth_flavor_quota *quota = BERTH_ADD(arena, group->flavors);
    queue->name = quota->flavor = BERTH_ADD(arena, in->config.flavors)->name = "default";
    queue->weight = 1;
    BERTH_PUSH(arena, quota->nominal, (berth_named_amount){"cpu", 1000 * (berth_amount)g_get_num_processors()});
    BERTH_PUSH(arena, quota->nominal, (berth_named_amount){"memory", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)});
    for (uint32_t i = 0; i < quota->nominal.count; i++)
        BERTH_PUSH(arena, group->resources, quota->nominal.items[i].name);
}

static void run_rounds(host *self) {
    for (gint64 end = g_get_monotonic_time() + BURST_US; rounds_due(self) && g_get_monotonic_time() < end;) {
        rounds_open(self);
        host_pump(self);
    }
}

static int start(host *self, berth_error *err) {
    input *in = self->options->input;
    uint32_t shown = in->warnings.count;
    /* Plugins are told the path as text, and would otherwise write to another directory. */
    if (!g_utf8_validate(self->state_dir, -1, NULL))
        return berth_fail(err, "%s: the path is not UTF-8; set BERTH_STATE_DIR to one that is", self->state_dir);
    g_autofree char *longest = wire_address(self->state_dir, WIRE_CONTROL_SOCKET, err);
    if (!longest || host_open(self, self->state_dir, err)) return -1;
    if (!in->config.queues.count && !g_hash_table_size(self->ledger->state->queues)) add_default_queue(in);
    if (host_load_input(self, err)) return -1;
    while (self->hub->durable < self->hub->seq)
        if (host_turn(self, false, err)) return -1;
    for (; shown < in->warnings.count; shown++) wire_log("berth", "warning: %s", in->warnings.items[shown]);
    berth_topic missing = rounds_missing_stage(self);
    if (missing)
        wire_log("berth", "warning: nothing is admitted until a plugin that handles %s joins",
                 codec_topics[missing].name);
    wire_log("berth", "ready in %s (queues: %u, jobs: %" PRId64 ")", self->state_dir,
             g_hash_table_size(self->ledger->state->queues), self->ledger->state->live_jobs);
    return 0;
}

int host_serve(const host_options *options, const char *state_dir, berth_error *err) {
    host self = {.options = options, .state_dir = state_dir, .signal_fd = host_watch_signals()};
    int result = start(&self, err);
    while (result == 0 && !self.stopping) {
        run_rounds(&self);
        result = host_turn(&self, rounds_due(&self), err);
    }
    host_close(&self);
    return result;
}

int host_run_plugin(const char *path, const char *address, berth_error *err) {
    const berth_plugin_descriptor *descriptor = loader_open(path, err);
    if (!descriptor) return -1;
    int signal_fd = host_watch_signals(), result = 0;
    void *context = zmq_ctx_new(), *socket = hub_dial(context, address);
    if (socket) {
        berth_plugin *plugin = runtime_new(descriptor, socket, NULL);
        runtime_monitor(plugin, context);
        runtime_serve(plugin, signal_fd);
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

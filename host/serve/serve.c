/* The host as a server. */
#include "base/log.h"
#include "host/serve/heap.h"
#include "host/serve/host.h"
#include "host/serve/machine/local_node.h"
#include "host/serve/readiness.h"

#include <inttypes.h>

/* Rounds that follow one another share a look at the sockets and a hand-over to the journal. */
enum { BURST_US = 1000 };

static void run_rounds(host *self) {
    for (gint64 end = g_get_monotonic_time() + BURST_US; host_has_round_due(self) && g_get_monotonic_time() < end;) {
        rounds_open(&self->rounds, self->ledger->now);
        host_pump(self);
    }
}

static int load(host *self, berth_error *err) {
    input *in = self->options->input;
    const bool is_node = local_node_describe(in, self->ledger->state, self->options->local_node);
    if (host_load_input(self, err) || (!is_node && local_node_retire(self->ledger, in, err))) return -1;
    host_commit(self);
    return 0;
}

static int start(host *self, berth_error *err) {
    input *in = self->options->input;
    uint32_t shown = in->warnings.count;
    /* Plugins are told the path as text, and would otherwise write to another directory. */
    if (!g_utf8_validate(self->state_dir, -1, NULL))
        return berth_fail(err, "%s: the path is not UTF-8; set BERTH_STATE_DIR to one that is", self->state_dir);
    g_autofree char *longest = wire_address(self->state_dir, WIRE_CONTROL_SOCKET, err);
    if (!longest || host_open(self, self->state_dir, err) || load(self, err)) return -1;
    while (self->hub->durable < self->hub->seq)
        if (host_turn(self, false, err)) return -1;
    for (; shown < in->warnings.count; shown++) log_at(BERTH_LOG_WARNING, "berth", "%s", in->warnings.items[shown]);
    berth_topic missing = hub_missing_stage(self->hub);
    if (missing)
        log_at(BERTH_LOG_WARNING, "berth", "nothing is admitted until a plugin that handles %s joins",
               codec_topics[missing].name);
    log_at(BERTH_LOG_INFO, "berth", "ready in %s (queues: %u, jobs: %" PRId64 ")", self->state_dir,
           g_hash_table_size(self->ledger->state->queues), self->ledger->state->live_jobs);
    return 0;
}

int host_serve(const host_options *options, const char *state_dir, berth_error *err) {
    heap memory = heap_open();
    g_autofree char *manager = readiness_take_address();
    host self = {.options = options, .state_dir = state_dir, .signal_fd = host_watch_signals(true)};
    int result = start(&self, err);
    if (result == 0) readiness_announce(manager);
    while (result == 0 && !self.stopping) {
        if (self.reload_wanted && !self.rounds.open) host_reload(&self);
        heap_tend(&memory);
        run_rounds(&self);
        result = host_turn(&self, host_has_round_due(&self), err);
    }
    if (result == 0) compaction_prepare_restart(&self.compaction, self.ledger);
    host_close(&self);
    return result;
}

/* Runs the host. Whatever takes real time is waited for to its end, so that it cannot change the order of events. */
#include "formats/config/config.h"
#include "tests/promises/world.h"

/* Fewer than the ledger would put a stop to. */
enum { MOST_ROUNDS = 900 };

static void turn_once(world *self, bool at_once) {
    berth_error err;
    if (host_turn(&self->host, at_once, &err)) broken(self, 0, "%s", err.message);
}

void drive_open(world *self) {
    berth_error err;
    self->options = (host_options){.input = cluster_input(self)};
    if (self->has_cloud && !(self->options.cloud = input_simulated_cloud(self->options.input, self->now, &err)))
        broken(self, 0, "%s", err.message);
    self->host = (host){.options = &self->options,
                        .state_dir = self->state_dir,
                        .virtual_time = true,
                        .virtual_start = self->now,
                        .signal_fd = -1};
    if (self->state_dir &&
        !(self->host.store = host_open_store(&self->options.input->settings, NULL, self->state_dir, &err)))
        broken(self, 3, "%s", err.message);
    if (host_open(&self->host, NULL, &err)) broken(self, 3, "the host does not start: %s", err.message);
    witness_join(self);
    audit_state(self);
    self->host.ledger->observer = audit_event;
    self->host.ledger->observer_context = self;
    if (virtual_load(&self->host, &err)) broken(self, 0, "%s", err.message);
}

void drive_close(world *self) {
    host_close(&self->host);
    if (self->host.store) self->host.store->close(self->host.store);
    input_free(self->options.input);
}

/* Only a turn of the loop hands anything to the disk, so until then nothing new is durable. */
static void deliver(world *self, int64_t durable) {
    host *server = &self->host;
    witness_pump(self, self->step % 7 == 3 && durable == self->settled);
    if (self->has_journal) audit_visibility(self, durable);
    while (server->hub->durable < server->ledger->state->seq) turn_once(self, false);
}

static bool has_timer_due(const host *server) {
    for (guint i = 0; i < server->hub->local->len; i++)
        if (((const channel *)server->hub->local->pdata[i])->local->wake_at <= server->ledger->now) return true;
    return false;
}

void drive_settle(world *self) {
    host *server = &self->host;
    berth_error err;
    int64_t durable = self->settled;
    server->ledger->now = self->now;
    server->upkeep_at = ledger_upkeep(server->ledger);
    host_commit(server);
    deliver(self, durable);
    for (int count = 0; host_has_round_due(server) || has_timer_due(server); count++) {
        if (count == MOST_ROUNDS) broken(self, 6, "rounds go on without end");
        durable = server->ledger->state->seq;
        if (host_has_round_due(server) && virtual_round(server, &err)) broken(self, 0, "%s", err.message);
        deliver(self, durable);
    }
    if (*server->failure.code) broken(self, 0, "%s", server->failure.message);
    self->settled = server->ledger->state->seq;
    audit_state(self);
    berth_arena_clear(server->ledger->scratch);
}

/* The newcomer keeps a copy of the state, so the two runs of a seed also compare that with the state which is lent. */
void drive_replace_plugin(world *self, guint which) {
    host *server = &self->host;
    hosted *plugin = server->plugins->hosted->pdata[which % server->plugins->hosted->len];
    if (plugin->kind != BERTH_PLUGIN_KIND_DECIDES) return;
    guint position = 0;
    g_ptr_array_find(server->hub->local, plugin->local, &position);
    hub_remove_local(server->hub, plugin->local);
    plugin->local = hub_add_local(server->hub, plugin->descriptor, &server->ledger->now, false);
    /* The order in which the loop serves plugins decides whose report comes first. */
    g_ptr_array_insert(server->hub->local, (int)position,
                       g_ptr_array_steal_index(server->hub->local, server->hub->local->len - 1));
    for (turn_once(self, true); plugins_laggard(server->plugins);) turn_once(self, false);
}

/* What operators do to queues, objects, nodes and keys, and ask of the host itself. */
#include "base/version.h"
#include "host/serve/requests/call.h"

#include <unistd.h>

int queues_hold(const call *self, berth_error *err) {
    return ledger_hold_queues(self->ledger, &((berth_request_queue_hold *)self->body)->queues, true, err);
}

int queues_release(const call *self, berth_error *err) {
    return ledger_hold_queues(self->ledger, &((berth_request_queue_release *)self->body)->queues, false, err);
}

int config_apply(const call *self, berth_error *err) {
    berth_config *config = ((berth_request_config_apply *)self->body)->config;
    for (uint32_t i = 0; i < config->pools.count; i++)
        if (config->pools.items[i]->script && self->who.role != BERTH_ROLE_ADMIN)
            return berth_fail_as(err, "denied",
                                 "only an admin can apply a pool with a script, which runs as the host's user");
    if (ledger_apply(self->ledger, config, call_warnings(self), err)) return -1;
    const char *lack = host_provide(self->host);
    if (lack) BERTH_PUSH(self->ledger->scratch, *call_warnings(self), lack);
    return 0;
}

int config_delete(const call *self, berth_error *err) {
    return ledger_delete(self->ledger, &((berth_request_config_delete *)self->body)->objects, call_warnings(self), err);
}

int nodes_change(const call *self, berth_error *err) { return ledger_change_nodes(self->ledger, self->body, err); }

int keys_list(const call *self, G_GNUC_UNUSED berth_error *err) {
    *(berth_reply_keys *)self->reply = self->host->listeners.keys->all;
    return 0;
}

int keys_revoke(const call *self, berth_error *err) {
    return keeper_revoke(self->host->keys, ((berth_request_key_revoke *)self->body)->name, err);
}

int keys_reload(const call *self, berth_error *err) {
    return keeper_reload(self->host->keys, call_warnings(self), err);
}

int host_status(const call *self, G_GNUC_UNUSED berth_error *err) {
    const host *server = self->host;
    const berth_state *state = server->ledger->state;
    const store_standing *among = server->store ? &server->store->standing : NULL;
    *(berth_reply_status *)self->reply =
        (berth_reply_status){.version = BERTH_VERSION,
                             .pid = getpid(),
                             .epoch = state->epoch,
                             .seq = state->seq,
                             .oldest = server->store ? server->store->oldest(server->store) : state->seq + 1,
                             .rounds = server->rounds.completed,
                             .deciding = server->rounds.open || server->rounds.deadline || host_has_round_due(server),
                             .listen = server->listeners.tcp_requests,
                             .events = server->listeners.tcp_events,
                             .disk_full = !host_has_room(server),
                             .executor = state->executor,
                             .following = server->follows,
                             .leader = among && *among->leader ? among->leader : NULL,
                             .journal_away = among && *among->trouble};
    return 0;
}

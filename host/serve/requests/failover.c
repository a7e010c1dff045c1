/* Hands the lead to another host on request. */
#include "host/serve/requests/call.h"

int host_failover(const call *self, berth_error *err) {
    host *server = self->host;
    store *shared = server->store;
    if (!shared || !shared->sharing)
        return berth_fail_as(
            err, "conflict",
            "this host keeps its journal in SQLite, so no other can take over; set `journal` in berth.cfg");
    bool any_elsewhere = false;
    const int followers = shared->sharing->count_followers(shared, &any_elsewhere, err);
    if (followers < 0) return -1;
    if (!followers) return berth_fail_as(err, "conflict", "no other host follows the journal; start one first");
    if (any_elsewhere && failover_check(self->ledger, ((const berth_request_host_failover *)self->body)->force, err))
        return -1;
    server->resigns = true;
    shared->sharing->resign(shared);
    return 0;
}

/* Hands the lead to another host on request. */
#include "host/serve/requests/call.h"

int host_failover(const call *self, berth_error *err) {
    host *server = self->host;
    store *shared = server->store;
    if (!shared || !shared->sharing)
        return berth_fail_as(
            err, "conflict",
            "this host keeps its journal in SQLite, so no other can take over; set `journal` in berth.cfg");
    const int followers = shared->sharing->count_followers(shared, err);
    if (followers < 0) return -1;
    if (!followers) return berth_fail_as(err, "conflict", "no other host follows the journal; start one first");
    server->resigns = true;
    shared->sharing->resign(shared);
    return 0;
}

/* A host among others on one journal: how it follows the leader, and makes sure that it is still the leader itself. */
#include "host/serve/host.h"

#include <inttypes.h>
#include <poll.h>

const char *host_why_following(const host *self) {
    const store_standing *among = &self->store->standing;
    berth_arena *arena = self->ledger->scratch;
    if (*among->trouble)
        return berth_format(arena, "no change is taken and no job starts until the database is back (%s)",
                            among->trouble);
    if (*among->refusal)
        return berth_format(arena, "no change is taken and no job starts until the database takes writes again (%s)",
                            among->refusal);
    return *among->leader ? berth_format(arena, "this host follows %s, which takes the changes", among->leader)
                          : "no host leads just now, and one is about to";
}

void host_catch_up(host *self) {
    berth_error err;
    if (!*self->failure.code && ledger_follow(self->ledger, &err)) self->failure = err;
    self->hub->seq = self->hub->durable = self->ledger->state->seq;
    berth_arena_clear(self->ledger->scratch);
}

static bool may_lead(const host *self) {
    return !self->store->standing.follows && self->ledger->state->seq == self->store->durable_seq;
}

/* Returns whether there was any. */
static bool log_news(const host *self, store_standing *told) {
    const store_standing *now = &self->store->standing;
    const bool is_away = (*now->trouble && !*told->trouble) || (*now->refusal && !*now->trouble && !*told->refusal);
    const bool has_leader = now->follows && *now->leader && !g_str_equal(now->leader, told->leader);
    if (is_away) log_at(BERTH_LOG_ERROR, "berth", "%s", host_why_following(self));
    if (has_leader)
        log_at(BERTH_LOG_INFO, "berth", "ready in %s, and following %s (jobs: %" PRId64 ")", self->state_dir,
               now->leader, self->ledger->state->live_jobs);
    if (is_away || has_leader) *told = *now;
    return is_away || has_leader;
}

/* A host that has won the lead and cannot read the journal to its end would keep the others from it. */
static void give_way_if_stuck(const host *self, berth_time *won_at) {
    enum { STUCK_MS = 5000 };
    if (self->store->standing.follows || may_lead(self) || !*won_at)
        *won_at = self->store->standing.follows ? 0 : monotonic_now();
    if (*won_at && monotonic_now() - *won_at > STUCK_MS) self->store->sharing->resign(self->store);
}

int host_follow(host *self, void (*on_following)(void *context), void *context, berth_error *err) {
    store_standing told = {0};
    berth_time won_at = 0;
    self->hub->is_mute = true;
    for (bool first = true; !self->stopping && (first || !may_lead(self)); first = false) {
        if (host_turn(self, first, err)) return -1;
        if (log_news(self, &told)) on_following(context);
        give_way_if_stuck(self, &won_at);
    }
    if (self->stopping) return 0;
    self->follows = self->hub->is_mute = false;
    ledger_take_over(self->ledger);
    return 0;
}

void host_log_reconciling(host *self) {
    const char *cause = takeover_trouble(self->ledger);
    if (!g_strcmp0(cause, self->told_awaited)) return;
    log_at(cause ? BERTH_LOG_WARNING : BERTH_LOG_INFO, "berth", "%s",
           cause ? cause : "nobody is awaited any more, and jobs are admitted again");
    g_free(self->told_awaited);
    self->told_awaited = g_strdup(cause);
}

/* The loop stands still meanwhile, since all that it could do is the leader's. The store gives up within seconds,
 * unless the database is at work on a commit. */
bool host_await_lease(host *self) {
    store *shared = self->store;
    while (!host_is_deposed(self) && !shared->sharing->holds_lease(shared)) {
        int64_t durable = 0;
        poll(&(struct pollfd){.fd = shared->fd, .events = POLLIN}, 1, WIRE_HEARTBEAT_MS);
        (void)shared->durable(shared, &durable, &self->failure);
    }
    return !host_is_deposed(self);
}

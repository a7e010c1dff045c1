/* What reservations need of the ledger as time passes. The jobs on their nodes are visited only when a reservation or a
 * queue changes, or when one of them is due to leave. */
#include "host/ledger/rules.h"

static void start_and_end(ledger *self) {
    const berth_reservation_list all = reservations_list(self->state, self->scratch);
    for (uint32_t i = 0; i < all.count; i++) {
        const bool is_over = reservation_end(all.items[i]) <= self->now;
        if (!is_over && (all.items[i]->started || all.items[i]->start > self->now)) continue;
        berth_reservation *changed = codec_copy(self->scratch, &codec_reservation, all.items[i]);
        changed->started = true;
        EMIT(self, reservation_changed, .name = changed->name, .reservation = is_over ? NULL : changed);
    }
}

static bool are_same(const berth_strings *a, const berth_strings *b) {
    for (uint32_t i = 0; a->count == b->count && i < a->count; i++)
        if (!g_str_equal(a->items[i], b->items[i])) return false;
    return a->count == b->count;
}

/* Whether a flavor that is reserved whole may have other nodes for it than when this was last asked. */
static bool rosters_have_changed(ledger *self, const berth_reservation_list *all) {
    uint64_t sum = (uint64_t)self->state->prev[BERTH_EVENT_RESERVATION_CHANGED];
    for (uint32_t i = 0; i < all->count; i++) {
        const bool is_whole = all->items[i]->flavor && !reservation_is_amount(all->items[i]);
        const node_flavor *flavor = is_whole ? nodes_of_flavor(self->state, all->items[i]->flavor) : NULL;
        if (flavor) sum = sum * 3 + flavor->roster;
    }
    const bool has_changed = sum != self->reservations.rosters;
    self->reservations.rosters = sum;
    return has_changed;
}

static void restock(ledger *self) {
    const berth_reservation_list all = reservations_list(self->state, self->scratch);
    const bool wholes_too = rosters_have_changed(self, &all);
    for (uint32_t i = 0; i < all.count; i++) {
        if (!all.items[i]->flavor || !(wholes_too || reservation_is_amount(all.items[i]))) continue;
        berth_reservation changed = *all.items[i];
        changed.nodes = reserve_restock(self, all.items[i]);
        if (are_same(&changed.nodes, &all.items[i]->nodes)) continue;
        berth_reservation *copy = codec_copy(self->scratch, &codec_reservation, &changed);
        EMIT(self, reservation_changed, .name = copy->name, .reservation = copy);
    }
}

static berth_time eviction_time(const berth_reservation *entry, const berth_job *job) {
    return entry->started ? 0 : berth_add(entry->start, -reservation_lead(job->shape->lane->spec));
}

/* A job that was to end in time and has not, as after a slow start, goes too. Returns when the next must. */
static berth_time evict_for(ledger *self, const berth_reservation *entry) {
    berth_time next = entry->started ? reservation_end(entry) : entry->start;
    berth_integers due = {0};
    for (uint32_t i = 0; i < entry->nodes.count; i++) {
        const berth_jobs *jobs = &nodes_named(self->state, entry->nodes.items[i])->jobs;
        for (uint32_t k = 0; k < jobs->count; k++) {
            const berth_job *job = jobs->items[k];
            if (job->status == BERTH_JOB_STATE_STOPPING || reservation_is_for(entry, job)) continue;
            if (eviction_time(entry, job) <= self->now)
                BERTH_PUSH(self->scratch, due, job->id);
            else
                next = MIN(next, eviction_time(entry, job));
        }
    }
    integers_sort(due.items, due.count);
    const char *why =
        berth_format(self->scratch, "evicted because its nodes are %s", reservation_text(entry, self->scratch));
    for (uint32_t i = 0; i < due.count; i++)
        ledger_evict(self, berth_find_job(self->state, due.items[i]), "Reserved", NULL, why);
    return next;
}

static berth_time evict_borrowers(ledger *self, bool cohorts_only) {
    const berth_reservation_list all = reservations_list(self->state, self->scratch);
    berth_time next = BERTH_NEVER;
    for (uint32_t i = 0; i < all.count; i++) {
        const berth_time own =
            cohorts_only && !all.items[i]->cohorts.count ? BERTH_NEVER : evict_for(self, all.items[i]);
        next = MIN(next, own);
    }
    return next;
}

static int64_t last_change_of_objects(const berth_state *state) {
    return MAX(state->prev[BERTH_EVENT_CONFIG_APPLIED], state->prev[BERTH_EVENT_CONFIG_DELETED]);
}

/* The last event that can have given or taken a node that an amount could use. */
static int64_t last_change_of_stock(const berth_state *state) {
    static const berth_topic topics[] = {
        BERTH_EVENT_NODE_CHANGED, BERTH_EVENT_NODE_RULED,   BERTH_EVENT_BLOCK_CHANGED,      BERTH_EVENT_POOL_CHANGED,
        BERTH_EVENT_HOST_STARTED, BERTH_EVENT_HOOK_CHANGED, BERTH_EVENT_RESERVATION_CHANGED};
    int64_t last = last_change_of_objects(state);
    for (size_t i = 0; i < G_N_ELEMENTS(topics); i++) last = MAX(last, state->prev[topics[i]]);
    return last;
}

berth_time reservations_review(ledger *self) {
    const berth_state *state = self->state;
    reservation_watch *watch = &self->reservations;
    if (!reservations_exist(state)) return BERTH_NEVER;
    if (watch->due <= self->now) start_and_end(self);
    if (watch->restocked != last_change_of_stock(state)) restock(self);
    if (watch->due <= self->now || watch->reviewed != state->prev[BERTH_EVENT_RESERVATION_CHANGED]) {
        watch->due = evict_borrowers(self, false);
    } else if (watch->regrouped != last_change_of_objects(state)) {
        /* A queue may have left a team's cohort. */
        const berth_time due = evict_borrowers(self, true);
        watch->due = MIN(watch->due, due);
    }
    watch->reviewed = state->prev[BERTH_EVENT_RESERVATION_CHANGED];
    watch->restocked = last_change_of_stock(state);
    watch->regrouped = last_change_of_objects(state);
    return watch->due;
}

void reservations_note(ledger *self, const berth_job *job, berth_topic topic) {
    if ((topic != BERTH_EVENT_JOB_ADMITTED && topic != BERTH_EVENT_JOB_MOVED) || !reservations_exist(self->state))
        return;
    const berth_reservation *ahead = reservation_ahead_of(job);
    if (ahead) self->reservations.due = MIN(self->reservations.due, eviction_time(ahead, job));
}

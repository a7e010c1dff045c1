/* The store's thread. While the host follows, it watches the leader; while it leads, it commits and keeps the lease.
 * A short loss of the database is ridden out. After a longer one the host steps down, and the loop starts again from
 * what is known to be durable. */
#include "base/clock.h"
#include "host/postgres/database.h"

enum {
    LOOK_MS = 50,
    RETRY_MS = 100,
    PATIENCE_MS = 2000,      /* with a database that fails */
    LOOP_HANGS_MS = 60000,   /* a leader whose loop has not been heard from for this long makes way */
    ABSTAIN_MS = 3000,       /* after it has stepped down on request, */
    REFUSED_AGAIN_MS = 5000, /* after a term in which the database still took no write, */
    BACK_OFF_MS = 500,       /* or for any other cause */
    PRUNE_EVERY_MS = 60000,
};

static void note_refusal(postgres *self, const berth_error *cause) {
    const pg_standing *seen = &self->term.seen;
    self->refusal = (pg_refusal){*cause, seen->epoch, seen->last_seq, clock_uptime()};
}

/* Hosts take over from one another on a full database too, so only an event shows that it takes writes again, or a beat
 * of the leader whom this host failed to replace. */
static bool is_refused(const postgres *self) {
    const pg_term *term = &self->term;
    const bool has_leader = term->seen.epoch == self->refusal.epoch && term->seen.epoch != term->led_epoch &&
                            term->changed_at > self->refusal.at;
    return self->refusal.at && term->seen.last_seq == self->refusal.last_seq && !has_leader;
}

/* Tells the loop how things stand. With a `loss`, its state is of no more use. */
static void announce(postgres *self, bool leads, const berth_error *trouble, const berth_error *loss, size_t parts) {
    const pg_term *term = &self->term;
    const bool is_alive =
        leads || (term->has_seen_beat && !term->seen.is_released && term->seen.epoch != term->led_epoch);
    g_mutex_lock(&self->desk.mutex);
    self->desk.standing =
        (store_standing){.follows = !leads, .epoch = term->seen.epoch, .rewound_at = term->seen.rewound_at};
    if (trouble) g_strlcpy(self->desk.standing.trouble, trouble->message, sizeof self->desk.standing.trouble);
    if (!leads && is_refused(self))
        g_strlcpy(self->desk.standing.refusal, self->refusal.cause.message, sizeof self->desk.standing.refusal);
    else if (is_alive && !trouble)
        g_strlcpy(self->desk.standing.leader, term->seen.leader, sizeof self->desk.standing.leader);
    self->stored_snapshot = term->seen.snapshot_seq;
    self->is_candidate &= !loss;
    self->resigns &= leads;
    desk_announce(&self->desk, term->seen.last_seq, parts, loss);
    g_mutex_unlock(&self->desk.mutex);
}

static bool may_lead(postgres *self) {
    g_mutex_lock(&self->desk.mutex);
    const bool may = self->is_candidate && !self->desk.closing;
    g_mutex_unlock(&self->desk.mutex);
    return may && clock_uptime() >= self->abstain_until && clock_uptime() - self->loop_seen_at < LOOP_HANGS_MS;
}

/* Returns whether the host now leads. */
static bool watch(postgres *self) {
    berth_error err;
    const term_news news = term_look(&self->term, &err);
    if (news == TERM_BROKEN) {
        berth_fail_as(&err, STORE_DEPOSED, "the database has gone back in time");
        announce(self, false, NULL, &err, 0);
        return false;
    }
    const berth_time began = clock_uptime();
    const int taken = news == TERM_HOLDS && may_lead(self) ? term_try_taking(&self->term, &err) : 0;
    if (taken < 0) note_refusal(self, &err);
    if (taken > 0) self->lease_until = began + LEASE_MS;
    announce(self, taken > 0, news == TERM_AWAY ? &err : NULL, NULL, 0);
    self->renew_at = self->prune_at = 0;
    return taken > 0;
}

/* The latest, or NULL. */
static const journal_write *find_last_part(const GArray *writes) {
    for (guint i = writes->len; i-- > 0;)
        if (g_array_index(writes, journal_write, i).kind == JOURNAL_LAST_PART)
            return &g_array_index(writes, journal_write, i);
    return NULL;
}

/* What changes the leader's row comes last, so that a transaction which is long, or stalls, holds no lock on that. */
static int transact(postgres *self, const GArray *writes, berth_error *err) {
    pg_term *term = &self->term;
    int64_t seq = term->seen.last_seq;
    const journal_write *last_part = find_last_part(writes);
    const bool prunes = clock_uptime() >= self->prune_at || last_part;
    if (pg_queue_writes(&term->session, writes, &seq, err)) {
        pg_hang_up(&term->session);
        return -1;
    }
    if (prunes) pg_queue_pruning(&term->session, self->retention, last_part);
    if (last_part) pg_queue_snapshot(&term->session, last_part);
    term_queue_fence(term, seq);
    if (pg_done(pg_finish(&term->session, err))) return -1;
    if (prunes) self->prune_at = clock_uptime() + PRUNE_EVERY_MS;
    term_note_commit(term, seq);
    return 0;
}

static int commit(postgres *self, const GArray *writes, berth_error *err) {
    pg_pulse pulse;
    pulse_start(&pulse, &self->term);
    const int result = transact(self, writes, err);
    pulse_stop(&pulse);
    return result;
}

static int try_once(postgres *self, const GArray *writes, berth_error *err) {
    const berth_time began = clock_uptime();
    if (writes->len || began >= self->prune_at ? commit(self, writes, err) : term_renew(&self->term, err)) return -1;
    self->lease_until = began + LEASE_MS;
    self->renew_at = began + RENEW_MS;
    return 0;
}

/* A commit shows once its session has ended, even if that was still waiting for a synchronous replica. One more, of
 * nothing, waits for both. */
static int confirm(postgres *self, berth_error *err) { return commit(self, &(GArray){0}, err); }

/* The count of commits tells whether one whose answer was lost has been made. */
static int persist(postgres *self, const GArray *writes, berth_error *err) {
    const int64_t commits = self->term.seen.commits;
    if (!try_once(self, writes, err)) return 0;
    for (const berth_time end = clock_uptime() + PATIENCE_MS; clock_uptime() < end;
         g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND)) {
        const term_news news = term_resume(&self->term, err);
        if (news == TERM_BROKEN) return -1;
        self->renew_at = 0;
        if (news != TERM_HOLDS) continue;
        if (self->term.seen.commits > commits ? confirm(self, err) : try_once(self, writes, err)) {
            note_refusal(self, err);
            continue;
        }
        self->refusal.at = 0;
        return 0;
    }
    return berth_fail_as(err, "unavailable", "%s", err->message);
}

static void step_down(postgres *self, const berth_error *cause, berth_time abstention) {
    berth_error loss;
    berth_fail_as(&loss, STORE_DEPOSED, "%s", cause->message);
    self->lease_until = 0;
    self->abstain_until = clock_uptime() + abstention;
    announce(self, false, g_str_equal(cause->code, "unavailable") && !is_refused(self) ? cause : NULL, &loss, 0);
}

static bool is_asked_to_resign(postgres *self) {
    g_mutex_lock(&self->desk.mutex);
    const bool resigns = self->resigns && !self->desk.flushed->len;
    g_mutex_unlock(&self->desk.mutex);
    return resigns;
}

/* Returns whether the host still leads. */
static bool lead(postgres *self, const GArray *writes, bool is_last) {
    berth_error err;
    const bool hangs = clock_uptime() - self->loop_seen_at > LOOP_HANGS_MS;
    const berth_time abstention = is_refused(self) ? REFUSED_AGAIN_MS : BACK_OFF_MS;
    if (hangs) berth_fail(&err, "the host has stood still");
    if (hangs || persist(self, writes, &err)) {
        pg_hang_up(&self->term.session);
        step_down(self, &err, abstention);
        return false;
    }
    announce(self, true, NULL, NULL, writes_bytes_of_parts(writes));
    if (!is_last && !is_asked_to_resign(self)) return true;
    self->lease_until = 0;
    term_release(&self->term);
    berth_fail(&err, "it was asked to hand over");
    step_down(self, &err, ABSTAIN_MS);
    return false;
}

void *postgres_run(void *context) {
    postgres *self = context;
    GArray *writes = writes_new();
    bool leads = false;
    for (bool more = true; more; writes_clear(writes)) {
        const berth_time wait = leads                           ? self->renew_at - clock_uptime()
                                : self->term.session.connection ? LOOK_MS
                                                                : RETRY_MS;
        more =
            desk_take(&self->desk, writes, g_get_monotonic_time() + CLAMP(wait, 0, RENEW_MS) * G_TIME_SPAN_MILLISECOND);
        leads = leads ? lead(self, writes, !more) : more && watch(self);
    }
    writes_free(writes);
    return NULL;
}

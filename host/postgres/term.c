/* Who leads. Safety rests on the one row of berth_host: a takeover changes it only if it is as the newcomer has seen it
 * for longer than a lease, and a commit only if the epoch is the committer's. The advisory lock is a hint, which tells
 * a leader that has died from one that is slow. */
#include "base/clock.h"
#include "host/postgres/database.h"

enum {
    AFTER_DEATH_MS = LEASE_MS + 50,
    AFTER_SILENCE_MS = 6000,
    HEAD_START_MS = AFTER_DEATH_MS, /* after a new connection, since a crash of the server may have lost beats */
};

static const char LOOK[] =
    "SELECT epoch, beat, commits, last_seq, snapshot_seq, rewound_at, released::int::bigint, token, leader, " PG_KEPT
    ", (timeline <> berth_timeline())::int::bigint, format, moved_to FROM berth_host";
enum {
    EPOCH,
    BEAT,
    COMMITS,
    LAST_SEQ,
    SNAPSHOT_SEQ,
    REWOUND_AT,
    RELEASED,
    TOKEN,
    LEADER,
    KEPT,
    NEW_TIMELINE,
    FORMAT,
    MOVED_TO
};

static const char ENLIST[] =
    "SELECT pg_advisory_lock_shared(" PG_LOCK_KEY ", 1), pg_advisory_lock_shared(" PG_LOCK_KEY ", " PG_MACHINE_LOCK ")";
static const char DELIST[] = "SELECT pg_advisory_unlock_shared(" PG_LOCK_KEY
                             ", 1), pg_advisory_unlock_shared(" PG_LOCK_KEY ", " PG_MACHINE_LOCK ")";

static void write_mark(const pg_term *self) {
    journal_mark_write(self->mark, self->seen.last_seq, self->seen.token, &(berth_error){0});
}

static void take_row(pg_term *self, const PGresult *row) {
    const pg_standing before = self->seen;
    self->seen = (pg_standing){.epoch = pg_number(row, 0, EPOCH),
                               .beat = pg_number(row, 0, BEAT),
                               .commits = pg_number(row, 0, COMMITS),
                               .last_seq = pg_number(row, 0, LAST_SEQ),
                               .snapshot_seq = pg_number(row, 0, SNAPSHOT_SEQ),
                               .rewound_at = pg_number(row, 0, REWOUND_AT),
                               .is_released = pg_number(row, 0, RELEASED),
                               .has_new_timeline = pg_number(row, 0, NEW_TIMELINE)};
    g_strlcpy(self->seen.token, PQgetvalue(row, 0, TOKEN), sizeof self->seen.token);
    g_strlcpy(self->seen.leader, PQgetvalue(row, 0, LEADER), sizeof self->seen.leader);
    const bool is_new_term = !g_str_equal(before.token, self->seen.token);
    if (is_new_term || before.last_seq != self->seen.last_seq) write_mark(self);
    if (self->changed_at && !is_new_term && before.beat == self->seen.beat) return;
    self->has_seen_beat = self->changed_at;
    self->changed_at = clock_uptime();
}

/* Either can come about while a host follows, or is cut off. */
static int check_usable(const PGresult *row, berth_error *err) {
    if (tables_check_format(pg_number(row, 0, FORMAT), err)) return -1;
    if (!PQgetlength(row, 0, MOVED_TO)) return 0;
    return berth_fail_as(err, "unavailable",
                         "the journal has been moved from the database to %s; serve it there without `journal` in "
                         "berth.cfg, or move it back with `berth migrate`",
                         PQgetvalue(row, 0, MOVED_TO));
}

/* The loss is recorded before this host forgets what it had seen, so that whoever leads will hear of it. */
static term_news read_standing(pg_term *self, berth_error *err) {
    g_autoptr(PGresult) row = PG_ASK(&self->session, err, LOOK, PG_TEXT(self->seen.token));
    if (!row) return TERM_AWAY;
    if (PQntuples(row) != 1) return berth_fail_as(err, "unavailable", "the journal's table berth_host is damaged");
    if (check_usable(row, err)) return TERM_AWAY;
    const bool is_whole = !self->seen.last_seq || pg_number(row, 0, KEPT) >= self->seen.last_seq;
    if (!is_whole && pg_done(pg_ask(&self->session, "UPDATE berth_host SET rewound_at = last_seq", NULL, err)))
        return TERM_AWAY;
    if (!is_whole) self->led_epoch = 0;
    take_row(self, row);
    return is_whole ? TERM_HOLDS : TERM_BROKEN;
}

term_news term_look(pg_term *self, berth_error *err) {
    if (!self->session.connection) {
        if (pg_done(PG_ASK(&self->session, err, ENLIST, PG_TEXT(g_get_host_name())))) return TERM_AWAY;
        if (self->changed_at) self->connected_at = clock_uptime();
    }
    return read_standing(self, err);
}

static int try_lock(pg_term *self, berth_error *err) {
    g_autoptr(PGresult) row =
        pg_ask(&self->session, "SELECT pg_try_advisory_lock(" PG_LOCK_KEY ", 0)::int::bigint", NULL, err);
    return row ? (int)pg_number(row, 0, 0) : -1;
}

/* Its session, and that of its pulse, would otherwise last until the server's TCP gives up, and may hold a transaction
 * open. */
static int end_silent_leader(pg_term *self, berth_error *err) {
    return pg_done(pg_ask(&self->session,
                          "SELECT pg_terminate_backend(own.pid) FROM pg_stat_activity AS holder"
                          " JOIN pg_stat_activity AS own USING (application_name, datid, usesysid)"
                          " WHERE holder.pid IN (SELECT pid" PG_LOCKS "0)",
                          NULL, err));
}

int term_try_taking(pg_term *self, berth_error *err) {
    const berth_time now = clock_uptime(), silence = now - self->changed_at;
    if (!self->seen.is_released && (silence < AFTER_DEATH_MS || now - self->connected_at < HEAD_START_MS)) return 0;
    const int is_free = try_lock(self, err);
    if (!is_free && silence >= AFTER_SILENCE_MS) return end_silent_leader(self, err);
    if (is_free != 1) return is_free;
    g_autofree char *token = g_uuid_string_random();
    PG_QUEUE(&self->session, DELIST, PG_TEXT(g_get_host_name()));
    PG_QUEUE(&self->session, "SELECT berth_take_over($1, $2, $3, $4, $5)", PG_TEXT(self->seen.token),
             PG_NUMBER(self->seen.beat), PG_NUMBER(self->led_epoch ? self->led_epoch : -1), PG_TEXT(token),
             PG_TEXT(self->own_name));
    PG_QUEUE(&self->session, "UPDATE berth_host SET format = $1 WHERE format < $1 AND token = $2",
             PG_NUMBER(JOURNAL_FORMAT), PG_TEXT(token));
    if (pg_done(pg_finish(&self->session, err))) return -1;
    if (read_standing(self, err) != TERM_HOLDS || !g_str_equal(self->seen.token, token)) {
        pg_hang_up(&self->session);
        return 0;
    }
    self->led_epoch = self->seen.epoch;
    return 1;
}

int term_renew(pg_term *self, berth_error *err) {
    pg_queue(&self->session, PG_WITHOUT_DISK, NULL);
    PG_QUEUE(&self->session,
             "UPDATE berth_host SET beat = beat + 1 WHERE epoch = $1 AND rewound_at = $2 RETURNING beat",
             PG_NUMBER(self->seen.epoch), PG_NUMBER(self->seen.rewound_at));
    g_autoptr(PGresult) row = pg_finish(&self->session, err);
    if (!row || PQntuples(row)) return row ? 0 : -1;
    pg_hang_up(&self->session);
    return berth_fail(err, "this host no longer leads");
}

void term_queue_fence(pg_term *self, int64_t last_seq) {
    PG_QUEUE(&self->session, "SELECT berth_fence($1, $2, $3, $4)", PG_NUMBER(self->seen.epoch),
             PG_NUMBER(self->seen.rewound_at), PG_NUMBER(self->seen.commits), PG_NUMBER(last_seq));
}

void term_note_commit(pg_term *self, int64_t last_seq) {
    self->seen.commits++;
    self->seen.last_seq = last_seq;
    write_mark(self);
}

/* Once this session has the lock, the one before has ended, and its last transaction with it. */
term_news term_resume(pg_term *self, berth_error *err) {
    const pg_term before = *self;
    if (pg_done(PG_ASK(&self->session, err,
                       "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1 AND pid <> "
                       "pg_backend_pid()",
                       PG_TEXT(self->session.name))))
        return TERM_AWAY;
    const int has_lock = try_lock(self, err);
    const term_news news = has_lock < 0 ? TERM_AWAY : read_standing(self, err);
    if (news == TERM_AWAY) return news;
    const int64_t landed = self->seen.commits - before.seen.commits;
    if (news == TERM_BROKEN || self->seen.rewound_at != before.seen.rewound_at) {
        berth_fail(err, "the database has gone back in time");
        return TERM_BROKEN;
    }
    if (!g_str_equal(self->seen.token, before.seen.token) || landed < 0 || landed > 1) {
        berth_fail(err, "%s has taken over", self->seen.leader);
        return TERM_BROKEN;
    }
    if (has_lock && !self->seen.has_new_timeline) return TERM_HOLDS;
    if (has_lock && !pg_done(pg_ask(&self->session, "UPDATE berth_host SET timeline = berth_timeline()", NULL, err)))
        return TERM_HOLDS;
    if (!has_lock) berth_fail(err, "another session has the leader's lock");
    self->seen = before.seen;
    pg_hang_up(&self->session);
    return TERM_AWAY;
}

void term_release(pg_term *self) {
    if (self->session.connection)
        pg_done(PG_ASK(&self->session, &(berth_error){0}, "UPDATE berth_host SET released = true WHERE token = $1",
                       PG_TEXT(self->seen.token)));
    pg_hang_up(&self->session);
}

/* What a command that is no host does with the database: it copies the journal out, moves it out, or moves one in.
 * A move takes the leader's lock, and takes effect in one commit. The mark is durable before that, so that a command
 * which is run again can tell its own work from another's journal. */
#include "host/postgres/database.h"

struct postgres_visit {
    pg_term term;
    const char *state_dir;
    char *own_name;
    bool is_new; /* the state directory has not seen a shared journal */

    int64_t last_seq; /* what follows is of the database, as of the last `look` */
    bool has_mark;    /* it has all that the state directory has seen */
    char token[TOKEN_SIZE], moved_to[STORE_NAME_SIZE];
};

static int look(postgres_visit *self, berth_error *err) {
    const pg_standing *mark = &self->term.seen;
    g_autoptr(PGresult) row =
        PG_ASK(&self->term.session, err, "SELECT last_seq, " PG_KEPT ", token, moved_to FROM berth_host",
               PG_TEXT(mark->token));
    if (!row) return -1;
    self->last_seq = pg_number(row, 0, 0);
    self->has_mark = pg_number(row, 0, 1) >= mark->last_seq;
    g_strlcpy(self->token, PQgetvalue(row, 0, 2), sizeof self->token);
    g_strlcpy(self->moved_to, PQgetvalue(row, 0, 3), sizeof self->moved_to);
    return 0;
}

static int arrive(postgres_visit *self, bool may_be_empty, berth_error *err) {
    pg_session *on = &self->term.session;
    if (postgres_check_address(on->address, err)) return -1;
    const int has_tables = may_be_empty ? 1 : tables_exist(on, err);
    if (has_tables < 0 || (has_tables && (tables_open(on, err) || look(self, err)))) return -1;
    if (may_be_empty || self->last_seq) return 0;
    return berth_fail_as(err, "not-found", "the database has no journal; check the address in berth.cfg");
}

postgres_visit *postgres_arrive(const char *address, const char *state_dir, bool may_be_empty, berth_error *err) {
    postgres_visit *self = g_new0(postgres_visit, 1);
    g_autofree char *token = NULL;
    const int64_t mark = journal_mark_read(state_dir, &token);
    self->state_dir = state_dir;
    self->own_name = g_strconcat(g_get_host_name(), ":", state_dir, NULL);
    self->is_new = !token;
    self->term = (pg_term){.session = {.address = address, .name = "berth copy"}, .mark = -1};
    self->term.seen.last_seq = token ? mark : 0;
    g_strlcpy(self->term.seen.token, token ? token : "", sizeof self->term.seen.token);
    if (!arrive(self, may_be_empty, err)) return self;
    postgres_leave(self);
    return NULL;
}

void postgres_leave(postgres_visit *self) {
    pg_hang_up(&self->term.session);
    g_free(self->own_name);
    g_free(self);
}

static int read_at_one_instant(void *on, row_taker *take, void *context, berth_error *err) {
    if (pg_done(pg_ask(on, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NULL, err)) ||
        pg_read_rows(on, take, context, err))
        return -1;
    return pg_done(pg_ask(on, "COMMIT", NULL, err));
}

row_source postgres_rows(postgres_visit *self) {
    return (row_source){PG_JOURNAL, &self->term.session, read_at_one_instant};
}

int postgres_unpack_files(postgres_visit *self, const char *folder, berth_error *err) {
    return self->is_new ? pg_unpack_files(&self->term.session, folder, err) : 0;
}

bool postgres_has_taken_in(const postgres_visit *self) { return self->has_mark && !*self->moved_to; }

bool postgres_has_given_up(const postgres_visit *self) {
    return g_str_equal(self->moved_to, self->own_name) &&
           (self->is_new || g_str_equal(self->token, self->term.seen.token));
}

/* The server takes a moment to end the sessions of a host that has just stopped. */
static int lock_hosts_out(postgres_visit *self, berth_error *err) {
    enum { TRIES = 20, PAUSE_US = 50000 };
    for (int tries = 1;; tries++, g_usleep(PAUSE_US)) {
        g_autoptr(PGresult) row = pg_ask(&self->term.session,
                                         "SELECT pg_try_advisory_lock(" PG_LOCK_KEY
                                         ", 0)::int::bigint, (SELECT count(*)" PG_LOCKS "1), leader FROM berth_host",
                                         NULL, err);
        if (!row) return -1;
        if (pg_number(row, 0, 0) && !pg_number(row, 0, 1)) return look(self, err);
        if (tries < TRIES) continue;
        if (pg_number(row, 0, 0))
            return berth_fail_as(err, "conflict", "a host follows " PG_JOURNAL "; stop every host first");
        return berth_fail_as(err, "conflict", "%s leads on the database; stop every host first", PQgetvalue(row, 0, 2));
    }
}

static int occupied(berth_error *err) {
    return berth_fail_as(err, "conflict", "the database has a journal already; give the address of an empty one");
}

/* What stayed behind when a journal left makes way only for that journal. */
static int check_returns(postgres_visit *self, berth_error *err) {
    g_autoptr(PGresult) row =
        PG_ASK(&self->term.session, err, "SELECT FROM berth_terms WHERE token = $1 AND ended_seq >= $2",
               PG_TEXT(self->token), PG_NUMBER(self->last_seq));
    return !row ? -1 : PQntuples(row) ? 0 : occupied(err);
}

int postgres_take_in(postgres_visit *self, const row_source *source, int64_t last_seq, GHashTable *files,
                     berth_error *err) {
    pg_session *on = &self->term.session;
    g_autofree char *token = g_uuid_string_random();
    if (self->last_seq && !*self->moved_to) return occupied(err);
    if (lock_hosts_out(self, err)) return -1;
    pg_queue(on, "BEGIN", NULL);
    g_autoptr(PGresult) row =
        PG_ASK(on, err,
               "UPDATE berth_host SET token = $1, format = $2, epoch = epoch + 1, beat = beat + 1, released = true,"
               " moved_to = '', timeline = berth_timeline() WHERE last_seq = 0 OR moved_to <> '' RETURNING 1",
               PG_TEXT(token), PG_NUMBER(JOURNAL_FORMAT));
    if (!row || !PQntuples(row)) return row ? occupied(err) : -1;
    pg_queue(on, "TRUNCATE berth_terms, berth_batches, berth_snapshot, berth_records, berth_usage, berth_files", NULL);
    if (pg_write_rows(on, source, err) || (self->last_seq && check_returns(self, err)) ||
        pg_write_files(on, files, err) || journal_mark_replace(self->state_dir, last_seq, token, err))
        return -1;
    return pg_done(pg_ask(on, "COMMIT", NULL, err));
}

/* A leader that has lost its session keeps its lease for a while. */
int postgres_hold_still(postgres_visit *self, berth_error *err) {
    pg_term *term = &self->term;
    if (lock_hosts_out(self, err)) return -1;
    if (postgres_has_given_up(self) && !self->is_new) return 0;
    if (*self->moved_to)
        return berth_fail_as(err, "conflict",
                             "the journal has been moved to %s; if that is lost, `berth backup -c` still copies what "
                             "the database had",
                             self->moved_to);
    if (postgres_unpack_files(self, self->state_dir, err) || term_look(term, err) == TERM_AWAY ||
        pg_done(pg_ask(&term->session, "UPDATE berth_host SET rewound_at = last_seq WHERE timeline <> berth_timeline()",
                       NULL, err)))
        return -1;
    if (!term->seen.is_released) g_usleep(LEASE_MS * G_TIME_SPAN_MILLISECOND);
    return 0;
}

int postgres_give_up(postgres_visit *self, berth_error *err) {
    const pg_standing *seen = &self->term.seen;
    if (*self->moved_to) return 0;
    if (journal_mark_replace(self->state_dir, seen->last_seq, seen->token, err)) return -1;
    g_autoptr(PGresult) row = PG_ASK(&self->term.session, err,
                                     "UPDATE berth_host SET moved_to = $1, epoch = epoch + 1, beat = beat + 1"
                                     " WHERE token = $2 AND beat = $3 RETURNING 1",
                                     PG_TEXT(self->own_name), PG_TEXT(seen->token), PG_NUMBER(seen->beat));
    if (!row || PQntuples(row)) return row ? 0 : -1;
    return berth_fail_as(err, "conflict", "a host has led on the database meanwhile; stop every host first");
}

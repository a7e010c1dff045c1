/* The store's face to the host's loop: opening, writing, and how the host stands among the others. */
#include "base/clock.h"
#include "host/postgres/database.h"

#include <unistd.h>

static void commit(store *face, const store_batch *batch) {
    desk_commit(face, batch);
    tail_add_batch(&postgres_of(face)->tail, batch->last_seq, batch->events);
}

static void put_part(store *face, int64_t seq, int64_t number, GBytes *part, bool is_last) {
    desk_put_part(face, seq, number, part, is_last);
    tail_add_part(&postgres_of(face)->tail, seq, number, part, is_last);
}

static int durable(store *face, int64_t *seq, berth_error *err) {
    postgres *self = postgres_of(face);
    self->loop_seen_at = clock_uptime();
    const int result = desk_durable(face, seq, err);
    if (!result) tail_settle(&self->tail, *seq);
    return result;
}

void postgres_stand(postgres *self) {
    g_mutex_lock(&self->desk.mutex);
    self->is_candidate = !self->desk.failed;
    g_mutex_unlock(&self->desk.mutex);
}

int64_t postgres_stored_snapshot(postgres *self) {
    g_mutex_lock(&self->desk.mutex);
    const int64_t seq = self->stored_snapshot;
    g_mutex_unlock(&self->desk.mutex);
    return seq;
}

static bool holds_lease(store *face) { return clock_uptime() + STORE_TRUST_MS < postgres_of(face)->lease_until; }

static int count_followers(store *face, bool *any_elsewhere, berth_error *err) {
    static const char COUNT[] =
        "SELECT (SELECT count(*)" PG_LOCKS "1), (SELECT count(*)" PG_LOCKS PG_MACHINE_LOCK "::oid)";
    g_autoptr(PGresult) row =
        postgres_ask(postgres_of(face), COUNT, (const pg_value[]){PG_TEXT(g_get_host_name()), {0}}, err);
    if (!row) return -1;
    *any_elsewhere = pg_number(row, 0, 0) > pg_number(row, 0, 1);
    return (int)pg_number(row, 0, 0);
}

static void resign(store *face) {
    postgres *self = postgres_of(face);
    face->flush(face);
    g_mutex_lock(&self->desk.mutex);
    self->resigns = true;
    g_mutex_unlock(&self->desk.mutex);
}

static void close_store(store *face) {
    postgres *self = postgres_of(face);
    desk_close(&self->desk);
    pg_hang_up(&self->reading);
    pg_hang_up(&self->term.session);
    tail_clear(&self->tail);
    if (self->term.mark >= 0) close(self->term.mark);
    if (self->lock >= 0) close(self->lock);
    g_free(self->address);
    g_free(self->password);
    g_free(self->session_name);
    g_free(self->own_name);
    g_free(self);
}

/* A host that began an empty journal, or joined another, beside running jobs and machines would forget them. */
static int check_not_lost(postgres *self, const char *state_dir, berth_error *err) {
    g_autofree char *file = g_build_filename(state_dir, JOURNAL_FILE, NULL);
    g_autoptr(PGresult) row = pg_ask(&self->reading, "SELECT last_seq FROM berth_host", NULL, err);
    if (!row) return -1;
    if (g_file_test(file, G_FILE_TEST_EXISTS))
        return berth_fail_as(err, "conflict",
                             "%s is a journal in SQLite; take `journal` out of berth.cfg to serve it, move it to the "
                             "database with `berth migrate`, or set BERTH_STATE_DIR to another directory",
                             file);
    if (pg_number(row, 0, 0) || !self->term.seen.last_seq) return 0;
    return berth_fail_as(
        err, "conflict",
        "the database has no journal, although this host has seen one; restore a backup, or delete %s/" JOURNAL_MARK
        " to start afresh",
        state_dir);
}

static int start(postgres *self, const char *state_dir, berth_error *err) {
    g_autofree char *mark = g_build_filename(state_dir, JOURNAL_MARK, NULL), *token = NULL;
    pg_term *term = &self->term;
    if (postgres_check_address(self->address, err) || (self->lock = journal_lock(state_dir, err)) < 0) return -1;
    term->seen.last_seq = journal_mark_read(state_dir, &token);
    if (tables_open(&self->reading, err) || check_not_lost(self, state_dir, err) ||
        (!token && pg_unpack_files(&self->reading, state_dir, err)) ||
        (term->mark = journal_open_private(mark, err)) < 0)
        return -1;
    /* A mark without a token is of a journal in SQLite. */
    if (!token) term->seen.last_seq = 0;
    g_strlcpy(term->seen.token, token ? token : "", sizeof term->seen.token);
    if (term_look(term, err) == TERM_AWAY) return -1;
    self->desk.standing = (store_standing){.follows = true};
    self->loop_seen_at = clock_uptime();
    return desk_start(&self->desk, term->seen.last_seq, postgres_run, err);
}

store *postgres_open(const char *address, const char *password, const char *state_dir, store_retention retention,
                     berth_error *err) {
    static const store_sharing sharing = {postgres_follow, holds_lease, count_followers, resign};
    g_autofree char *unique = g_uuid_string_random();
    postgres *self = g_new0(postgres, 1);
    desk_init(&self->desk);
    self->address = g_strdup(address);
    self->password = g_strdup(password);
    self->session_name = g_strconcat("berth ", unique, NULL);
    self->own_name = g_strconcat(g_get_host_name(), ":", state_dir, NULL);
    self->retention = retention;
    self->lock = -1;
    self->reading = (pg_session){.address = self->address, .name = "berth", .password = self->password};
    self->term =
        (pg_term){.session = {.address = self->address, .name = self->session_name, .password = self->password},
                  .own_name = self->own_name,
                  .mark = -1};
    store *face = &self->desk.face;
    face->commit = commit;
    face->put_part = put_part;
    face->durable = durable;
    face->close = close_store;
    face->sharing = &sharing;
    postgres_start_reading(self);
    if (start(self, state_dir, err) == 0) return face;
    close_store(face);
    return NULL;
}

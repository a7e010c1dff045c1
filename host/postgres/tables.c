/* The journal's tables, which go into the first schema of the search path, and the two functions that guard them. */
#include "host/postgres/database.h"

#include <inttypes.h>

#define TIMELINE "substr(pg_walfile_name(pg_current_wal_lsn()), 1, 8)"
#define BLOB "checksum bigint NOT NULL, data bytea NOT NULL"

/* `position` is the size of all the rows before. A term's `ended_seq` is the last event that was there when the next
 * began. Blobs are compact as they are, so the server need not try to compress them. */
static const char *const DEFINITIONS[] = {
    ("CREATE TABLE berth_host (format bigint NOT NULL, token text NOT NULL, timeline text NOT NULL,"
     " epoch bigint NOT NULL DEFAULT 0, leader text NOT NULL DEFAULT '', released boolean NOT NULL DEFAULT true,"
     " beat bigint NOT NULL DEFAULT 0, commits bigint NOT NULL DEFAULT 0, last_seq bigint NOT NULL DEFAULT 0,"
     " snapshot_seq bigint NOT NULL DEFAULT 0, snapshot_parts bigint NOT NULL DEFAULT 0,"
     " rewound_at bigint NOT NULL DEFAULT -1, moved_to text NOT NULL DEFAULT '') WITH (fillfactor = 10)"),
    "CREATE TABLE berth_terms (token text PRIMARY KEY, ended_seq bigint NOT NULL)",
    ("CREATE TABLE berth_batches (last_seq bigint PRIMARY KEY, first_seq bigint NOT NULL, time bigint NOT NULL,"
     " position bigint NOT NULL, " BLOB ")"),
    "CREATE TABLE berth_snapshot (seq bigint, part bigint, " BLOB ", PRIMARY KEY (seq, part))",
    "CREATE TABLE berth_records (id bigint PRIMARY KEY, " BLOB ")",
    "CREATE TABLE berth_usage (seq bigint PRIMARY KEY, time bigint NOT NULL, whole bigint NOT NULL, " BLOB ")",
    "CREATE TABLE berth_files (name bytea PRIMARY KEY, data bytea NOT NULL)",
    "CREATE INDEX ON berth_usage (time) WHERE whole = 1",
    "ALTER TABLE berth_batches ALTER data SET STORAGE EXTERNAL",
    "ALTER TABLE berth_snapshot ALTER data SET STORAGE EXTERNAL",
    ("CREATE FUNCTION berth_timeline() RETURNS text LANGUAGE sql AS $$ SELECT " TIMELINE " $$"),
    ("CREATE FUNCTION berth_fence(own_epoch bigint, own_rewind bigint, own_commits bigint, reached bigint)"
     " RETURNS void LANGUAGE plpgsql AS $$ BEGIN"
     "  UPDATE berth_host SET commits = commits + 1, beat = beat + 1, last_seq = reached"
     "   WHERE epoch = own_epoch AND rewound_at = own_rewind AND commits = own_commits;"
     "  IF NOT FOUND THEN RAISE 'this host no longer leads'; END IF; END $$"),
    ("CREATE FUNCTION berth_take_over(old_token text, old_beat bigint, led bigint, new_token text, host text)"
     " RETURNS void LANGUAGE plpgsql AS $$ DECLARE reached bigint; BEGIN"
     "  UPDATE berth_host SET epoch = epoch + 1, beat = beat + 1, token = new_token, leader = host, released = false,"
     "    rewound_at = CASE WHEN timeline <> berth_timeline() AND epoch <> led THEN last_seq ELSE rewound_at END,"
     "    timeline = berth_timeline()"
     "   WHERE token = old_token AND beat = old_beat RETURNING last_seq INTO reached;"
     "  IF NOT FOUND THEN RETURN; END IF;"
     "  INSERT INTO berth_terms VALUES (old_token, reached); END $$"),
};

static int create(pg_session *on, berth_error *err) {
    g_autofree char *token = g_uuid_string_random();
    for (size_t i = 0; i < G_N_ELEMENTS(DEFINITIONS); i++) pg_queue(on, DEFINITIONS[i], NULL);
    PG_QUEUE(on, "INSERT INTO berth_host (format, token, timeline) VALUES ($1, $2, berth_timeline())",
             PG_NUMBER(JOURNAL_FORMAT), PG_TEXT(token));
    return pg_done(pg_finish(on, err));
}

int tables_exist(pg_session *on, berth_error *err) {
    g_autoptr(PGresult) found =
        pg_ask(on, "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'berth_host'",
               NULL, err);
    return found ? (int)pg_number(found, 0, 0) : -1;
}

/* Hosts that start together create the tables once. */
static int ensure(pg_session *on, berth_error *err) {
    if (pg_connect(on, err)) return -1;
    pg_queue(on, "BEGIN", NULL);
    pg_queue(on, "SELECT pg_advisory_xact_lock(hashtext('berth_host'))", NULL);
    const int found = tables_exist(on, err);
    if (found < 0 || (!found && create(on, err))) return -1;
    return pg_done(pg_ask(on, "COMMIT", NULL, err));
}

int tables_open(pg_session *on, berth_error *err) {
    g_autoptr(PGresult) row = ensure(on, err) ? NULL : pg_ask(on, "SELECT format FROM berth_host", NULL, err);
    if (!row) return -1;
    if (PQntuples(row) != 1)
        return berth_fail_as(err, "unavailable", "the journal's table berth_host is damaged; restore a backup");
    return tables_check_format(pg_number(row, 0, 0), err);
}

int tables_check_format(int64_t format, berth_error *err) {
    if (format <= JOURNAL_FORMAT) return 0;
    return berth_fail(err,
                      "the journal in the database has format %" PRId64
                      ", and this Berth reads up to format %d; use a newer Berth",
                      format, JOURNAL_FORMAT);
}

/* Reads the journal on the host's loop. Nothing reaches a reader unless its checksum holds and it follows what came
 * before, and nothing that lies beyond what the thread has seen. */
#include "host/postgres/database.h"

#include <inttypes.h>

enum { KEY, CHECKSUM, DATA, MORE }; /* every query of a blob starts with these columns */
enum { FIRST_ROWS = 16, LATER_ROWS = 256 };

static int damaged(const char *what, int64_t number, const char *fault, berth_error *err) {
    return berth_fail(err, "the journal in the database is damaged: %s %" PRId64 " %s; restore a backup", what, number,
                      fault);
}

static bool intact(const PGresult *rows, int row, const char **data, size_t *size) {
    *data = PQgetvalue(rows, row, DATA);
    *size = (size_t)PQgetlength(rows, row, DATA);
    return pg_number(rows, row, CHECKSUM) == journal_checksum(pg_number(rows, row, KEY), *data, *size);
}

/* The loop waits for no database that is known to be away. A session that has lain idle may have been ended meanwhile.
 */
PGresult *postgres_ask(postgres *self, const char *sql, const pg_value *values, berth_error *err) {
    const char *trouble = self->desk.face.standing.trouble;
    if (*trouble) {
        pg_hang_up(&self->reading);
        berth_fail_as(err, "unavailable", "%s", trouble);
        return NULL;
    }
    if (pg_has_heard(&self->reading)) pg_hang_up(&self->reading);
    return pg_ask(&self->reading, sql, values, err);
}
#define ASK(self, err, sql, ...) postgres_ask(self, sql, (const pg_value[]){__VA_ARGS__, {0}}, err)

static int read_pack(pack_scan *scan, const PGresult *rows, int row, berth_error *err) {
    const char *data = NULL;
    size_t size = 0;
    if (!intact(rows, row, &data, &size)) return damaged("event", scan->next, "fails its checksum", err);
    const int result = pack_read(scan, pg_number(rows, row, KEY), data, size, err);
    return scan->fault ? damaged("event", scan->next, scan->fault, err) : result;
}

static int64_t oldest_event(store *face) {
    postgres *self = postgres_of(face);
    g_autoptr(PGresult) row = postgres_ask(self,
                                           "SELECT coalesce((SELECT first_seq FROM berth_batches ORDER BY last_seq "
                                           "LIMIT 1), snapshot_seq + 1) FROM berth_host",
                                           NULL, &(berth_error){0});
    if (row) self->oldest = pg_number(row, 0, 0);
    return self->oldest;
}

static int expired(postgres *self, int64_t next, berth_error *err) {
    const int64_t oldest = oldest_event(&self->desk.face);
    if (oldest <= next) return damaged("event", next, "is missing", err);
    return berth_fail_as(err, "expired", "event %" PRId64 " has expired; the history starts at %" PRId64, next, oldest);
}

static int read_batches(postgres *self, pack_scan *scan, berth_error *err) {
    const int64_t last = self->desk.face.durable_seq;
    int result = 0;
    for (int64_t limit = FIRST_ROWS; !result && scan->next <= last; limit = LATER_ROWS) {
        g_autoptr(PGresult) rows =
            ASK(self, err,
                "SELECT first_seq, checksum, data FROM berth_batches WHERE last_seq >= $1 ORDER BY last_seq LIMIT $2",
                PG_NUMBER(scan->next), PG_NUMBER(limit));
        if (!rows) return -1;
        if (!PQntuples(rows) || pg_number(rows, 0, KEY) > scan->next) return expired(self, scan->next, err);
        for (int row = 0; !result && row < PQntuples(rows) && scan->next <= last; row++)
            result = read_pack(scan, rows, row, err);
    }
    return MIN(result, 0);
}

static int replay(store *face, int64_t from, store_reader *on_batch, void *context, berth_error *err) {
    return read_batches(postgres_of(face), &(pack_scan){.reader = on_batch, .context = context, .next = MAX(from, 1)},
                        err);
}

/* One statement sees one snapshot whole, whatever the leader does meanwhile. */
static int fetch_snapshot(postgres *self, tail *into, berth_error *err) {
    g_autoptr(PGresult) rows =
        postgres_ask(self,
                     "SELECT snapshot_seq, checksum, data, part, snapshot_parts FROM berth_host"
                     " LEFT JOIN berth_snapshot ON seq = snapshot_seq WHERE snapshot_parts > 0 ORDER BY part",
                     NULL, err);
    const int64_t parts = rows && PQntuples(rows) ? pg_number(rows, 0, MORE + 1) : 0;
    for (int row = 0; row < parts; row++) {
        const char *data = NULL;
        size_t size = 0;
        if (row == PQntuples(rows) || pg_number(rows, row, MORE) != row)
            return damaged("snapshot part", row, "is missing", err);
        if (!intact(rows, row, &data, &size)) return damaged("snapshot part", row, "fails its checksum", err);
        g_autoptr(GBytes) part = g_bytes_new(data, size);
        tail_add_part(into, pg_number(rows, row, KEY), row, part, row + 1 == parts);
    }
    return rows ? 0 : -1;
}

typedef struct {
    pack_scan scan;
    tail *into;
    store_reader *reader; /* may be NULL */
    void *context;
} keeping;

static int keep_batch(void *context, const void *data, size_t size, berth_error *err) {
    const keeping *self = context;
    if (self->reader && self->reader(self->context, data, size, err) < 0) return -1;
    g_autoptr(GBytes) batch = g_bytes_new(data, size);
    tail_add_batch(self->into, self->scan.next - 1, batch);
    return 0;
}

static int keep_batches(postgres *self, keeping way, int64_t from, berth_error *err) {
    way.scan = (pack_scan){.reader = keep_batch, .context = &way, .next = from};
    return read_batches(self, &way.scan, err);
}

/* The leader may take a snapshot, and delete the batches before it, between the two reads. */
static int fetch_all(postgres *self, berth_error *err) {
    tail fresh = {0};
    int result = 0;
    do {
        tail_clear(&fresh);
        result = fetch_snapshot(self, &fresh, err);
        tail_settle(&fresh, INT64_MAX);
        if (!result) result = keep_batches(self, (keeping){.into = &fresh}, fresh.snapshot.seq + 1, err);
    } while (result && g_str_equal(err->code, "expired") && fresh.snapshot.seq < postgres_stored_snapshot(self));
    tail_clear(result ? &fresh : &self->tail);
    if (!result) self->tail = fresh;
    return result;
}

static int load(store *face, store_reader *on_part, store_reader *on_batch, void *context, berth_error *err) {
    postgres *self = postgres_of(face);
    const int64_t known = face->durable_seq;
    int64_t ignored = 0;
    desk_forget_unwritten(&self->desk);
    face->durable(face, &ignored, err);
    const bool is_fetched = !fetch_all(self, err);
    if (!is_fetched && !(self->has_loaded && g_str_equal(err->code, "unavailable"))) return -1;
    if (tail_read(&self->tail, is_fetched ? INT64_MAX : known, on_part, on_batch, context, err)) return -1;
    self->has_loaded = true;
    self->is_stale = !is_fetched;
    if (is_fetched) postgres_stand(self);
    return 0;
}

/* A state from memory may be of a history that the database no longer has, so it is not built upon. */
int postgres_follow(store *face, int64_t from, store_reader *on_batch, void *context, berth_error *err) {
    postgres *self = postgres_of(face);
    if (*face->standing.trouble) return 0;
    if (self->is_stale) return berth_fail_as(err, STORE_DEPOSED, "the database is back");
    if (keep_batches(self, (keeping){.into = &self->tail, .reader = on_batch, .context = context}, from, err))
        return g_str_equal(err->code, "unavailable") ? 0 : berth_fail_as(err, STORE_DEPOSED, "%s", err->message);
    const int64_t held = self->tail.draft_is_whole ? self->tail.draft.seq : self->tail.snapshot.seq;
    if (face->standing.follows && postgres_stored_snapshot(self) > held)
        fetch_snapshot(self, &self->tail, &(berth_error){0});
    return 0;
}

/* An executor fetches a record just before it starts the job, which makes this the last fence. */
static GBytes *read_record(store *face, int64_t id, berth_error *err) {
    postgres *self = postgres_of(face);
    const char *data = NULL;
    size_t size = 0;
    g_autoptr(PGresult) row =
        ASK(self, err, "SELECT id, checksum, data, epoch FROM berth_host LEFT JOIN berth_records ON id = $1",
            PG_NUMBER(id));
    if (!row) return NULL;
    if (!face->standing.follows && pg_number(row, 0, MORE) != face->standing.epoch)
        berth_fail_as(err, "unavailable", "this host no longer leads");
    else if (PQgetisnull(row, 0, KEY))
        berth_fail_as(err, "not-found", "there is no record %" PRId64, id);
    else if (!intact(row, 0, &data, &size))
        berth_fail_as(err, "not-found",
                      "the journal in the database is damaged, and has lost the job's command; submit it again");
    else
        return g_bytes_new(data, size);
    return NULL;
}

static int read_usage(store *face, berth_time before, store_reader *on_pages, void *context, berth_error *err) {
    postgres *self = postgres_of(face);
    g_autoptr(PGresult) start = ASK(self, err,
                                    "SELECT coalesce((SELECT seq FROM berth_usage WHERE whole = 1 AND time < $1 ORDER "
                                    "BY time DESC, seq DESC LIMIT 1), 0)",
                                    PG_NUMBER(before));
    int result = start ? 0 : -1;
    for (int64_t next = start ? pg_number(start, 0, 0) : 0; !result;) {
        g_autoptr(PGresult) rows = ASK(
            self, err, "SELECT seq, checksum, data FROM berth_usage WHERE seq BETWEEN $1 AND $2 ORDER BY seq LIMIT $3",
            PG_NUMBER(next), PG_NUMBER(face->durable_seq), PG_NUMBER(LATER_ROWS));
        if (!rows || !PQntuples(rows)) return rows ? 0 : -1;
        for (int row = 0; !result && row < PQntuples(rows); row++) {
            const char *data = NULL;
            size_t size = 0;
            next = pg_number(rows, row, KEY) + 1;
            result = intact(rows, row, &data, &size) ? on_pages(context, data, size, err)
                                                     : damaged("the use at event", next - 1, "fails its checksum", err);
        }
    }
    return MIN(result, 0);
}

void postgres_start_reading(postgres *self) {
    store *face = &self->desk.face;
    face->load = load;
    face->replay = replay;
    face->oldest = oldest_event;
    face->record = read_record;
    face->read_usage = read_usage;
    self->oldest = 1;
}

/* Reads the tables as rows, and fills them with rows, within the caller's transaction. */
#include "host/postgres/database.h"

enum { KEY, CHECKSUM, DATA, MORE };
enum { ROWS_IN_FLIGHT = 1000, BYTES_IN_FLIGHT = 4 << 20 };

#define CURSOR "DECLARE berth_rows NO SCROLL CURSOR FOR SELECT "
#define NONE "0::bigint"

/* Columns and parameters are in the order above. The present term counts as one that ends here. */
static const struct {
    const char *select, *insert;
} KINDS[ROW_KINDS] = {
    [ROW_HEAD] = {CURSOR "last_seq, " NONE ", ''::bytea, rewound_at, snapshot_seq, snapshot_parts FROM berth_host",
                  "UPDATE berth_host SET last_seq = $1, rewound_at = $4, snapshot_seq = $5, snapshot_parts = $6"},
    [ROW_TERM] = {CURSOR "ended_seq, " NONE ", convert_to(token, 'UTF8'), " NONE ", " NONE ", " NONE
                         " FROM (TABLE berth_terms UNION SELECT token, last_seq FROM berth_host) AS terms",
                  "INSERT INTO berth_terms VALUES (convert_from($3, 'UTF8'), $1)"},
    [ROW_PART] = {CURSOR "seq, checksum, data, part, " NONE ", " NONE " FROM berth_snapshot, berth_host"
                         " WHERE seq = snapshot_seq AND part < snapshot_parts ORDER BY part",
                  "INSERT INTO berth_snapshot VALUES ($1, $4, $2, $3)"},
    [ROW_BATCHES] = {CURSOR "first_seq, checksum, data, last_seq, time, position FROM berth_batches ORDER BY last_seq",
                     "INSERT INTO berth_batches VALUES ($4, $1, $5, $6, $2, $3)"},
    [ROW_RECORD] = {CURSOR "id, checksum, data, " NONE ", " NONE ", " NONE " FROM berth_records ORDER BY id",
                    "INSERT INTO berth_records VALUES ($1, $2, $3)"},
    [ROW_USAGE] = {CURSOR "seq, checksum, data, time, whole, " NONE " FROM berth_usage ORDER BY seq",
                   "INSERT INTO berth_usage VALUES ($1, $4, $5, $2, $3)"},
};

static int read_kind(pg_session *on, row_kind kind, row_taker *take, void *context, berth_error *err) {
    for (pg_queue(on, KINDS[kind].select, NULL);;) {
        g_autoptr(PGresult) rows = pg_ask(on, "FETCH 128 FROM berth_rows", NULL, err);
        if (!rows) return -1;
        if (!PQntuples(rows)) return pg_done(pg_ask(on, "CLOSE berth_rows", NULL, err));
        for (int at = 0; at < PQntuples(rows); at++) {
            stored_row row = {.kind = kind,
                              .key = pg_number(rows, at, KEY),
                              .checksum = pg_number(rows, at, CHECKSUM),
                              .data = PQgetvalue(rows, at, DATA),
                              .size = (size_t)PQgetlength(rows, at, DATA)};
            for (int i = 0; i < ROW_MORE; i++) row.more[i] = pg_number(rows, at, MORE + i);
            if (take(context, &row, err)) return -1;
        }
    }
}

int pg_read_rows(void *on, row_taker *take, void *context, berth_error *err) {
    for (row_kind kind = 0; kind < ROW_KINDS; kind++)
        if (read_kind(on, kind, take, context, err)) return -1;
    return 0;
}

typedef struct {
    pg_session *on;
    int64_t rows;
} filler;

static int put_row(void *context, const stored_row *row, berth_error *err) {
    filler *self = context;
    PG_QUEUE(self->on, KINDS[row->kind].insert, PG_NUMBER(row->key), PG_NUMBER(row->checksum),
             PG_BYTES(row->data, row->size), PG_NUMBER(row->more[0]), PG_NUMBER(row->more[1]), PG_NUMBER(row->more[2]));
    const bool waits = ++self->rows % ROWS_IN_FLIGHT == 0 || self->on->queued >= BYTES_IN_FLIGHT;
    return waits ? pg_done(pg_finish(self->on, err)) : 0;
}

int pg_write_rows(pg_session *on, const row_source *source, berth_error *err) {
    row_summary summary = {0};
    if (rows_copy(source, put_row, &(filler){.on = on}, &summary, err) || pg_done(pg_ask(on, "SELECT", NULL, err)))
        return -1;
    return rows_verify(&(row_source){PG_JOURNAL, on, pg_read_rows}, &summary, err);
}

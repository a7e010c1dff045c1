/* Turns writes into statements. Only batches that the stored snapshot covers are ever deleted, from the old end. */
#include "host/postgres/database.h"

static const char PUT_PACK[] =
    "INSERT INTO berth_batches (first_seq, last_seq, time, position, checksum, data) VALUES ($1, $2, $3,"
    " coalesce((SELECT position + length(data) FROM berth_batches ORDER BY last_seq DESC LIMIT 1), 0), $4, $5)";
static const char PUT_PART[] = "INSERT INTO berth_snapshot VALUES ($1, $2, $3, $4)"
                               " ON CONFLICT (seq, part) DO UPDATE SET checksum = $3, data = $4";
/* Stops at the first row to keep, so its cost follows what it deletes. Age counts from the latest batch, which no clock
 * of any machine can move. Followers get ten seconds to read a batch. */
static const char PRUNE[] =
    "WITH covered AS (SELECT greatest(snapshot_seq, $3) AS seq FROM berth_host),"
    " newest AS (SELECT time FROM berth_batches ORDER BY last_seq DESC LIMIT 1),"
    " size AS (SELECT position + length(data) AS bytes FROM berth_batches WHERE last_seq <= (SELECT seq FROM covered)"
    "  ORDER BY last_seq DESC LIMIT 1)"
    " DELETE FROM berth_batches WHERE last_seq <= least((SELECT seq FROM covered),"
    "  (SELECT first_seq - 1 FROM berth_batches WHERE last_seq > (SELECT seq FROM covered)"
    "   OR ((SELECT time FROM newest) - time < $1 AND (SELECT bytes FROM size) - position <= $2)"
    "   OR ((SELECT time FROM newest) - time < 10000 AND EXISTS (SELECT" PG_LOCKS "1)) ORDER BY last_seq LIMIT 1))";

#define SUMMED(key, data, size) PG_NUMBER(journal_checksum(key, data, size)), PG_BYTES(data, size)

static int put_pack(void *on, const packed_row *row, G_GNUC_UNUSED berth_error *err) {
    PG_QUEUE(on, PUT_PACK, PG_NUMBER(row->key), PG_NUMBER(row->last_seq), PG_NUMBER(row->time),
             SUMMED(row->key, row->bytes->str, row->bytes->len));
    return 0;
}

static int put_usage(void *on, const packed_row *row, G_GNUC_UNUSED berth_error *err) {
    PG_QUEUE(on, "INSERT INTO berth_usage VALUES ($1, $2, $3, $4, $5)", PG_NUMBER(row->key), PG_NUMBER(row->time),
             PG_NUMBER(row->is_whole), SUMMED(row->key, row->bytes->str, row->bytes->len));
    return 0;
}

static void put_part(pg_session *on, const journal_write *write, const void *data, size_t size) {
    PG_QUEUE(on, PUT_PART, PG_NUMBER(write->key), PG_NUMBER(write->part), SUMMED(write->key, data, size));
    if (write->kind != JOURNAL_LAST_PART) return;
    PG_QUEUE(on, "DELETE FROM berth_snapshot WHERE seq <> $1 OR part > $2", PG_NUMBER(write->key),
             PG_NUMBER(write->part));
}

static int put_other(void *on, const journal_write *write, G_GNUC_UNUSED berth_error *err) {
    size_t size = 0;
    const void *data = write->data ? g_bytes_get_data(write->data, &size) : NULL;
    switch (write->kind) {
    case JOURNAL_PUT_RECORD:
        PG_QUEUE(on, "INSERT INTO berth_records VALUES ($1, $2, $3)", PG_NUMBER(write->key),
                 SUMMED(write->key, data, size));
        break;
    case JOURNAL_DROP_RECORD: PG_QUEUE(on, "DELETE FROM berth_records WHERE id = $1", PG_NUMBER(write->key)); break;
    case JOURNAL_JUMP: PG_QUEUE(on, "UPDATE berth_batches SET time = time + $1", PG_NUMBER(write->key)); break;
    default: put_part(on, write, data, size);
    }
    return 0;
}

int pg_queue_writes(pg_session *on, const GArray *writes, int64_t *seq, berth_error *err) {
    return writes_pack(writes, seq, &(row_writer){put_pack, put_usage, put_other, on}, err);
}

void pg_queue_pruning(pg_session *on, store_retention retention, const journal_write *last_part) {
    PG_QUEUE(on, PRUNE, PG_NUMBER(retention.age), PG_NUMBER(retention.bytes),
             PG_NUMBER(last_part ? last_part->key : 0));
}

void pg_queue_snapshot(pg_session *on, const journal_write *last_part) {
    PG_QUEUE(on, "UPDATE berth_host SET snapshot_seq = $1, snapshot_parts = $2 + 1", PG_NUMBER(last_part->key),
             PG_NUMBER(last_part->part));
}

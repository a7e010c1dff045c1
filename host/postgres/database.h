/* What the files of the PostgreSQL store share. Its thread has one session, on which it watches, leads and writes, and
 * the host's loop has another to read on. Rows are packed and summed as in the SQLite journal. */
#pragma once

#include "host/postgres/postgres.h"
#include "host/postgres/session.h"
#include "host/postgres/tail.h"
#include "host/store/desk.h"
#include "host/store/folder.h"

#include <stdatomic.h>

enum {
    LEASE_MS = 1000, /* from when a renewal was sent. Nobody takes over sooner after they have seen it. */
    RENEW_MS = 200,
    TOKEN_SIZE = sizeof "01234567-89ab-cdef-0123-456789abcdef",
};

/* The key of the advisory locks. The leader has number 0 alone, the followers share number 1, and those of one machine
 * also share the number that its name gives, as the first value. */
#define PG_LOCK_KEY "'berth_host'::regclass::oid::int"
#define PG_MACHINE_LOCK "((hashtext($1) & 1073741823) | 2)"
#define PG_LOCKS                                                                                                       \
    " FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid = 'berth_host'::regclass::oid AND database ="  \
    " (SELECT oid FROM pg_database WHERE datname = current_database()) AND objsubid = 2 AND objid = "

/* The last event of the term whose token is $1, or NULL. */
#define PG_KEPT "CASE WHEN token = $1 THEN last_seq ELSE (SELECT ended_seq FROM berth_terms WHERE token = $1) END"
/* A beat that a crash of the server loses does no harm, so its transaction need not wait for the disk. */
#define PG_WITHOUT_DISK "SELECT set_config('synchronous_commit', 'off', true)"
#define PG_JOURNAL "the journal in the database"

/* rows.c */
int pg_read_rows(void *session, row_taker *take, void *context, berth_error *err);
/* The tables must be empty. It verifies the copy. */
int pg_write_rows(pg_session *on, const row_source *source, berth_error *err);

/* files.c */
int pg_write_files(pg_session *on, GHashTable *files, berth_error *err);
/* Replaces no file. */
int pg_unpack_files(pg_session *on, const char *folder, berth_error *err);

/* tables.c */
/* Returns 1, 0 or -1. */
int tables_exist(pg_session *on, berth_error *err);
int tables_check_format(int64_t format, berth_error *err);
int tables_open(pg_session *on, berth_error *err);

/* term.c */

/* The one row of berth_host. */
typedef struct {
    int64_t epoch, beat, commits, last_seq, snapshot_seq, rewound_at;
    bool is_released, has_new_timeline;
    char token[TOKEN_SIZE], leader[STORE_NAME_SIZE];
} pg_standing;

/* How this host stands to the leader's term. */
typedef struct {
    pg_session session;
    const char *own_name;
    int mark;
    pg_standing seen;      /* with this host's own commits */
    int64_t led_epoch;     /* the last in which it led, or 0 */
    berth_time changed_at; /* when it saw the beat change, by clock_uptime */
    berth_time connected_at;
    bool has_seen_beat;
} pg_term;

typedef enum { TERM_AWAY = -1, TERM_HOLDS, TERM_BROKEN } term_news;

/* Reads the standing. TERM_BROKEN says that events which this host has seen are gone. */
term_news term_look(pg_term *self, berth_error *err);
/* Follows a look. Returns 1 if this host now leads, 0 if another does or may, or -1. */
int term_try_taking(pg_term *self, berth_error *err);
int term_renew(pg_term *self, berth_error *err);
/* Queues the statement that fails a transaction unless this host still leads, and notes when that has worked. */
void term_queue_fence(pg_term *self, int64_t last_seq);
void term_note_commit(pg_term *self, int64_t last_seq);
/* Takes up the lead again after a failure. TERM_BROKEN says that it has gone. `seen` then tells what was committed. */
term_news term_resume(pg_term *self, berth_error *err);
/* Lets another take over at once. */
void term_release(pg_term *self);

/* pulse.c: shows the followers that the leader is alive, between these two, which enclose one commit. */
typedef struct {
    pg_term *term;
    pg_session session;
    berth_time began, due;
} pg_pulse;

void pulse_start(pg_pulse *self, pg_term *term);
void pulse_stop(pg_pulse *self);

/* write.c */
/* Queues the writes, which follow the event `*seq`, and moves that on. */
int pg_queue_writes(pg_session *on, const GArray *writes, int64_t *seq, berth_error *err);
/* Deletes the batches that are too old or too many, and that the stored snapshot covers or the one that `last_part`
 * completes. That may be NULL. */
void pg_queue_pruning(pg_session *on, store_retention retention, const journal_write *last_part);
/* Puts the snapshot that this part completes in force, which locks the leader's row. */
void pg_queue_snapshot(pg_session *on, const journal_write *last_part);

/* postgres.c, lead.c */

/* The last write that failed although the database could be read, and how things stood then. */
typedef struct {
    berth_error cause;
    int64_t epoch, last_seq;
    berth_time at; /* 0 if there is none */
} pg_refusal;

typedef struct {
    desk desk;
    char *address, *password, *session_name, *own_name;
    store_retention retention;
    int lock;

    pg_session reading; /* these belong to the loop */
    tail tail;
    int64_t oldest;
    bool has_loaded, is_stale; /* the latter: it has loaded from the tail alone */

    pg_term term; /* and these to the thread */
    berth_time renew_at, prune_at, abstain_until;
    pg_refusal refusal;

    _Atomic berth_time lease_until, loop_seen_at;
    int64_t stored_snapshot;    /* guarded by the desk's mutex, as is what follows */
    bool is_candidate, resigns; /* the former: the loop has the state, and could lead */
} postgres;

static inline postgres *postgres_of(store *face) { return (postgres *)face; }
void *postgres_run(void *context);
/* Says that the loop has the state. */
void postgres_stand(postgres *self);
int64_t postgres_stored_snapshot(postgres *self);

/* read.c */
/* Gives the store its ways to read. */
void postgres_start_reading(postgres *self);
PGresult *postgres_ask(postgres *self, const char *sql, const pg_value *values, berth_error *err);
int postgres_follow(store *face, int64_t from, store_reader *on_batch, void *context, berth_error *err);

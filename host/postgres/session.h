/* A connection to the database that never waits for long. Statements are queued, and then sent as one transaction in
 * one round trip. Any failure closes the connection, and so gives up its locks. */
#pragma once

#include <berth/values.h>

#include <glib.h>
#include <libpq-fe.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

typedef struct {
    const char *address, *name; /* the name is the one that pg_stat_activity shows */
    const char *password;       /* for an address that has none; may be NULL */
    PGconn *connection;         /* NULL while there is none */
    GHashTable *prepared;       /* the numbers of statements, by the address of their text */
    size_t queued;              /* bytes */
    /* Unless NULL, is called often while a transaction is under way. True says that the server is at work on that. */
    bool (*meanwhile)(void *context);
    void *context;
} pg_session;

typedef struct {
    Oid type;
    int64_t number;
    const void *data;
    size_t size;
} pg_value;

enum { PG_BYTEA = 17, PG_BIGINT = 20, PG_STRING = 25, PG_MOST_VALUES = 8 };

#define PG_NUMBER(value) ((pg_value){.type = PG_BIGINT, .number = (value)})
#define PG_BYTES(bytes, length) ((pg_value){.type = PG_BYTEA, .data = (bytes), .size = (length)})
#define PG_TEXT(text) ((pg_value){.type = PG_STRING, .data = (text), .size = strlen(text)})

/* Does nothing if it is connected. */
int pg_connect(pg_session *self, berth_error *err);
void pg_hang_up(pg_session *self);
/* Whether the server has spoken unasked, which it does only to end a session. */
bool pg_has_heard(const pg_session *self);

/* The text must be static, and the session connected. The values end with one that has no type. */
void pg_queue(pg_session *self, const char *sql, const pg_value *values);
#define PG_QUEUE(self, sql, ...) pg_queue(self, sql, (const pg_value[]){__VA_ARGS__, {0}})
/* Runs what is queued, and returns the result of the last statement. */
PGresult *pg_finish(pg_session *self, berth_error *err);
/* Connects if need be, and runs one statement. */
PGresult *pg_ask(pg_session *self, const char *sql, const pg_value *values, berth_error *err);
#define PG_ASK(self, err, sql, ...) pg_ask(self, sql, (const pg_value[]){__VA_ARGS__, {0}}, err)
/* For the two of those whose result says no more than that they have worked. */
int pg_done(PGresult *result);

/* Of a column of type bigint; NULL is -1. */
int64_t pg_number(const PGresult *result, int row, int column);

/* libpq's pipeline mode, with a limit on how long the server may be silent. */
#include "host/postgres/session.h"
#include "base/clock.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    SILENCE_MS = 5000,
    GLANCE_MS = 250,
    BYTES_PER_MS = 10000 /* that a server is given to write what it was sent */
};

static int unavailable(const char *cause, berth_error *err) {
    g_autofree char *line = g_strndup(cause, strcspn(cause, "\n"));
    return berth_fail_as(err, "unavailable", "the journal's database: %s", line);
}

static int fail(pg_session *self, const char *cause, berth_error *err) {
    unavailable(cause, err);
    pg_hang_up(self);
    return -1;
}

static void ignore_notice(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *message) {}

/* An answer must mean that the commit is on the disk, whatever the server's default. A commit that the server cut
 * short for its length would be tried again for ever. */
static const char SETTINGS[] =
    "SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false),"
    " set_config('default_transaction_isolation', 'read committed', false), set_config('lock_timeout', '4s', false),"
    " set_config('statement_timeout', '0', false),"
    " set_config('tcp_keepalives_idle', '10', false), set_config('idle_in_transaction_session_timeout', '60s', false)";

int pg_connect(pg_session *self, berth_error *err) {
    if (self->connection) return 0;
    const char *const keys[] = {"connect_timeout", "target_session_attrs", "password",
                                "dbname",          "application_name",     NULL};
    const char *const values[] = {"2", "read-write", self->password, self->address, self->name, NULL};
    self->connection = PQconnectdbParams(keys, values, true);
    self->prepared = g_hash_table_new(NULL, NULL);
    if (PQstatus(self->connection) != CONNECTION_OK || PQsetnonblocking(self->connection, true) ||
        !PQenterPipelineMode(self->connection))
        return fail(self, PQerrorMessage(self->connection), err);
    PQsetNoticeProcessor(self->connection, ignore_notice, NULL);
    pg_queue(self, SETTINGS, NULL);
    return pg_done(pg_finish(self, err));
}

void pg_hang_up(pg_session *self) {
    g_clear_pointer(&self->connection, PQfinish);
    g_clear_pointer(&self->prepared, g_hash_table_unref);
    self->queued = 0;
}

bool pg_has_heard(const pg_session *self) {
    return self->connection && poll(&(struct pollfd){.fd = PQsocket(self->connection), .events = POLLIN}, 1, 0) > 0;
}

/* A failure here leaves the connection broken, which pg_finish then finds. */
void pg_queue(pg_session *self, const char *sql, const pg_value *values) {
    Oid types[PG_MOST_VALUES] = {0};
    const char *data[PG_MOST_VALUES] = {0};
    int sizes[PG_MOST_VALUES] = {0}, binary[PG_MOST_VALUES] = {0}, count = 0;
    int64_t numbers[PG_MOST_VALUES];
    for (; values && values[count].type; count++) {
        const bool is_number = (types[count] = values[count].type) == PG_BIGINT;
        numbers[count] = GINT64_TO_BE(values[count].number);
        data[count] = is_number ? (const char *)&numbers[count] : values[count].size ? values[count].data : "";
        sizes[count] = (int)(is_number ? sizeof *numbers : values[count].size);
        binary[count] = true;
        self->queued += (size_t)sizes[count];
    }
    const guint known = GPOINTER_TO_UINT(g_hash_table_lookup(self->prepared, sql));
    const guint number = known ? known : g_hash_table_size(self->prepared) + 1;
    char name[sizeof "4294967295"];
    g_snprintf(name, sizeof name, "%u", number);
    g_hash_table_insert(self->prepared, (char *)sql, GUINT_TO_POINTER(number));
    const bool is_queued = (known || PQsendPrepare(self->connection, name, sql, count, types)) &&
                           PQsendQueryPrepared(self->connection, name, count, data, sizes, binary, true);
    if (!is_queued) shutdown(PQsocket(self->connection), SHUT_RDWR);
    if (self->meanwhile) self->meanwhile(self->context);
}

/* False if the server has been silent for too long. */
static bool await_socket(const pg_session *self, short events) {
    struct pollfd socket = {.fd = PQsocket(self->connection), .events = events};
    const berth_time patience = SILENCE_MS + (berth_time)(self->queued / BYTES_PER_MS);
    for (berth_time heard_at = clock_uptime();;) {
        if (self->meanwhile && self->meanwhile(self->context)) heard_at = clock_uptime();
        if (poll(&socket, 1, GLANCE_MS)) return true;
        if (clock_uptime() - heard_at >= patience) return false;
    }
}

/* Until libpq has the next result. */
static int await_result(pg_session *self, berth_error *err) {
    for (int unsent = 0; (unsent = PQflush(self->connection)) || PQisBusy(self->connection);) {
        if (unsent >= 0 && !await_socket(self, (short)(POLLIN | (unsent ? POLLOUT : 0))))
            return fail(self, "it does not answer", err);
        if (unsent < 0 || !PQconsumeInput(self->connection)) return fail(self, PQerrorMessage(self->connection), err);
    }
    return 0;
}

PGresult *pg_finish(pg_session *self, berth_error *err) {
    g_autoptr(PGresult) last = NULL;
    for (bool is_sound = PQpipelineSync(self->connection); is_sound;
         is_sound = PQstatus(self->connection) == CONNECTION_OK) {
        if (await_result(self, err)) return NULL;
        g_autoptr(PGresult) next = PQgetResult(self->connection);
        if (!next) continue;
        const ExecStatusType status = PQresultStatus(next);
        if (status == PGRES_PIPELINE_SYNC) {
            self->queued = 0;
            return g_steal_pointer(&last);
        }
        if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
            const char *cause = PQresultErrorField(next, PG_DIAG_MESSAGE_PRIMARY);
            fail(self, cause ? cause : PQresultErrorMessage(next), err);
            return NULL;
        }
        PQclear(last);
        last = g_steal_pointer(&next);
    }
    fail(self, PQerrorMessage(self->connection), err);
    return NULL;
}

PGresult *pg_ask(pg_session *self, const char *sql, const pg_value *values, berth_error *err) {
    if (pg_connect(self, err)) return NULL;
    pg_queue(self, sql, values);
    return pg_finish(self, err);
}

int pg_done(PGresult *result) {
    const int outcome = result ? 0 : -1;
    PQclear(result);
    return outcome;
}

int64_t pg_number(const PGresult *result, int row, int column) {
    int64_t number = -1;
    if (PQgetlength(result, row, column) == sizeof number)
        memcpy(&number, PQgetvalue(result, row, column), sizeof number);
    return GINT64_FROM_BE(number);
}

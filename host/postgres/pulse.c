/* Keeps followers from taking a long commit for silence. The next leader would have the same to write, so each would
 * depose the last. A second session raises the beat meanwhile, and sees whether the server is at work on the commit.
 * It renews no lease. From the fence on the row is locked and the pulse stops, but then the commit is as good as made.
 */
#include "base/clock.h"
#include "host/postgres/database.h"

enum { PULSE_MS = 1000, LONGEST_COMMIT_MS = 600000 };

static const char BEAT[] = "UPDATE berth_host SET beat = beat + 1"
                           " WHERE token = (SELECT token FROM berth_host WHERE token = $1 FOR UPDATE SKIP LOCKED)"
                           " RETURNING (SELECT count(*) FROM pg_stat_activity WHERE pid IN (SELECT pid" PG_LOCKS "0)"
                           "  AND state = 'active' AND wait_event_type IS DISTINCT FROM 'Client')";

static bool raise_beat(pg_pulse *self) {
    berth_error ignored;
    if (pg_connect(&self->session, &ignored)) return false;
    pg_queue(&self->session, PG_WITHOUT_DISK, NULL);
    g_autoptr(PGresult) row = PG_ASK(&self->session, &ignored, BEAT, PG_TEXT(self->term->seen.token));
    return row && PQntuples(row) && pg_number(row, 0, 0);
}

static bool beat_if_due(void *context) {
    pg_pulse *self = context;
    if (clock_uptime() < self->due || self->due > self->began + LONGEST_COMMIT_MS) return false;
    const bool is_at_work = raise_beat(self);
    self->due = clock_uptime() + PULSE_MS;
    return is_at_work;
}

void pulse_start(pg_pulse *self, pg_term *term) {
    pg_session *own = &term->session;
    const berth_time now = clock_uptime();
    *self = (pg_pulse){.term = term,
                       .session = {.address = own->address, .name = own->name, .password = own->password},
                       .began = now,
                       .due = now + PULSE_MS};
    own->meanwhile = beat_if_due;
    own->context = self;
}

void pulse_stop(pg_pulse *self) {
    self->term->session.meanwhile = NULL;
    self->term->session.context = NULL;
    pg_hang_up(&self->session);
}

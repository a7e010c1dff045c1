/* A booked job starts no later than it was first promised, but for the causes that docs/operators/backfill.md
 * lists under "Rank". After one of those, its next booking is the promise. */
#include "tests/oracle/run.h"

static void excuse_all(run *self) {
    for (uint32_t i = 0; i < self->records.count; i++) self->records.items[i].excused = true;
}

static int64_t level_of(run *self, const berth_job *job, const berth_assignment_list *pod_sets) {
    berth_demand demand;
    berth_error err;
    if (berth_job_demand(job, pod_sets, self->host->ledger->scratch, &demand, &err)) fail(self, "%s", err.message);
    return berth_demand_level(job_home(job), &demand);
}

/* The job takes room now, or else by `booking`. One that claims passes every booking, and a booking never keeps
 * another queue from its own quota. */
static void excuse_overtaken(run *self, const berth_job *job, int64_t level, const berth_booking *booking) {
    const berth_booking *rank = booking ? booking : berth_job_booking(job);
    const berth_bookings all = berth_all_bookings(self->before, self->host->ledger->scratch);
    for (uint32_t i = 0; i < all.count; i++) {
        const berth_booked *other = &all.items[i];
        if (other->job == job || (!booking && job_end_from(job, self->before->now) <= other->booking->start)) continue;
        const bool owns = !level && job_home(other->job) != job_home(job);
        if (owns || !booking_is_ahead(other, job, level, rank)) record_of(self, other->job->id)->excused = true;
    }
}

static void note_admission(run *self, const berth_event_job_admitted *event) {
    const berth_job *job = berth_find_job(self->before, event->job);
    record *own = record_of(self, job->id);
    self->tally.kept += own->promised && event->time <= own->promised;
    own->promised = 0;
    excuse_overtaken(self, job, level_of(self, job, &event->pod_sets), NULL);
}

/* Under the order by history, time alone changes who outranks whom. */
static bool may_have_lost_rank(const run *self, const berth_job *job, const berth_booking *booking) {
    berth_arena *arena = self->host->ledger->scratch;
    const berth_bookings all = berth_all_bookings(self->before, arena);
    return self->before->policy.order == BERTH_ORDER_HISTORY && bookings_ahead(&all, job, 0, booking, arena).count;
}

static void note_booking(run *self, const berth_event_job_deferred *event) {
    const berth_job *job = berth_find_job(self->before, event->job), *displaced = job_home(job)->booked.job;
    const berth_booking *last = berth_job_booking(job), *booking = event->booking;
    record *own = record_of(self, job->id);
    if (displaced && displaced != job && line_goes_before(job, displaced)) record_of(self, displaced->id)->promised = 0;
    if (!last || !codec_same(&codec_booking, last, booking)) excuse_overtaken(self, job, booking->level, booking);
    own->excused |= may_have_lost_rank(self, job, booking);
    const bool is_later = !booking->start || booking->start > own->promised;
    /* A round's admissions are told before its bookings, so one that overtakes shows only in a second booking. */
    if (own->promised && !(is_later && (own->excused || own->promised_at == event->time))) return;
    own->promised_at = event->time;
    own->promised = booking->start;
    own->excused = false;
    self->tally.promises += booking->start != 0;
}

void promises_note(run *self, berth_topic topic, const void *body) {
    const berth_event_job_deferred *deferral = body;
    const berth_event_job_started *start = body;
    switch (topic) {
    case BERTH_EVENT_JOB_ADMITTED: note_admission(self, body); break;
    case BERTH_EVENT_JOB_DEFERRED:
        if (deferral->booking) note_booking(self, deferral);
        break;
    case BERTH_EVENT_JOB_STARTED: /* A time limit counts from the start. */
        if (start->time > berth_find_job(self->before, start->job)->admitted) excuse_all(self);
        break;
    case BERTH_EVENT_JOB_RULED:
    case BERTH_EVENT_NODE_RULED:
    case BERTH_EVENT_NODE_CHANGED:
    case BERTH_EVENT_POOL_CHANGED: excuse_all(self); break;
    default: break;
    }
}

void promises_check(const run *self, const berth_job *job) {
    const record *own = record_of(self, job->id);
    if (own->promised && own->promised <= self->host->ledger->now && !own->excused)
        fail(self, "job %" PRId64 " still waits at %" PRId64 ", and was promised %" PRId64, job->id,
             self->host->ledger->now, own->promised);
}

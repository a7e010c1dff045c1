/* A job that rests is deferred again only if its kind of cause or its booking has changed. */
#include "tests/oracle/run.h"

static bool same_booking(const berth_booking *a, const berth_booking *b) {
    return a && b ? codec_same(&codec_booking, a, b) : a == b;
}

/* The renewal of a stale booking is recorded even if it comes out the same, since that is what makes it fresh. */
static bool repeats(const berth_job *job, const berth_event_job_deferred *last, const berth_event_job_deferred *event) {
    const berth_booking *booking = berth_job_booking(job);
    return event->turn == BERTH_TURN_PARK && last->turn == event->turn && last->cause == event->cause &&
           (event->cause || g_str_equal(last->reason, event->reason)) && last->wake == event->wake &&
           same_booking(booking, event->booking) && !(booking && booking_is_stale(job_home(job)));
}

void deferrals_note(run *self, berth_topic topic, const void *body) {
    if (!event_is_about_a_job(topic)) return;
    const berth_event_job_deferred *event = body;
    record *own = record_of(self, event->job);
    const berth_event_job_deferred *last = g_steal_pointer(&own->deferral);
    if (topic != BERTH_EVENT_JOB_DEFERRED) return;
    if (last && repeats(berth_find_job(self->before, event->job), last, event))
        fail(self, "job %" PRId64 " is deferred twice running for the cause %s", event->job,
             berth_cause_name(event->cause));
    own->deferral = berth_copy(self->arena, topic, event);
    self->tally.deferrals++;
}

/* The one timeline of future capacity, on which admitted jobs end at their time limits, and the bookings made on it.
 * docs/backfill.md has the rules. */
#ifndef BERTH_TIMELINE_H
#define BERTH_TIMELINE_H

#include <berth/nodes.h>

/* A waiting job and the start that it is promised. */
typedef struct {
    berth_job *job;
    const berth_booking *booking;
} berth_booked;

typedef BERTH_LIST(berth_booked) berth_bookings;

/* The committed bookings, at most one for each queue, by queue. */
BERTH_API berth_bookings berth_all_bookings(const berth_state *state, berth_arena *arena);
/* NULL if it has none. */
BERTH_API const berth_booking *berth_job_booking(const berth_job *job);
/* Those that a job must not delay, if it borrows at `level`. */
BERTH_API berth_bookings berth_bookings_ahead(const berth_bookings *all, const berth_job *job, int64_t level,
                                              berth_arena *arena);
/* Takes away, as a trial change, the quota and the room on nodes that are free now but that the bookings will need
 * before the job would end. Returns the first booking for which anything was taken, or NULL. */
BERTH_API const berth_booked *berth_trial_reserve(const berth_bookings *bookings, const berth_job *job, berth_time now,
                                                  berth_arena *arena);

/* When an admitted job will have ended at the latest, or BERTH_NEVER. */
BERTH_API berth_time berth_job_deadline(const berth_job *job, berth_time now);
/* The earliest start of a waiting job without evictions and after the bookings `ahead`. Returns false if it would not
 * fit even with nothing else admitted. */
BERTH_API bool berth_forecast(const berth_job *job, const berth_bookings *ahead, berth_time now, berth_arena *arena,
                              berth_booking *forecast);

#endif

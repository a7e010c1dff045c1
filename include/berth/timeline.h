/* The starts that waiting jobs are promised, on a timeline on which admitted jobs end at their time limits.
 * berth/visit.h makes them; other stages keep out of their way. docs/operators/backfill.md has the rules. */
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
/* Takes away, as a trial change, the quota and the room on nodes that are free now but that the bookings will need
 * before the job would end. Returns the first booking for which anything was taken, or NULL. */
BERTH_API const berth_booked *berth_trial_reserve(const berth_bookings *bookings, const berth_job *job, berth_time now,
                                                  berth_arena *arena);
/* Whether the admitted job's room is promised to a booking that the waiting job must not delay, so that evicting it
 * would be of no use. `level` is where the waiting job would borrow as things are. */
BERTH_API bool berth_is_booked_away(const berth_job *admitted, const berth_job *waiting, int level, berth_time now);
/* Takes away, as a trial change, the room on nodes that is free now but that those bookings will need. */
BERTH_API void berth_trial_keep_nodes(const berth_job *waiting, int level, berth_time now, berth_arena *arena);

#endif

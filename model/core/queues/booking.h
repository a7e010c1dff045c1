/* Bookings, what they keep from the jobs that would pass them, and the timeline on which they are made.
 * docs/operators/backfill.md has the rules. */
#pragma once

#include "model/core/jobs/line.h"
#include "model/core/nodes/node.h"

#include <berth/timeline.h>

/* A job is booked only while its flavor has fewer bookings than the most, of its priority or a higher one. Beyond a
 * few, they must also await fewer jobs in all than the most. Each booking is made behind the others, so their cost
 * would otherwise grow with the square of the queues. */
enum { FEW_BOOKINGS = 8, MOST_BOOKINGS = 32, MOST_AWAITED = 4096 };

/* A waiting job that would start now, as the bookings see it. */
typedef struct {
    const berth_job *job;
    int64_t level;   /* at which it would borrow */
    berth_time end;  /* at the latest */
    bool for_branch; /* the job is only the first of several */
    bool on_loan;    /* so that a booking without a time does not bind it */
} passer;

/* booking.c */
void booking_make(berth_job *job, const berth_booking *booking);
/* Makes it, and has those that it overtakes on their nodes made anew. */
void booking_enter(berth_job *job, const berth_booking *booking);
/* Dropping also wakes whoever it held back. */
void booking_drop(berth_queue *queue);
/* Has the booking, if there is one, renewed once its tree is woken. */
void booking_spoil(berth_queue *queue);
void booking_free(berth_queue *queue);
/* The job has been given places, which bookings may have counted on. */
void bookings_note_arrival(const berth_job *job);
/* The job has given up its room, or will not have the room that it had booked. */
void bookings_note_departure(const berth_job *job);
/* Whether something that the queue's booking rests on has changed. */
bool booking_is_stale(const berth_queue *queue);
/* Those of `all` that can want the same room as the queue's jobs. */
berth_bookings bookings_rivalling(const berth_bookings *all, const berth_queue *queue, berth_arena *arena);
/* Whether a job that borrows at `level`, and whose booking is `own`, which may be NULL, must not delay the other. */
bool booking_is_ahead(const berth_booked *other, const berth_job *job, int64_t level, const berth_booking *own);
berth_bookings bookings_ahead(const berth_bookings *all, const berth_job *job, int64_t level, const berth_booking *own,
                              berth_arena *arena);
passer passer_from(const berth_job *job, int64_t level, berth_time now);
/* Whether the passer must leave the booking its room. */
bool booking_binds(const berth_booked *booked, const passer *who);
bool job_is_awaited(const berth_job *job);
/* Whether the room of an admitted job is promised to a booking that binds the passer, so that evicting it is no use. */
bool bookings_await(const berth_job *admitted, const passer *who);
/* The level that counts for that: a job that may evict in a queue within its quota need not borrow in the end. */
int eviction_level(const berth_queue *queue, int level);
bool bookings_fill(const berth_bookings *rivals, const char *flavor, int64_t priority);

/* loan.c */
bool need_may_take_loan(const least_need *need);
passer passer_on_loan(passer who, berth_time now);
/* Whether any of the bookings binds the passer. */
bool loan_is_needed(const berth_bookings *rivals, const passer *who);
/* For a job that has been charged, and one that is giving up its room. */
void loan_begin(berth_job *job, bool on_loan);
void loan_end(berth_job *job);
/* Whether the waiting job's booking gives it the right to evict the admitted one. */
bool loan_is_owed(const berth_job *admitted, const berth_job *waiting);
/* All the jobs that a forecast of the job awaits, if it has only to recall them. Otherwise none. */
berth_victim_list loans_to_recall(const berth_job *job, const berth_booking *booking, berth_arena *arena);

/* keeps.c */
/* What a booking needs of the room that is free now, since the jobs that it awaits will not give it. */
typedef struct {
    const berth_booked *booked;
    berth_demand quota;
    berth_demand own; /* the most that its queue may use now, of the slots that have a ceiling */
    spots room;
} keep;

/* A part of a keep's `room`. */
typedef struct {
    const keep *of;
    spot where;
} kept_spot;

typedef BERTH_LIST(kept_spot) kept_spots;

typedef struct {
    BERTH_LIST(keep *) all; /* by rank */
    struct keep_site **by_node;
} keeps;

/* It points into `ranked`, which is not empty. */
keeps keeps_reckon(const berth_bookings *ranked, berth_arena *arena);
/* NULL if nothing is kept there. */
const kept_spots *keeps_on(const keeps *self, const berth_node *node);
/* Whether it keeps anything from the passer. */
bool keep_binds(const keep *self, const passer *who);
/* Holds, as a trial change, the quota that a booking keeps from a queue's jobs. Returns whether there was any. */
bool keep_hold_quota(const keep *self, berth_queue *passing);
/* As berth_trial_reserve, for those bookings that bind the passer. */
const berth_booked *keeps_take(const keeps *self, const passer *who);
/* The booking of the passer's own queue whose ceiling this usage would break, or NULL. Holding quota does not cover
 * that once jobs of other queues are evicted. */
const berth_booked *keeps_cap(const keeps *self, const passer *who, berth_portion usage);
/* What the queue has available of each of the demand's slots, in their order. */
berth_demand demand_available(const berth_queue *queue, const berth_demand *demand, berth_arena *arena);
/* Whether the quota that has been held since `before` makes the demand lack more. A job does not evict to make up for
 * that: it waits for the booked job to start. */
bool keeps_deepen_lack(const berth_queue *queue, const berth_demand *demand, const berth_demand *before);

/* keeps_cache.c */
typedef struct keeps_cache keeps_cache;

/* It lasts as long as the arena, and no longer than until the next event. */
keeps keeps_of(const berth_bookings *bookings, berth_arena *arena);
void keeps_caches_free(berth_state *state);

/* timeline.c */
/* Room that is to come free: that of an admitted job or a claim, or else what a waiting job is about to be given. */
typedef struct {
    berth_job *job;
    const berth_assignment_list *pod_sets; /* only for such a waiting job, as is `demand` */
    berth_demand demand;
    berth_time end;
} departure;

typedef BERTH_LIST(departure) departures;

/* The admitted jobs of the trees that can want the same room, by their ends. */
typedef struct timeline timeline;

typedef struct {
    const berth_job *waiting;
    const berth_queue *queue; /* its own */
    berth_time now;
    GTreeNode *running, *starting;
    departures others;
    uint32_t next_other;
} timeline_walk;

/* When a job that starts then will have ended. */
berth_time job_end_from(const berth_job *job, berth_time start);
/* An admitted job leaves before its status or times change, and enters again afterwards. */
void timeline_leave(const berth_job *job);
void timeline_enter(berth_job *job);
/* Timelines are made when they are first walked, and last as long as the layout. */
void timelines_free(berth_state *state);
/* Goes through the departures that can matter to the waiting job, and `more`, the soonest first. The loans that it
 * may recall come before all others. */
timeline_walk timeline_start(const berth_job *waiting, berth_time now, const departures *more, berth_arena *arena);
bool timeline_next(timeline_walk *self, departure *next);

/* forecast.c */
/* What a forecast takes as given. */
typedef struct {
    berth_time now;
    berth_bookings ahead;          /* are taken to have started already */
    departures granted;            /* in the round under way, which holds their room */
    struct outlook *at;            /* unless NULL, the job keeps under its queue's ceiling where it can */
    const berth_booking *standing; /* unless NULL, the job can have only this one's flavors and places */
    bool at_once;                  /* only loans and jobs that are stopping leave */
    bool books;                    /* it is for a booking, which counts on no share of capacity that is yet to come */
} forecast_terms;

/* The earliest start of a waiting job without evictions. Returns false if it would not fit even with nothing else
 * admitted. */
bool forecast_start(const berth_job *job, const forecast_terms *terms, berth_arena *arena, berth_booking *forecast);

/* What the files of the visit share. Everything here lives in the arena of one round. */
#pragma once

#include "model/state.h"

#include <berth/visit.h>

typedef struct visit_seat visit_seat;

/* The tournament that gives the order of visits. */
typedef struct {
    berth_state *state;
    berth_arena *arena;
    berth_time now;
    const berth_ordering *ordering;
    GHashTable *cohorts; /* berth_queue to visit_seat */
    visit_seat *final;   /* where the trees meet */
} visit_order;

/* Begins with no bids. */
void visit_order_begin(visit_order *order, const berth_ordering *ordering);
void visit_order_enter(visit_order *order, const berth_bid *bid);
/* Plays every match, once all bids are in. */
void visit_order_play(visit_order *order);
/* The bid whose turn it is, or NULL. */
const berth_bid *visit_order_first(const visit_order *order);
/* Moves on, after that bid's visit. */
void visit_order_advance(visit_order *order, bool admitted);

typedef struct {
    berth_queue *queue;
    berth_demand demand;
    bool tentative; /* for a job that only waits, so nothing of it outlasts the round */
} visit_hold;

/* What the visits so far have decided. The holds are trial changes of the state too; the doomed stay charged. */
typedef struct {
    berth_state *state;
    berth_arena *arena;
    BERTH_LIST(visit_hold) holds;
    berth_jobs doomed;
    GHashTable *is_doomed;         /* the same jobs, as a set */
    berth_admission_list occupied; /* places on nodes, held as the quota is */
    berth_jobs lifted;             /* those whose claims the holds replace */
    berth_bookings bookings;       /* the committed ones, as this round has changed them */
    berth_time now;
    berth_round_decisions decisions;
} visit_round;

/* How the reason of a job that only a booking keeps waiting begins. */
#define HELD_BACK "starting now would delay"

/* visit_decide.c */
/* Admits or defers the bid's job. `replaced` is the proposal that a redo replaced, or NULL. */
void visit_decide(visit_round *round, const berth_bid *bid, const berth_proposal *replaced);
/* Whether one of the bid's victims is doomed already. */
bool visit_needs_redo(const visit_round *round, const berth_bid *bid);
/* Makes the round's holds again, in a later handler. */
void visit_resume(const visit_round *round);

/* visit_fit.c */
/* The visit's one test of fit, with the bid's victims gone. Returns NULL and the places, or why it does not fit.
 * `booked` says whether only a booking is in the way. */
const char *visit_obstacle(const visit_round *round, const berth_bid *bid, berth_assignment_list *placed, bool *booked);
/* The reason of the job's last turn, if a booking then sent it on to later flavors. Otherwise NULL. */
const char *visit_earlier_obstacle(const berth_job *job);

/* visit_book.c */
/* Those that the bid must not delay, if it borrows at `level`. */
berth_bookings visit_bookings_ahead(const visit_round *round, const berth_bid *bid, int64_t level);
/* Whether the queue of a blocked head backfills, and no job ahead of it there has a booking. */
bool visit_should_book(const visit_round *round, const berth_bid *bid);
/* Whether the round has given out room that the bid could use, and that a forecast would count as used for ever. */
bool visit_is_unsettled(const visit_round *round, const berth_bid *bid);
/* Books a start for such a head. NULL for any other, and for one that would never fit. */
berth_booking *visit_book(visit_round *round, const berth_bid *bid);
/* Whether the booking just made, if any, may outrank some that the job has had to give way to in this turn. */
bool visit_gains_rank(const visit_round *round, const berth_bid *bid, const berth_booking *booking);
/* Ends the booking, if any, of a job that has got its room. Heads that were held back earlier in the round get another
 * turn, for the ledger would park them only after the wake that the booking's end causes. */
void visit_honour_booking(visit_round *round, const berth_job *job);

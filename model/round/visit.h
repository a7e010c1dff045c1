/* What the files of the visit share. Everything here lives in the arena of one round. */
#pragma once

#include "model/round/outlook.h"

#include <berth/ordering.h>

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
/* Puts another bid of the same queue in its place. */
void visit_order_replace(visit_order *order, const berth_bid *bid);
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
    departures granted;            /* all that it has given out */
    berth_arena *scratch;          /* while a booking is being made */
    outlook at;                    /* has the bookings, as this round has changed them */
    berth_round_decisions decisions;
} visit_round;

/* visit_decide.c */
/* Admits or defers the bid's job. `replaced` is the proposal that a redo replaced, or NULL. */
void visit_decide(visit_round *round, const berth_bid *bid, const berth_proposal *replaced);
/* Whether one of the bid's victims is doomed already. */
bool visit_needs_redo(const visit_round *round, const berth_bid *bid);
/* Makes the round's holds again, in a later handler. */
void visit_resume(const visit_round *round);

/* visit_fit.c */
/* Whether the job would start on loan. */
bool visit_loan(visit_round *round, const berth_bid *bid);
/* The visit's one test of fit, with the bid's victims gone. Returns NULL and the places, or why it does not fit.
 * `cause` is set if only a booking or a rival is in the way. */
const char *visit_obstacle(visit_round *round, const berth_bid *bid, berth_assignment_list *placed, berth_cause *cause);

/* visit_book.c */
/* Has victims if the job, whose booking has just been renewed, need only recall its loans. */
berth_proposal visit_recall(visit_round *round, const berth_bid *bid, const berth_booking *renewed);
/* The booking of a blocked head, which is the state's own if that still stands. NULL if its queue does not backfill,
 * a job ahead of it has one, or it would never fit. */
berth_booking *visit_book(visit_round *round, const berth_bid *bid);
/* Ends the booking, if any, of a job that has got its room. Heads that were held back earlier in the round get another
 * turn, for the ledger would park them only after the wake that the booking's end causes. */
void visit_honour_booking(visit_round *round, const berth_job *job);

/* visit_record.c */
struct screening;
/* Completes the decisions, and undoes all trial changes. */
void visit_record(visit_round *round, struct screening *screened);

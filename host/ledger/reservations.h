/* The ledger's side of reservations. */
#pragma once

#include "model/query/query.h"

struct ledger;

enum { MOST_RESERVATIONS = 1024, MOST_REASON_BYTES = 1024 };

/* When the reservations next need the ledger. It follows from the state, and all zeroes stand for "look now". */
typedef struct {
    berth_time due;
    int64_t reviewed, restocked, regrouped; /* the last events of each kind that have been seen to */
    uint64_t rosters;                       /* of the flavors that are reserved whole */
} reservation_watch;

typedef struct {
    bool force;     /* protected jobs may be evicted for it */
    bool from_file; /* it replaces its namesake, and may have begun or ended */
} reserving;

/* reserve.c */
/* `made` gets the reservation as the state has it, or NULL for one from a file that is over or is passed over with a
 * warning. */
int ledger_reserve(struct ledger *self, const berth_reservation *wanted, reserving how, const berth_reservation **made,
                   berth_strings *warnings, berth_error *err);
int ledger_cancel_reservations(struct ledger *self, const berth_strings *names, berth_error *err);
/* Takes the nodes out of the drains that were given a time. */
void ledger_lift_drains(struct ledger *self, const berth_strings *nodes);

/* reserve_nodes.c */
static inline bool reservation_is_amount(const berth_reservation *self) { return self->count || self->gpus; }
/* Checks the nodes that it names, or gives it some. */
int reserve_nodes(const struct ledger *self, berth_reservation *wanted, reserving how, berth_strings *warnings,
                  berth_error *err);
/* The nodes that a reservation of a flavor should have now. An amount gets others for those that are out of service. */
berth_strings reserve_restock(const struct ledger *self, const berth_reservation *entry);

/* reserve_watch.c */
/* Starts and ends reservations, replaces their nodes and evicts their borrowers. Returns when it is next due. */
berth_time reservations_review(struct ledger *self);
/* Follows each event of a job. */
void reservations_note(struct ledger *self, const berth_job *job, berth_topic topic);

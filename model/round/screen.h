/* Chooses the heads of a round: in each queue, the first job whose turn could change anything. */
#pragma once

#include "model/round/visit.h"

typedef struct screening screening;

/* Lives in the arena of `at`. `order`, unless NULL, has been begun, and is used to leave out the parked heads that
 * would find the room gone. */
screening *screen_heads(outlook *at, const berth_round_open *open, visit_order *order, berth_jobs *heads);
/* The turn of a head that was parked before has come to the same, so its queue's scan moves on. */
void screen_pass_over(screening *self, const berth_job *head);
/* Adds the scans to the decisions, and parks the new jobs that were passed over. No trial change may be in force. */
void screen_conclude(screening *self, berth_round_decisions *decisions);

/* A round's trees, shared among the replicas of the ordering stage. */
#pragma once

#include "host/rounds/seating.h"

typedef struct division division;

/* Opens the round at each replica that gets a tree. */
division *division_open(seating *seats, const berth_state *state, const berth_round_open *open);
void division_free(division *self);
/* Takes a copy of a replica's decisions. Returns those of the round once all are in, and NULL until then. */
const berth_round_decisions *division_take(division *self, seat *from, const berth_round_decisions *decisions);

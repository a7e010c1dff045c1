/* A round's admissions, shared by flavor among the replicas of the placer. */
#pragma once

#include "host/rounds/seating.h"

typedef struct placing placing;

/* Whether any admission has places. */
bool placing_is_needed(const berth_round_decisions *decisions);
/* Asks each replica that gets a share. `body` encodes the decisions, which must last as long as the arena. */
placing *placing_open(seating *seats, const berth_state *state, const berth_round_decisions *decisions, GBytes *body,
                      berth_arena *arena);
/* Takes a replica's answer. Once all are in, the decisions have their places, and it returns the answers as one. */
const berth_round_placements *placing_take(placing *self, seat *from, const berth_round_placements *placements);

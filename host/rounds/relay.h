/* Questions and answers between stages that have replicas: round.heads and round.proposals, round.search and
 * round.victims. */
#pragma once

#include "bus/wire/wire.h"
#include "host/rounds/seating.h"

typedef struct relay relay;

relay *relay_new(hub *bus, seating *seats);
void relay_free(relay *self);
/* Forgets all that is under way. The seating is dismissed with it. */
void relay_clear(relay *self);
/* Shares out a question among the replicas of the stage `to`, unless it is not of the `round`. */
int relay_question(relay *self, const berth_state *state, const berth_stamp *round, seat *asker, stage to,
                   wire_message *message, berth_error *err);
/* Takes a replica's answer, unless it is not the one that it owes. The asker gets the whole once it is complete. */
int relay_answer(relay *self, seat *from, wire_message *message, berth_error *err);

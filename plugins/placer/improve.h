/* Better places for the admissions of a round. */
#pragma once

#include <berth/nodes.h>

/* The same admissions in the same order. Leaves trial changes. */
berth_admission_list improve_places(berth_state *state, const berth_round_decisions *decisions,
                                    const berth_placing *how, berth_arena *arena);

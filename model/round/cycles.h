/* The cycles that a round decides after its first. */
#pragma once

#include "model/round/visit.h"

/* Adds to the admissions of a round whose visits are over and whose holds are in force, up to `cycles` in all.
 * `general` has the heads whose proposals hold for the jobs behind them. */
void cycles_continue(visit_round *round, visit_order *order, const berth_jobs *general, int64_t cycles);

/* The state, and the fold of events into it. No I/O.
 *
 * Its parts refer to one another through the state, so they are one module, sorted by subject: jobs/ has jobs and the
 * lines in which they wait, queues/ quota and bookings, nodes/ room and victims, fleet/ pools, and spending/
 * use, prices and budgets. */
#pragma once

#include "model/core/excerpt.h"
#include "model/core/prefetch.h"
#include "model/core/spending/spending.h"
#include "model/core/state.h"

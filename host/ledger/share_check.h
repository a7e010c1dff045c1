/* Whether the shares that queues and cohorts have of flavors are sound. */
#pragma once

#include "model/query/query.h"

/* Both tables hold specs by name, and have no cycle. */
int shares_check(GHashTable *cohorts, GHashTable *queues, berth_arena *arena, berth_error *err);

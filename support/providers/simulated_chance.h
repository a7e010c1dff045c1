/* What a simulation leaves to chance. Each draw follows from its arguments alone, so two configurations that are
 * compared meet the same sell-outs, however often they ask. */
#pragma once

#include <berth/messages.h>

bool chance_is_sold_out(int64_t seed, const berth_simulated_pool *pool, berth_time now);
/* How long the pool's machine of that number runs before it is interrupted, or BERTH_NEVER. */
berth_time chance_lifetime(int64_t seed, const berth_simulated_pool *pool, uint32_t number);

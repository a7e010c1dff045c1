/* Draws sell-outs by the hour, and interruptions from an exponential distribution. */
#include "support/providers/simulated_chance.h"

#include <glib.h>
#include <math.h>

enum { HOUR = 3600 * 1000 };

typedef enum { SELL_OUT, INTERRUPTION } matter;

static double draw(int64_t seed, const berth_simulated_pool *pool, matter about, uint32_t number) {
    const guint32 key[] = {(guint32)seed, g_str_hash(pool->name), about, number};
    g_autoptr(GRand) dice = g_rand_new_with_seed_array(key, G_N_ELEMENTS(key));
    return g_rand_double(dice);
}

bool chance_is_sold_out(int64_t seed, const berth_simulated_pool *pool, berth_time now) {
    for (uint32_t i = 0; i < pool->sold_out.count; i++)
        if (pool->sold_out.items[i]->start <= now && now < pool->sold_out.items[i]->end) return true;
    return draw(seed, pool, SELL_OUT, (uint32_t)(now / HOUR)) < pool->sell_out_chance;
}

berth_time chance_lifetime(int64_t seed, const berth_simulated_pool *pool, uint32_t number) {
    if (pool->interruption_rate <= 0) return BERTH_NEVER;
    double span = -log1p(-draw(seed, pool, INTERRUPTION, number)) / pool->interruption_rate * HOUR;
    return span < (double)BERTH_NEVER ? (berth_time)span : BERTH_NEVER;
}

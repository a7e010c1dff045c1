/* Reads the machine's clocks, and keeps a steady one by them. */
#include "base/clock.h"

#include <glib.h>
#include <time.h>

berth_time clock_wall(void) { return g_get_real_time() / 1000; }

berth_time clock_uptime(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (berth_time)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

berth_time clock_step(steady_clock *self, berth_time wall, berth_time uptime) {
    const berth_time expected = self->now + uptime - self->seen_at;
    /* Halves of whole readings, so that frequent ones lose nothing to rounding. */
    const berth_time slowly = self->now + uptime / 2 - self->seen_at / 2;
    *self = (steady_clock){ABS(wall - expected) > CLOCK_TOLERANCE_MS ? expected : MAX(wall, slowly), uptime};
    return self->now;
}

/* The time of day, without its jumps. */
#pragma once

#include <berth/values.h>

/* The wall clock is followed while it is within this of where it should be. */
enum { CLOCK_TOLERANCE_MS = 60000 };

/* Goes at the pace of a clock that is never set. Small corrections are followed: forwards at once, and backwards by
 * going at half speed, so that it never turns back. */
typedef struct {
    berth_time now, seen_at; /* the last reading, and clock_uptime then */
} steady_clock;

berth_time clock_wall(void);
/* Since the machine was booted, sleep included. */
berth_time clock_uptime(void);

static inline steady_clock clock_at(berth_time now) { return (steady_clock){now, clock_uptime()}; }
berth_time clock_step(steady_clock *self, berth_time wall, berth_time uptime);
static inline berth_time clock_read(steady_clock *self) { return clock_step(self, clock_wall(), clock_uptime()); }

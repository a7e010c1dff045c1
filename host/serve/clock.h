/* The ledger's time: the wall clock, unless that has been set back behind the latest event. Time then goes on from that
 * event at half speed, so that timers still fire and the wall clock catches up. */
#pragma once

#include "berth/values.h"

typedef struct {
    berth_time latest, seen_at; /* the time of the latest event, and when, by the steady clock, it became that */
    bool behind;                /* the wall clock has been reported as behind */
} host_clock;

static inline berth_time host_clock_read(host_clock *self, berth_time latest, berth_time wall, berth_time steady) {
    if (latest != self->latest) *self = (host_clock){latest, steady, self->behind};
    return wall >= latest ? wall : latest + (steady - self->seen_at) / 2;
}

/* What a reservation is good for, and when that changes. No I/O and no clock. */
#pragma once

#include <berth/provider.h>

typedef struct {
    berth_time drain;   /* before a block's machines are taken away */
    berth_time warning; /* before the drain */
    bool ignored;       /* there is no drain, and jobs run until their machines die */
} leads;

/* A provider's answer as a view, with its text in the arena. `last` is the phase so far. */
berth_block window_of(const berth_provided_reservation *answer, berth_block_phase last, const leads *ahead,
                      berth_arena *arena);
/* The phase that the clock has brought the view to. The clock never opens a block: only its provider's word does. */
berth_block_phase window_phase(const berth_block *view, const leads *ahead, berth_time now);
/* The first time after `now` at which that may change, or BERTH_NEVER. */
berth_time window_next_change(const berth_block *view, const leads *ahead, berth_time now);
/* The first time after `asked` at which a fresh answer matters, or BERTH_NEVER. */
berth_time window_next_question(const berth_block *view, const leads *ahead, berth_time asked);

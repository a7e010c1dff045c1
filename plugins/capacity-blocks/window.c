/* A block's phases. A view holds all that its later phases follow from, so one from the journal serves as well as one
 * from its provider. */
#include "window.h"

#include <glib.h>

enum { LEAST_NOTICE = 250, MOST_NOTICE = 5000, NOTICES_PER_WARNING = 4 };

static bool has_opened(berth_block_phase phase) {
    return phase != BERTH_BLOCK_PHASE_UNUSABLE && phase != BERTH_BLOCK_PHASE_UPCOMING;
}

/* A block can be active before it can be launched into. If it gets that way later, its machines still run, so its jobs
 * are left alone. */
static berth_block_phase phase_by_state(const berth_provided_reservation *answer, berth_block_phase last) {
    const bool is_early = answer->phase == BERTH_BLOCK_PHASE_OPEN && answer->unlaunchable && !has_opened(last);
    return is_early ? BERTH_BLOCK_PHASE_UPCOMING : answer->phase;
}

static const char *keep(berth_arena *arena, const char *text) { return text ? berth_format(arena, "%s", text) : NULL; }

berth_block window_of(const berth_provided_reservation *answer, berth_block_phase last, const leads *ahead,
                      berth_arena *arena) {
    berth_time lead = berth_add(answer->termination_lead, ahead->drain);
    return (berth_block){.phase = phase_by_state(answer, last),
                         .state = keep(arena, answer->state),
                         .size = MAX(0, answer->size),
                         .instance_type = keep(arena, answer->type),
                         .zone = keep(arena, answer->zone),
                         .start = MAX(0, answer->start),
                         .end = MAX(0, answer->end),
                         .drain = answer->end > 0 && !ahead->ignored ? MAX(0, answer->end - lead) : BERTH_NEVER};
}

static berth_time warning_time(const berth_block *view, const leads *ahead) {
    return view->drain == BERTH_NEVER ? BERTH_NEVER : view->drain - ahead->warning;
}

berth_block_phase window_phase(const berth_block *view, const leads *ahead, berth_time now) {
    if (!has_opened(view->phase)) return now < view->drain ? view->phase : BERTH_BLOCK_PHASE_UNUSABLE;
    if (view->end && now >= view->end) return BERTH_BLOCK_PHASE_UNUSABLE;
    if (now >= view->drain) return BERTH_BLOCK_PHASE_DRAINING;
    return now >= warning_time(view, ahead) ? BERTH_BLOCK_PHASE_CLOSING : BERTH_BLOCK_PHASE_OPEN;
}

static berth_time if_after(berth_time time, berth_time past) { return time > past ? time : BERTH_NEVER; }

berth_time window_next_change(const berth_block *view, const leads *ahead, berth_time now) {
    if (view->phase == BERTH_BLOCK_PHASE_UNUSABLE) return BERTH_NEVER;
    return MIN(if_after(warning_time(view, ahead), now), MIN(if_after(view->drain, now), if_after(view->end, now)));
}

/* A block that is late is asked about at doubling intervals. An extension is looked for shortly before the warning and
 * the drain, not at them, so that neither waits for the answer. */
berth_time window_next_question(const berth_block *view, const leads *ahead, berth_time asked) {
    if (view->phase == BERTH_BLOCK_PHASE_UPCOMING)
        return view->start > asked ? view->start : berth_add(asked, MAX(LEAST_NOTICE, asked - view->start));
    if (view->phase == BERTH_BLOCK_PHASE_UNUSABLE || view->drain == BERTH_NEVER) return BERTH_NEVER;
    berth_time notice = CLAMP(ahead->warning / NOTICES_PER_WARNING, LEAST_NOTICE, MOST_NOTICE);
    return MIN(if_after(berth_add(warning_time(view, ahead), -notice), asked), if_after(view->drain - notice, asked));
}

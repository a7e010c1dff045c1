/* Progress goes out as whole lines, which suit a log as well as a terminal. */
#include "cli/common/progress.h"
#include "base/terminal.h"

#include <inttypes.h>

enum { FIRST_US = 2 * G_USEC_PER_SEC, EVERY_US = 5 * G_USEC_PER_SEC };

static void on_event(void *context, const berth_state *state, berth_topic topic, const void *body) {
    progress *self = context;
    self->ended += topic == BERTH_EVENT_JOB_FINISHED;
    self->next.event(self->next.context, state, topic, body);
}

static void on_settled(void *context, berth_state *state, berth_time now) {
    progress *self = context;
    self->next.settled(self->next.context, state, now);
    if (g_get_monotonic_time() < self->due) return;
    self->due = g_get_monotonic_time() + EVERY_US;
    berth_arena *arena = berth_arena_new();
    terminal_say("%s: %s simulated, %" PRId64 " of %" PRId64 " jobs ended", self->label,
                 berth_duration_text(arena, (now - self->start) / 1000 * 1000), self->ended, self->jobs);
    berth_arena_free(arena);
}

static void on_ended(void *context, berth_state *state, berth_time now) {
    const progress *self = context;
    self->next.ended(self->next.context, state, now);
}

spectator progress_spectator(progress *self) {
    self->due = g_get_monotonic_time() + FIRST_US;
    return (spectator){.context = self, .event = on_event, .settled = on_settled, .ended = on_ended};
}

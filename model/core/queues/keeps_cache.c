/* What the bookings keep changes far less often than it is asked for, and reckoning it visits every job that they
 * await. So the last reckoning lasts until a booking, one of those jobs or the configuration changes. */
#include "model/core/state.h"

struct keeps_cache {
    berth_arena *arena;
    int64_t seq; /* at which it was last handed out */
    keeps kept;
};

static void cache_free(keeps_cache *self) {
    berth_arena_free(self->arena);
    g_free(self);
}

void keeps_caches_free(berth_state *state) {
    for (uint32_t i = 0; i < state->trees.count; i++) g_clear_pointer(&state->trees.items[i]->keeps, cache_free);
}

/* Whether the bookings are the state's own, and no trial change or other queue's use bears on what they keep. */
static bool is_lasting(const berth_state *state, const berth_bookings *ranked) {
    for (uint32_t i = 0; i < ranked->count; i++) {
        const berth_booked *each = &ranked->items[i];
        if (each->booking != berth_job_booking(each->job) || job_home(each->job)->tree->has_limits) return false;
    }
    for (guint i = 0; i < state->trial->len; i++) {
        const berth_job *job = g_array_index(state->trial, trial_step, i).job;
        if (job && job->removed && job_is_awaited(job)) return false;
    }
    return true;
}

static bool is_of(const keeps *kept, const berth_bookings *ranked) {
    for (uint32_t i = 0; kept->all.count == ranked->count && i < ranked->count; i++)
        if (kept->all.items[i]->booked->job != ranked->items[i].job) return false;
    return kept->all.count == ranked->count;
}

static int by_rank(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    const berth_booked *x = a, *y = b;
    return booking_is_ahead(y, x->job, 0, x->booking) ? 1 : -1;
}

static berth_bookings copy_of(const berth_bookings *bookings, berth_arena *arena) {
    berth_bookings copy = {0};
    for (uint32_t i = 0; i < bookings->count; i++) BERTH_PUSH(arena, copy, bookings->items[i]);
    return copy;
}

/* One that has been handed out stays until the next event. */
keeps keeps_of(const berth_bookings *bookings, berth_arena *arena) {
    if (!bookings->count) return (keeps){0};
    const berth_state *state = bookings->items[0].job->state;
    berth_bookings ranked = copy_of(bookings, arena);
    g_qsort_with_data(ranked.items, (int)ranked.count, sizeof *ranked.items, by_rank, NULL);
    if (!is_lasting(state, &ranked)) return keeps_reckon(&ranked, arena);
    keeps_cache **self = &job_home(ranked.items[0].job)->tree->island->keeps;
    if (*self && (*self)->seq >= state->rebooked && is_of(&(*self)->kept, &ranked)) {
        (*self)->seq = state->seq;
        return (*self)->kept;
    }
    if (*self && (*self)->seq == state->seq) return keeps_reckon(&ranked, arena);
    if (!*self) *self = g_memdup2(&(keeps_cache){.arena = berth_arena_new()}, sizeof **self);
    berth_arena_clear((*self)->arena);
    ranked = copy_of(&ranked, (*self)->arena);
    (*self)->seq = state->seq;
    return (*self)->kept = keeps_reckon(&ranked, (*self)->arena);
}

/* Whether a waiting job could start, by trying it on every flavor. It knows nothing of lanes, parking or bounds, and
 * allows for no rival, since a quiet host has none. The jobs have one pod set and the queues one resource group. */
#include "tests/oracle/run.h"

static berth_assignment_list all_on(const berth_pod_set *pods, const char *flavor, berth_arena *arena) {
    berth_assignment_list pod_sets = {0};
    berth_assignment *given = BERTH_ADD(arena, pod_sets);
    given->count = pods->count;
    for (uint32_t i = 0; i < pods->requests.count; i++)
        BERTH_PUSH(arena, given->flavors, (berth_label){pods->requests.items[i].name, flavor});
    return pod_sets;
}

typedef struct {
    berth_job *job;
    berth_assignment_list pod_sets;
    berth_demand demand;
    berth_arena *arena;
} attempt;

static bool has_room(const attempt *tried) {
    berth_state *state = tried->job->state;
    const size_t mark = berth_trial_mark(state);
    const bool fits = berth_fits(job_home(tried->job), &tried->demand) &&
                      (!berth_needs_places(state, &tried->pod_sets) ||
                       berth_place_job(tried->job, &tried->pod_sets, NULL, tried->arena, &(berth_assignment_list){0}));
    berth_trial_undo(state, mark);
    return fits;
}

/* The rule that an admission delays no booking: the job must also fit beside what is kept for those that bind it.
 * A loan is bound only by those that are about to start. */
static bool would_delay_a_booking(const attempt *tried, berth_time now) {
    berth_state *state = tried->job->state;
    const berth_queue *queue = job_home(tried->job);
    passer who = {.job = tried->job, .end = job_end_from(tried->job, now)};
    who.level = berth_demand_level(queue, &tried->demand);
    const least_need need = need_of(tried->job);
    if (need_may_take_loan(&need) && tried->job == tried->job->twins->first &&
        job_home(tried->job)->spec->strategy != BERTH_STRATEGY_STRICT_FIFO)
        who = passer_on_loan(who, now);
    const berth_bookings all = berth_all_bookings(state, tried->arena);
    const berth_bookings rivals = bookings_rivalling(&all, queue, tried->arena);
    const keeps kept = keeps_of(&rivals, tried->arena);
    const size_t mark = berth_trial_mark(state);
    keeps_take(&kept, &who);
    const bool delays = !has_room(tried);
    berth_trial_undo(state, mark);
    return delays;
}

void starts_check(run *self, berth_job *job) {
    const ledger *books = self->host->ledger;
    const berth_flavor_quota_list *flavors = &job_home(job)->spec->groups.items[0]->flavors;
    const berth_pod_set *pods = berth_job_wants(job)->pod_sets.items[0];
    const size_t mark = berth_trial_mark(books->state);
    berth_trial_remove(job);
    self->tally.turns++;
    for (uint32_t i = 0; i < flavors->count; i++) {
        const char *flavor = flavors->items[i]->flavor;
        attempt tried = {job, all_on(pods, flavor, books->scratch), .arena = books->scratch};
        berth_error err;
        if (!berth_flavor_suits(job, berth_find_flavor(books->state, flavor), pods, NULL)) continue;
        if (berth_job_demand(job, &tried.pod_sets, books->scratch, &tried.demand, &err)) fail(self, "%s", err.message);
        if (!has_room(&tried)) continue;
        if (!would_delay_a_booking(&tried, books->now)) {
            outlook at = outlook_new(books->state, books->now, books->scratch);
            fail(self, "%sjob %" PRId64 " could start on %s, but waits: %s",
                 berth_job_booking(job) ? "the booked " : "", job->id, flavor, view_reason(&at, job));
        }
        self->tally.held_back++;
    }
    berth_trial_undo(books->state, mark);
}

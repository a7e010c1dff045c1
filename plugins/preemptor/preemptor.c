/* Answers who must go for a job to fit. Every question starts from the same state, and nothing is kept between
 * messages. The plugin's data is an arena for one search, so that a large batch needs no more memory than that. */
#include "search.h"

#include <berth/plugin.h>
#include <inttypes.h>

static void run(search *s) {
    if (s->pod_sets.count)
        search_on_nodes(s);
    else if (s->leaving.any_claimed && search_fits(s, true))
        return;
    else if (berth_state_policy(s->state)->order == BERTH_ORDER_FAIR_SHARING)
        search_by_share(s);
    else
        search_by_priority(s);
}

static void report(const search *s, berth_arena *arena, berth_finding *finding) {
    for (uint32_t i = 0; i < s->victims.count; i++)
        *BERTH_ADD(arena, finding->victims) =
            (berth_victim){.job = berth_job_number(s->victims.items[i].job), .reason = s->victims.items[i].reason};
    for (uint32_t i = 0; i < s->placed.count; i++) {
        const berth_assignment *placed = s->placed.items[i];
        berth_assignment *copy = BERTH_ADD(arena, finding->pod_sets);
        *copy = (berth_assignment){.count = placed->count, .flavors = placed->flavors};
        for (uint32_t k = 0; k < placed->places.count; k++) {
            const berth_integers *devices = &placed->places.items[k]->devices;
            berth_place *place = BERTH_ADD(arena, copy->places);
            place->node = placed->places.items[k]->node;
            for (uint32_t d = 0; d < devices->count; d++) BERTH_PUSH(arena, place->devices, devices->items[d]);
        }
    }
}

static int answer(berth_plugin *self, const berth_search *question, berth_time now, const berth_departures *leaving,
                  berth_finding *finding, berth_error *err) {
    search s = {.state = berth_replica(self),
                .arena = berth_data(self),
                .now = now,
                .leaving = *leaving,
                .pod_sets = question->pod_sets};
    berth_arena_clear(s.arena);
    berth_job *job = berth_find_job(s.state, question->job);
    s.job = job;
    s.queue = s.job ? berth_job_queue(s.job) : NULL;
    if (!s.queue) return berth_fail(err, "a search names job %" PRId64 ", which is in no queue", question->job);
    if (berth_demand_read(s.state, &question->need, s.arena, &s.need, err) ||
        berth_demand_read(s.state, &question->contested, s.arena, &s.contested, err))
        return -1;

    size_t mark = berth_trial_mark(s.state);
    berth_trial_remove(job); /* its own claim is room for it */
    s.level = berth_demand_level(s.queue, &s.need);
    if (s.pod_sets.count) berth_trial_keep_nodes(job, s.level, now, s.arena);
    run(&s);
    berth_trial_undo(s.state, mark);
    report(&s, berth_scratch(self), finding);
    return 0;
}

static int on_search(berth_plugin *self, const berth_round_search *batch, berth_error *err) {
    berth_arena *scratch = berth_scratch(self);
    if (berth_trial_resume(berth_replica(self), batch->progress, scratch, err)) return -1;
    berth_departures leaving = berth_trial_remove_claimed(berth_replica(self), &batch->searches, scratch);
    berth_round_victims victims = {.stamp = batch->stamp};
    for (uint32_t i = 0; i < batch->searches.count; i++)
        if (answer(self, batch->searches.items[i], batch->stamp->now, &leaving, BERTH_ADD(scratch, victims.findings),
                   err))
            return -1;
    return berth_publish(self, BERTH_ROUND_VICTIMS, &victims, err);
}

static int start(berth_plugin *self, berth_error *err) {
    (void)err;
    berth_set_data(self, berth_arena_new());
    return 0;
}

static void stop(berth_plugin *self) { berth_arena_free(berth_data(self)); }

BERTH_PLUGIN(.name = "preemptor", .provides = BERTH_PROVIDES_PREEMPTION, .kind = BERTH_PLUGIN_KIND_DECIDES,
             .start = start, .stop = stop, .handlers = BERTH_HANDLERS(BERTH_ON(round_search, on_search)));

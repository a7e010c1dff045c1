/* Stands in for preemptor: evicts jobs of the waiting job's own queue, the lowest priority first, until there is room.
 * Keeps nothing between rounds, so it can be replaced between any two. */
#include <berth/plugin.h>
#include <berth/victims.h>

/* The policy. It finds no victims if evicting all that may go would not help. */
static int find_victims(berth_plugin *self, const berth_search *search, berth_finding *found, berth_error *err) {
    berth_state *state = berth_replica(self);
    berth_arena *arena = berth_scratch(self);
    const berth_job *waiting = berth_find_job(state, search->job);
    const berth_queue *queue = berth_job_queue(waiting);
    berth_demand need = {0};
    berth_victim_list victims = {0};
    if (berth_demand_read(state, &search->need, arena, &need, err)) return -1;
    for (berth_job *job = NULL; !found->victims.count && (job = berth_next_victim(waiting, queue, &need, true, job));) {
        berth_trial_remove(job);
        *BERTH_ADD(arena, victims) = (berth_victim){.job = berth_job_number(job), .reason = "InClusterQueue"};
        if (berth_fits(queue, &need) && berth_place_job(waiting, &search->pod_sets, NULL, arena, &found->pod_sets))
            found->victims = victims;
    }
    return 0;
}

static int on_search(berth_plugin *self, const berth_round_search *question, berth_error *err) {
    berth_state *state = berth_replica(self);
    berth_round_victims answer = {.stamp = question->stamp};
    if (berth_trial_resume(state, question->progress, berth_scratch(self), err)) return -1;
    for (uint32_t i = 0; i < question->searches.count; i++) {
        const size_t mark = berth_trial_mark(state);
        if (find_victims(self, question->searches.items[i], BERTH_ADD(berth_scratch(self), answer.findings), err))
            return -1;
        berth_trial_undo(state, mark);
    }
    return berth_publish(self, BERTH_ROUND_VICTIMS, &answer, err);
}

BERTH_PLUGIN(.name = "@NAME@", .handlers = BERTH_HANDLERS(BERTH_ON(round_search, on_search)));

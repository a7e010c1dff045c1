/* Measures the prepaid hours that are idle while work that fits waits, or runs on machines that are paid by the hour.
 * Those jobs are packed into the blocks on trial, oldest first, and the parts of nodes that they take are counted. */
#include "simulator/report/tally.h"

/* Time alone changes what fits, as a block's end comes nearer. */
enum { LONGEST_LOOK_MS = 60 * 1000 };

/* As in the bills, a pod takes the largest fraction that it uses of any of its node's resources. */
static double nodes_taken(const berth_job *job, const berth_assignment_list *placed) {
    double sum = 0;
    for (uint32_t i = 0; i < placed->count; i++) {
        const berth_amounts *requests = &berth_job_wants(job)->pod_sets.items[i]->requests;
        for (uint32_t k = 0; k < placed->items[i]->places.count; k++) {
            const berth_node *node = berth_find_node(job->state, placed->items[i]->places.items[k]->node);
            double largest = 0;
            for (uint32_t r = 0; node && node->block && r < requests->count; r++) {
                const berth_amount *has = berth_amount_of(&node->spec->capacity, requests->items[r].name);
                if (has && *has) largest = MAX(largest, (double)requests->items[r].value / (double)*has);
            }
            sum += largest;
        }
    }
    return sum;
}

static bool has_work_to_lose(const berth_job *job) {
    return job_holds_quota(job) && job->started && !berth_job_wants(job)->checkpoints;
}

/* A job that waits for a block's machine to boot has its room already, and leaves it idle. */
static double room_for(berth_job *job, berth_arena *arena) {
    berth_assignment_list placed = {0};
    if (line_has(job) || job_is_on_bought_machines(job)) {
        if (!block_trial_take(job, 0, arena, &placed)) return 0;
    } else if (job->status == BERTH_JOB_STATE_PROVISIONING) {
        placed = berth_job_assignments(job, arena);
    }
    return nodes_taken(job, &placed);
}

static missed_room look(tally *self, berth_state *state, berth_time now) {
    missed_room found = {0};
    if (!any_block_takes_jobs(state)) return found;
    berth_arena_clear(self->scratch);
    state_foresee(state, now, false);
    berth_jobs rest = {0};
    for (berth_job *job = state->oldest; job; job = job->newer) {
        if (has_work_to_lose(job))
            BERTH_PUSH(self->scratch, rest, job);
        else if (!job_has_ended(job))
            found.movable += room_for(job, self->scratch);
    }
    found.all = found.movable;
    for (uint32_t i = 0; i < rest.count; i++) found.all += room_for(rest.items[i], self->scratch);
    berth_trial_undo(state, 0);
    return found;
}

void missed_count(tally *self, berth_state *state, berth_time now) {
    if (!self->has_changed && now - self->missed_since < LONGEST_LOOK_MS) return;
    const double hours = in_hours((double)(now - self->missed_since));
    self->missed_hours.all += hours * self->missed.all;
    self->missed_hours.movable += hours * self->missed.movable;
    self->missed = look(self, state, now);
    self->missed_since = now;
    self->has_changed = false;
}

/* Changes that are made to see what would happen, with a log for taking them back. */
#include "model/state.h"

#include <inttypes.h>

size_t berth_trial_mark(const berth_state *state) { return state->trial->len; }

static void flip(berth_job *job) {
    job->removed = !job->removed;
    quota_charge_all(job->queue, &job->grant->charges, job->removed ? -1 : 1);
}

void berth_trial_undo(berth_state *state, size_t mark) {
    if (mark >= state->trial->len) return;
    for (size_t i = state->trial->len; i-- > mark;) {
        const trial_step *step = &g_array_index(state->trial, trial_step, i);
        step->job ? flip(step->job) : quota_charge(step->queue, step->portion.slot, -step->portion.amount);
    }
    g_array_set_size(state->trial, (guint)mark);
}

static void charge(berth_queue *queue, const berth_demand *demand, int sign) {
    for (uint32_t i = 0; i < demand->count; i++) {
        berth_slot slot = demand->items[i].slot;
        /* Logs what usage really moved by, so that undoing is exact even if the sum stopped at its limit. */
        berth_amount before = queue->cells[slot].usage;
        quota_charge(queue, slot, MAX(-before, sign * demand->items[i].amount));
        trial_step step = {NULL, queue, {slot, queue->cells[slot].usage - before}};
        g_array_append_val(queue->state->trial, step);
    }
}

void berth_trial_hold(berth_queue *queue, const berth_demand *demand) { charge(queue, demand, 1); }

void berth_trial_release(berth_queue *queue, const berth_demand *demand) { charge(queue, demand, -1); }

static void set_removed(berth_job *job, bool removed) {
    if (!job_holds_quota(job) || job->removed == removed) return;
    trial_step step = {.job = job};
    flip(job);
    g_array_append_val(job->state->trial, step);
}

void berth_trial_remove(berth_job *job) { set_removed(job, true); }

void berth_trial_restore(berth_job *job) { set_removed(job, false); }

bool berth_trial_is_removed(const berth_job *job) { return job->removed; }

int berth_trial_resume(berth_state *state, const berth_progress *progress, berth_arena *arena, berth_error *err) {
    for (uint32_t i = 0; progress && i < progress->holds.count; i++) {
        const berth_hold *hold = progress->holds.items[i];
        berth_queue *queue = berth_find_queue(state, hold->queue);
        berth_demand demand;
        if (!queue) return berth_fail(err, "a hold names queue \"%s\", which does not exist", hold->queue);
        if (berth_demand_read(state, &hold->charges, arena, &demand, err)) return -1;
        berth_trial_hold(queue, &demand);
    }
    for (uint32_t i = 0; progress && i < progress->doomed.count; i++) {
        berth_job *job = berth_find_job(state, progress->doomed.items[i]);
        if (!job) return berth_fail(err, "the doomed job %" PRId64 " does not exist", progress->doomed.items[i]);
        berth_trial_remove(job);
    }
    return 0;
}

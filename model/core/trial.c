/* Changes that are made to see what would happen, with a log for taking them back. */
#include "model/core/state.h"

#include <inttypes.h>

size_t berth_trial_mark(const berth_state *state) { return state->trial->len; }

static void flip(berth_job *job) {
    job->removed = !job->removed;
    grant_shift(job_charge(job), job->removed ? -1 : 1);
    overlaps_flip(job);
}

void berth_trial_undo(berth_state *state, size_t mark) {
    if (mark >= state->trial->len) return;
    for (size_t i = state->trial->len; i-- > mark;) {
        const trial_step *step = &g_array_index(state->trial, trial_step, i);
        if (step->job)
            flip(step->job);
        else if (step->queue)
            quota_charge(step->queue, step->portion.slot, -step->portion.amount);
        else
            spot_charge(&step->taken, -1);
    }
    g_array_set_size(state->trial, (guint)mark);
}

static void charge(berth_queue *queue, const berth_demand *demand, int sign) {
    for (uint32_t i = 0; i < demand->count; i++) {
        berth_slot slot = demand->items[i].slot;
        /* Logs what usage really moved by, so that undoing is exact even if the sum stopped at its limit. */
        berth_amount before = queue->cells[slot].usage;
        quota_charge(queue, slot, MAX(-before, sign * demand->items[i].amount));
        trial_step step = {.queue = queue, .portion = {slot, queue->cells[slot].usage - before}};
        g_array_append_val(queue->state->trial, step);
    }
}

void trial_spot(const spot *where, int sign) {
    trial_step step = {.taken = *where};
    step.taken.amount *= sign;
    spot_charge(&step.taken, 1);
    g_array_append_val(where->node->state->trial, step);
}

void berth_trial_hold(berth_queue *queue, const berth_demand *demand) { charge(queue, demand, 1); }

void berth_trial_release(berth_queue *queue, const berth_demand *demand) { charge(queue, demand, -1); }

static void set_removed(berth_job *job, bool removed) {
    if (!job_charge(job) || job->removed == removed) return;
    trial_step step = {.job = job};
    flip(job);
    g_array_append_val(job->state->trial, step);
}

void berth_trial_remove(berth_job *job) { set_removed(job, true); }

void berth_trial_restore(berth_job *job) { set_removed(job, false); }

bool berth_trial_is_removed(const berth_job *job) { return job->removed; }

static berth_job *named_job(const berth_state *state, berth_job_id id, berth_error *err) {
    berth_job *job = berth_find_job(state, id);
    if (!job) berth_fail(err, "the round's progress names job %" PRId64 ", which does not exist", id);
    return job;
}

static int remove_all(const berth_state *state, const berth_integers *ids, berth_error *err) {
    for (uint32_t i = 0; i < ids->count; i++) {
        berth_job *job = named_job(state, ids->items[i], err);
        if (!job) return -1;
        berth_trial_remove(job);
    }
    return 0;
}

int berth_trial_resume(berth_state *state, const berth_progress *progress, berth_arena *arena, berth_error *err) {
    for (uint32_t i = 0; progress && i < progress->holds.count; i++) {
        const berth_hold *hold = progress->holds.items[i];
        berth_queue *queue = berth_find_queue(state, hold->queue);
        berth_demand demand;
        if (!queue) return berth_fail(err, "a hold names queue \"%s\", which does not exist", hold->queue);
        if (berth_demand_read(state, &hold->charges, arena, &demand, err)) return -1;
        berth_trial_hold(queue, &demand);
    }
    for (uint32_t i = 0; progress && i < progress->occupied.count; i++) {
        const berth_admission *each = progress->occupied.items[i];
        const berth_job *job = named_job(state, each->job, err);
        if (!job) return -1;
        berth_trial_shift(job, &each->pod_sets, 1, arena);
    }
    return progress && (remove_all(state, &progress->doomed, err) || remove_all(state, &progress->lifted, err)) ? -1
                                                                                                                : 0;
}

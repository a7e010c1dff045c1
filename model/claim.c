/* Room that is kept for a waiting job while its victims stop. It is charged like an admission, so every plugin and
 * the ledger respect it without knowing of it. */
#include "model/arena.h"
#include "model/state.h"

void claim_free(claim *self) {
    if (!self) return;
    grant_free(self->grant);
    berth_arena_free(self->arena);
}

void claim_drop(berth_job *job) {
    if (!job->claim) return;
    line_leave(job);
    claim *self = g_steal_pointer(&job->claim);
    grant_shift(self->grant, -1);
    jobs_remove(&job->state->claimants, job);
    line_wake(self->grant->charged);
    if (self->grant->place_count) line_touch_nodes(job->state, true);
    claim_free(self);
    line_join(job);
}

void claim_make(berth_job *job, const berth_claim *terms) {
    claim_drop(job);
    line_leave(job);
    berth_arena *arena = arena_new_small();
    claim *self = job->claim = berth_alloc(arena, sizeof *self);
    *self = (claim){arena, codec_copy(arena, &codec_claim, terms),
                    grant_new(job, job_home(job)->spec->name, &terms->pod_sets)};
    self->grant->charged = job_home(job);
    quota_charge_all(self->grant->charged, &self->grant->charges, 1);
    grant_settle(job);
    jobs_push(&job->state->claimants, job);
    line_join(job);
}

void claims_drop_strays(berth_state *state) {
    for (uint32_t i = state->claimants.count; i-- > 0;) {
        berth_job *job = state->claimants.items[i];
        if (job->claim->grant->charged != job_home(job)) claim_drop(job);
    }
}

const berth_claim *berth_job_claim(const berth_job *job) { return job->claim ? job->claim->terms : NULL; }

bool any_is_stopping(const berth_state *state, const berth_integers *ids) {
    for (uint32_t i = 0; i < ids->count; i++) {
        const berth_job *job = berth_find_job(state, ids->items[i]);
        if (job && job->status == BERTH_JOB_STATE_STOPPING) return true;
    }
    return false;
}

bool berth_job_awaits_victims(const berth_job *job) {
    return job->claim && any_is_stopping(job->state, &job->claim->terms->victims);
}

bool berth_job_awaits_others(const berth_job *job) {
    const berth_jobs *claimants = &job->state->claimants;
    for (uint32_t i = 0; job->claim && i < claimants->count; i++) {
        const grant *own = job->claim->grant, *other = claimants->items[i]->claim->grant;
        bool related = own->charged->tree == other->charged->tree || (own->place_count && other->place_count);
        if (other != own && related && berth_job_awaits_victims(claimants->items[i])) return true;
    }
    return false;
}

bool berth_job_is_claimed(const berth_job *job) {
    const berth_jobs *claimants = &job->state->claimants;
    for (uint32_t i = 0; job->status == BERTH_JOB_STATE_STOPPING && i < claimants->count; i++) {
        const berth_integers *victims = &claimants->items[i]->claim->terms->victims;
        for (uint32_t k = 0; k < victims->count; k++)
            if (victims->items[k] == job->id) return true;
    }
    return false;
}

void claims_lift(const berth_state *state) {
    for (uint32_t i = 0; i < state->claimants.count; i++) berth_trial_remove(state->claimants.items[i]);
}

/* Room that is kept for a waiting job while its victims stop. It is charged like an admission, so every plugin and
 * the ledger respect it without knowing of it. */
#include "base/arena.h"
#include "base/multimap.h"
#include "model/core/state.h"

static void count_stopping(berth_job *job, int change) {
    claim *self = job->claim;
    job->state->unmet_claims += (self->stopping + change > 0) - (self->stopping > 0);
    self->stopping += change;
}

static void index_victims(berth_job *job, bool add) {
    const berth_integers *victims = &job->claim->terms->victims;
    for (uint32_t i = 0; i < victims->count; i++) {
        multimap_set(job->state->claimed, GSIZE_TO_POINTER(victims->items[i]), job, add);
        const berth_job *victim = berth_find_job(job->state, victims->items[i]);
        if (add && victim && victim->status == BERTH_JOB_STATE_STOPPING) count_stopping(job, 1);
    }
}

static GSList *claimants_of(const berth_job *victim) {
    return multimap_get(victim->state->claimed, GSIZE_TO_POINTER(victim->id));
}

/* Putting a claimant back as it was brings its lane up to date. */
void claims_note_stop(const berth_job *victim, int change) {
    for (const GSList *each = claimants_of(victim); each; each = each->next) {
        berth_job *job = each->data;
        count_stopping(job, change);
        if (job->twins) line_park(job->twins, job->twins->parked, job->twins->cause);
    }
}

void claim_free(berth_job *job) {
    if (!job->claim) return;
    index_victims(job, false);
    count_stopping(job, (int)-job->claim->stopping);
    grant_free(job->claim->grant);
    berth_arena_free(job->claim->overlaps_arena);
    berth_arena_free(job->claim->arena);
    job->claim = NULL;
}

void claim_drop(berth_job *job) {
    if (!job->claim) return;
    line_leave(job);
    const grant *kept = job->claim->grant;
    overlaps_drop(job);
    grant_shift(kept, -1);
    bounds_count(job, -1);
    jobs_remove(&job->state->claimants, job);
    line_wake(kept->charged);
    if (kept->place_count) line_touch_nodes(job->state, true);
    const berth_integers named = job->claim->terms->victims;
    g_autofree int64_t *victims = g_memdup2(named.items, named.count * sizeof *victims);
    claim_free(job);
    overlaps_renew(job->state, &(berth_integers){victims, named.count, 0});
    line_join(job);
}

void claim_make(berth_job *job, const berth_claim *terms) {
    claim_drop(job);
    line_leave(job);
    berth_arena *arena = arena_new_small();
    claim *self = job->claim = berth_alloc(arena, sizeof *self);
    *self = (claim){.arena = arena,
                    .terms = codec_copy(arena, &codec_claim, terms),
                    .grant = grant_new(job, job_home(job)->spec->name, &terms->pod_sets)};
    self->grant->charged = job_home(job);
    quota_charge_all(self->grant->charged, &self->grant->charges, 1);
    self->grant->pins = job->shape->lane->spec->non_preemptible;
    pinned_shift(self->grant, 1);
    grant_settle(job);
    jobs_push(&job->state->claimants, job);
    bounds_count(job, 1);
    index_victims(job, true);
    overlaps_renew(job->state, &self->terms->victims);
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

bool berth_job_awaits_victims(const berth_job *job) { return job->claim && job->claim->stopping; }

/* The claims that are still unmet are mostly the latest. */
bool berth_job_awaits_others(const berth_job *job) {
    const berth_jobs *claimants = &job->state->claimants;
    for (uint32_t i = claimants->count; job->claim && job->state->unmet_claims && i-- > 0;) {
        const grant *own = job->claim->grant, *other = claimants->items[i]->claim->grant;
        bool related = own->charged->tree == other->charged->tree || (own->place_count && other->place_count);
        if (other != own && related && berth_job_awaits_victims(claimants->items[i])) return true;
    }
    return false;
}

bool berth_job_is_claimed(const berth_job *job) { return job->status == BERTH_JOB_STATE_STOPPING && claimants_of(job); }

void claims_lift(const berth_state *state) {
    for (uint32_t i = 0; i < state->claimants.count; i++) berth_trial_remove(state->claimants.items[i]);
}

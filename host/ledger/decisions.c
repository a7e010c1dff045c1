/* The ledger's own check of a round's decisions. It trusts nothing in them, and works out every charge itself. */
#include "host/ledger/budgets.h"
#include "host/ledger/rules.h"

#include <inttypes.h>

/* The job, if it is one that a round may decide about. */
static berth_job *waiting_job(const ledger *self, berth_job_id id, berth_error *err) {
    berth_job *job = ledger_job(self, id, err);
    if (!job || line_has(job)) return job;
    bool for_good = false;
    berth_fail(err, "%s",
               job->twins && job_is_barred(job) ? bounds_reason(job, &for_good, self->scratch)
                                                : "it is not in the line of an active queue");
    return NULL;
}

static void refuse(ledger *self, const char *what, berth_job_id id, const berth_error *cause, berth_strings *warnings) {
    berth_error ignored;
    BERTH_PUSH(self->scratch, *warnings,
               berth_format(self->scratch, "refused the %s job %" PRId64 ": %s", what, id, cause->message));
    if (waiting_job(self, id, &ignored))
        EMIT(self, job_deferred, .job = id, .turn = BERTH_TURN_PARK,
             .reason = berth_format(self->scratch, "the ledger refused a plugin's decision: %s", cause->message));
}

static int check_flavor(const berth_job *job, const berth_pod_set *pods, const berth_labels *flavors, uint32_t index,
                        berth_error *err) {
    const berth_queue *queue = job_home(job);
    const berth_label *choice = &flavors->items[index];
    int group = berth_queue_group(queue, choice->name);
    if (group < 0) return berth_fail(err, "its queue has no quota for %s", choice->name);
    for (uint32_t i = 0; i < index; i++) {
        if (g_str_equal(flavors->items[i].name, choice->name))
            return berth_fail(err, "%s is assigned twice", choice->name);
        if (berth_queue_group(queue, flavors->items[i].name) == group &&
            !g_str_equal(flavors->items[i].value, choice->value))
            return berth_fail(err, "%s and %s must share a flavor", flavors->items[i].name, choice->name);
    }
    const berth_flavor_quota_list *listed = &queue->spec->groups.items[group]->flavors;
    for (uint32_t i = 0; i < listed->count; i++) {
        if (!g_str_equal(listed->items[i]->flavor, choice->value)) continue;
        if (berth_flavor_suits(job, berth_find_flavor(job->state, choice->value), pods, err)) return 0;
        return berth_fail(err, "flavor \"%s\" does not suit it: %s", choice->value, err->message);
    }
    return berth_fail(err, "its queue does not list flavor \"%s\" for %s", choice->value, choice->name);
}

static int check_pod_set(const berth_job *job, const berth_pod_set *pods, const berth_assignment *given,
                         berth_error *err) {
    int64_t fewest = pods->min_count ? pods->min_count : pods->count;
    if (pods->fault) return berth_fail(err, "%s", pods->fault);
    if (given->usage.count) return berth_fail(err, "a plugin may not state what a job is charged");
    if (given->count != berth_live_count(pods) && (given->count < fewest || given->count > pods->count))
        return berth_fail(err, "pod set \"%s\" cannot start with %" PRId64 " pods", pods->name, given->count);
    for (uint32_t i = 0; i < given->flavors.count; i++)
        if (check_flavor(job, pods, &given->flavors, i, err)) return -1;
    for (uint32_t i = 0; given->count && i < pods->requests.count; i++)
        if (pods->requests.items[i].value && !berth_label_of(&given->flavors, pods->requests.items[i].name))
            return berth_fail(err, "its %s has no flavor", pods->requests.items[i].name);
    if (given->count && berth_queue_group(job_home(job), "pods") >= 0 && !berth_label_of(&given->flavors, "pods"))
        return berth_fail(err, "its pods are not counted against a flavor");
    return 0;
}

/* A round may count on the quota of the jobs that it evicts. The job is then admitted, but gated until they are gone,
 * so what really runs never exceeds the quota. */
static bool fits_after(const ledger *self, const berth_job *job, const berth_demand *demand, const berth_jobs *doomed,
                       berth_integers *after) {
    const berth_queue *queue = job_home(job);
    for (uint32_t i = 0; i < doomed->count; i++) {
        berth_job *victim = doomed->items[i];
        if (victim->queue->tree != queue->tree || victim->removed) continue;
        berth_trial_remove(victim);
        BERTH_PUSH(self->scratch, *after, victim->id);
    }
    return berth_fits(queue, demand);
}

static int check_assignments(const berth_job *job, const berth_assignment_list *pod_sets, berth_error *err) {
    const berth_queue *queue = job_home(job);
    const berth_pod_set_list *wanted = &berth_job_wants(job)->pod_sets;
    if (!berth_queue_accepts(queue, job)) return berth_fail(err, "its queue does not accept its namespace");
    if (pod_sets->count != wanted->count)
        return berth_fail(err, "%u of its %u pod sets are assigned", pod_sets->count, wanted->count);
    for (uint32_t i = 0; i < wanted->count; i++)
        if (check_pod_set(job, wanted->items[i], pod_sets->items[i], err)) return -1;
    return 0;
}

static int check_allowance(const ledger *self, const berth_job *job, const berth_demand *demand, berth_error *err) {
    const berth_portion *excess = pinned_excess(job, demand);
    return excess ? berth_fail(err, "it %s", pinned_text(job, *excess, self->scratch)) : 0;
}

/* Leaves trial changes. */
static int check_room(const ledger *self, berth_job *job, const berth_assignment_list *pod_sets,
                      const berth_jobs *doomed, berth_integers *after, berth_error *err) {
    berth_demand demand;
    berth_trial_remove(job); /* its own claim is room for it */
    if (berth_job_demand(job, pod_sets, self->scratch, &demand, err) || check_allowance(self, job, &demand, err) ||
        berth_trial_occupy(job, pod_sets, self->scratch, err))
        return -1;
    if (berth_fits(job_home(job), &demand) || fits_after(self, job, &demand, doomed, after)) return 0;
    return berth_fail(err, "it would exceed the quota of queue \"%s\"", job_home(job)->spec->name);
}

/* This and `evict` return 1 if the job cannot afford its places. */
static int admit(ledger *self, const berth_admission *admission, const berth_jobs *doomed, berth_error *err) {
    berth_job *job = waiting_job(self, admission->job, err);
    if (!job || check_assignments(job, &admission->pod_sets, err)) return -1;
    const berth_queue *queue = job_home(job);
    const least_need need = need_of(job);
    if (admission->loan && !need_may_take_loan(&need)) return berth_fail(err, "it may not run on loan");
    berth_integers after = {0};
    int failed = check_room(self, job, &admission->pod_sets, doomed, &after, err);
    berth_trial_undo(self->state, 0);
    if (failed) return -1;
    if (budgets_turn_away(self, job, &admission->pod_sets)) return 1;
    EMIT(self, job_admitted, .job = job->id, .attempt = job->attempts + 1, .queue = queue->spec->name,
         .pod_sets = admission->pod_sets, .after = after, .loan = admission->loan);
    ledger_warn_newcomer(self, job);
    return 0;
}

static void remove_stopping_from(const berth_node *node) {
    for (uint32_t i = 0; i < node->jobs.count; i++)
        if (node->jobs.items[i]->status == BERTH_JOB_STATE_STOPPING) berth_trial_remove(node->jobs.items[i]);
}

/* Takes the claims and the stopping jobs off the nodes of these places. */
static void clear_places(const berth_state *state, const berth_assignment_list *pod_sets) {
    g_autoptr(GHashTable) nodes = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < pod_sets->count; i++)
        for (uint32_t k = 0; k < pod_sets->items[i]->places.count; k++) {
            berth_node *node = berth_find_node(state, pod_sets->items[i]->places.items[k]->node);
            if (node && g_hash_table_add(nodes, node)) remove_stopping_from(node);
        }
    for (uint32_t i = 0; g_hash_table_size(nodes) && i < state->claimants.count; i++) {
        const grant *claimed = state->claimants.items[i]->claim->grant;
        for (uint32_t k = 0; k < claimed->place_count; k++)
            if (g_hash_table_contains(nodes, claimed->places[k].node)) berth_trial_remove(state->claimants.items[i]);
    }
}

/* With everything gone that is leaving, the job must fit its places. */
static int check_claim(const ledger *self, berth_job *job, const berth_eviction *eviction, berth_error *err) {
    if (check_assignments(job, &eviction->pod_sets, err)) return -1;
    clear_places(self->state, &eviction->pod_sets);
    for (uint32_t i = 0; i < eviction->victims.count; i++)
        berth_trial_remove(berth_find_job(self->state, eviction->victims.items[i]->job));
    int failed = berth_trial_occupy(job, &eviction->pod_sets, self->scratch, err);
    berth_trial_undo(self->state, 0);
    return failed;
}

/* A claim lets the jobs behind the preemptor have their turns. In a strict line they get none, so on a flavor that is
 * quota only nothing is kept, as in Kueue, until a victim has got back in first and has to be evicted for the same job
 * again, or unless a booking could take the room. */
static bool deserves_claim(const ledger *self, const berth_eviction *eviction) {
    const berth_queue *queue = job_home(berth_find_job(self->state, eviction->by));
    const berth_queues *neighbours = &queue->tree->leaves;
    bool at_risk = queue->spec->strategy != BERTH_STRATEGY_STRICT_FIFO;
    for (uint32_t i = 0; !at_risk && i < neighbours->count; i++) at_risk = neighbours->items[i]->booked.job;
    for (uint32_t i = 0; i < eviction->victims.count; i++) {
        const berth_job *victim = berth_find_job(self->state, eviction->victims.items[i]->job);
        at_risk |= victim->rare->evicted_by == eviction->by && victim->status != BERTH_JOB_STATE_STOPPING;
    }
    return eviction->pod_sets.count && (at_risk || berth_needs_places(self->state, &eviction->pod_sets));
}

static void make_claim(ledger *self, const berth_eviction *eviction) {
    berth_error err;
    berth_claim terms = {.pod_sets = eviction->pod_sets, .until = berth_add(self->now, self->settings->claim_timeout)};
    for (uint32_t i = 0; i < eviction->victims.count; i++)
        BERTH_PUSH(self->scratch, terms.victims, eviction->victims.items[i]->job);
    if (waiting_job(self, eviction->by, &err)) EMIT(self, job_claimed, .job = eviction->by, .claim = &terms);
}

static int evict(ledger *self, berth_eviction *eviction, berth_jobs *doomed, berth_eviction_list *claims,
                 berth_error *err) {
    berth_job *by = waiting_job(self, eviction->by, err);
    if (!by) return -1;
    for (uint32_t i = 0; i < eviction->victims.count; i++) {
        const berth_job *victim = ledger_job(self, eviction->victims.items[i]->job, err);
        if (!victim) return -1;
        if (victim->status != BERTH_JOB_STATE_STOPPING && !berth_may_evict(by, victim) && !loan_is_owed(victim, by))
            return berth_fail(err, "it may not evict %s", ledger_mention(self, victim));
    }
    if (eviction->pod_sets.count && budgets_of(job_home(by))) {
        if (check_assignments(by, &eviction->pod_sets, err)) return -1;
        if (budgets_turn_away(self, by, &eviction->pod_sets)) return 1;
    }
    if (deserves_claim(self, eviction)) {
        if (check_claim(self, by, eviction, err)) return -1;
        BERTH_PUSH(self->scratch, *claims, eviction);
    }
    for (uint32_t i = 0; i < eviction->victims.count; i++) {
        const berth_victim *named = eviction->victims.items[i];
        berth_job *victim = berth_find_job(self->state, named->job);
        ledger_evict(self, victim, named->reason, by,
                     berth_format(self->scratch, "evicted for %s of queue %s (%.64s)", ledger_mention(self, by),
                                  job_home(by)->spec->name, named->reason));
        BERTH_PUSH(self->scratch, *doomed, victim);
    }
    return 0;
}

/* Rounds stop when one makes no event, so a head whose turn came to the same as before must make none. */
static bool is_repeat(const berth_job *job, const berth_deferral *deferral) {
    const turn *last = job->turn;
    const berth_booking *booked = berth_job_booking(job);
    return last && last->turn == deferral->turn && deferral->turn != BERTH_TURN_PARK &&
           deferral->cause == job->twins->cause && (deferral->cause || !g_strcmp0(last->reason, deferral->reason)) &&
           (!deferral->booking || (codec_same(&codec_booking, deferral->booking, booked) && !job_home(job)->spoiled)) &&
           last->wake == deferral->wake && !last->bookmarks.count && !deferral->bookmarks.count &&
           (deferral->turn != BERTH_TURN_LEAD || job_home(job)->leader == job);
}

/* Deferrals can cause each other in a circle, which would fill the journal. Each new booking may give a job a turn. */
static bool goes_in_circles(ledger *self, const berth_job *job, berth_strings *warnings) {
    enum { MOST_DEFERRALS = 1000 };
    if (self->last_deferral != self->state->seq) g_hash_table_remove_all(self->deferrals);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(self->deferrals, job)) + 1;
    guint most = MOST_DEFERRALS + self->state->backfilling.count;
    g_hash_table_insert(self->deferrals, (void *)job, GUINT_TO_POINTER(count));
    if (count == most)
        BERTH_PUSH(self->scratch, *warnings,
                   berth_format(self->scratch, "%s has had %u turns in which nothing changed, and waits for a change",
                                ledger_mention(self, job), count));
    return count >= most;
}

static void defer(ledger *self, const berth_job *job, berth_deferral deferral, berth_strings *warnings) {
    if (goes_in_circles(self, job, warnings)) {
        bool is_strict = job_home(job)->spec->strategy == BERTH_STRATEGY_STRICT_FIFO;
        const berth_booking *kept = berth_job_booking(job);
        deferral.turn = is_strict ? BERTH_TURN_BLOCK : BERTH_TURN_PARK;
        deferral.cause = BERTH_CAUSE_OTHER;
        deferral.bookmarks = (berth_bookmark_list){0};
        deferral.booking = kept ? codec_copy(self->scratch, &codec_booking, kept) : NULL;
    }
    EMIT(self, job_deferred, .job = job->id, .turn = deferral.turn, .reason = deferral.reason,
         .bookmarks = deferral.bookmarks, .booking = deferral.booking, .wake = deferral.wake, .cause = deferral.cause);
    self->last_deferral = self->state->seq;
}

/* `cut` has the queues of the jobs that were left out. What the round says of their rivals rests on those. */
static bool is_cut(const berth_queues *cut, const berth_job *job) {
    for (uint32_t i = 0; job && job_home(job) && i < cut->count; i++)
        if (queues_compete(cut->items[i], job_home(job))) return true;
    return false;
}

static void cut_off(const ledger *self, berth_queues *cut, berth_job_id id) {
    const berth_job *job = berth_find_job(self->state, id);
    if (!is_cut(cut, job)) BERTH_PUSH(self->scratch, *cut, job_home(job));
}

static void defer_all(ledger *self, const berth_deferral_list *deferrals, const berth_queues *cut,
                      berth_strings *warnings) {
    berth_error ignored;
    for (uint32_t i = 0; i < deferrals->count; i++) {
        const berth_deferral *deferral = deferrals->items[i];
        const berth_job *job = waiting_job(self, deferral->job, &ignored);
        if (job && !is_cut(cut, job) && !is_repeat(job, deferral)) defer(self, job, *deferral, warnings);
    }
}

/* A round decides for each queue as if it were the only one under its cohorts' limits. Nobody is evicted on that. */
static bool may_be_barred(const ledger *self, const berth_round_decisions *decisions, uint32_t eviction) {
    const berth_job *by = berth_find_job(self->state, decisions->evictions.items[eviction]->by);
    if (!by || !line_has(by) || !job_home(by)->bounded) return false;
    for (uint32_t i = 0; i < decisions->admissions.count + eviction; i++) {
        const berth_job *other =
            berth_find_job(self->state, i < eviction ? decisions->evictions.items[i]->by
                                                     : decisions->admissions.items[i - eviction]->job);
        if (other && other != by && line_has(other) && bounds_are_shared(job_home(by), job_home(other))) return true;
    }
    return false;
}

static bool is_barred_by_now(const ledger *self, berth_job_id id) {
    const berth_job *job = berth_find_job(self->state, id);
    return job && job->twins && job_is_barred(job);
}

void ledger_decide(ledger *self, const berth_round_decisions *decisions, berth_strings *warnings) {
    berth_jobs doomed = {0};
    berth_eviction_list claims = {0};
    berth_error err;
    const int64_t began = self->state->seq;
    berth_queues cut = {0};
    for (uint32_t i = 0; i < decisions->evictions.count; i++) {
        const int outcome =
            may_be_barred(self, decisions, i) ? 1 : evict(self, decisions->evictions.items[i], &doomed, &claims, &err);
        if (outcome > 0) cut_off(self, &cut, decisions->evictions.items[i]->by);
        if (outcome < 0) refuse(self, "evictions for", decisions->evictions.items[i]->by, &err, warnings);
    }
    for (uint32_t i = 0; i < decisions->admissions.count; i++) {
        prefetch_ahead(self->state, &decisions->admissions, decisions->admissions.count, i, prefetch_admission);
        const int outcome = admit(self, decisions->admissions.items[i], &doomed, &err);
        const berth_job_id id = decisions->admissions.items[i]->job;
        if (outcome > 0 || (outcome && self->state->seq > began && is_barred_by_now(self, id))) cut_off(self, &cut, id);
        if (outcome < 0 && !is_cut(&cut, berth_find_job(self->state, id)))
            refuse(self, "admission of", id, &err, warnings);
    }
    /* A claim overlaps its victims, so it is charged only after the admissions have been checked. */
    for (uint32_t i = 0; i < claims.count; i++) make_claim(self, claims.items[i]);
    if (self->state->seq == began) cut.count = 0; /* since no other round would follow */
    defer_all(self, &decisions->deferrals, &cut, warnings);
}

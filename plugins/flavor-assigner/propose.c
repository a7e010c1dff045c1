/* Makes a head's proposal: the full size if that works, if need be with victims, and otherwise a smaller one. */
#include "inquiry.h"

#include <inttypes.h>
#include <string.h>

/* Fills the proposal if the job can take no part in the round. */
static bool is_refused(const inquiry *q, berth_proposal *proposal) {
    const berth_job_spec *spec = berth_job_wants(q->job);
    *proposal = (berth_proposal){.job = berth_job_number(q->job)};
    if (!berth_queue_accepts(q->queue, q->job)) {
        proposal->mode = BERTH_MODE_EXCLUDED;
        proposal->reason = berth_format(q->arena, "the namespace selector of queue %s does not accept namespace %s",
                                        q->config->name, spec->namespace_);
        return true;
    }
    if (berth_job_awaits_victims(q->job)) {
        const berth_integers *victims = &berth_job_claim(q->job)->victims;
        proposal->mode = BERTH_MODE_CLAIMED;
        proposal->reason = berth_format(
            q->arena, "waiting for job %" PRId64 "%s to stop; the room is claimed for it", victims->items[0],
            victims->count > 1 ? berth_format(q->arena, " and %u more", victims->count - 1) : "");
        return true;
    }
    for (uint32_t i = 0; i < spec->pod_sets.count; i++) {
        const berth_pod_set *pods = spec->pod_sets.items[i];
        if (!pods->fault) continue;
        proposal->mode = BERTH_MODE_INVALID;
        proposal->reason = berth_format(q->arena, "pod set %s: %s", pods->name, pods->fault);
        return true;
    }
    return false;
}

static berth_proposal try_size(inquiry *q, const int64_t *counts) {
    assignment result = assign(q, counts, false);
    berth_assignment_list *pod_sets = &result.proposal.pod_sets;
    bool on_nodes = berth_needs_places(q->state, pod_sets);
    if (on_nodes && result.proposal.mode == BERTH_MODE_FIT && !result.placed && !inquiry_places(q, pod_sets, pod_sets))
        result.proposal.mode = BERTH_MODE_PREEMPT;
    if (result.proposal.mode != BERTH_MODE_PREEMPT || inquiry_is_open(q)) return result.proposal;
    berth_demand need = {0};
    for (uint32_t i = 0; i < result.demand.count; i++) {
        berth_portion portion = result.demand.items[i];
        /* As in Kueue, the search leaves `pods` out, and only the visit checks it. */
        if (portion.amount && (on_nodes || strcmp(berth_slot_resource(q->state, portion.slot), "pods") != 0))
            BERTH_PUSH(q->arena, need, portion);
    }
    question asked = {
        .need = need, .contested = result.contested, .pod_sets = on_nodes ? *pod_sets : (berth_assignment_list){0}};
    berth_finding finding = inquiry_victims(q, &asked);
    result.proposal.victims = finding.victims;
    if (finding.victims.count && finding.pod_sets.count) *pod_sets = finding.pod_sets;
    return result.proposal;
}

static bool works(const berth_proposal *proposal) {
    return proposal->mode == BERTH_MODE_FIT || proposal->victims.count > 0;
}

/* How many pods the set can do without. */
static int64_t slack_of(const berth_pod_set *pods) {
    return pods->min_count && pods->min_count < pods->count ? pods->count - pods->min_count : 0;
}

static int64_t total_slack(const berth_pod_set_list *pod_sets) {
    int64_t total = 0;
    for (uint32_t i = 0; i < pod_sets->count; i++) total = berth_add(total, slack_of(pod_sets->items[i]));
    return total;
}

/* Replaces the proposal if a smaller size works. Whether one does is not monotonic, so the outcome depends on this
 * being Kueue's very bisection. */
static void shrink(inquiry *q, uint64_t steps, berth_proposal *proposal) {
    const berth_pod_set_list *pod_sets = &berth_job_wants(q->job)->pod_sets;
    int64_t *counts = berth_alloc(q->arena, pod_sets->count * sizeof *counts);
    for (uint64_t low = 0, high = steps + 1; low < high && !inquiry_is_open(q);) {
        uint64_t step = low + (high - low) / 2;
        for (uint32_t i = 0; i < pod_sets->count; i++) {
            const berth_pod_set *pods = pod_sets->items[i];
            int64_t dropped = (int64_t)((__int128)slack_of(pods) * step / steps);
            counts[i] = berth_live_count(pods) ? pods->count - dropped : 0;
        }
        berth_proposal smaller = try_size(q, counts);
        if (works(&smaller)) {
            *proposal = smaller;
            high = step;
        } else {
            low = step + 1;
        }
    }
}

static const char *explain(inquiry *q, const int64_t *counts, const berth_proposal *proposal, bool can_shrink) {
    const char *reason = assign(q, counts, true).proposal.reason;
    if (works(proposal)) return reason;
    const char *futile = berth_needs_places(q->state, &proposal->pod_sets)
                             ? "; no node can be cleared by an eviction that is allowed"
                             : "; no eviction that is allowed would make room";
    bool searched = proposal->mode == BERTH_MODE_PREEMPT && inquiry_may_evict(q);
    return berth_format(q->arena, "%s%s%s", reason, searched ? futile : "",
                        can_shrink ? "; its smallest size does not fit either" : "");
}

/* Whether the flavors are those at which any scan would stop if they fit, whatever the amounts. */
static bool is_general(const inquiry *q, const berth_proposal *proposal) {
    const berth_pod_set_list *wanted = &berth_job_wants(q->job)->pod_sets;
    if (proposal->mode != BERTH_MODE_FIT || proposal->level || q->redo.count || berth_job_wants(q->job)->block_wait)
        return false;
    for (uint32_t i = 0; i < wanted->count; i++) {
        const berth_labels *given = &proposal->pod_sets.items[i]->flavors;
        for (uint32_t k = 0; k < wanted->items[i]->requests.count; k++)
            if (!berth_label_of(given, wanted->items[i]->requests.items[k].name)) return false;
        for (uint32_t k = 0; k < given->count; k++) {
            const berth_flavor_quota_list *listed =
                &q->config->groups.items[berth_queue_group(q->queue, given->items[k].name)]->flavors;
            if (strcmp(listed->items[0]->flavor, given->items[k].value) != 0) return false;
            for (uint32_t f = 1; f < listed->count; f++)
                if (berth_flavor_is_prepaid(q->state, listed->items[f]->flavor)) return false;
        }
    }
    return true;
}

static bool find_size(inquiry *q, berth_proposal *proposal) {
    const berth_pod_set_list *pod_sets = &berth_job_wants(q->job)->pod_sets;
    int64_t *counts = berth_alloc(q->arena, pod_sets->count * sizeof *counts);
    for (uint32_t i = 0; i < pod_sets->count; i++) counts[i] = berth_live_count(pod_sets->items[i]);
    *proposal = try_size(q, counts);
    proposal->general = is_general(q, proposal);
    int64_t slack = total_slack(pod_sets);
    if (!works(proposal) && slack > 0) shrink(q, (uint64_t)slack, proposal);
    if (inquiry_is_open(q)) return false;
    if (proposal->mode != BERTH_MODE_FIT) proposal->reason = explain(q, counts, proposal, slack > 0);
    return true;
}

static bool is_offered(const inquiry *q, uint32_t pod_set, berth_label choice) {
    const berth_pod_set *pods = berth_job_wants(q->job)->pod_sets.items[pod_set];
    if (berth_budget_obstacle(q->job, pod_set, choice.value, q->arena)) return false;
    int group = berth_queue_group(q->queue, choice.name);
    for (uint32_t i = 0; group >= 0 && i < q->config->groups.items[group]->flavors.count; i++)
        if (strcmp(q->config->groups.items[group]->flavors.items[i]->flavor, choice.value) == 0)
            return berth_flavor_suits(q->job, berth_find_flavor(q->state, choice.value), pods, NULL);
    return false;
}

static bool is_allowed(const inquiry *q, const berth_demand *demand) {
    for (uint32_t i = 0; i < demand->count; i++)
        if (demand->items[i].amount > berth_job_allowance(q->job, demand->items[i].slot)) return false;
    return true;
}

/* Proposes the room that the job's victims have left, if that still works. A fresh scan could prefer to evict on
 * another flavor, and do so for ever. */
static bool take_claim(const inquiry *q, berth_proposal *proposal) {
    const berth_claim *claim = berth_job_claim(q->job);
    berth_demand demand;
    berth_error ignored;
    if (!claim || q->redo.count) return false;
    for (uint32_t i = 0; i < claim->pod_sets.count; i++)
        for (uint32_t k = 0; k < claim->pod_sets.items[i]->flavors.count; k++)
            if (!is_offered(q, i, claim->pod_sets.items[i]->flavors.items[k])) return false;
    if (berth_job_demand(q->job, &claim->pod_sets, q->arena, &demand, &ignored) || !berth_fits(q->queue, &demand) ||
        !is_allowed(q, &demand) || berth_trial_occupy(q->job, &claim->pod_sets, q->arena, &ignored))
        return false;
    *proposal = (berth_proposal){.job = berth_job_number(q->job), .mode = BERTH_MODE_FIT, .pod_sets = claim->pod_sets};
    proposal->level = berth_demand_level(q->queue, &demand);
    return true;
}

static bool keep_claim(const inquiry *q, berth_proposal *proposal) {
    if (q->redo.count || !berth_job_awaits_others(q->job)) return false;
    *proposal = (berth_proposal){.job = berth_job_number(q->job),
                                 .mode = BERTH_MODE_CLAIMED,
                                 .reason = "waiting for the victims of other jobs to stop; the room is claimed for it"};
    return true;
}

bool propose(inquiry *q, berth_proposal *proposal) {
    if (is_refused(q, proposal)) return true;
    size_t mark = berth_trial_mark(q->state);
    berth_trial_remove(q->job); /* its own claim is room for it */
    q->awaited = berth_awaited_block(q->job, q->arena);
    bool done = take_claim(q, proposal) || keep_claim(q, proposal) || find_size(q, proposal);
    if (q->awaited) proposal->wake = berth_job_queued(q->job) + berth_job_wants(q->job)->block_wait;
    berth_trial_undo(q->state, mark);
    return done;
}

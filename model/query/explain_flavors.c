/* A verdict for each pod set and flavor. As in admission, each pod set is judged on top of those before it, which get
 * the first flavors that have room. */
#include "base/strings.h"
#include "model/query/explain.h"

static const char *first_barring_taint(const berth_job *job, const berth_flavor *flavor, const berth_pod_set *set) {
    for (uint32_t i = 0; i < flavor->taints.count; i++) {
        berth_flavor alone = {.name = flavor->name,
                              .executor = berth_job_executor(job),
                              .taints = {&flavor->taints.items[i], 1, 0},
                              .tolerations = flavor->tolerations};
        if (!flavor_matches(job, &alone, set, NULL)) return flavor->taints.items[i]->key;
    }
    return NULL;
}

static bool is_unsuitable(const candidate *tried, berth_verdict *verdict) {
    berth_arena *arena = tried->about->arena;
    const berth_flavor *flavor = berth_find_flavor(tried->about->state, tried->flavor);
    const berth_job *job = tried->about->job;
    berth_error why;
    if (flavor && berth_flavor_suits(job, flavor, tried->set, &why)) return false;
    const bool is_avoided = strings_have(&berth_job_wants(job)->avoids, tried->flavor);
    const char *taint = flavor && !is_avoided ? first_barring_taint(job, flavor, tried->set) : NULL;
    verdict->limit = "unsuitable";
    verdict->detail =
        berth_format(arena, "flavor %s does not suit: %s", tried->flavor, flavor ? why.message : "it is not defined");
    verdict->remedy = is_avoided ? "wait for another flavor, or submit the job again"
                      : taint    ? berth_format(arena, "submit it with --tolerate %s", taint)
                      : flavor && !executors_agree(flavor_executor(job->state, flavor), berth_job_executor(job))
                          ? "submit it to that flavor's executor"
                      : flavor && flavor_matches(job, flavor, tried->set, NULL)
                          ? "wait for the engine to have a node; the host's log says if it cannot be reached"
                      : flavor ? "change the job's node selector or affinity"
                               : "define the flavor";
    if (flavor && flavor_level_remedy(job, flavor)) verdict->remedy = flavor_level_remedy(job, flavor);
    return true;
}

static bool is_too_dear(const candidate *tried, berth_verdict *verdict) {
    const subject *self = tried->about;
    const char *why = berth_budget_obstacle(self->job, tried->pod_sets->count - 1, tried->flavor, self->arena);
    if (!why) return false;
    verdict->limit = "budget";
    verdict->detail = why;
    verdict->remedy = "shorten its time limit, wait for a cheaper flavor, or have the budget raised";
    return true;
}

/* Of two obstacles, one that no waiting removes is the limit. The other is mentioned. */
static bool lacks_room(const candidate *tried, berth_verdict *verdict) {
    berth_verdict quota = *verdict, nodes = *verdict;
    bool quota_lasts = false, nodes_last = false;
    bool on_quota = explain_quota(tried, &quota, &quota_lasts), on_nodes = explain_nodes(tried, &nodes, &nodes_last);
    bool quota_binds = on_quota && (quota_lasts || !nodes_last);
    *verdict = quota_binds ? quota : nodes;
    if (!on_quota || !on_nodes) return on_quota || on_nodes;
    berth_arena *arena = tried->about->arena;
    verdict->detail = berth_format(arena, "%s; also, %s", verdict->detail, quota_binds ? nodes.detail : quota.detail);
    verdict->remedy =
        berth_format(arena, "both must give way. For quota, %s. For nodes, %s", quota.remedy, nodes.remedy);
    return true;
}

/* Of the bookings that keep anything from the job, the one that starts first; one without a time before all. */
static const berth_booked *first_in_the_way(const subject *self) {
    const berth_booked *first = NULL;
    for (uint32_t i = 0; i < self->ahead.count; i++) {
        size_t mark = berth_trial_mark(self->state);
        const berth_booked *each =
            berth_trial_reserve(&(berth_bookings){&self->ahead.items[i], 1, 0}, self->job, self->now, self->arena);
        berth_trial_undo(self->state, mark);
        if (each && (!first || each->booking->start < first->booking->start)) first = each;
    }
    return first;
}

static const char *backfill_remedy(const subject *self, const berth_booked *booked, const char *whom) {
    enum { SECOND = 1000 };
    berth_time window = (booked->booking->start - self->now) / SECOND * SECOND;
    if (window <= 0)
        return berth_format(self->arena, "wait for %s to start; no time limit is short enough to pass it", whom);
    return berth_format(self->arena, "a time limit under %s would let it start now; or wait for %s to start",
                        berth_duration_text(self->arena, window), whom);
}

static bool is_booked_away(const candidate *tried, berth_verdict *verdict) {
    const subject *self = tried->about;
    size_t mark = berth_trial_mark(self->state);
    bool short_of_room =
        berth_trial_reserve(&self->ahead, self->job, self->now, self->arena) && lacks_room(tried, verdict);
    berth_trial_undo(self->state, mark);
    const berth_booked *booked = short_of_room ? first_in_the_way(self) : NULL;
    if (!booked) return short_of_room;
    berth_holder holder = {.queue = job_home(booked->job)->spec->name};
    BERTH_PUSH(self->arena, holder.jobs, booked->job->id);
    const char *whom = explain_jobs_text(self, &holder.jobs);
    berth_demand demand;
    berth_error err;
    if (verdict->resource && !berth_job_demand(booked->job, &booked->booking->pod_sets, self->arena, &demand, &err))
        holder.amount = berth_demand_of(&demand, berth_find_slot(self->state, tried->flavor, verdict->resource));
    verdict->holders = (berth_holder_list){0};
    *BERTH_ADD(self->arena, verdict->holders) = holder;
    verdict->limit = "booking";
    verdict->detail =
        berth_format(self->arena, "there is room now, but it is booked for %s, which this job would delay", whom);
    verdict->remedy = backfill_remedy(self, booked, whom);
    return true;
}

static bool has_rival(const candidate *tried, berth_verdict *verdict) {
    const subject *self = tried->about;
    if (!self->rival || !queue_heeds_rivals(self->queue, nodes_of_flavor(self->state, tried->flavor))) return false;
    verdict->limit = "rival";
    verdict->detail = berth_format(self->arena, "there is room now, but %s",
                                   obstacle_text(BERTH_CAUSE_RIVALS, self->rival, self->arena));
    verdict->remedy = "wait for those to start, or ask for no more than the queue's own quota has left";
    return true;
}

static bool has_room(candidate *tried, berth_verdict *verdict) {
    const subject *self = tried->about;
    berth_error err;
    *verdict = (berth_verdict){
        .pod_set = tried->set->name, .flavor = tried->flavor, .limit = "none", .detail = "there is room"};
    if (is_unsuitable(tried, verdict) || is_too_dear(tried, verdict) || explain_awaited_block(tried, verdict))
        return false;
    if (berth_job_demand(self->job, tried->pod_sets, self->arena, &tried->demand, &err)) {
        verdict->limit = "uncovered";
        verdict->detail = berth_format(self->arena, "%s", err.message);
        return false;
    }
    return !lacks_room(tried, verdict) && !is_booked_away(tried, verdict) && !has_rival(tried, verdict);
}

static void assign_from(berth_labels *flavors, uint32_t first, const char *flavor) {
    for (uint32_t i = first; i < flavors->count; i++) flavors->items[i].value = flavor;
    if (!flavor) flavors->count = first;
}

static void judge_group(const subject *self, const berth_assignment_list *pod_sets, int group,
                        berth_verdict_list *verdicts) {
    const berth_resource_group *offer = self->queue->spec->groups.items[group];
    candidate tried = {
        .about = self, .pod_sets = pod_sets, .set = berth_job_wants(self->job)->pod_sets.items[pod_sets->count - 1]};
    berth_labels *flavors = &pod_sets->items[pod_sets->count - 1]->flavors;
    const uint32_t first = flavors->count;
    for (uint32_t i = 0; i < offer->resources.count; i++) {
        const char *resource = offer->resources.items[i];
        if ((berth_amount_of(&tried.set->requests, resource) || g_str_equal(resource, "pods")) &&
            berth_queue_group(self->queue, resource) == group)
            BERTH_PUSH(self->arena, *flavors, (berth_label){resource, NULL});
    }
    const char *chosen = NULL;
    for (uint32_t i = 0; first < flavors->count && i < offer->flavors.count; i++) {
        tried.flavor = offer->flavors.items[i]->flavor;
        assign_from(flavors, first, tried.flavor);
        berth_verdict *verdict = BERTH_ADD(self->arena, *verdicts);
        if (has_room(&tried, verdict) && !chosen) chosen = tried.flavor;
    }
    assign_from(flavors, first, chosen);
}

static void judge_coverage(const subject *self, const berth_pod_set *set, berth_verdict_list *verdicts) {
    const char *queue = self->queue->spec->name;
    for (uint32_t i = 0; i < set->requests.count; i++) {
        const char *resource = set->requests.items[i].name;
        berth_amount needed = pods_request(set, berth_live_count(set), resource);
        if (!needed || berth_queue_group(self->queue, resource) >= 0) continue;
        *BERTH_ADD(self->arena, *verdicts) =
            (berth_verdict){.pod_set = set->name,
                            .limit = "uncovered",
                            .resource = resource,
                            .needed = needed,
                            .shortfall = needed,
                            .detail = berth_format(self->arena, "queue %s has no quota of %s", queue, resource),
                            .remedy = berth_format(self->arena, "give queue %s %s, or use another queue", queue,
                                                   explain_amount(self, resource, needed))};
    }
}

static bool is_refused(const subject *self, const berth_pod_set *set, berth_verdict_list *verdicts) {
    berth_verdict verdict = {.pod_set = set->name,
                             .limit = "unsuitable",
                             .detail = set->fault,
                             .remedy = "correct the job and submit it again"};
    if (!berth_queue_accepts(self->queue, self->job)) {
        verdict.detail = berth_format(self->arena, "queue %s does not accept namespace %s", self->queue->spec->name,
                                      berth_job_wants(self->job)->namespace_);
        verdict.remedy = "change the queue's namespace selector, or use another queue";
    }
    if (verdict.detail) *BERTH_ADD(self->arena, *verdicts) = verdict;
    return verdict.detail;
}

berth_verdict_list explain_flavors(const subject *self) {
    const berth_pod_set_list *sets = &berth_job_wants(self->job)->pod_sets;
    berth_assignment_list pod_sets = {0};
    berth_verdict_list verdicts = {0};
    for (uint32_t i = 0; i < sets->count; i++) {
        const berth_pod_set *set = sets->items[i];
        BERTH_ADD(self->arena, pod_sets)->count = berth_live_count(set);
        if (is_refused(self, set, &verdicts) || !berth_live_count(set)) continue;
        judge_coverage(self, set, &verdicts);
        for (uint32_t group = 0; group < self->queue->spec->groups.count; group++)
            judge_group(self, &pod_sets, (int)group, &verdicts);
    }
    return verdicts;
}

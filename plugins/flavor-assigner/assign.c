/* Chooses a flavor for each pod set and resource group, in order and without going back.
 *
 * A slot whose probe has no answer yet counts as blocked. That never stops a scan, so one pass gathers every probe
 * that the scan could need. */
#include "inquiry.h"

#include <string.h>

typedef enum { FIT, RECLAIM, PREEMPT, BLOCKED, NONE } grade; /* best first */

typedef struct {
    grade grade;
    int level;
} rating;

/* One resource that a pod set asks for, and the slot chosen for it. */
typedef struct {
    const char *resource, *flavor;
    berth_amount amount;
    int group;
    berth_slot slot;
    rating rating;
} request;

/* The work on one pod set. */
typedef struct {
    inquiry *q;
    assignment *whole; /* has the earlier pod sets */
    uint32_t index;
    const berth_pod_set *pods;
    int64_t count;
    berth_assignment_list placed; /* this and the earlier pod sets, if the flavor last rated has room on its nodes */
    BERTH_LIST(request) requests;
    berth_strings *notes; /* why it does not simply fit; NULL if nobody asks */
} scan;

static bool is_better(const inquiry *q, rating a, rating b) {
    bool level_first = q->config->preference == BERTH_PREFERENCE_PREEMPTION_OVER_BORROWING && a.grade < BLOCKED &&
                       b.grade < BLOCKED && a.level != b.level;
    return level_first || a.grade == b.grade ? a.level < b.level : a.grade < b.grade;
}

static bool stops_scan(const inquiry *q, rating r) {
    return r.grade < BLOCKED && (r.grade == FIT || q->config->preempt_before_next_flavor) &&
           (r.level == 0 || !q->config->next_flavor_before_borrowing);
}

static bool may_preempt_while_borrowing(const inquiry *q) {
    return q->config->preempt_while_borrowing || (berth_state_policy(q->state)->order == BERTH_ORDER_FAIR_SHARING &&
                                                  q->config->reclaim != BERTH_PREEMPTION_NEVER);
}

static rating probe(inquiry *q, const question *asked, int level) {
    berth_victim_list victims = inquiry_victims(q, asked).victims;
    if (!victims.count) return (rating){BLOCKED, level};
    rating result = {RECLAIM, 0};
    size_t mark = berth_trial_mark(q->state);
    for (uint32_t i = 0; i < victims.count; i++) {
        berth_job *victim = berth_find_job(q->state, victims.items[i]->job);
        if (berth_job_queue(victim) == q->queue) result.grade = PREEMPT;
        berth_trial_remove(victim);
    }
    result.level = berth_demand_level(q->queue, &asked->need);
    berth_trial_undo(q->state, mark);
    return result;
}

/* A guarantee says nothing of the resources that it omits, so needing one does not stop a job from reclaiming. */
static bool is_beside_guarantee(const inquiry *q, berth_slot slot) {
    return q->config->elastic && q->config->guaranteed.count &&
           !berth_amount_of(&q->config->guaranteed, berth_slot_resource(q->state, slot));
}

/* On a flavor with nodes a slot that is short counts as blocked, until rate_nodes has asked about all at once. */
static rating rate_slot(inquiry *q, berth_portion need, bool on_nodes) {
    if (need.slot == BERTH_NO_SLOT || need.amount > berth_top(q->queue, need.slot) ||
        need.amount > berth_job_allowance(q->job, need.slot))
        return (rating){NONE, 0};
    bool local = false;
    int level = berth_level(q->queue, need.slot, need.amount, &local);
    if (need.amount <= berth_available(q->queue, need.slot)) return (rating){FIT, level};
    if (need.amount > berth_quota(q->queue, need.slot) && !local && !may_preempt_while_borrowing(q) &&
        !(on_nodes && is_beside_guarantee(q, need.slot)))
        return (rating){NONE, 0};
    if (on_nodes) return (rating){BLOCKED, level};
    berth_portion slot = {.slot = need.slot};
    return probe(q, &(question){.need = {&need, 1, 0}, .contested = {&slot, 1, 0}}, level);
}

static void note(const scan *s, const char *flavor, const char *text) {
    berth_arena *arena = s->q->arena;
    if (flavor) text = berth_format(arena, "flavor %s: %s", flavor, text);
    if (berth_job_wants(s->q->job)->pod_sets.count > 1)
        text = berth_format(arena, "pod set %s%s %s", s->pods->name, flavor ? "," : ":", text);
    BERTH_PUSH(arena, *s->notes, text);
}

static const char *describe_shortage(const inquiry *q, const char *resource, berth_portion need) {
    const char *amount = berth_amount_text(q->arena, resource, need.amount);
    berth_amount top = need.slot == BERTH_NO_SLOT ? 0 : berth_top(q->queue, need.slot);
    if (need.slot == BERTH_NO_SLOT || need.amount > top)
        return berth_format(q->arena, "needs %s %s, but the queue can have at most %s", amount, resource,
                            berth_amount_text(q->arena, resource, top));
    const berth_amount allowance = berth_job_allowance(q->job, need.slot);
    if (need.amount > allowance)
        return berth_format(q->arena, "needs %s %s, but a non-preemptible job may not borrow, and can have %s", amount,
                            resource, berth_amount_text(q->arena, resource, allowance));
    return berth_format(q->arena, "needs %s %s, %s free", amount, resource,
                        berth_amount_text(q->arena, resource, berth_available(q->queue, need.slot)));
}

static const char *describe_crowding(const scan *s, bool could) {
    const berth_job_spec *spec = berth_job_wants(s->q->job);
    const char *within =
        spec->topology && spec->topology_required ? berth_format(s->q->arena, " within one %s", spec->topology) : "";
    if (!could)
        return berth_format(s->q->arena, "its ready nodes could not hold the pods%s even if they were empty", within);
    return berth_format(s->q->arena, "%s%s%s",
                        s->count == 1 ? "no node has room for the pod" : "the nodes have no room for all the pods",
                        within, inquiry_may_evict(s->q) ? "" : ", and no node can be cleared");
}

/* The earlier pod sets and this one, with the flavors that it has so far. */
static question question_so_far(const scan *s) {
    berth_arena *arena = s->q->arena;
    question asked = {0};
    for (uint32_t i = 0; i < s->whole->proposal.pod_sets.count; i++)
        BERTH_PUSH(arena, asked.pod_sets, s->whole->proposal.pod_sets.items[i]);
    for (uint32_t i = 0; i < s->whole->demand.count; i++) BERTH_PUSH(arena, asked.need, s->whole->demand.items[i]);
    for (uint32_t i = 0; i < s->whole->contested.count; i++)
        BERTH_PUSH(arena, asked.contested, s->whole->contested.items[i]);
    berth_assignment *given = BERTH_ADD(arena, asked.pod_sets);
    given->count = s->count;
    for (uint32_t i = 0; i < s->requests.count; i++) {
        const request *r = &s->requests.items[i];
        if (!r->flavor) continue;
        BERTH_PUSH(arena, given->flavors, (berth_label){r->resource, r->flavor});
        if (r->amount) berth_demand_add(&asked.need, r->slot, r->amount, arena);
        if (r->rating.grade != FIT) berth_demand_add(&asked.contested, r->slot, 0, arena);
    }
    return asked;
}

/* A flavor with nodes fits only if there are places as well as quota. */
static rating rate_nodes(scan *s, const char *flavor, rating quota) {
    question asked = question_so_far(s);
    bool has_room = inquiry_places(s->q, &asked.pod_sets, &s->placed);
    if (has_room && quota.grade == FIT) return quota;
    bool could = has_room || berth_could_place(s->q->job, &asked.pod_sets, s->q->arena);
    if (s->notes && !has_room) {
        const char *obstacle = berth_pool_obstacle(s->q->job, flavor, s->q->arena);
        note(s, flavor, obstacle ? obstacle : describe_crowding(s, could));
    }
    return could ? probe(s->q, &asked, quota.level) : (rating){NONE, 0};
}

/* Points the group's requests at the flavor, and returns the worst of their ratings. */
static rating rate_flavor(scan *s, int group, const char *flavor) {
    inquiry *q = s->q;
    uint32_t asked = q->questions.count;
    rating worst = {FIT, 0};
    bool on_nodes = berth_flavor_nodes(q->state, flavor)->count;
    s->placed = (berth_assignment_list){0};
    for (uint32_t i = 0; i < s->requests.count; i++) {
        request *r = &s->requests.items[i];
        if (r->group != group) continue;
        r->flavor = flavor;
        r->slot = berth_find_slot(q->state, flavor, r->resource);
        berth_portion need = {r->slot, berth_add(r->amount, berth_demand_of(&s->whole->demand, r->slot))};
        r->rating = rate_slot(q, need, on_nodes);
        if (is_better(q, worst, r->rating)) worst = r->rating;
        if (s->notes && r->rating.grade != FIT) note(s, flavor, describe_shortage(q, r->resource, need));
    }
    if (on_nodes && worst.grade != NONE) worst = rate_nodes(s, flavor, worst);
    /* No answer could save this flavor. */
    if (worst.grade == NONE) q->questions.count = asked;
    return worst;
}

static bool is_eligible(const scan *s, const char *name) {
    const berth_flavor *flavor = berth_find_flavor(s->q->state, name);
    berth_error why;
    if (s->q->awaited && berth_flavor_is_bought(s->q->state, name)) {
        if (s->notes)
            note(s, name,
                 berth_format(s->q->arena, "nothing is bought while the job waits for block %s", s->q->awaited->id));
        return false;
    }
    if (!flavor || !berth_flavor_suits(s->q->job, flavor, s->pods, s->notes ? &why : NULL)) {
        if (s->notes) note(s, name, flavor ? why.message : "it is not defined");
        return false;
    }
    const char *too_dear = berth_budget_obstacle(s->q->job, s->index, name, s->q->arena);
    if (too_dear && s->notes) note(s, name, too_dear);
    return !too_dear;
}

static uint32_t bookmark_of(const scan *s, int group) {
    if (s->q->redo.count) return 0;
    const berth_bookmark_list *bookmarks = berth_job_bookmarks(s->q->job);
    for (uint32_t i = 0; i < bookmarks->count; i++) {
        const berth_bookmark *b = bookmarks->items[i];
        if (b->pod_set == s->index && b->group == group && b->flavor < s->q->config->groups.items[group]->flavors.count)
            return (uint32_t)b->flavor;
    }
    return 0;
}

/* Whether only a flavor whose every slot fits can stop a scan. If one does, the probes before it do not matter. */
static bool stops_only_on_fit(const inquiry *q) {
    return !q->config->preempt_before_next_flavor &&
           q->config->preference == BERTH_PREFERENCE_BORROWING_OVER_PREEMPTION;
}

/* The group's flavors in the order in which they are tried: as listed, but those of an open block first, so that it is
 * filled before anything is bought. One of those that fits is taken even if the queue must borrow. */
static berth_flavor_quota_list scan_order(const inquiry *q, const berth_flavor_quota_list *listed) {
    berth_flavor_quota_list order = {0};
    for (uint32_t i = 0; listed->count > 1 && i < listed->count; i++)
        if (berth_flavor_is_prepaid(q->state, listed->items[i]->flavor)) BERTH_PUSH(q->arena, order, listed->items[i]);
    if (!order.count) return *listed;
    for (uint32_t i = 0; i < listed->count; i++)
        if (!berth_flavor_is_prepaid(q->state, listed->items[i]->flavor)) BERTH_PUSH(q->arena, order, listed->items[i]);
    return order;
}

/* Chooses the flavor of the request's group, and points all the requests of that group at it. */
static rating choose_flavor(scan *s, const request *first) {
    inquiry *q = s->q;
    int group = first->group;
    const berth_flavor_quota_list ranked =
        berth_flavors_ranked(q->job, &q->config->groups.items[group]->flavors, q->arena);
    const berth_flavor_quota_list order = scan_order(q, &ranked), *flavors = &order;
    const char *only =
        s->index < q->redo.count ? berth_label_of(&q->redo.items[s->index]->flavors, first->resource) : NULL;
    uint32_t asked = q->questions.count, start = bookmark_of(s, group);
    rating best = {NONE, 0};
    const char *chosen = NULL;
    for (uint32_t i = 0; s->notes && i < start; i++) note(s, flavors->items[i]->flavor, "tried on an earlier turn");
    for (uint32_t i = start; i < flavors->count; i++) {
        const char *flavor = flavors->items[i]->flavor;
        if ((only && strcmp(only, flavor) != 0) || !is_eligible(s, flavor)) continue;
        rating r = rate_flavor(s, group, flavor);
        if (stops_scan(q, r) || (r.grade == FIT && berth_flavor_is_prepaid(q->state, flavor))) {
            if (stops_only_on_fit(q)) q->questions.count = asked;
            if (i + 1 < flavors->count)
                *BERTH_ADD(q->arena, s->whole->proposal.bookmarks) =
                    (berth_bookmark){.pod_set = s->index, .group = group, .flavor = i + 1};
            return r;
        }
        if (is_better(q, r, best)) {
            best = r;
            chosen = flavor;
        }
    }
    if (chosen && chosen != first->flavor) {
        scan quiet = *s;
        quiet.notes = NULL;
        rate_flavor(&quiet, group, chosen);
        s->placed = quiet.placed;
    }
    return best;
}

/* Returns false if the pod set needs a resource that the queue does not cover. */
static bool list_requests(scan *s, int64_t count) {
    const inquiry *q = s->q;
    int pods_group = berth_queue_group(q->queue, "pods");
    for (uint32_t i = 0; i < s->pods->requests.count; i++) {
        berth_named_amount each = s->pods->requests.items[i];
        request r = {.resource = each.name,
                     .amount = berth_multiply(each.value, count),
                     .group = berth_queue_group(q->queue, each.name)};
        if (r.group < 0 && r.amount > 0) {
            if (s->notes)
                note(s, NULL, berth_format(q->arena, "queue %s has no quota of %s", q->config->name, each.name));
            return false;
        }
        if (r.group >= 0 && strcmp(each.name, "pods") != 0) BERTH_PUSH(q->arena, s->requests, r);
    }
    if (pods_group >= 0)
        BERTH_PUSH(q->arena, s->requests, (request){.resource = "pods", .amount = count, .group = pods_group});
    return true;
}

static void record(const scan *s, int64_t count) {
    berth_arena *arena = s->q->arena;
    assignment *whole = s->whole;
    berth_assignment *given = BERTH_ADD(arena, whole->proposal.pod_sets);
    given->count = count;
    for (uint32_t i = 0; i < s->requests.count; i++) {
        const request *r = &s->requests.items[i];
        BERTH_PUSH(arena, given->flavors, (berth_label){r->resource, r->flavor});
        berth_demand_add(&whole->demand, r->slot, r->amount, arena);
        if (r->rating.grade != FIT) berth_demand_add(&whole->contested, r->slot, 0, arena);
        if (r->rating.level > whole->proposal.level) whole->proposal.level = r->rating.level;
    }
    whole->placed = s->placed.count;
    if (whole->placed) whole->proposal.pod_sets = s->placed;
}

static bool assign_pod_set(scan *s, int64_t count) {
    s->count = count;
    if (!list_requests(s, count)) return false;
    for (uint32_t i = 0; i < s->requests.count; i++) {
        /* It was chosen with an earlier request of its group. */
        if (s->requests.items[i].flavor) continue;
        uint32_t noted = s->notes ? s->notes->count : 0;
        grade chosen = choose_flavor(s, &s->requests.items[i]).grade;
        if (chosen == NONE) return false;
        if (chosen != FIT)
            s->whole->proposal.mode = BERTH_MODE_PREEMPT;
        else if (s->notes)
            s->notes->count = noted;
    }
    record(s, count);
    return true;
}

static const char *join(berth_arena *arena, const berth_strings *notes) {
    if (!notes->count) return "the queue lists no flavor for it";
    size_t size = 1;
    for (uint32_t i = 0; i < notes->count; i++) size += strlen(notes->items[i]) + strlen("; ");
    char *text = berth_alloc(arena, size), *end = text;
    for (uint32_t i = 0; i < notes->count; i++) end = stpcpy(stpcpy(end, i ? "; " : ""), notes->items[i]);
    return text;
}

assignment assign(inquiry *q, const int64_t *counts, bool explain) {
    const berth_pod_set_list *pod_sets = &berth_job_wants(q->job)->pod_sets;
    assignment whole = {.proposal = {.job = berth_job_number(q->job), .mode = BERTH_MODE_FIT}};
    berth_strings notes = {0};
    for (uint32_t i = 0; i < pod_sets->count && whole.proposal.mode != BERTH_MODE_NO_FIT; i++) {
        scan s = {.q = q, .whole = &whole, .index = i, .pods = pod_sets->items[i], .notes = explain ? &notes : NULL};
        if (!assign_pod_set(&s, counts[i])) whole.proposal.mode = BERTH_MODE_NO_FIT;
    }
    if (explain) whole.proposal.reason = join(q->arena, &notes);
    return whole;
}

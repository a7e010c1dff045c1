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

static rating probe(inquiry *q, berth_portion need, int level) {
    berth_portion slot = {.slot = need.slot};
    berth_victim_list victims;
    inquiry_victims(q, &(berth_demand){.items = &need, .count = 1}, &(berth_demand){.items = &slot, .count = 1},
                    &victims);
    if (!victims.count) return (rating){BLOCKED, level};
    rating result = {RECLAIM, 0};
    size_t mark = berth_trial_mark(q->state);
    for (uint32_t i = 0; i < victims.count; i++) {
        berth_job *victim = berth_find_job(q->state, victims.items[i]->job);
        if (berth_job_queue(victim) == q->queue) result.grade = PREEMPT;
        berth_trial_remove(victim);
    }
    result.level = berth_level(q->queue, need.slot, need.amount, NULL);
    berth_trial_undo(q->state, mark);
    return result;
}

/* The assigner's one test of fit. */
static rating rate_slot(inquiry *q, berth_portion need) {
    if (need.slot == BERTH_NO_SLOT || need.amount > berth_top(q->queue, need.slot)) return (rating){NONE, 0};
    bool local = false;
    int level = berth_level(q->queue, need.slot, need.amount, &local);
    if (need.amount <= berth_free(q->queue, need.slot)) return (rating){FIT, level};
    if (need.amount > berth_quota(q->queue, need.slot) && !local && !may_preempt_while_borrowing(q))
        return (rating){NONE, 0};
    return probe(q, need, level);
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
    return berth_format(q->arena, "needs %s %s, %s free", amount, resource,
                        berth_amount_text(q->arena, resource, berth_free(q->queue, need.slot)));
}

/* Points the group's requests at the flavor, and returns the worst of their ratings. */
static rating rate_flavor(scan *s, int group, const char *flavor) {
    inquiry *q = s->q;
    uint32_t asked = q->questions.count;
    rating worst = {FIT, 0};
    for (uint32_t i = 0; i < s->requests.count; i++) {
        request *r = &s->requests.items[i];
        if (r->group != group) continue;
        r->flavor = flavor;
        r->slot = berth_find_slot(q->state, flavor, r->resource);
        berth_portion need = {r->slot, berth_add(r->amount, berth_demand_of(&s->whole->demand, r->slot))};
        r->rating = rate_slot(q, need);
        if (is_better(q, worst, r->rating)) worst = r->rating;
        if (s->notes && r->rating.grade != FIT) note(s, flavor, describe_shortage(q, r->resource, need));
    }
    /* No answer could save this flavor. */
    if (worst.grade == NONE) q->questions.count = asked;
    return worst;
}

static bool is_eligible(const scan *s, const char *name) {
    const berth_flavor *flavor = berth_find_flavor(s->q->state, name);
    berth_error why;
    if (flavor && berth_flavor_suits(flavor, s->pods, s->notes ? &why : NULL)) return true;
    if (s->notes) note(s, name, flavor ? why.message : "it is not defined");
    return false;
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

/* Chooses the flavor of the request's group, and points all the requests of that group at it. */
static rating choose_flavor(scan *s, const request *first) {
    inquiry *q = s->q;
    int group = first->group;
    const berth_flavor_quota_list *flavors = &q->config->groups.items[group]->flavors;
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
        if (stops_scan(q, r)) {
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
}

static bool assign_pod_set(scan *s, int64_t count) {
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

/* The search under fair sharing: victims come from whichever branch of the tree has the highest share at the moment.
 *
 * Throughout, the need counts as used by the waiting job's queue, except in the test of fit. A branch's share depends
 * only on usage below it, so it is worked out again only above a victim. */
#include "search.h"

typedef struct branch branch;

/* A queue or cohort that has candidates, or is on the way to the waiting job's queue. */
struct branch {
    berth_queue *queue;
    branch *parent;
    BERTH_LIST(branch *) children;
    branch *own_child; /* the child on that way */
    bool own;          /* it is on that way itself */
    bool borrower;
    berth_share share;
    source *source;
    candidate next;      /* only if quota is all that matters */
    candidate set_aside; /* the first that the first round found unfair */
};

static bool is_above(const berth_queue *upper, const berth_queue *queue) {
    while (queue && queue != upper) queue = berth_queue_parent(queue);
    return queue != NULL;
}

/* Returns NULL if the search has no business there. */
static branch *grow(const search *s, berth_queue *queue) {
    branch made = {.queue = queue, .own = is_above(queue, s->queue)};
    if (!made.own && berth_queue_config(s->queue)->reclaim == BERTH_PREEMPTION_NEVER) return NULL;
    if (berth_queue_is_cohort(queue)) {
        const berth_queues *children = berth_queue_children(queue);
        for (uint32_t i = 0; i < children->count; i++) {
            branch *child = grow(s, children->items[i]);
            if (child) BERTH_PUSH(s->arena, made.children, child);
        }
    } else if (made.own || search_is_over(s, queue)) {
        made.source = source_new(s, queue);
        if (made.source && !s->pod_sets.count) made.next = candidate_after(s, made.source, &s->contested, NULL);
    }
    if (!made.own && !made.children.count && !(s->pod_sets.count ? made.source != NULL : made.next.job != NULL))
        return NULL;
    branch *b = berth_alloc(s->arena, sizeof *b);
    *b = made;
    for (uint32_t i = 0; i < b->children.count; i++) {
        b->children.items[i]->parent = b;
        if (b->children.items[i]->own) b->own_child = b->children.items[i];
    }
    return b;
}

static void measure(branch *b) {
    b->share = berth_queue_share(b->queue);
    b->borrower = berth_is_borrower(b->queue);
}

static void measure_below(const branch *b) {
    for (uint32_t i = 0; i < b->children.count; i++) {
        measure(b->children.items[i]);
        measure_below(b->children.items[i]);
    }
}

/* Both must be open. */
static bool yields_before(const branch *a, const branch *b) {
    int result = berth_share_compare(a->share, b->share);
    if (result) return result > 0;
    if (a->children.count || b->children.count) return !b->children.count;
    return candidate_order(&a->next, &b->next) < 0;
}

/* The queue below `b` that gives up a job next, or NULL if `b` is not open. */
static branch *pick(branch *b) {
    if (!b->own && !b->borrower) return NULL;
    if (b->next.job) return b;
    branch *best = NULL, *picked = NULL;
    for (uint32_t i = 0; i < b->children.count; i++) {
        branch *child = b->children.items[i], *found = pick(child);
        if (found && (!best || yields_before(child, best))) {
            best = child;
            picked = found;
        }
    }
    return picked;
}

/* The child, on this branch's side, of the lowest cohort above both it and the waiting job's queue. */
static const branch *side_of(const branch *b) {
    while (!b->parent->own) b = b->parent;
    return b;
}

static berth_share share_without(const search *s, const berth_queue *queue, berth_job *job) {
    size_t mark = berth_trial_mark(s->state);
    berth_trial_remove(job);
    berth_share left = berth_queue_share(queue);
    berth_trial_undo(s->state, mark);
    return left;
}

static bool passes(const search *s, berth_share mine, const berth_queue *theirs, berth_job *job, bool by_final_share) {
    return by_final_share ? berth_share_compare(mine, share_without(s, theirs, job)) <= 0
                          : berth_share_compare(mine, berth_queue_share(theirs)) < 0;
}

/* Whether a share rule allows evicting the candidate from another queue than the waiting job's. */
static bool is_fair(const search *s, const branch *from, const candidate *c, bool by_final_share) {
    const branch *theirs = side_of(from);
    return passes(s, theirs->parent->own_child->share, theirs->queue, c->job, by_final_share);
}

/* Returns whether the waiting job then fits. */
static bool evict(search *s, branch *from, candidate victim, const char *reason) {
    victim.reason = reason;
    search_remove(s, &victim);
    for (branch *b = from; b->parent; b = b->parent) measure(b);
    size_t mark = berth_trial_mark(s->state);
    berth_trial_release(s->queue, &s->need);
    bool fits = search_fits(s, true);
    berth_trial_undo(s->state, mark);
    return fits;
}

static candidate take_next(const search *s, branch *from) {
    candidate taken = from->next;
    from->next = candidate_after(s, from->source, &s->contested, taken.job);
    return taken;
}

/* Evicting only lowers a share, so if theirs is the lower one already, no later candidate is fair either. */
static bool evict_first_fair(search *s, branch *from, bool by_final_share) {
    const branch *theirs = side_of(from);
    bool others_differ = by_final_share && berth_share_compare(theirs->parent->own_child->share, theirs->share) <= 0;
    while (from->next.job) {
        candidate c = take_next(s, from);
        if (is_fair(s, from, &c, by_final_share)) return evict(s, from, c, FAIR_SHARING);
        if (!from->set_aside.job) from->set_aside = c;
        if (!others_differ) from->next = (candidate){0};
    }
    return false;
}

static bool first_round(search *s, branch *root, bool by_final_share) {
    /* Settled once: evicting its own jobs does not entitle a queue to reclaim. */
    bool entitled = !search_is_over(s, s->queue);
    for (branch *from; (from = pick(root));) {
        if (from->own || entitled) {
            if (evict(s, from, take_next(s, from), from->own ? IN_QUEUE : RECLAMATION)) return true;
        } else if (evict_first_fair(s, from, by_final_share)) {
            return true;
        }
    }
    return false;
}

static void list_set_aside(branch *b) {
    b->next = b->set_aside;
    for (uint32_t i = 0; i < b->children.count; i++) list_set_aside(b->children.items[i]);
}

static bool second_round(search *s, branch *root) {
    list_set_aside(root);
    for (branch *from; (from = pick(root));) {
        if (is_fair(s, from, &from->next, false) && evict(s, from, from->next, FAIR_SHARING)) return true;
        from->next = (candidate){0};
    }
    return false;
}

void search_by_share(search *s) {
    berth_share_rule rule = berth_state_policy(s->state)->share_rule;
    branch *root = grow(s, berth_queue_root(s->queue));
    if (!root) return;
    berth_trial_hold(s->queue, &s->need);
    measure_below(root);
    bool found = first_round(s, root, rule != BERTH_SHARE_RULE_INITIAL) ||
                 (rule == BERTH_SHARE_RULE_FINAL_THEN_INITIAL && second_round(s, root));
    berth_trial_release(s->queue, &s->need);
    if (found)
        search_trim(s, true);
    else
        s->victims.count = 0;
}

/* `theirs` is the branch's side, or NULL if it is on the waiting job's way. */
static void list_below(const search *s, const branch *b, const branch *theirs, bool entitled, sources *list) {
    for (uint32_t i = 0; i < b->children.count; i++) {
        const branch *child = b->children.items[i];
        list_below(s, child, theirs || child->own ? theirs : child, entitled, list);
    }
    if (!b->source) return;
    BERTH_PUSH(s->arena, *list, b->source);
    if (!theirs) return;
    b->source->meeting = theirs->parent->queue;
    b->source->theirs = theirs->queue;
    b->source->mine = theirs->parent->own_child->share;
    b->source->entitled = entitled;
    b->source->reason = entitled ? RECLAMATION : FAIR_SHARING;
}

/* The waiting job's share is taken once. Otherwise one of its own queue's jobs could justify an eviction elsewhere and
 * then be spared, and the other queue would have the right to evict in return. */
sources share_sources(const search *s) {
    sources list = {0};
    const branch *root = grow(s, berth_queue_root(s->queue));
    if (!root) return list;
    size_t mark = berth_trial_mark(s->state);
    berth_trial_hold(s->queue, &s->need);
    for (branch *b = root->own_child; b; b = b->own_child) measure(b);
    list_below(s, root, NULL, !search_is_over(s, s->queue), &list);
    berth_trial_undo(s->state, mark);
    return list;
}

bool share_is_open(const search *s, const source *from, berth_share_rule rule) {
    if (!from->outside) return true;
    if (!search_is_over(s, from->queue)) return false;
    for (const berth_queue *above = berth_queue_parent(from->queue); above != from->meeting;
         above = berth_queue_parent(above))
        if (!berth_is_borrower(above)) return false;
    return from->entitled ||
           berth_share_compare(from->mine, berth_queue_share(from->theirs)) < (rule != BERTH_SHARE_RULE_INITIAL);
}

/* A job that was started while the queue waited has had its share weighed already. */
static bool is_clearly_unfair(const search *s, const candidate *c, berth_share_rule rule) {
    const source *from = c->from;
    const berth_share mine = berth_share_with_margin(from->mine);
    return (rule != BERTH_SHARE_RULE_FINAL && passes(s, mine, from->theirs, c->job, false)) ||
           (rule != BERTH_SHARE_RULE_INITIAL && passes(s, mine, from->theirs, c->job, true));
}

bool share_allows(const search *s, const candidate *c, berth_share_rule rule) {
    const source *from = c->from;
    if (!share_is_open(s, from, rule)) return false;
    if (!from->outside || from->entitled) return true;
    if (berth_has_overtaken(c->job, s->queue)) return is_clearly_unfair(s, c, rule);
    return (rule != BERTH_SHARE_RULE_FINAL && passes(s, from->mine, from->theirs, c->job, false)) ||
           (rule != BERTH_SHARE_RULE_INITIAL && passes(s, from->mine, from->theirs, c->job, true));
}

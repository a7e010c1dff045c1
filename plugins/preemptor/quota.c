/* Frees the quota that a job on nodes still lacks once it has its room. */
#include "clearing.h"

/* Candidates come by priority and then the latest admitted first. So many at a time are compared by their cost. */
enum { AT_A_TIME = 128 };

static bool is_short(const clearing *c, berth_portion *need, bool may_borrow) {
    search one = *c->search;
    one.need = (berth_demand){need, 1, 0};
    return !search_fits(&one, may_borrow);
}

/* A job of another queue helps only where the tree has run out. */
static bool would_help(const clearing *c, const source *from, berth_portion *need) {
    return is_short(c, need, c->may_borrow) && (!from->outside || is_short(c, need, true));
}

/* Whether the job, or else any of the source, is charged for something of which the waiting job lacks quota. */
static bool frees_quota(const clearing *c, const source *from, const berth_job *job) {
    for (uint32_t i = 0; i < c->search->need.count; i++) {
        berth_portion *need = &c->search->need.items[i];
        if ((!job || berth_demand_of(berth_job_charges(job), need->slot)) && would_help(c, from, need)) return true;
    }
    return false;
}

static int lowest_first(const void *a, const void *b) {
    const candidate *first = a, *second = b;
    if (first->priority != second->priority) return first->priority < second->priority ? -1 : 1;
    if (first->admitted != second->admitted) return first->admitted > second->admitted ? -1 : 1;
    return candidate_order(a, b);
}

static tenants next_batch(const clearing *c, const candidate_walk *walk) {
    tenants batch = {0};
    for (const candidate *next; batch.count < AT_A_TIME && (next = walk_peek(walk));) {
        bool open = !(c->may_borrow && next->needs_own_quota) && source_is_open(c, next->from) &&
                    frees_quota(c, next->from, NULL);
        if (open) BERTH_PUSH(c->search->arena, batch, tenant_of(c, next));
        walk_on(walk, open);
    }
    tenants_sort(&batch);
    return batch;
}

static bool evict_until_fit(const clearing *c, tenants *victims) {
    const search *s = c->search;
    berth_demand lacking = {0};
    for (uint32_t i = 0; i < s->need.count; i++)
        if (is_short(c, &s->need.items[i], c->may_borrow)) BERTH_PUSH(s->arena, lacking, s->need.items[i]);
    sources open = {0};
    for (uint32_t i = 0; i < c->sources.count; i++)
        if (source_is_open(c, c->sources.items[i])) BERTH_PUSH(s->arena, open, c->sources.items[i]);
    g_auto(candidate_walk) walk = walk_start(s, &open, &lacking, lowest_first);
    for (tenants batch; (batch = next_batch(c, &walk)).count;)
        for (uint32_t i = 0; i < batch.count; i++) {
            tenant *t = batch.items[i];
            if (!frees_quota(c, t->who.from, t->who.job) || !tenant_may_go(c, t)) continue;
            berth_trial_remove(t->who.job);
            BERTH_PUSH(s->arena, *victims, t);
            if (search_fits(s, c->may_borrow)) return true;
        }
    return false;
}

bool clear_quota(const clearing *c, tenants *victims) {
    const search *s = c->search;
    size_t mark = berth_trial_mark(s->state);
    for (uint32_t i = 0; i < victims->count; i++) berth_trial_remove(victims->items[i]->who.job);
    bool fits = search_fits(s, c->may_borrow) || evict_until_fit(c, victims);
    berth_trial_undo(s->state, mark);
    return fits;
}

/* What evicting a job costs, and whether it is allowed. */
#include "clearing.h"

#include <stdlib.h>

/* A point of the cost that hooks give a job outweighs all nodes' work of three years. */
#define WORK_PER_COST 1e11

int cost_compare(cost a, cost b) {
    if (a.priority != b.priority) return a.priority < b.priority ? -1 : 1;
    if (a.work != b.work) return a.work < b.work ? -1 : 1;
    return (a.count > b.count) - (a.count < b.count);
}

cost cost_with(cost sum, const tenant *t) {
    return (cost){MAX(sum.priority, t->who.priority), sum.work + t->work, sum.count + 1};
}

int tenant_cheapest_first(const void *a, const void *b) {
    const tenant *first = *(tenant *const *)a, *second = *(tenant *const *)b;
    int order = cost_compare(cost_with(NO_COST, first), cost_with(NO_COST, second));
    return order ? order : candidate_order(&first->who, &second->who);
}

void tenants_sort(tenants *list) {
    if (list->count) qsort(list->items, list->count, sizeof(tenant *), tenant_cheapest_first);
}

/* The largest fraction that the job holds of what all nodes have of a resource. */
static double size_of(const berth_state *state, const berth_job *job) {
    const berth_demand *charges = berth_job_charges(job);
    double size = 0;
    for (uint32_t i = 0; i < charges->count; i++) {
        const char *name = berth_slot_resource(state, charges->items[i].slot);
        berth_amount amount = 0;
        for (uint32_t k = 0; k < charges->count; k++)
            if (g_str_equal(name, berth_slot_resource(state, charges->items[k].slot)))
                amount = berth_add(amount, charges->items[k].amount);
        berth_amount total = berth_total_capacity(state, berth_find_resource(state, name));
        if (total) size = MAX(size, (double)amount / (double)total);
    }
    return size;
}

static double lost_work(const search *s, const berth_job *job) {
    berth_time started = berth_job_started(job);
    return started && started < s->now ? (double)(s->now - started) * size_of(s->state, job) : 0;
}

tenant *tenant_of(const clearing *c, const candidate *who) {
    tenant *t = g_hash_table_lookup(c->by_job, who->job);
    if (t) return t;
    t = berth_alloc(c->search->arena, sizeof *t);
    *t = (tenant){.who = *who, .work = lost_work(c->search, who->job) + (double)who->cost * WORK_PER_COST};
    g_hash_table_insert(c->by_job, who->job, t);
    return t;
}

const berth_nodes *tenant_nodes(const clearing *c, tenant *t) {
    if (!t->nodes.count) t->nodes = berth_job_nodes(t->who.job, c->search->arena);
    return &t->nodes;
}

static bool is_by_share(const clearing *c) {
    return berth_state_policy(c->search->state)->order == BERTH_ORDER_FAIR_SHARING;
}

/* Whether a source is open to the final share cannot be told without trying each of its jobs. So where the initial
 * share is to follow, that takes over once too many have been refused. */
static bool has_lost_patience(const clearing *c) { return c->patience && *c->patience <= 0; }

static berth_share_rule rule_in_force(const clearing *c) {
    return has_lost_patience(c) ? BERTH_SHARE_RULE_INITIAL : c->rule;
}

/* The first pass then ends, so that the second starts again from the cheapest. */
static bool is_given_up(const clearing *c, const source *from) {
    return has_lost_patience(c) && c->rule == BERTH_SHARE_RULE_FINAL && from->outside && !from->entitled;
}

bool source_is_open(const clearing *c, const source *from) {
    if (is_given_up(c, from)) return false;
    return is_by_share(c) ? share_is_open(c->search, from, rule_in_force(c))
                          : priority_is_open(c->search, from, c->may_borrow);
}

bool tenant_may_go(const clearing *c, const tenant *t) {
    if (berth_trial_is_removed(t->who.job) || is_given_up(c, t->who.from)) return false;
    if (!is_by_share(c)) return priority_allows(c->search, &t->who, c->may_borrow);
    bool allowed = share_allows(c->search, &t->who, rule_in_force(c));
    if (!allowed && c->patience && source_is_open(c, t->who.from)) --*c->patience;
    return allowed;
}

/* What evicting a job costs, and whether it is allowed. */
#include "clearing.h"

#include <stdlib.h>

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
    return order ? order : search_victim_order(&first->who, &second->who);
}

void tenants_sort(tenants *list) {
    if (list->count) qsort(list->items, list->count, sizeof(tenant *), tenant_cheapest_first);
}

bool tenant_may_go(const clearing *c, const tenant *t) {
    if (berth_trial_is_removed(t->who.job)) return false;
    return berth_state_policy(c->search->state)->order == BERTH_ORDER_FAIR_SHARING
               ? share_allows(c->search, &t->who, c->rule)
               : priority_allows(c->search, &t->who, c->may_borrow);
}

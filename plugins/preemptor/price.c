/* The cheapest victims that make room for one pod on one node, by branch and bound.
 *
 * Priority comes first, so the tenants are let in one priority at a time. Sets are tried in order of work lost for the
 * room gained, so the first one found is the greedy answer, and a search that runs out of steps is no worse. */
#include "clearing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Removals tried for one priority on one node, beyond one for each tenant. Any ten tenants are searched in full. */
#define STEPS 1024

/* An option's part in one need of the pod. */
typedef struct {
    berth_amount held;
    berth_amount held_onward; /* by this option and the later ones */
    double rate_onward;       /* the least work for a unit among those */
} part;

typedef struct {
    tenant *tenant;
    double use; /* the sum of the fractions that it frees of each shortage */
    part *parts;
} option;

typedef struct {
    const clearing *clearing;
    site *site;
    const berth_pod *pod;
    option *options;
    uint32_t count;
    tenant **path;
    berth_amount *held; /* room for one tenant's */
    int64_t steps;
    cost best;
    bool found;
} pricing;

/* The least that must be freed. GPUs can be short although enough is free in sum, if it is spread over devices. */
static berth_amount shortage(const pricing *p, uint32_t index) {
    berth_need need = p->pod->needs.items[index];
    berth_amount available = berth_node_available(p->site->node, need.resource);
    if (available < need.amount) return need.amount - available;
    berth_pod devices = {.gpu = p->pod->gpu};
    return need.amount == devices.gpu && !berth_node_room(p->site->node, &devices, false);
}

static option weigh(const pricing *p, tenant *t, part *parts) {
    option made = {t, 0, parts};
    memset(p->held, 0, p->pod->needs.count * sizeof *p->held);
    berth_job_holdings(t->who.job, p->site->node, p->pod, p->held);
    for (uint32_t i = 0; i < p->pod->needs.count; i++) {
        parts[i].held = p->held[i];
        berth_amount lacking = shortage(p, i);
        if (lacking) made.use += (double)MIN(parts[i].held, lacking) / (double)lacking;
    }
    return made;
}

static int best_value_first(const void *a, const void *b) {
    const option *x = a, *y = b;
    double first = x->tenant->work / x->use, second = y->tenant->work / y->use;
    if (first != second) return first < second ? -1 : 1;
    if (x->use != y->use) return x->use > y->use ? -1 : 1;
    return tenant_cheapest_first(&x->tenant, &y->tenant);
}

static void arrange(const pricing *p) {
    qsort(p->options, p->count, sizeof *p->options, best_value_first);
    for (uint32_t need = 0; need < p->pod->needs.count; need++) {
        berth_amount held = 0;
        double rate = INFINITY;
        for (uint32_t i = p->count; i-- > 0;) {
            part *each = &p->options[i].parts[need];
            if (each->held) rate = MIN(rate, p->options[i].tenant->work / (double)each->held);
            each->held_onward = held = berth_add(held, each->held);
            each->rate_onward = rate;
        }
    }
}

/* The limit itself is good enough, so that equal nodes are told apart by name and not by who was priced first. */
static bool improves(const pricing *p, cost price) { return cost_compare(price, p->best) < !p->found; }

/* Whether this option and the later ones might yet complete a better set. */
static bool is_promising(const pricing *p, const option *next, cost spent) {
    double more = 0;
    for (uint32_t i = 0; i < p->pod->needs.count; i++) {
        berth_amount lacking = shortage(p, i);
        if (lacking > next->parts[i].held_onward) return false;
        if (lacking) more = MAX(more, (double)lacking * next->parts[i].rate_onward);
    }
    return improves(p, (cost){spent.priority, spent.work + more, spent.count + 1});
}

static bool helps(const pricing *p, const option *o) {
    for (uint32_t i = 0; i < p->pod->needs.count; i++)
        if (o->parts[i].held && shortage(p, i)) return true;
    return false;
}

static void record(pricing *p, cost price) {
    p->found = true;
    p->best = p->site->price = price;
    p->site->offer.count = 0;
    for (uint32_t i = 0; i < price.count; i++) BERTH_PUSH(p->clearing->search->arena, p->site->offer, p->path[i]);
}

static void extend(pricing *p, uint32_t from, cost spent) {
    berth_state *state = p->clearing->search->state;
    for (uint32_t i = from; i < p->count && p->steps > 0 && is_promising(p, &p->options[i], spent); i++) {
        tenant *t = p->options[i].tenant;
        cost price = cost_with(spent, t);
        if (!improves(p, price) || !helps(p, &p->options[i]) || !tenant_may_go(p->clearing, t)) continue;
        p->steps--;
        p->path[spent.count] = t;
        size_t mark = berth_trial_mark(state);
        berth_trial_remove(t->who.job);
        if (berth_node_room(p->site->node, p->pod, false))
            record(p, price);
        else
            extend(p, i + 1, price);
        berth_trial_undo(state, mark);
    }
}

bool price_site(const clearing *c, site *where, const berth_pod *pod, int64_t floor, const cost *limit) {
    pricing p = {.clearing = c, .site = where, .pod = pod, .best = limit ? *limit : (cost){INT64_MAX, INFINITY, 0}};
    if (berth_node_room(where->node, pod, false)) {
        record(&p, (cost){floor, 0, 0});
        return true;
    }
    if (limit && !limit->count) return false;
    const tenants *all = site_tenants(c, where);
    if (!all->count) return false;
    p.held = g_new(berth_amount, pod->needs.count + 1);
    p.options = g_new(option, all->count);
    part *parts = g_new0(part, (size_t)all->count * pod->needs.count);
    p.path = g_new(tenant *, all->count);
    for (uint32_t next = 0; next < all->count && !p.found;) {
        int64_t ceiling = MAX(floor, all->items[next]->who.priority);
        if (ceiling > p.best.priority) break;
        for (; next < all->count && all->items[next]->who.priority <= ceiling; next++) {
            if (!tenant_may_go(c, all->items[next])) continue;
            option weighed = weigh(&p, all->items[next], &parts[(size_t)next * pod->needs.count]);
            if (weighed.use > 0) p.options[p.count++] = weighed;
        }
        arrange(&p);
        p.steps = STEPS + p.count;
        extend(&p, 0, (cost){ceiling, 0, 0});
    }
    g_free(p.options);
    g_free(p.path);
    g_free(p.held);
    g_free(parts);
    return p.found;
}

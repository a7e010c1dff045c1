/* Makes room for a job's pods one by one, each on the node where that costs least.
 *
 * The nodes' offers are kept in order of price, and a node is priced again only if it has changed, so a large gang
 * does not pay for every node with every pod. */
#include "clearing.h"

typedef struct {
    const clearing *clearing;
    const sites *among;
    const berth_pod *pod;
    GSequence *offers;
    sites stale;
    tenants *victims;
    int64_t floor; /* the highest priority among them */
} auction;

static int cheapest_first(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    const site *x = a, *y = b;
    int order = cost_compare(x->price, y->price);
    return order ? order : (x->rank > y->rank) - (x->rank < y->rank);
}

static void withdraw(site *where) {
    if (where->listed) g_sequence_remove(where->listed);
    where->listed = NULL;
    where->current = false;
}

static void outdate(auction *a, site *where) {
    if (!where->current) return;
    withdraw(where);
    BERTH_PUSH(a->clearing->search->arena, a->stale, where);
}

static void outdate_all(auction *a) {
    for (uint32_t i = 0; i < a->among->count; i++) outdate(a, a->among->items[i]);
}

static site *leader(const auction *a) {
    return g_sequence_is_empty(a->offers) ? NULL : g_sequence_get(g_sequence_get_begin_iter(a->offers));
}

/* For the last pod only the best offer matters, so each node need only be searched for one as good. */
static site *best_offer(auction *a, bool last) {
    for (uint32_t i = 0; i < a->stale.count; i++) {
        site *where = a->stale.items[i];
        const site *rival = last ? leader(a) : NULL;
        where->current = true;
        if (price_site(a->clearing, where, a->pod, a->floor, rival ? &rival->price : NULL))
            where->listed = g_sequence_insert_sorted(a->offers, where, cheapest_first, NULL);
    }
    a->stale.count = 0;
    return leader(a);
}

/* Fails, changing nothing, if evictions on other nodes have since made the offer unfair. */
static bool accept_offer(auction *a, const site *where) {
    const search *s = a->clearing->search;
    size_t mark = berth_trial_mark(s->state);
    for (uint32_t i = 0; i < where->offer.count; i++) {
        if (!tenant_may_go(a->clearing, where->offer.items[i])) {
            berth_trial_undo(s->state, mark);
            return false;
        }
        berth_trial_remove(where->offer.items[i]->who.job);
    }
    for (uint32_t i = 0; i < where->offer.count; i++) {
        tenant *t = where->offer.items[i];
        BERTH_PUSH(s->arena, *a->victims, t);
        for (uint32_t k = 0; k < t->sites.count; k++) outdate(a, t->sites.items[k]);
    }
    if (where->price.priority > a->floor) outdate_all(a);
    a->floor = where->price.priority;
    return true;
}

/* A site that is neither current nor stale makes no more offers. */
static void retire(auction *a, site *where) {
    withdraw(where);
    for (uint32_t i = a->stale.count; i-- > 0;)
        if (a->stale.items[i] == where) a->stale.items[i] = a->stale.items[--a->stale.count];
}

static bool clear_for_group(auction *a, const pod_group *group) {
    berth_arena *arena = a->clearing->search->arena;
    a->pod = &group->pod;
    a->stale.count = 0;
    for (uint32_t i = 0; i < a->among->count; i++)
        if (berth_node_suits(a->among->items[i]->node, a->pod)) BERTH_PUSH(arena, a->stale, a->among->items[i]);
    int64_t left = group->count;
    for (site *where; left && (where = best_offer(a, left == 1));) {
        if (accept_offer(a, where)) {
            berth_trial_place(where->node, a->pod, arena);
            left--;
            if (a->pod->spec->apart) retire(a, where);
        } else if (left == 1) {
            outdate_all(a); /* others may have been cut short by this offer */
        }
        outdate(a, where);
    }
    for (uint32_t i = 0; i < a->among->count; i++) withdraw(a->among->items[i]);
    return !left;
}

bool clear_sites(const clearing *c, const sites *among, tenants *victims) {
    g_autoptr(GSequence) offers = g_sequence_new(NULL);
    auction a = {.clearing = c, .among = among, .offers = offers, .victims = victims, .floor = NO_COST.priority};
    size_t mark = berth_trial_mark(c->search->state);
    bool cleared = true;
    for (uint32_t i = 0; cleared && i < c->groups.count; i++) cleared = clear_for_group(&a, &c->groups.items[i]);
    berth_trial_undo(c->search->state, mark);
    return cleared;
}

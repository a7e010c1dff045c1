/* Makes room for a job's pods one by one, each on the node where that costs least.
 *
 * The nodes' offers are kept in order of price, and a node is priced again only if it has changed, so a large gang
 * does not pay for every node with every pod. Where there are few nodes, all make offers. Otherwise they are let in
 * from the library's index: some to compare, and then more for as long as there is no offer. */
#include "clearing.h"

/* Among many nodes, so many that might be cleared are compared, and one more for each pod that has its place. */
enum { NODES_COMPARED = 16 };

/* For the pods of one group. */
typedef struct {
    clearing *clearing;
    domain within;
    const berth_pod *pod;
    sites entered, stale;
    GSequence *offers;
    bool has_all; /* no other node is left to let in */
    berth_prospects *prospects;
    int64_t invitations; /* how many more are let in although there is an offer */
    tenants *victims;
    int64_t floor; /* the highest priority among them */
} auction;

static int cheapest_first(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    const site *x = a, *y = b;
    int order = cost_compare(x->price, y->price);
    if (order) return order;
    uint32_t first = berth_node_position(x->node), second = berth_node_position(y->node);
    return (first > second) - (first < second);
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
    for (uint32_t i = 0; i < a->entered.count; i++) outdate(a, a->entered.items[i]);
}

static void let_in(auction *a, berth_node *node) {
    if (!could_hold(node, a->pod, a->within)) return;
    site *where = site_of(a->clearing, node);
    if (where->entered == a->clearing->auctions) return;
    where->entered = where->considered = a->clearing->auctions;
    BERTH_PUSH(a->clearing->search->arena, a->entered, where);
    BERTH_PUSH(a->clearing->search->arena, a->stale, where);
}

/* Free room goes first by name, so no more nodes that have some are needed than there are pods. */
static void let_in_roomy(auction *a, int64_t pods) {
    berth_nodes roomy = berth_nodes_with_room(a->clearing->search->state, a->pod, a->clearing->search->arena);
    nodes_sort(&roomy);
    for (uint32_t i = 0; i < roomy.count && a->entered.count < pods; i++) let_in(a, roomy.items[i]);
}

static void let_in_prospect(auction *a) {
    if (!a->prospects) a->prospects = prospects_for(a->clearing, a->pod);
    for (berth_node *node; (node = next_prospect(a->clearing, a->prospects));) {
        site *where = site_of(a->clearing, node);
        if (where->considered == a->clearing->auctions) continue;
        where->considered = a->clearing->auctions;
        if (!could_hold(node, a->pod, a->within) || !room_at_best(a->clearing, node, a->pod)) continue;
        let_in(a, node);
        a->invitations--;
        return;
    }
    a->has_all = true;
}

static site *leader(const auction *a) {
    return g_sequence_is_empty(a->offers) ? NULL : g_sequence_get(g_sequence_get_begin_iter(a->offers));
}

/* For the last pod only the best offer matters, so each node need only be searched for one as good. */
static void price_stale(auction *a, bool last) {
    for (uint32_t i = 0; i < a->stale.count; i++) {
        site *where = a->stale.items[i];
        const site *rival = last ? leader(a) : NULL;
        where->current = true;
        if (price_site(a->clearing, where, a->pod, a->floor, rival ? &rival->price : NULL))
            where->listed = g_sequence_insert_sorted(a->offers, where, cheapest_first, NULL);
    }
    a->stale.count = 0;
}

static site *best_offer(auction *a, bool last) {
    for (;; let_in_prospect(a)) {
        price_stale(a, last);
        site *best = leader(a);
        if (a->has_all || (best && (!best->price.count || a->invitations <= 0))) return best;
    }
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
        const berth_nodes *freed = tenant_nodes(a->clearing, t);
        for (uint32_t k = 0; k < freed->count; k++) {
            outdate(a, site_of(a->clearing, freed->items[k]));
            let_in(a, freed->items[k]);
        }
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
    berth_nodes likely = likely_within(a->clearing, a->pod, a->within);
    a->clearing->auctions++;
    a->has_all = likely.count <= FEW_NODES;
    for (uint32_t i = 0; a->has_all && i < likely.count; i++) let_in(a, likely.items[i]);
    if (!a->has_all) let_in_roomy(a, group->count);
    int64_t left = group->count;
    for (site *where; left && (where = best_offer(a, left == 1));) {
        if (accept_offer(a, where)) {
            berth_trial_place(where->node, a->pod, arena);
            left--;
            a->invitations = MAX(0, a->invitations) + 1;
            if (a->pod->spec->apart) retire(a, where);
        } else if (left == 1) {
            outdate_all(a); /* others may have been cut short by this offer */
        }
        outdate(a, where);
    }
    for (uint32_t i = 0; i < a->entered.count; i++) withdraw(a->entered.items[i]);
    return !left;
}

/* Most racks cannot be cleared for a gang, which this finds without pricing their nodes. */
static bool might_hold(const clearing *c, domain within, const pod_group *group) {
    berth_nodes likely = likely_within(c, &group->pod, within);
    if (!within.nodes && (!within.label || likely.count > FEW_NODES)) return true;
    int64_t most = berth_most_room(c->search->state, &group->pod), left = group->count;
    for (uint32_t i = 0; left > 0 && left <= (likely.count - i) * most; i++)
        if (could_hold(likely.items[i], &group->pod, within)) left -= room_at_best(c, likely.items[i], &group->pod);
    return left <= 0;
}

bool clear_nodes(clearing *c, domain within, tenants *victims) {
    for (uint32_t i = 0; i < c->groups.count; i++)
        if (!might_hold(c, within, &c->groups.items[i])) return false;
    g_autoptr(GSequence) offers = g_sequence_new(NULL);
    size_t mark = berth_trial_mark(c->search->state);
    int64_t floor = NO_COST.priority;
    bool cleared = true;
    for (uint32_t i = 0; cleared && i < c->groups.count; i++) {
        auction a = {.clearing = c,
                     .within = within,
                     .pod = &c->groups.items[i].pod,
                     .offers = offers,
                     .invitations = NODES_COMPARED,
                     .victims = victims,
                     .floor = floor};
        cleared = clear_for_group(&a, &c->groups.items[i]);
        floor = a.floor;
    }
    berth_trial_undo(c->search->state, mark);
    return cleared;
}

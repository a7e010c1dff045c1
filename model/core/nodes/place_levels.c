/* Chooses the domains for a gang on a flavor with levels. docs/operators/topology.md has the rules.
 *
 * One pass over the nodes that have room tallies it for every domain, and the choice reads only the tallies. They are
 * in the order of the index, which depends on history, so every comparison ends with a domain's position. */
#include "model/core/nodes/place.h"

#include <stdlib.h>

/* A domain that has room for some of a group's pods. */
typedef struct tally {
    level_domain *of;
    struct tally *parent;
    int64_t room, cost; /* the cost is that of its cheapest node */
    uint32_t nearness;  /* the depth down to which it is in a domain with the job's earlier pods */
    int64_t share;      /* how many pods it is to take; 0 unless it is chosen */
} tally;

typedef BERTH_LIST(tally *) tallies;

typedef struct {
    const placement *job;
    berth_levels *levels;
    berth_arena *scratch;
    int dearest;    /* the highest node_cost that may be used */
    bool choosy;    /* whether only the nodes that hooks prefer may be */
    uint64_t stamp; /* on the domains that the job has entered */
} search;

typedef struct {
    const search *search;
    const berth_pod *pod;
    const level_domain *within;
    uint64_t stamp;
    tallies *by_depth;
} survey;

/* Of a node whose kind suits the pod. */
static bool is_open(const search *self, const berth_node *node, const berth_pod *pod) {
    return node_cost_for(node, pod->spec) <= self->dearest && node_selected(node, pod->set) &&
           (!self->choosy || node_matches(pod->set->node_preference, node->spec));
}

static berth_nodes open_nodes(const search *self, const level_domain *within, const berth_pod *pod) {
    berth_nodes open = {0};
    for (uint32_t i = 0; i < within->nodes.count; i++) {
        berth_node *node = within->nodes.items[i];
        if (node_kind_suits(node, pod) && berth_node_room(node, pod, false) && is_open(self, node, pod))
            BERTH_PUSH(self->scratch, open, node);
    }
    return open;
}

static tally *tally_of(const survey *self, level_domain *of) {
    if (of->surveyed == self->stamp) return of->tally;
    tally *made = of->tally = berth_alloc(self->search->scratch, sizeof *made);
    of->surveyed = self->stamp;
    *made = (tally){.of = of, .parent = of == self->within ? NULL : tally_of(self, of->parent), .cost = INT64_MAX};
    if (made->parent) made->nearness = of->entered == self->search->stamp ? of->depth : made->parent->nearness;
    BERTH_PUSH(self->search->scratch, self->by_depth[of->depth], made);
    return made;
}

static void count_node(const survey *self, const berth_node *node, int64_t room) {
    const berth_levels *levels = self->search->levels;
    const int64_t cost = place_cost(node, self->pod);
    for (tally *at = tally_of(self, domain_at(levels, node, levels->count)); at; at = at->parent) {
        at->room += room;
        at->cost = MIN(at->cost, cost);
    }
}

static bool count_bin(void *context, const node_bin *bin) {
    const survey *self = context;
    const int64_t room = berth_node_room(bin_first(bin), self->pod, false);
    for (uint32_t i = 0; room && i < bin->members.count; i++)
        if (is_open(self->search, bin->members.items[i], self->pod)) count_node(self, bin->members.items[i], room);
    return true;
}

/* Returns a list for each depth. */
static const tallies *take_survey(const search *self, const berth_pod *pod, const level_domain *within) {
    survey made = {self, pod, within, ++self->levels->stamps,
                   berth_alloc(self->scratch, (self->levels->count + 1) * sizeof(tallies))};
    if (!within->depth) {
        bins_with_room(self->job->state, pod, count_bin, &made);
        return made.by_depth;
    }
    const berth_nodes open = open_nodes(self, within, pod);
    for (uint32_t i = 0; i < open.count; i++)
        count_node(&made, open.items[i], berth_node_room(open.items[i], pod, false));
    return made.by_depth;
}

static int compare(int64_t a, int64_t b) { return (a > b) - (a < b); }

static int cheaper_first(const tally *x, const tally *y) {
    return x->cost != y->cost ? compare(x->cost, y->cost) : compare(domain_position(x->of), domain_position(y->of));
}

static int best_filled_first(const void *a, const void *b) {
    const tally *x = *(tally *const *)a, *y = *(tally *const *)b;
    if (x->nearness != y->nearness) return compare(y->nearness, x->nearness);
    return x->room != y->room ? compare(x->room, y->room) : cheaper_first(x, y);
}

/* A domain that the job is in already adds none, so it goes before any other. */
static int roomiest_first(const void *a, const void *b) {
    const tally *x = *(tally *const *)a, *y = *(tally *const *)b;
    const int entered = compare(y->nearness == y->of->depth, x->nearness == x->of->depth);
    if (entered) return entered;
    return x->room != y->room ? compare(y->room, x->room) : cheaper_first(x, y);
}

static int neighbours_together(const void *a, const void *b) {
    const level_domain *x = (*(tally *const *)a)->of, *y = (*(tally *const *)b)->of;
    for (; x->parent != y->parent; x = x->parent) y = y->parent;
    return compare(domain_position(x), domain_position(y));
}

static void sort(const tallies *list, int (*order)(const void *, const void *)) {
    if (list->count > 1) qsort((void *)list->items, list->count, sizeof(tally *), order);
}

/* Those that could be the one domain of so many pods. */
static tallies holding(const search *self, const tallies *all, int64_t pods) {
    tallies found = {0};
    for (uint32_t i = 0; i < all->count; i++)
        if (all->items[i]->room >= pods && !all->items[i]->of->loose) BERTH_PUSH(self->scratch, found, all->items[i]);
    return found;
}

/* Of those that have room for the pods and no share yet; NULL if there is none. */
static tally *best_filled(const tallies *among, int64_t pods) {
    tally *best = NULL;
    for (uint32_t i = 0; i < among->count; i++) {
        tally *each = among->items[i];
        if (each->room >= pods && !each->share && (!best || best_filled_first(&each, &best) < 0)) best = each;
    }
    return best;
}

/* Of the domains whose parents are chosen, chooses the fewest that hold the pods: the roomiest, until one is enough for
 * the rest. */
static tallies choose_fewest(const search *self, const tallies *level, int64_t pods) {
    tallies among = {0}, chosen = {0};
    for (uint32_t i = 0; i < level->count; i++)
        if (level->items[i]->parent->share) BERTH_PUSH(self->scratch, among, level->items[i]);
    sort(&among, roomiest_first);
    for (uint32_t i = 0; pods && i < among.count; i++) {
        tally *next = among.items[i]->room < pods ? among.items[i] : best_filled(&among, pods);
        next->share = MIN(next->room, pods);
        pods -= next->share;
        BERTH_PUSH(self->scratch, chosen, next);
    }
    return chosen;
}

static tally *tightest(const search *self, const tallies *by_depth, int64_t pods) {
    tally *found = NULL;
    for (uint32_t depth = self->levels->count + 1; !found && depth-- > 0;) {
        const tallies enough = holding(self, &by_depth[depth], pods);
        found = best_filled(&enough, pods);
    }
    return found;
}

typedef bool group_placer(const search *self, const pod_group *group, const level_domain *within);

static bool place_tightly(const search *self, const pod_group *group, const level_domain *within) {
    const int64_t pods = group->given->count;
    const tallies *by_depth = take_survey(self, &group->pod, within);
    tally *top = tightest(self, by_depth, pods);
    if (!top) return false;
    top->share = pods;
    tallies chosen = {&top, 1, 0};
    for (uint32_t depth = top->of->depth + 1; depth <= self->levels->count; depth++)
        chosen = choose_fewest(self, &by_depth[depth], pods);
    /* Ranks follow the order of the places, and neighbouring ranks talk most. */
    sort(&chosen, neighbours_together);
    for (uint32_t i = 0; i < chosen.count; i++) {
        const tally *leaf = chosen.items[i];
        if (!place_among(self->job, group, open_nodes(self, leaf->of, &group->pod), leaf->share, self->scratch))
            return false;
        for (level_domain *at = leaf->of; at; at = at->parent) at->entered = self->stamp;
    }
    return true;
}

static bool place_plainly(const search *self, const pod_group *group, const level_domain *within) {
    return place_among(self->job, group, open_nodes(self, within, &group->pod), group->given->count, self->scratch);
}

static bool place_each(search self, group_placer *place, const level_domain *within) {
    const size_t mark = berth_trial_mark(self.job->state);
    self.stamp = ++self.levels->stamps;
    for (uint32_t i = 0; i < self.job->groups.count; i++) {
        const pod_group *group = &self.job->groups.items[i];
        group->given->places = (berth_place_list){0};
        if (place(&self, group, within)) continue;
        berth_trial_undo(self.job->state, mark);
        return false;
    }
    return true;
}

static bool has_enough(const placement *job, const level_domain *within, berth_resource resource) {
    berth_amount lacking = 0;
    for (uint32_t i = 0; i < job->groups.count; i++) {
        const pod_group *group = &job->groups.items[i];
        for (uint32_t k = 0; k < group->pod.needs.count; k++)
            if (group->pod.needs.items[k].resource == resource)
                lacking = berth_add(lacking, berth_multiply(group->pod.needs.items[k].amount, group->given->count));
    }
    for (uint32_t i = 0; lacking > 0 && i < within->nodes.count; i++)
        lacking -= MAX(0, berth_node_available(within->nodes.items[i], resource));
    return lacking <= 0;
}

/* Of a domain that has room for the first group. It spares most of those that are too small a trial. */
static bool might_hold_all(const placement *job, const level_domain *within) {
    const berth_pod *largest = &job->groups.items[0].pod;
    for (uint32_t i = 0; i < largest->needs.count; i++)
        if (!has_enough(job, within, largest->needs.items[i].resource)) return false;
    for (uint32_t i = 1; i < job->groups.count; i++) {
        const pod_group *group = &job->groups.items[i];
        if (domain_room(within, &group->pod, false, group->given->count) < group->given->count) return false;
    }
    return true;
}

/* Equal pods fit wherever there is room in sum. Unequal ones must be tried, and one group's tight places can take the
 * room that the next needs, so they are also tried as the policy alone would place them. */
static bool place_in_one_of(const search *self, const tallies *level) {
    const int64_t pods = self->job->groups.items[0].given->count;
    const tallies enough = holding(self, level, pods);
    if (self->job->groups.count == 1)
        return enough.count && place_each(*self, place_tightly, best_filled(&enough, pods)->of);
    tallies likely = {0};
    for (uint32_t i = 0; i < enough.count; i++)
        if (might_hold_all(self->job, enough.items[i]->of)) BERTH_PUSH(self->scratch, likely, enough.items[i]);
    sort(&likely, best_filled_first);
    for (uint32_t i = 0; i < likely.count; i++)
        if (place_each(*self, place_tightly, likely.items[i]->of) ||
            place_each(*self, place_plainly, likely.items[i]->of))
            return true;
    return false;
}

static bool has_preference(const placement *job) {
    for (uint32_t i = 0; i < job->groups.count; i++)
        if (job->groups.items[i].pod.set->node_preference) return true;
    return false;
}

static bool place_at_tightest_level(const search *self) {
    const berth_pod *pod = &self->job->groups.items[0].pod;
    const uint32_t widest = pod->spec->topology_required ? berth_level_depth(self->levels, pod->spec->topology) : 0;
    search choosy = *self;
    choosy.choosy = true;
    const tallies *preferred = has_preference(self->job) ? take_survey(&choosy, pod, &self->levels->root) : NULL;
    const tallies *all = take_survey(self, pod, &self->levels->root);
    for (uint32_t depth = self->levels->count + 1; depth-- > widest;)
        if ((preferred && place_in_one_of(&choosy, &preferred[depth])) || place_in_one_of(self, &all[depth]))
            return true;
    return false;
}

/* The lowest node_cost above that one among the nodes that might suit a group, or INT_MAX. */
static int next_cost(const placement *job, int above) {
    const GPtrArray *families = job->state->nodes.families;
    int lowest = INT_MAX;
    for (guint i = 0; i < families->len; i++) {
        const berth_node *sample = ((const node_family *)families->pdata[i])->members.head->data;
        const int cost = node_cost_for(sample, job->groups.count ? job->groups.items[0].pod.spec : NULL);
        for (uint32_t k = 0; cost > above && cost < lowest && k < job->groups.count; k++)
            if (node_kind_suits(sample, &job->groups.items[k].pod)) lowest = cost;
    }
    return lowest;
}

/* Dearer nodes are let in only if the gang cannot do without, so that no machine is launched to make it tighter. */
bool place_by_levels(const placement *job, berth_levels *levels) {
    search self = {.job = job, .levels = levels, .scratch = berth_arena_new(), .dearest = -1, .stamp = UINT64_MAX};
    bool found = false;
    while (!found && (self.dearest = next_cost(job, self.dearest)) != INT_MAX) found = place_at_tightest_level(&self);
    berth_arena_free(self.scratch);
    return found;
}

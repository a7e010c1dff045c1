/* Gives back every victim that the job can do without, and finds the job its places.
 *
 * Placing a gang again for each victim would take quadratic time. Counting room on the victim's own nodes settles most
 * cases first. */
#include "clearing.h"

typedef struct {
    const clearing *clearing;
    int64_t *room; /* for each group, on all nodes */
} sparing;

bool finds_places(search *s) {
    size_t mark = berth_trial_mark(s->state);
    bool found = berth_place_job(s->job, &s->pod_sets, NULL, s->arena, &s->placed);
    berth_trial_undo(s->state, mark);
    return found;
}

static int64_t room_on(const berth_nodes *nodes, const berth_pod *pod) {
    int64_t room = 0;
    for (uint32_t i = 0; i < nodes->count; i++)
        if (berth_node_suits(nodes->items[i], pod)) room += berth_node_room(nodes->items[i], pod, false);
    return room;
}

static void count_room(const sparing *self, const berth_nodes *where, int sign) {
    for (uint32_t i = 0; i < self->clearing->groups.count; i++)
        self->room[i] += sign * room_on(where, &self->clearing->groups.items[i].pod);
}

static void set_present(const sparing *self, tenant *t, bool present) {
    count_room(self, tenant_nodes(self->clearing, t), -1);
    if (present)
        berth_trial_restore(t->who.job);
    else
        berth_trial_remove(t->who.job);
    count_room(self, &t->nodes, 1);
}

static bool might_fit(const sparing *self) {
    const clearing *c = self->clearing;
    for (uint32_t i = 0; i < c->groups.count; i++)
        if (self->room[i] < c->groups.items[i].count) return false;
    return search_fits(c->search, c->may_borrow);
}

static bool could_be_in_the_way(const clearing *c, const tenant *t) {
    for (uint32_t i = 0; i < t->nodes.count; i++)
        for (uint32_t k = 0; k < c->groups.count; k++)
            if (could_hold(t->nodes.items[i], &c->groups.items[k].pod, (domain){0})) return true;
    return false;
}

static bool is_on_places(const berth_assignment_list *placed, const tenant *t) {
    for (uint32_t i = 0; i < placed->count; i++)
        for (uint32_t k = 0; k < placed->items[i]->places.count; k++)
            for (uint32_t n = 0; n < t->nodes.count; n++)
                if (g_str_equal(placed->items[i]->places.items[k]->node, berth_node_config(t->nodes.items[n])->name))
                    return true;
    return false;
}

/* With the tenant back, and room enough in sum. Equal pods find room whenever there is any, so they need only be placed
 * again if they must keep to a domain and have lost a place. */
static bool still_has_places(const clearing *c, const tenant *t) {
    if (c->groups.count > 1) return !could_be_in_the_way(c, t) || finds_places(c->search);
    return !berth_job_wants(c->search->job)->topology_required || !is_on_places(&c->search->placed, t) ||
           finds_places(c->search);
}

/* Goes from the last to the first, and returns whether any was spared. */
static bool spare_some(const sparing *self, const tenants *list) {
    bool any = false;
    for (uint32_t i = list->count; i-- > 0;) {
        tenant *t = list->items[i];
        if (!berth_trial_is_removed(t->who.job)) continue;
        set_present(self, t, true);
        if (might_fit(self) && still_has_places(self->clearing, t))
            any = true;
        else
            set_present(self, t, false);
    }
    return any;
}

/* Placing unequal pods can succeed with less room where it failed with more, so one pass is not always enough. */
static bool spare_all(const sparing *self, const tenants *list) {
    bool any = false;
    while (spare_some(self, list)) any = true;
    return any;
}

static void list_removed(search *s, const tenants *list) {
    for (uint32_t i = 0; i < list->count; i++)
        if (berth_trial_is_removed(list->items[i]->who.job)) BERTH_PUSH(s->arena, s->victims, list->items[i]->who);
}

bool spare_and_place(const clearing *c, const tenants *victims) {
    search *s = c->search;
    if (!search_fits(s, c->may_borrow) || !finds_places(s)) return false;
    sparing self = {c, berth_alloc(s->arena, c->groups.count * sizeof *self.room)};
    for (uint32_t i = 0; i < c->groups.count; i++) {
        berth_nodes roomy = berth_nodes_with_room(s->state, &c->groups.items[i].pod, s->arena);
        self.room[i] = room_on(&roomy, &c->groups.items[i].pod);
    }
    bool any = spare_all(&self, victims);
    while (spare_all(&self, &c->leaving)) {
        spare_all(&self, victims);
        any = true;
    }
    if (any && c->groups.count == 1) finds_places(s);
    list_removed(s, &c->leaving);
    list_removed(s, victims);
    return true;
}

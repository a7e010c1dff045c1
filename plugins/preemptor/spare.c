/* Gives back every victim that the job can do without, and finds the job its places.
 *
 * Placing a gang again for each victim would take quadratic time. Counting room on the victim's own nodes settles most
 * cases first. */
#include "clearing.h"

typedef struct {
    const clearing *clearing;
    int64_t *room; /* for each group, on all sites */
} sparing;

bool finds_places(search *s) {
    size_t mark = berth_trial_mark(s->state);
    bool found = berth_place_job(s->job, &s->pod_sets, NULL, s->arena, &s->placed);
    berth_trial_undo(s->state, mark);
    return found;
}

static void count_room(const sparing *self, const sites *where, int sign) {
    for (uint32_t i = 0; i < self->clearing->groups.count; i++) {
        const berth_pod *pod = &self->clearing->groups.items[i].pod;
        for (uint32_t k = 0; k < where->count; k++)
            if (berth_node_suits(where->items[k]->node, pod))
                self->room[i] += sign * berth_node_room(where->items[k]->node, pod, false);
    }
}

static void set_present(const sparing *self, const tenant *t, bool present) {
    count_room(self, &t->sites, -1);
    if (present)
        berth_trial_restore(t->who.job);
    else
        berth_trial_remove(t->who.job);
    count_room(self, &t->sites, 1);
}

static bool might_fit(const sparing *self) {
    const clearing *c = self->clearing;
    for (uint32_t i = 0; i < c->groups.count; i++)
        if (self->room[i] < c->groups.items[i].count) return false;
    return search_fits(c->search, c->may_borrow);
}

/* Goes from the last to the first, and returns whether any was spared. */
static bool spare_some(const sparing *self, const tenants *list) {
    bool any = false;
    for (uint32_t i = list->count; i-- > 0;) {
        const tenant *t = list->items[i];
        if (!berth_trial_is_removed(t->who.job)) continue;
        set_present(self, t, true);
        if (might_fit(self) && (!t->sites.count || finds_places(self->clearing->search)))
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
    count_room(&self, &c->sites, 1);
    do spare_all(&self, victims);
    while (spare_all(&self, &c->leaving));
    list_removed(s, &c->leaving);
    list_removed(s, victims);
    return true;
}

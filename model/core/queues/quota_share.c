/* Turns shares into amounts, and follows a change of capacity at the cost of the trees that have such shares. The
 * amounts are a function of the shares and the capacity alone. */
#include "model/core/state.h"

/* A queue or a cohort with a share of a slot, as its quota or as a limit. Those that it does not have are -1. */
typedef struct {
    berth_queue *queue;
    berth_amount nominal, borrowing, lending;
    berth_amount quota; /* what `nominal` has put in its cell */
    int64_t remainder;  /* what rounding down has cost it, in millionths of a unit */
} holder;

typedef struct {
    berth_slot slot;
    berth_amount capacity; /* that has been shared out */
    BERTH_LIST(holder *) holders;
    tree_list trees;
} shared_slot;

struct quota_shares {
    BERTH_LIST(shared_slot *) slots;
    shared_slot **by_slot;
    uint32_t known; /* the length of that */
    bool foreseen;  /* the amounts are those of a time to come */
};

/* Takes what the children pass up out of each cohort (-1), which leaves it its own quota, or puts it back (1). */
static void pass_up(berth_queue *queue, berth_slot slot, int sign) {
    cell *own = &queue->cells[slot];
    for (uint32_t i = 0; i < queue->children.count; i++) {
        berth_queue *child = queue->children.items[i];
        const cell *below = &child->cells[slot];
        if (sign > 0) pass_up(child, slot, sign);
        own->quota = berth_add(own->quota, sign * (below->quota - below->kept));
        own->usage = berth_add(own->usage, sign * MAX(0, below->usage - below->kept));
        if (sign < 0) pass_up(child, slot, sign);
    }
    if (sign > 0) own->kept = MAX(0, own->quota - own->lending_limit);
}

static berth_amount part_of(int64_t units, berth_amount share) {
    return (berth_amount)((wide_sum)units * share / WHOLE_SHARE);
}

static int most_owed_first(const void *a, const void *b) {
    const holder *x = *(holder *const *)a, *y = *(holder *const *)b;
    if (x->remainder != y->remainder) return x->remainder > y->remainder ? -1 : 1;
    const int order = strcmp(x->queue->spec->name, y->queue->spec->name);
    return order ? order : x->queue->is_cohort - y->queue->is_cohort;
}

/* Each gets its share rounded down, and the units that this leaves over go to those who lost most by it. */
static void divide(const shared_slot *self, int64_t units, berth_amount unit) {
    int64_t lost = 0;
    for (uint32_t i = 0; i < self->holders.count; i++) {
        holder *each = self->holders.items[i];
        lost += each->remainder = (int64_t)((wide_sum)units * MAX(0, each->nominal) % WHOLE_SHARE);
    }
    if (lost >= WHOLE_SHARE) qsort((void *)self->holders.items, self->holders.count, sizeof(holder *), most_owed_first);
    for (uint32_t i = 0; i < self->holders.count; i++) {
        holder *each = self->holders.items[i];
        cell *own = &each->queue->cells[self->slot];
        const berth_amount quota = (part_of(units, MAX(0, each->nominal)) + (i < lost / WHOLE_SHARE)) * unit;
        own->quota = berth_add(own->quota, quota - each->quota);
        each->quota = quota;
        if (each->borrowing >= 0) own->borrowing_limit = part_of(units, each->borrowing) * unit;
        if (each->lending >= 0) own->lending_limit = part_of(units, each->lending) * unit;
    }
}

static void share_out(const berth_state *state, shared_slot *self, berth_amount capacity) {
    const berth_amount unit = berth_resource_is_gpu(berth_slot_resource(state, self->slot)) ? BERTH_DEVICE : 1;
    self->capacity = capacity;
    for (uint32_t i = 0; i < self->trees.count; i++) pass_up(self->trees.items[i]->root, self->slot, -1);
    divide(self, capacity / unit, unit);
    for (uint32_t i = 0; i < self->trees.count; i++) {
        pass_up(self->trees.items[i]->root, self->slot, 1);
        layout_set_top(self->trees.items[i]->root, self->slot);
    }
}

static berth_amount healthy_capacity(const berth_state *state, berth_slot slot) {
    return nodes_healthy_capacity(state, berth_slot_flavor(state, slot),
                                  berth_find_resource(state, berth_slot_resource(state, slot)));
}

/* A booking may rest on quota that is gone. */
static void spoil_bookings(const shared_slot *self) {
    for (uint32_t i = 0; i < self->trees.count; i++)
        for (uint32_t k = 0; k < self->trees.items[i]->leaves.count; k++)
            booking_spoil(self->trees.items[i]->leaves.items[k]);
}

void shares_follow(berth_state *state) {
    quota_shares *self = state->nodes.shares;
    if (!self) return;
    for (uint32_t i = 0; i < self->slots.count; i++) {
        shared_slot *each = self->slots.items[i];
        const berth_amount capacity = healthy_capacity(state, each->slot);
        if (capacity < each->capacity && !self->foreseen && !state->foreseeing) spoil_bookings(each);
        if (capacity != each->capacity) share_out(state, each, capacity);
    }
    self->foreseen = state->foreseeing;
}

static shared_slot *shared_slot_of(berth_state *state, berth_slot slot) {
    quota_shares *self = state->nodes.shares;
    if (!self) {
        self = state->nodes.shares = berth_alloc(state->layout, sizeof *self);
        self->known = state->slots->len;
        self->by_slot = berth_alloc(state->layout, self->known * sizeof(shared_slot *));
    }
    if (!self->by_slot[slot])
        *(self->by_slot[slot] = BERTH_ADD(state->layout, self->slots)) = (shared_slot){.slot = slot};
    return self->by_slot[slot];
}

static void add_holder(berth_queue *queue, const berth_flavor_quota *quota, const char *resource) {
    berth_state *state = queue->state;
    const holder found = {.queue = queue,
                          .nominal = share_of_resource(&quota->nominal_share, &quota->nominal, resource),
                          .borrowing = share_of_resource(&quota->borrowing_share, &quota->borrowing_limit, resource),
                          .lending = share_of_resource(&quota->lending_share, &quota->lending_limit, resource)};
    if (found.nominal < 0 && found.borrowing < 0 && found.lending < 0) return;
    shared_slot *self = shared_slot_of(state, berth_find_slot(state, quota->flavor, resource));
    *BERTH_ADD(state->layout, self->holders) = found;
    if (!self->trees.count || self->trees.items[self->trees.count - 1] != queue->tree)
        BERTH_PUSH(state->layout, self->trees, queue->tree);
}

/* Returns whether there is a limit at or below the queue that shares could make bind. */
static bool add_holders(berth_queue *queue) {
    bool has_limits = false;
    for (uint32_t i = 0; i < queue->spec->groups.count; i++) {
        const berth_resource_group *group = queue->spec->groups.items[i];
        for (uint32_t k = 0; k < group->flavors.count; k++) {
            const berth_flavor_quota *quota = group->flavors.items[k];
            has_limits |= quota->borrowing_share.count || quota->lending_share.count || quota->lending_limit.count;
            for (uint32_t r = 0; r < group->resources.count; r++)
                if (berth_queue_group(queue, group->resources.items[r]) == (int)i)
                    add_holder(queue, quota, group->resources.items[r]);
        }
    }
    for (uint32_t i = 0; i < queue->children.count; i++) has_limits |= add_holders(queue->children.items[i]);
    return has_limits;
}

static bool has_shares(const berth_queue *queue) {
    bool any = false;
    for (uint32_t i = 0; i < queue->spec->groups.count; i++)
        for (uint32_t k = 0; k < queue->spec->groups.items[i]->flavors.count; k++)
            any |= quota_has_shares(queue->spec->groups.items[i]->flavors.items[k]);
    for (uint32_t i = 0; !any && i < queue->children.count; i++) any = has_shares(queue->children.items[i]);
    return any;
}

void shares_form(berth_state *state) {
    state->nodes.shares = NULL;
    for (uint32_t i = 0; i < state->trees.count; i++) {
        tree *each = state->trees.items[i];
        if (has_shares(each->root)) each->has_limits |= add_holders(each->root);
    }
    const quota_shares *self = state->nodes.shares;
    for (uint32_t i = 0; self && i < self->slots.count; i++)
        share_out(state, self->slots.items[i], healthy_capacity(state, self->slots.items[i]->slot));
}

/* What the flavor has with all its nodes in service, or more than any job asks if that is not known. */
static berth_amount full_capacity(const berth_state *state, berth_slot slot) {
    const berth_amount ample = INT64_C(1) << 60;
    const char *flavor = berth_slot_flavor(state, slot);
    const berth_resource resource = berth_find_resource(state, berth_slot_resource(state, slot));
    if (flavor_may_grow(state, flavor)) return ample;
    return resource == BERTH_NO_RESOURCE
               ? 0
               : (berth_amount)MIN(nodes_of_flavor(state, flavor)->stock[resource].whole, ample);
}

bool shares_could_allow(const berth_queue *queue, berth_portion need, bool pinned) {
    const quota_shares *self = queue->state->nodes.shares;
    shared_slot *shared = self && need.slot >= 0 && (uint32_t)need.slot < self->known ? self->by_slot[need.slot] : NULL;
    if (!shared) return false;
    const berth_amount present = shared->capacity;
    share_out(queue->state, shared, full_capacity(queue->state, need.slot));
    const bool could =
        need.amount <= berth_top(queue, need.slot) && (!pinned || need.amount <= pinned_most(queue, need.slot));
    share_out(queue->state, shared, present);
    return could;
}

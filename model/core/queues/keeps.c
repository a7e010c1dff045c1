/* What bookings take away from the jobs that would pass them.
 *
 * A booking gets the room of the jobs that it awaits, and the rest from what is free now. That rest is what a job that
 * outlasts the booked start may not touch. Bookings that await one job share its room, in the order of their ranks. */
#include "model/core/state.h"

/* One amount of a node or of a tree's quota. */
typedef struct {
    berth_amount needed, coming; /* by the booking at hand, and from the jobs that it awaits */
    berth_amount left;           /* of what the bookings so far await, after their needs */
} balance;

typedef struct keep_site {
    berth_node *node;    /* NULL for a tree */
    const tree *tree;    /* NULL for a node */
    const keep *at_hand; /* the last booking that needs anything here */
    balance *balances;   /* by slot, or by resource and then device */
    berth_jobs counted;  /* in `left`, of a node */
    kept_spots kept;
} keep_site;

/* What a booking is to give its job. */
typedef struct {
    const berth_queue *queue;
    berth_demand quota;
    spots room;
} holding;

typedef struct {
    berth_state *state;
    berth_arena *arena;
    keeps made;
    BERTH_LIST(keep_site *) trees, touched;
    GHashTable *counted; /* the jobs whose quota is in `left` */
} reckoning;

static balance *balance_at(const keep_site *site, const spot *where) {
    const int32_t resources = (int32_t)where->node->state->nodes.resources.count;
    return &site->balances[where->device == NO_DEVICE ? where->resource : resources + where->device];
}

static keep_site *node_site(reckoning *self, berth_node *node) {
    const node_table *nodes = &self->state->nodes;
    if (!self->made.by_node) self->made.by_node = berth_alloc(self->arena, nodes->all.count * sizeof(keep_site *));
    keep_site **site = &self->made.by_node[node->index];
    if (*site) return *site;
    *site = berth_alloc(self->arena, sizeof **site);
    (*site)->node = node;
    (*site)->balances = berth_alloc(self->arena, (nodes->resources.count + node->devices.count) * sizeof(balance));
    return *site;
}

static keep_site *tree_site(reckoning *self, const tree *of) {
    for (uint32_t i = 0; i < self->trees.count; i++)
        if (self->trees.items[i]->tree == of) return self->trees.items[i];
    keep_site *site = BERTH_ADD(self->arena, self->trees);
    *site = (keep_site){.tree = of, .balances = berth_alloc(self->arena, self->state->slots->len * sizeof(balance))};
    return site;
}

static void credit(balance *to, berth_amount amount, bool is_new) {
    to->coming = berth_add(to->coming, amount);
    if (is_new) to->left = berth_add(to->left, amount);
}

static bool count_once(reckoning *self, keep_site *site, berth_job *job) {
    for (uint32_t i = 0; i < site->counted.count; i++)
        if (site->counted.items[i] == job) return false;
    BERTH_PUSH(self->arena, site->counted, job);
    return true;
}

/* What a job leaves to the claim that it is stopping for comes to no booking. */
static berth_amount claimed_of(const berth_job *job, const spot *where) {
    const overlap *shared = job_charge(job)->overlap;
    berth_amount claimed = 0;
    for (uint32_t i = 0; shared && i < shared->room.count; i++) {
        const spot *each = &shared->room.items[i];
        if (each->node == where->node && each->resource == where->resource && each->device == where->device)
            claimed += each->amount;
    }
    return MIN(claimed, where->amount);
}

static berth_amount unclaimed_quota(const grant *held, berth_slot slot) {
    return berth_demand_of(&held->charges, slot) - (held->overlap ? berth_demand_of(&held->overlap->quota, slot) : 0);
}

static void credit_room(reckoning *self, const keep *booking, berth_job *job) {
    const spots *room = &job_charge(job)->taken;
    const berth_node *last = NULL;
    bool is_new = false;
    for (uint32_t i = 0; self->touched.count && i < room->count; i++) {
        const spot *where = &room->items[i];
        keep_site *site = where->node->spec ? self->made.by_node[where->node->index] : NULL;
        if (!site || site->at_hand != booking) continue;
        if (where->node != last) is_new = count_once(self, site, job);
        last = where->node;
        credit(balance_at(site, where), where->amount - claimed_of(job, where), is_new);
    }
}

static void credit_quota(reckoning *self, keep *booking, berth_job *job) {
    const grant *held = job_charge(job);
    const berth_queue *queue = job_home(booking->booked->job);
    if (held->charged->tree != queue->tree) return;
    keep_site *site = tree_site(self, queue->tree);
    const bool is_new = g_hash_table_add(self->counted, job);
    for (uint32_t i = 0; i < held->charges.count; i++)
        credit(&site->balances[held->charges.items[i].slot], unclaimed_quota(held, held->charges.items[i].slot),
               is_new);
    for (uint32_t i = 0; held->charged == queue && i < booking->own.count; i++)
        booking->own.items[i].amount =
            berth_add(booking->own.items[i].amount, unclaimed_quota(held, booking->own.items[i].slot));
}

/* Returns what is needed beyond what is coming. */
static berth_amount settle(balance *self) {
    const berth_amount covered = MIN(self->needed, MIN(self->coming, self->left)), rest = self->needed - covered;
    *self = (balance){.left = self->left - covered};
    return rest;
}

/* Under limits on lending and borrowing, not all that another queue gives back reaches this one. */
static void heed_limits(const reckoning *self, const keep_site *site, const holding *need, const berth_jobs *coming) {
    berth_amount *before = berth_alloc(self->arena, need->quota.count * sizeof *before);
    for (uint32_t i = 0; i < need->quota.count; i++)
        before[i] = berth_available(need->queue, need->quota.items[i].slot);
    size_t mark = berth_trial_mark(self->state);
    for (uint32_t i = 0; i < coming->count; i++) berth_trial_remove(coming->items[i]);
    for (uint32_t i = 0; i < need->quota.count; i++) {
        const berth_slot slot = need->quota.items[i].slot;
        site->balances[slot].coming = MIN(site->balances[slot].coming, berth_available(need->queue, slot) - before[i]);
    }
    berth_trial_undo(self->state, mark);
}

static void settle_quota(reckoning *self, keep *booking, const holding *need, const berth_jobs *coming) {
    keep_site *site = tree_site(self, need->queue->tree);
    if (site->tree->has_limits) heed_limits(self, site, need, coming);
    for (uint32_t i = 0; i < need->quota.count; i++) {
        berth_portion portion = need->quota.items[i];
        site->balances[portion.slot].needed = portion.amount;
        if ((portion.amount = settle(&site->balances[portion.slot]))) BERTH_PUSH(self->arena, booking->quota, portion);
    }
    for (guint slot = 0; slot < self->state->slots->len; slot++) site->balances[slot].coming = 0;
}

static void settle_node(reckoning *self, keep *booking, keep_site *site) {
    const int32_t resources = (int32_t)self->state->nodes.resources.count;
    for (int32_t i = 0; i < resources + (int32_t)site->node->devices.count; i++) {
        const spot where = {site->node, i < resources ? i : site->node->gpu, i < resources ? NO_DEVICE : i - resources,
                            settle(&site->balances[i])};
        if (!where.amount) continue;
        BERTH_PUSH(self->arena, booking->room, where);
        BERTH_PUSH(self->arena, site->kept, (kept_spot){booking, where});
    }
}

static holding note_need(reckoning *self, keep *booking) {
    const berth_booked *booked = booking->booked;
    holding need = {job_home(booked->job), .room = spots_of(booked->job, &booked->booking->pod_sets, self->arena)};
    berth_error gone;
    if (berth_job_demand(booked->job, &booked->booking->pod_sets, self->arena, &need.quota, &gone))
        need.quota.count = 0;
    if (berth_demand_read(self->state, &booked->booking->ceiling, self->arena, &booking->own, &gone))
        booking->own.count = 0;
    for (uint32_t i = 0; i < booking->own.count; i++)
        booking->own.items[i].amount -= berth_demand_of(&need.quota, booking->own.items[i].slot);
    self->touched.count = 0;
    for (uint32_t i = 0; i < need.room.count; i++) {
        keep_site *site = node_site(self, need.room.items[i].node);
        if (site->at_hand != booking) BERTH_PUSH(self->arena, self->touched, site);
        site->at_hand = booking;
        balance *each = balance_at(site, &need.room.items[i]);
        each->needed = berth_add(each->needed, need.room.items[i].amount);
    }
    return need;
}

static void reckon(reckoning *self, keep *booking) {
    const holding need = note_need(self, booking);
    const berth_integers *awaits = &booking->booked->booking->awaits;
    berth_jobs coming = {0};
    for (uint32_t i = 0; i < awaits->count; i++) {
        berth_job *job = berth_find_job(self->state, awaits->items[i]);
        /* A booked job that it awaits may be overtaken, so that one's room cannot be counted on. */
        if (!job || !job_charge(job) || job->removed) continue;
        BERTH_PUSH(self->arena, coming, job);
        credit_room(self, booking, job);
        credit_quota(self, booking, job);
    }
    settle_quota(self, booking, &need, &coming);
    for (uint32_t i = 0; i < self->touched.count; i++) settle_node(self, booking, self->touched.items[i]);
}

keeps keeps_reckon(const berth_bookings *ranked, berth_arena *arena) {
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    reckoning self = {.state = ranked->items[0].job->state, .arena = arena, .counted = counted};
    for (uint32_t i = 0; i < ranked->count; i++) {
        keep *each = BERTH_ADD(arena, self.made.all);
        each->booked = &ranked->items[i];
        reckon(&self, each);
    }
    return self.made;
}

const kept_spots *keeps_on(const keeps *self, const berth_node *node) {
    const keep_site *site = self->by_node ? self->by_node[node->index] : NULL;
    return site && site->kept.count ? &site->kept : NULL;
}

static berth_amount unused_quota(const berth_queue *queue, berth_slot slot) {
    return berth_quota(queue, slot) - berth_usage(queue, slot);
}

/* Holds the portion for a queue, but for what that would take of another queue's own quota. */
static bool keep_from(const berth_queue *passing, berth_queue *queue, berth_portion portion) {
    const berth_demand kept = {&portion, 1, 0};
    const berth_amount wanted = portion.amount = MIN(portion.amount, berth_available(queue, portion.slot));
    if (wanted <= 0) return false;
    const berth_amount available = berth_available(passing, portion.slot);
    const berth_amount own = passing == queue ? 0 : MIN(unused_quota(passing, portion.slot), available);
    berth_trial_hold(queue, &kept);
    portion.amount = own - berth_available(passing, portion.slot);
    if (portion.amount > 0) berth_trial_release(queue, &kept);
    return portion.amount < wanted;
}

static bool has_slot(const berth_demand *demand, berth_slot slot) {
    for (uint32_t i = 0; i < demand->count; i++)
        if (demand->items[i].slot == slot) return true;
    return false;
}

static bool keep_under_ceiling(berth_queue *queue, berth_portion most) {
    const berth_amount left = MAX(0, most.amount - berth_usage(queue, most.slot));
    return keep_from(queue, queue, (berth_portion){most.slot, berth_available(queue, most.slot) - left});
}

/* What the ceiling keeps from the booking's own queue counts towards what the booking needs of the tree. */
bool keep_hold_quota(const keep *self, berth_queue *passing) {
    berth_queue *queue = job_home(self->booked->job);
    bool any = false;
    for (uint32_t i = 0; passing->tree == queue->tree && i < self->quota.count; i++) {
        const berth_portion portion = self->quota.items[i];
        if (passing != queue || !has_slot(&self->own, portion.slot)) any |= keep_from(passing, queue, portion);
    }
    for (uint32_t i = 0; passing == queue && i < self->own.count; i++) {
        berth_portion most = self->own.items[i];
        const berth_amount reach = berth_add(berth_usage(queue, most.slot), berth_available(queue, most.slot));
        most.amount = MIN(most.amount, reach - berth_demand_of(&self->quota, most.slot));
        any |= keep_under_ceiling(queue, most);
    }
    return any;
}

bool keep_binds(const keep *self, const passer *who) {
    const bool has_ceiling = self->own.count && job_home(self->booked->job) == job_home(who->job);
    return (has_ceiling || self->quota.count || self->room.count) && booking_binds(self->booked, who);
}

static void keep_hold_room(const keep *self) {
    for (uint32_t i = 0; i < self->room.count; i++) trial_spot(&self->room.items[i], 1);
}

static const berth_booked *take_all(const keeps *self, const passer *who, bool by_rank) {
    const berth_booked *first = NULL;
    for (uint32_t i = 0; i < self->all.count; i++) {
        const keep *each = self->all.items[i];
        if (by_rank ? !booking_binds(each->booked, who) : who->end <= each->booked->booking->start) continue;
        keep_hold_room(each);
        const bool any = keep_hold_quota(each, berth_job_queue(who->job)) || each->room.count;
        if (any && !first) first = each->booked;
    }
    return first;
}

const berth_booked *keeps_take(const keeps *self, const passer *who) { return take_all(self, who, true); }

const berth_booked *berth_trial_reserve(const berth_bookings *bookings, const berth_job *job, berth_time now,
                                        berth_arena *arena) {
    const keeps all = keeps_of(bookings, arena);
    const passer who = passer_from(job, 0, now);
    return take_all(&all, &who, false);
}

const berth_booked *keeps_cap(const keeps *self, const passer *who, berth_portion usage) {
    for (uint32_t i = 0; i < self->all.count; i++) {
        const keep *each = self->all.items[i];
        if (job_home(each->booked->job) == job_home(who->job) && has_slot(&each->own, usage.slot) &&
            usage.amount > berth_demand_of(&each->own, usage.slot) && booking_binds(each->booked, who))
            return each->booked;
    }
    return NULL;
}

berth_demand demand_available(const berth_queue *queue, const berth_demand *demand, berth_arena *arena) {
    berth_demand left = {0};
    for (uint32_t i = 0; i < demand->count; i++)
        BERTH_PUSH(arena, left, (berth_portion){demand->items[i].slot, berth_available(queue, demand->items[i].slot)});
    return left;
}

bool keeps_deepen_lack(const berth_queue *queue, const berth_demand *demand, const berth_demand *before) {
    for (uint32_t i = 0; i < demand->count; i++)
        if (berth_available(queue, demand->items[i].slot) < MIN(demand->items[i].amount, before->items[i].amount))
            return true;
    return false;
}

void berth_trial_keep_nodes(const berth_job *job, int level, berth_time now, berth_arena *arena) {
    const berth_queue *queue = berth_job_queue(job);
    const berth_bookings all = berth_all_bookings(job->state, arena), rivals = bookings_rivalling(&all, queue, arena);
    const keeps kept = keeps_of(&rivals, arena);
    const passer who = passer_from(job, eviction_level(queue, level), now);
    for (uint32_t i = 0; i < kept.all.count; i++)
        if (keep_binds(kept.all.items[i], &who)) keep_hold_room(kept.all.items[i]);
}

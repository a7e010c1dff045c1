/* A claim and the victims that are stopping for it never need the same room at the same time, so what they have in
 * common is charged once. What is left over is then free for other jobs, in whichever order the victims stop.
 *
 * A victim that several claims name is charged in full, and so are all while so many are stopping that searches take
 * them off as one sum. */
#include "base/arena.h"
#include "base/multimap.h"
#include "model/core/state.h"

static void shift(const overlap *self, int sign) {
    quota_charge_all(self->scope, &self->quota, sign);
    for (uint32_t i = 0; i < self->room.count; i++) spot_charge(&self->room.items[i], sign);
}

static bool is_within(const berth_queue *queue, const berth_queue *scope) {
    while (queue && queue != scope) queue = queue->parent;
    return queue;
}

/* Whether all that the queue is charged of the slot reaches the scope. */
static bool passes_up(const berth_queue *queue, const berth_queue *scope, berth_slot slot) {
    while (queue != scope && !queue->cells[slot].kept) queue = queue->parent;
    return queue == scope;
}

static void match_quota(overlap *self, berth_demand *left, berth_arena *arena) {
    berth_queue *own = self->claimant->claim->grant->charged;
    const berth_job *victim = self->victim;
    for (self->scope = own; self->scope && !is_within(victim->queue, self->scope);) self->scope = self->scope->parent;
    for (uint32_t i = 0; self->scope && i < left->count; i++) {
        const berth_slot slot = left->items[i].slot;
        const berth_amount both = MIN(left->items[i].amount, berth_demand_of(&victim->grant->charges, slot));
        if (!both || !passes_up(own, self->scope, slot) || !passes_up(victim->queue, self->scope, slot)) continue;
        left->items[i].amount -= both;
        BERTH_PUSH(arena, self->quota, (berth_portion){slot, both});
    }
}

/* `left` has the claim's spots by node. */
static void match_room(overlap *self, GHashTable *left, berth_arena *arena) {
    const spots *held = &self->victim->grant->taken;
    for (uint32_t i = 0; i < held->count; i++) {
        spot both = held->items[i];
        const spots *there = g_hash_table_lookup(left, both.node);
        for (uint32_t k = 0; there && k < there->count; k++) {
            spot *claimed = &there->items[k];
            if (claimed->resource != both.resource || claimed->device != both.device || !claimed->amount) continue;
            both.amount = MIN(both.amount, claimed->amount);
            claimed->amount -= both.amount;
            BERTH_PUSH(arena, self->room, both);
            break;
        }
    }
}

static void add_spot(GHashTable *by_node, spot added, berth_arena *arena) {
    spots *there = g_hash_table_lookup(by_node, added.node);
    if (!there) g_hash_table_insert(by_node, added.node, there = berth_alloc(arena, sizeof *there));
    for (uint32_t i = 0; i < there->count; i++) {
        if (there->items[i].resource != added.resource || there->items[i].device != added.device) continue;
        there->items[i].amount = berth_add(there->items[i].amount, added.amount);
        return;
    }
    BERTH_PUSH(arena, *there, added);
}

static void note_change(const overlap *self) {
    berth_state *state = self->victim->state;
    if (job_is_awaited(self->victim)) state->rebooked = state->seq;
}

static void make(berth_job *job) {
    berth_state *state = job->state;
    claim *self = job->claim;
    if (state->overlaps_lifted || state->stopping.count > FEW_STOPPING || !self->stopping) return;
    berth_arena *arena = self->overlaps_arena = arena_new_small();
    g_autoptr(GHashTable) room = g_hash_table_new(NULL, NULL);
    berth_demand quota = {0};
    for (uint32_t i = 0; i < self->grant->charges.count; i++) BERTH_PUSH(arena, quota, self->grant->charges.items[i]);
    for (uint32_t i = 0; i < self->grant->taken.count; i++) add_spot(room, self->grant->taken.items[i], arena);
    for (uint32_t i = 0; i < self->terms->victims.count; i++) {
        berth_job *victim = berth_find_job(state, self->terms->victims.items[i]);
        if (!victim || victim->status != BERTH_JOB_STATE_STOPPING || victim->grant->overlap ||
            multimap_get(state->claimed, GSIZE_TO_POINTER(victim->id))->next)
            continue;
        overlap *made = victim->grant->overlap = BERTH_ADD(arena, self->overlaps);
        *made = (overlap){.claimant = job, .victim = victim};
        match_quota(made, &quota, arena);
        match_room(made, room, arena);
        shift(made, -1);
        note_change(made);
    }
    line_touch(self->grant->charged);
    if (self->grant->place_count) line_touch_nodes(state, false);
}

void overlaps_drop(berth_job *claimant) {
    claim *self = claimant->claim;
    for (uint32_t i = 0; i < self->overlaps.count; i++) {
        shift(self->overlaps.items[i], 1);
        note_change(self->overlaps.items[i]);
        self->overlaps.items[i]->victim->grant->overlap = NULL;
    }
    memset(&self->overlaps, 0, sizeof self->overlaps);
    g_clear_pointer(&self->overlaps_arena, berth_arena_free);
}

void overlaps_renew(const berth_state *state, const berth_integers *victims) {
    g_autoptr(GHashTable) renewed = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; state->stopping.count <= FEW_STOPPING && i < victims->count; i++)
        for (const GSList *each = multimap_get(state->claimed, GSIZE_TO_POINTER(victims->items[i])); each;
             each = each->next) {
            if (!g_hash_table_add(renewed, each->data)) continue;
            overlaps_drop(each->data);
            make(each->data);
        }
}

void overlaps_lift(berth_state *state, bool lifted) {
    state->overlaps_lifted = lifted;
    for (uint32_t i = 0; i < state->claimants.count; i++) {
        overlaps_drop(state->claimants.items[i]);
        make(state->claimants.items[i]);
    }
}

void overlaps_flip(const berth_job *job) {
    const int sign = job->removed ? 1 : -1;
    const overlap *own = job_holds_quota(job) ? job->grant->overlap : NULL;
    if (own && !own->claimant->removed) shift(own, sign);
    for (uint32_t i = 0; job->claim && i < job->claim->overlaps.count; i++)
        if (!job->claim->overlaps.items[i]->victim->removed) shift(job->claim->overlaps.items[i], sign);
}

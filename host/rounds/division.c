/* Divides a round by tree and puts its decisions together again.
 *
 * Trees share no quota, so only nodes tie them together: the trees of an island go to one replica, where they
 * are visited in one order. The result does not depend on which replica answers first. */
#include "host/rounds/division.h"
#include "host/rounds/placing.h"

struct division {
    const berth_state *state;
    berth_arena *arena;
    GHashTable *owners;            /* tree to the index of its copy of the state */
    berth_round_decisions **parts; /* by replica */
    uint32_t count, unanswered;    /* of the replicas that were asked */
};

static void deal(division *self, const tree *each, berth_round_open *opens, uint32_t replica) {
    BERTH_PUSH(self->arena, opens[replica].trees, each->root->spec->name);
    g_hash_table_insert(self->owners, (void *)each, GUINT_TO_POINTER(replica));
    self->count = MAX(self->count, replica + 1);
}

division *division_open(seating *seats, const berth_state *state, const berth_round_open *open) {
    uint32_t replicas = seating_size(seats, STAGE_ORDER);
    division *self = g_new(division, 1);
    *self = (division){.state = state, .arena = berth_arena_new(), .owners = g_hash_table_new(NULL, NULL), .count = 1};
    self->parts = berth_alloc(self->arena, replicas * sizeof(void *));
    berth_round_open *opens = berth_alloc(self->arena, replicas * sizeof *opens);
    const tree_list trees = trees_with_a_turn(state, open, self->arena);
    g_autoptr(GHashTable) islands = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < trees.count; i++) {
        tree *island = trees.items[i]->island;
        if (!g_hash_table_contains(islands, island))
            g_hash_table_insert(islands, island, GUINT_TO_POINTER(g_hash_table_size(islands) % replicas));
        deal(self, trees.items[i], opens, GPOINTER_TO_UINT(g_hash_table_lookup(islands, island)));
    }
    self->unanswered = self->count;
    for (uint32_t i = 0; i < self->count; i++) {
        berth_round_open part = *open;
        if (self->count > 1) part.trees = opens[i].trees;
        g_autoptr(GBytes) body = wire_encode(BERTH_ROUND_OPEN, &part, CODEC_SPARSE);
        seating_ask(seats, seating_seat(seats, STAGE_ORDER, i), BERTH_ROUND_OPEN, body);
    }
    return self;
}

void division_free(division *self) {
    g_hash_table_destroy(self->owners);
    berth_arena_free(self->arena);
    g_free(self);
}

/* What belongs to nobody counts as the first replica's, so that the ledger judges it once. */
static uint32_t owner_of(const division *self, const berth_queue *queue) {
    return queue ? GPOINTER_TO_UINT(g_hash_table_lookup(self->owners, queue->tree)) : 0;
}

static uint32_t owner(const division *self, berth_job_id id) {
    const berth_job *job = berth_find_job(self->state, id);
    return owner_of(self, job ? berth_job_queue(job) : NULL);
}

static void merge(const division *self, uint32_t replica, berth_round_decisions *all) {
    const berth_round_decisions *part = self->parts[replica];
    for (uint32_t i = 0; i < part->admissions.count; i++)
        if (owner(self, part->admissions.items[i]->job) == replica)
            BERTH_PUSH(self->arena, all->admissions, part->admissions.items[i]);
    for (uint32_t i = 0; i < part->evictions.count; i++)
        if (owner(self, part->evictions.items[i]->by) == replica)
            BERTH_PUSH(self->arena, all->evictions, part->evictions.items[i]);
    for (uint32_t i = 0; i < part->deferrals.count; i++)
        if (owner(self, part->deferrals.items[i]->job) == replica)
            BERTH_PUSH(self->arena, all->deferrals, part->deferrals.items[i]);
    for (uint32_t i = 0; i < part->scans.count; i++)
        if (owner_of(self, berth_find_queue(self->state, part->scans.items[i]->queue)) == replica)
            BERTH_PUSH(self->arena, all->scans, part->scans.items[i]);
}

const berth_round_decisions *division_take(division *self, seat *from, const berth_round_decisions *decisions) {
    if (!from->owes) return NULL;
    from->owes = false;
    self->parts[from->index] = codec_copy(self->arena, &codec_round_decisions, decisions);
    if (--self->unanswered) return NULL;
    berth_round_decisions *all = berth_alloc(self->arena, sizeof *all);
    all->stamp = self->parts[0]->stamp;
    bool any_loose = false;
    for (uint32_t i = 0; i < self->count; i++) {
        all->packed |= self->parts[i]->packed;
        any_loose |= !self->parts[i]->packed && placing_is_needed(self->parts[i]);
    }
    all->packed &= !any_loose;
    for (uint32_t i = 0; i < self->count; i++) merge(self, i, all);
    return all;
}

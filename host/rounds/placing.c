/* Divides a round's admissions among the placers. Each place narrows the next, so admissions that can want the same
 * nodes go to one replica, in their order. Every replica gets all evictions and deferrals, which keep room too. */
#include "host/rounds/placing.h"

struct placing {
    berth_arena *arena;
    const berth_round_decisions *decisions;
    berth_integers *shares;               /* by replica, the positions of its admissions */
    const berth_round_placements **parts; /* by replica */
    uint32_t replicas, unanswered;
};

bool placing_is_needed(const berth_round_decisions *decisions) {
    for (uint32_t i = 0; i < decisions->admissions.count; i++)
        for (uint32_t k = 0; k < decisions->admissions.items[i]->pod_sets.count; k++)
            if (decisions->admissions.items[i]->pod_sets.items[k]->places.count) return true;
    return false;
}

/* Each group goes to the replica that has least. The first differs by round, so that small rounds spread too. */
static void deal(placing *self, const berth_state *state) {
    const berth_admission_list *all = &self->decisions->admissions;
    const uint32_t first = (uint32_t)(self->decisions->stamp->round % self->replicas);
    const berth_admission_groups groups =
        self->replicas > 1 ? berth_group_admissions(state, all, self->arena) : (berth_admission_groups){0};
    uint32_t *turns = berth_alloc(self->arena, all->count * sizeof *turns);
    uint32_t *loads = berth_alloc(self->arena, self->replicas * sizeof *loads);
    for (uint32_t i = 0; i < groups.count; i++) {
        uint32_t least = 0;
        for (uint32_t k = 1; k < self->replicas; k++)
            if (loads[k] < loads[least]) least = k;
        loads[least] += groups.items[i].count;
        for (uint32_t k = 0; k < groups.items[i].count; k++) turns[groups.items[i].items[k]] = least;
    }
    for (uint32_t i = 0; i < all->count; i++) {
        berth_integers *share = &self->shares[(first + turns[i]) % self->replicas];
        BERTH_PUSH(self->arena, *share, i);
    }
}

static GBytes *encode_share(const placing *self, const berth_integers *share) {
    berth_round_decisions part = *self->decisions;
    part.admissions = (berth_admission_list){0};
    for (uint32_t i = 0; i < share->count; i++)
        BERTH_PUSH(self->arena, part.admissions, self->decisions->admissions.items[share->items[i]]);
    return wire_encode(BERTH_ROUND_DECISIONS, &part, CODEC_SPARSE);
}

placing *placing_open(seating *seats, const berth_state *state, const berth_round_decisions *decisions, GBytes *body,
                      berth_arena *arena) {
    placing *self = berth_alloc(arena, sizeof *self);
    *self = (placing){.arena = arena, .decisions = decisions, .replicas = seating_size(seats, STAGE_PLACE)};
    self->shares = berth_alloc(arena, self->replicas * sizeof *self->shares);
    self->parts = berth_alloc(arena, self->replicas * sizeof(void *));
    deal(self, state);
    for (uint32_t i = 0; i < self->replicas; i++) {
        const berth_integers *share = &self->shares[i];
        if (!share->count) continue;
        g_autoptr(GBytes) question =
            share->count == decisions->admissions.count ? g_bytes_ref(body) : encode_share(self, share);
        self->unanswered++;
        seating_ask(seats, seating_seat(seats, STAGE_PLACE, i), BERTH_ROUND_DECISIONS, question);
    }
    return self;
}

/* Only the places are taken from the placer, so it can neither drop a job nor add one. */
static void adopt_places(berth_admission *decided, const berth_admission *placed) {
    for (uint32_t i = 0; placed->job == decided->job && i < MIN(decided->pod_sets.count, placed->pod_sets.count); i++)
        decided->pod_sets.items[i]->places = placed->pod_sets.items[i]->places;
}

const berth_round_placements *placing_take(placing *self, seat *from, const berth_round_placements *placements) {
    if (!from->owes) return NULL;
    from->owes = false;
    self->parts[from->index] = placements;
    if (--self->unanswered) return NULL;
    const berth_admission_list *all = &self->decisions->admissions;
    berth_round_placements *whole = berth_alloc(self->arena, sizeof *whole);
    whole->stamp = self->decisions->stamp;
    for (uint32_t i = 0; i < self->replicas; i++) {
        const berth_integers *share = &self->shares[i];
        for (uint32_t k = 0; k < share->count && k < self->parts[i]->admissions.count; k++) {
            adopt_places(all->items[share->items[k]], self->parts[i]->admissions.items[k]);
            whole->admissions = *all;
        }
    }
    return self->shares[from->index].count == all->count ? placements : whole;
}

/* What all the jobs in a queue's line come to, kept until the line changes. Among many queues, most have nothing to
 * gain from a round, and this shows it without a look at their lanes. */
#include "base/arena.h"
#include "model/round/outlook.h"

static want *entry_for(line_summary *self, berth_arena *arena, berth_slot slot) {
    for (uint32_t i = 0; i < self->wants.count; i++)
        if (self->wants.items[i].slot == slot) return &self->wants.items[i];
    BERTH_PUSH(arena, self->wants, (want){slot, 0, BERTH_UNLIMITED, BERTH_UNLIMITED});
    return &self->wants.items[self->wants.count - 1];
}

/* The least that the lane's jobs would take of the way's slot at that index. */
static berth_amount least_of(const lane *of, const lane_part *part, const lane_way *way, uint32_t index) {
    return berth_multiply(part->dims[index] == COUNTS_PODS ? 1 : of->root->least[part->dims[index]], way->given.count);
}

static void add_wants(line_summary *self, berth_arena *arena, const lane *of, const lane_part *part,
                      const lane_way *way) {
    for (uint32_t i = 0; i < part->resources; i++) {
        if (part->dims[i] == COUNTS_PODS) continue;
        want *sum = entry_for(self, arena, way->slots[i]);
        sum->all = berth_add(sum->all, berth_multiply(lane_sum(of, (uint32_t)part->dims[i]), way->given.count));
        sum->least = MIN(sum->least, least_of(of, part, way, i));
        if (!of->root->least_parked) sum->least_new = MIN(sum->least_new, least_of(of, part, way, i));
    }
}

static void lower_floor(line_summary *self, berth_arena *arena, const lane *of, const lane_part *part,
                        const lane_way *way) {
    for (uint32_t i = 0; i < self->floors.count; i++) {
        if (!g_str_equal(self->floors.items[i].flavor, way->flavor)) continue;
        berth_demand *floor = &self->floors.items[i].demand;
        for (uint32_t k = floor->count; k-- > 0;) {
            berth_amount least = 0;
            for (uint32_t n = 0; n < part->resources; n++)
                if (way->slots[n] == floor->items[k].slot) least = least_of(of, part, way, n);
            floor->items[k].amount = MIN(floor->items[k].amount, least);
            if (!least) floor->items[k] = floor->items[--floor->count];
        }
        return;
    }
    line_floor made = {.flavor = way->flavor};
    for (uint32_t i = 0; i < part->resources; i++)
        if (least_of(of, part, way, i))
            BERTH_PUSH(arena, made.demand, (berth_portion){way->slots[i], least_of(of, part, way, i)});
    BERTH_PUSH(arena, self->floors, made);
}

static void add_lane(line_summary *self, berth_arena *arena, const lane *of) {
    const lane_ways *ways = of->spec ? ways_of(of->first->first) : NULL;
    self->oldest = MIN(self->oldest, of->root->least_queued);
    self->is_settled &= ways && ways->parts.count && of->root->least_parked;
    for (uint32_t i = 0; ways && !ways->refused && i < ways->parts.count; i++) {
        const lane_part *part = &ways->parts.items[i];
        for (uint32_t k = 0; k < part->ways.count; k++) {
            if (!part->ways.items[k].suits) continue;
            add_wants(self, arena, of, part, &part->ways.items[k]);
            if (!i) lower_floor(self, arena, of, part, &part->ways.items[k]);
        }
    }
}

const line_summary *summary_of(const berth_queue *queue) {
    berth_queue *owner = (berth_queue *)queue;
    if (queue->summary) return queue->summary;
    if (!queue->summary_arena) owner->summary_arena = arena_new_small();
    berth_arena_clear(queue->summary_arena);
    line_summary *self = owner->summary = berth_alloc(queue->summary_arena, sizeof *self);
    *self = (line_summary){
        .is_settled = true, .oldest = BERTH_NEVER, .priority = queue->lanes->len ? line_first(queue)->priority : 0};
    for (guint i = 0; i < queue->lanes->len; i++) add_lane(self, queue->summary_arena, queue->lanes->pdata[i]);
    return self;
}

want want_of(const outlook *at, const berth_queue *queue, berth_slot slot) {
    const line_summary *all = summary_of(queue);
    const queue_notes *notes = at->notes ? at->notes[queue->number] : NULL;
    for (uint32_t i = 0; i < all->wants.count; i++) {
        want found = all->wants.items[i];
        if (found.slot != slot) continue;
        if (notes) found.all -= berth_demand_of(&notes->granted, slot);
        return found;
    }
    return (want){slot, 0, BERTH_UNLIMITED, BERTH_UNLIMITED};
}

bool line_might_move(outlook *at, const berth_queue *queue) {
    const line_summary *self = summary_of(queue);
    for (uint32_t i = 0; self->is_settled && i < self->floors.count; i++) {
        const berth_demand *floor = &self->floors.items[i].demand;
        if (berth_fits(queue, floor) || demand_might_evict(at, queue, floor)) return true;
    }
    return !self->is_settled;
}

bool berth_has_overtaken(const berth_job *admitted, const berth_queue *queue) {
    return admitted->admitted >= summary_of(queue)->oldest;
}

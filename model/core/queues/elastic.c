/* Queues that share whatever the nodes have, by guarantees and maxima, as YuniKorn's do. They become ordinary queues:
 * the guarantee is the quota, the maximum a borrowing limit, and the root owns the nodes' total. */
#include "model/core/state.h"

#define FLAVOR "default"
/* The root's quota while there are no nodes, which leaves only the maxima. */
#define AMPLE (INT64_C(1) << 60)

static void cover(berth_resource_group *group, const berth_amounts *amounts, berth_arena *arena) {
    for (uint32_t i = 0; i < amounts->count; i++) {
        uint32_t k = 0;
        while (k < group->resources.count && !g_str_equal(group->resources.items[k], amounts->items[i].name)) k++;
        if (k == group->resources.count) BERTH_PUSH(arena, group->resources, amounts->items[i].name);
    }
}

static void cover_named(berth_resource_group *group, const berth_queue *queue, berth_arena *arena) {
    cover(group, &queue->spec->guaranteed, arena);
    cover(group, &queue->spec->max, arena);
    for (uint32_t i = 0; i < queue->children.count; i++) cover_named(group, queue->children.items[i], arena);
}

static void give_group(berth_queue *queue, berth_resource_group *group, berth_arena *arena) {
    berth_queue_spec *spec = berth_alloc(arena, sizeof *spec);
    *spec = *queue->spec;
    spec->groups = (berth_resource_group_list){0};
    BERTH_PUSH(arena, spec->groups, group);
    if (spec->elastic) queue->spec = spec;
    for (uint32_t i = 0; i < queue->children.count; i++) give_group(queue->children.items[i], group, arena);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const berth_named_amount *)a)->name, ((const berth_named_amount *)b)->name);
}

/* By name, since their numbers depend on the order in which nodes came. */
static berth_amounts resources_of_nodes(const berth_state *state, berth_arena *arena) {
    const node_flavor *flavor = nodes_of_flavor(state, FLAVOR);
    berth_amounts found = {0};
    for (uint32_t i = 0; flavor && i < state->nodes.resources.count; i++)
        if (flavor->stock[i].nodes)
            BERTH_PUSH(arena, found, (berth_named_amount){state->nodes.resources.items[i].name, 0});
    if (found.count) qsort(found.items, found.count, sizeof *found.items, by_name);
    return found;
}

void elastic_cover(berth_queue *root) {
    berth_arena *arena = root->state->layout;
    berth_resource_group *group = berth_alloc(arena, sizeof *group);
    BERTH_ADD(arena, group->flavors)->flavor = FLAVOR;
    BERTH_PUSH(arena, group->resources, "cpu");
    BERTH_PUSH(arena, group->resources, "memory");
    berth_amounts stocked = resources_of_nodes(root->state, arena);
    cover(group, &stocked, arena);
    cover_named(group, root, arena);
    give_group(root, group, arena);
}

static berth_amount total_of(const berth_state *state, const char *name) {
    const node_flavor *flavor = nodes_of_flavor(state, FLAVOR);
    berth_resource resource = berth_find_resource(state, name);
    if (!flavor) return AMPLE;
    return resource == BERTH_NO_RESOURCE ? 0 : (berth_amount)MIN(flavor->stock[resource].total, INT64_MAX);
}

void elastic_set_quota(berth_queue *queue) {
    for (berth_slot slot = 0; slot < (berth_slot)queue->cell_count; slot++) {
        cell *own = &queue->cells[slot];
        if (!own->listed) continue;
        const char *resource = berth_slot_resource(queue->state, slot);
        const berth_amount *guaranteed = berth_amount_of(&queue->spec->guaranteed, resource),
                           *max = berth_amount_of(&queue->spec->max, resource);
        if (guaranteed) own->quota = *guaranteed;
        if (!queue->parent) own->quota = total_of(queue->state, resource);
        if (!max) continue;
        own->quota = MIN(own->quota, *max);
        own->borrowing_limit = *max - own->quota;
    }
}

void elastic_follow_nodes(berth_queue *root) {
    elastic_set_quota(root);
    layout_set_tops(root);
}

/* Negative if nothing names the resource. */
static berth_amount fair_max(const berth_queue *queue, berth_slot slot) {
    const berth_amount *max = berth_amount_of(&queue->spec->max, berth_slot_resource(queue->state, slot));
    if (!queue->parent)
        return queue->cells[slot].quota && queue->cells[slot].quota != AMPLE ? queue->cells[slot].quota : -1;
    return max ? *max : fair_max(queue->parent, slot);
}

static berth_amount divisor_of(const berth_queue *queue, berth_slot slot) {
    if (!queue->spec->elastic) return queue->cells[slot].quota ? queue->cells[slot].quota : queue->cells[slot].top;
    const berth_amount *guaranteed = berth_amount_of(&queue->spec->guaranteed, berth_slot_resource(queue->state, slot));
    return guaranteed ? *guaranteed : fair_max(queue, slot);
}

double berth_guarantee_share(const berth_queue *queue) {
    double share = 0;
    for (uint32_t i = 0; i < queue->tree->slots.count; i++) {
        berth_slot slot = queue->tree->slots.items[i];
        berth_amount usage = queue->cells[slot].usage, divisor = usage ? divisor_of(queue, slot) : -1;
        if (divisor >= 0) share = MAX(share, divisor ? (double)usage / (double)divisor : 1);
    }
    return share;
}

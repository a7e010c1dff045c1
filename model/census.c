/* Sums over the jobs that the state holds. They cost as much as there are different specs, not jobs. */
#include "model/state.h"

static int commonest_first(gconstpointer a, gconstpointer b) {
    const shape *x = *(shape *const *)a, *y = *(shape *const *)b;
    if (x->jobs != y->jobs) return x->jobs > y->jobs ? -1 : 1;
    if (x->encoded->len != y->encoded->len) return x->encoded->len < y->encoded->len ? -1 : 1;
    return memcmp(x->encoded->str, y->encoded->str, x->encoded->len);
}

berth_census berth_job_census(const berth_state *state, uint32_t most, berth_arena *arena) {
    g_autoptr(GPtrArray) shapes = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, state->shapes);
    for (void *found = NULL; g_hash_table_iter_next(&each, NULL, &found);) g_ptr_array_add(shapes, found);
    g_ptr_array_sort(shapes, commonest_first);
    berth_census census = {0};
    for (guint i = 0; i < MIN(most, shapes->len); i++) {
        const shape *found = shapes->pdata[i];
        BERTH_PUSH(arena, census, (berth_census_entry){found->spec, found->jobs});
    }
    return census;
}

static void add_requests(berth_amounts *sums, const peers *group, berth_arena *arena) {
    const berth_pod_set_list *sets = &group->shape->spec->pod_sets;
    for (uint32_t i = 0; i < sets->count; i++)
        for (uint32_t k = 0; k < sets->items[i]->requests.count; k++) {
            const berth_named_amount *each = &sets->items[i]->requests.items[k];
            if (!berth_amount_of(sums, each->name)) BERTH_PUSH(arena, *sums, (berth_named_amount){each->name, 0});
            berth_amount *sum = (berth_amount *)berth_amount_of(sums, each->name);
            *sum = berth_add(
                *sum, berth_multiply(each->value, berth_multiply(berth_live_count(sets->items[i]), group->size)));
        }
}

static void add_standing(berth_amounts *sums, const berth_queue *queue, berth_arena *arena) {
    for (GSequenceIter *at = g_sequence_get_begin_iter(queue->line); !g_sequence_iter_is_end(at);
         at = g_sequence_iter_next(at))
        add_requests(sums, g_sequence_get(at), arena);
    for (uint32_t i = 0; i < queue->children.count; i++) add_standing(sums, queue->children.items[i], arena);
}

berth_amounts berth_queue_waiting(const berth_queue *queue, berth_arena *arena) {
    berth_amounts sums = {0};
    add_standing(&sums, queue, arena);
    for (const GList *link = queue->tree->parked.head; link; link = link->next) {
        const berth_queue *above = ((const peers *)link->data)->shape->queue;
        while (above && above != queue) above = above->parent;
        if (above) add_requests(&sums, link->data, arena);
    }
    return sums;
}

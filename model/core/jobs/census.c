/* The commonest specs of the jobs that the state holds. This costs as much as there are different specs, not jobs. */
#include "model/core/state.h"

static int commonest_first(gconstpointer a, gconstpointer b) {
    const shape *x = *(shape *const *)a, *y = *(shape *const *)b;
    if (x->jobs != y->jobs) return x->jobs > y->jobs ? -1 : 1;
    const GString *first = x->lane->encoded, *second = y->lane->encoded;
    if (first->len != second->len) return first->len < second->len ? -1 : 1;
    if (first != second) return memcmp(first->str, second->str, first->len);
    if (x->time_limit != y->time_limit) return x->time_limit < y->time_limit ? -1 : 1;
    if (x->duration != y->duration) return x->duration < y->duration ? -1 : 1;
    return memcmp(x->amounts, y->amounts, x->lane->dims * sizeof *x->amounts);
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
        BERTH_PUSH(arena, census, (berth_census_entry){shape_describe(found, arena), found->jobs});
    }
    return census;
}

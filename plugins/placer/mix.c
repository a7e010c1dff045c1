/* The pods to expect: those of the jobs that the state holds, whether they wait, run or have ended. It depends on the
 * state alone, so a restarted placer expects the same. */
#include "policies.h"

#include <glib.h>

/* Rating a node costs a step for each shape, and the rare ones hardly move the result. */
enum { MOST_SPECS = 4096, MOST_SHAPES = 128 };

static guint shape_hash(gconstpointer key) {
    const pod_shape *shape = key;
    guint hash = 0;
    for (uint32_t i = 0; i < shape->needs.count; i++) hash = hash * 31 + g_int64_hash(&shape->needs.items[i].amount);
    return hash;
}

static gboolean shape_equal(gconstpointer a, gconstpointer b) {
    const pod_shape *x = a, *y = b;
    if (x->needs.count != y->needs.count) return FALSE;
    for (uint32_t i = 0; i < x->needs.count; i++)
        if (x->needs.items[i].resource != y->needs.items[i].resource ||
            x->needs.items[i].amount != y->needs.items[i].amount)
            return FALSE;
    return TRUE;
}

/* A resource that no node has is quota only, and takes nothing from a node. */
static pod_shape *shape_of(const berth_state *state, const berth_pod_set *set, berth_arena *arena) {
    pod_shape *shape = berth_alloc(arena, sizeof *shape);
    for (uint32_t i = 0; i < set->requests.count; i++) {
        const berth_named_amount *request = &set->requests.items[i];
        berth_resource resource = berth_find_resource(state, request->name);
        if (resource == BERTH_NO_RESOURCE || !request->value) continue;
        BERTH_PUSH(arena, shape->needs, (berth_need){resource, request->value});
        if (berth_resource_is_gpu(request->name)) shape->gpu = request->value;
    }
    return shape;
}

static int commonest_first(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    const pod_shape *x = *(pod_shape *const *)a, *y = *(pod_shape *const *)b;
    return (x->pods < y->pods) - (x->pods > y->pods);
}

pod_mix expected_mix(const berth_state *state, berth_arena *arena) {
    berth_census census = berth_job_census(state, MOST_SPECS, arena);
    g_autoptr(GHashTable) seen = g_hash_table_new(shape_hash, shape_equal);
    pod_mix mix = {0};
    for (uint32_t i = 0; i < census.count; i++) {
        const berth_pod_set_list *sets = &census.items[i].spec->pod_sets;
        for (uint32_t k = 0; k < sets->count; k++) {
            pod_shape *shape = shape_of(state, sets->items[k], arena);
            if (!shape->gpu || !sets->items[k]->count) continue;
            if (!g_hash_table_contains(seen, shape)) g_hash_table_add(seen, BERTH_PUSH(arena, mix, shape));
            shape = g_hash_table_lookup(seen, shape);
            shape->pods = berth_add(shape->pods, berth_multiply(census.items[i].jobs, sets->items[k]->count));
        }
    }
    /* The sort is stable, which leaves ties in the order of the census. */
    if (mix.count) g_qsort_with_data(mix.items, (int)mix.count, sizeof(pod_shape *), commonest_first, NULL);
    mix.count = MIN(mix.count, MOST_SHAPES);
    return mix;
}

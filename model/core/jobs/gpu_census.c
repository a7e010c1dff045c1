/* How many pods ask for each combination of amounts that includes a GPU, over all the jobs that the state holds. It is
 * counted when it is first asked for, and follows the jobs from then on. */
#include "base/arena.h"
#include "model/core/state.h"

typedef struct {
    berth_amounts requests; /* their names are interned */
    wide_sum pods;
} tally;

struct gpu_census {
    GTree *by_requests, *by_pods; /* of tallies; the first owns them */
    berth_arena *arena;           /* holds nothing between two calls */
};

static int by_requests(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    const berth_amounts *x = &((const tally *)a)->requests, *y = &((const tally *)b)->requests;
    if (x->count != y->count) return x->count < y->count ? -1 : 1;
    for (uint32_t i = 0; i < x->count; i++)
        if (x->items[i].value != y->items[i].value) return x->items[i].value < y->items[i].value ? -1 : 1;
    int order = 0;
    for (uint32_t i = 0; !order && i < x->count; i++) order = strcmp(x->items[i].name, y->items[i].name);
    return order;
}

static int commonest_first(gconstpointer a, gconstpointer b) {
    const tally *x = a, *y = b;
    return x->pods != y->pods ? (x->pods > y->pods ? -1 : 1) : by_requests(a, b, NULL);
}

/* NULL if they include none. */
static const char *gpu_among(const berth_amounts *requests) {
    for (uint32_t i = 0; i < requests->count; i++)
        if (requests->items[i].value && berth_resource_is_gpu(requests->items[i].name)) return requests->items[i].name;
    return NULL;
}

static tally *tally_new(berth_state *state, const berth_amounts *requests) {
    tally *self = g_malloc(sizeof *self + requests->count * sizeof *requests->items);
    *self = (tally){{(berth_named_amount *)(self + 1), requests->count, 0}, 0};
    for (uint32_t i = 0; i < requests->count; i++)
        self->requests.items[i] = (berth_named_amount){
            g_string_chunk_insert_const(state->names, requests->items[i].name), requests->items[i].value};
    return self;
}

static void count_pods(berth_state *state, const berth_amounts *requests, wide_sum pods) {
    const gpu_census *self = state->nodes.census;
    tally *found = g_tree_lookup(self->by_requests, &(tally){.requests = *requests});
    if (found) {
        g_tree_remove(self->by_pods, found);
    } else {
        found = tally_new(state, requests);
        g_tree_insert(self->by_requests, found, found);
    }
    found->pods += pods;
    found->pods ? g_tree_insert(self->by_pods, found, NULL) : (void)g_tree_remove(self->by_requests, found);
}

void gpu_census_count(berth_state *state, const shape *of, int64_t jobs) {
    if (!state->nodes.census) return;
    berth_arena *arena = state->nodes.census->arena;
    const berth_pod_set_list *sets = &shape_describe(of, arena)->pod_sets;
    for (uint32_t i = 0; i < sets->count; i++)
        if (sets->items[i]->count && gpu_among(&sets->items[i]->requests))
            count_pods(state, &sets->items[i]->requests, (wide_sum)jobs * sets->items[i]->count);
    berth_arena_clear(arena);
}

void gpu_census_free(gpu_census *self) {
    g_tree_destroy(self->by_pods);
    g_tree_destroy(self->by_requests);
    berth_arena_free(self->arena);
    g_free(self);
}

static void take_census(berth_state *state) {
    state->nodes.census = g_new(gpu_census, 1);
    *state->nodes.census =
        (gpu_census){g_tree_new_full(by_requests, NULL, g_free, NULL), g_tree_new(commonest_first), arena_new_small()};
    GHashTableIter each;
    g_hash_table_iter_init(&each, state->shapes);
    for (void *found = NULL; g_hash_table_iter_next(&each, NULL, &found);)
        gpu_census_count(state, found, ((const shape *)found)->jobs);
}

berth_gpu_requests berth_gpu_census(berth_state *state, uint32_t most, berth_arena *arena) {
    if (!state->nodes.census) take_census(state);
    berth_gpu_requests list = {0};
    for (GTreeNode *at = g_tree_node_first(state->nodes.census->by_pods); at && list.count < most;
         at = g_tree_node_next(at)) {
        const tally *each = g_tree_node_key(at);
        if (berth_find_resource(state, gpu_among(&each->requests)) != BERTH_NO_RESOURCE)
            BERTH_PUSH(arena, list, (berth_gpu_request){each->requests, (int64_t)MIN(each->pods, INT64_MAX)});
    }
    return list;
}

/* The state's life, and looking things up in it. */
#include "model/core/spending/spending.h"

static guint slot_hash(gconstpointer key) {
    const slot_name *name = key;
    return g_str_hash(name->flavor) * 31 + g_str_hash(name->resource);
}

static gboolean slot_equal(gconstpointer a, gconstpointer b) {
    const slot_name *x = a, *y = b;
    return g_str_equal(x->flavor, y->flavor) && g_str_equal(x->resource, y->resource);
}

berth_state *state_new(void) {
    berth_state *state = g_new0(berth_state, 1);
    for (int kind = 0; kind < OBJECT_KINDS; kind++) state->objects[kind] = records_new();
    state->plugins = records_new();
    state->hooks = records_new();
    state->members = records_new();
    state->strikes = records_new();
    state->arrays = arrays_new();
    state->node_rulings = records_new();
    state->shared = shared_new();
    for (int table = 0; table < FLEET_TABLES; table++) state->fleet[table] = records_new();
    state->spending = spending_new();
    state->names = g_string_chunk_new(1024);
    state->slot_set = g_hash_table_new(slot_hash, slot_equal);
    state->slots = g_ptr_array_new_with_free_func(g_free);
    state->queues = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, layout_free_queue);
    state->layout = berth_arena_new();
    job_table_init(&state->jobs);
    state->lanes = lanes_new();
    state->shapes = shapes_new();
    state->spelled = g_hash_table_new(NULL, NULL);
    state->claimed = g_hash_table_new(NULL, NULL);
    state->booked = g_ptr_array_new();
    state->awaited = g_hash_table_new(NULL, NULL);
    state->booked_nodes = g_hash_table_new(NULL, NULL);
    state->twins = twins_new();
    state->trial = g_array_new(FALSE, FALSE, sizeof(trial_step));
    state->bytes = g_string_sized_new(512);
    state->scratch = berth_arena_new();
    nodes_init(&state->nodes);
    memos_init(&state->memos);
    return state;
}

void state_free(berth_state *state) {
    if (!state) return;
    timelines_free(state);
    keeps_caches_free(state);
    g_clear_pointer(&state->flavor_ties, g_hash_table_unref);
    while (state->oldest) job_free(state->oldest);
    for (uint32_t i = 0; i < state->cohorts.count; i++) layout_free_queue(state->cohorts.items[i]);
    for (int kind = 0; kind < OBJECT_KINDS; kind++) g_tree_destroy(state->objects[kind]);
    g_tree_destroy(state->plugins);
    g_tree_destroy(state->hooks);
    g_tree_destroy(state->members);
    g_tree_destroy(state->strikes);
    g_tree_destroy(state->arrays);
    bounds_forget(state);
    g_tree_destroy(state->node_rulings);
    g_hash_table_destroy(state->shared);
    for (int table = 0; table < FLEET_TABLES; table++) g_tree_destroy(state->fleet[table]);
    g_hash_table_destroy(state->twins);
    g_hash_table_destroy(state->claimed);
    g_hash_table_destroy(state->spelled);
    g_hash_table_destroy(state->shapes);
    g_hash_table_destroy(state->lanes);
    job_table_clear(&state->jobs);
    g_hash_table_destroy(state->queues);
    g_hash_table_destroy(state->awaited);
    g_ptr_array_unref(state->booked);
    g_free(state->loans.items);
    g_hash_table_destroy(state->booked_nodes);
    g_hash_table_destroy(state->slot_set);
    g_ptr_array_unref(state->slots);
    nodes_clear(&state->nodes);
    spending_free(state->spending);
    memos_clear(&state->memos);
    g_free(state->local_executors.items);
    g_free(state->engines.items);
    g_string_chunk_free(state->names);
    g_array_unref(state->trial);
    g_string_free(state->bytes, TRUE);
    berth_arena_free(state->layout);
    berth_arena_free(state->scratch);
    g_free(state->stopping.items);
    g_free(state->claimants.items);
    g_free(state);
}

berth_slot berth_find_slot(const berth_state *state, const char *flavor, const char *resource) {
    const slot_name *found = g_hash_table_lookup(state->slot_set, &(slot_name){flavor, resource, 0});
    return found ? found->slot : BERTH_NO_SLOT;
}

berth_slot state_slot(berth_state *state, const char *flavor, const char *resource) {
    berth_slot slot = berth_find_slot(state, flavor, resource);
    if (slot != BERTH_NO_SLOT) return slot;
    slot_name *name = g_new(slot_name, 1);
    *name = (slot_name){g_string_chunk_insert_const(state->names, flavor),
                        g_string_chunk_insert_const(state->names, resource), (berth_slot)state->slots->len};
    g_ptr_array_add(state->slots, name);
    g_hash_table_add(state->slot_set, name);

    GHashTableIter each;
    g_hash_table_iter_init(&each, state->queues);
    for (void *queue = NULL; g_hash_table_iter_next(&each, NULL, &queue);) layout_fit_cells(queue);
    for (uint32_t i = 0; i < state->cohorts.count; i++) layout_fit_cells(state->cohorts.items[i]);
    return name->slot;
}

const char *berth_slot_flavor(const berth_state *state, berth_slot slot) {
    return ((const slot_name *)state->slots->pdata[slot])->flavor;
}

const char *berth_slot_resource(const berth_state *state, berth_slot slot) {
    return ((const slot_name *)state->slots->pdata[slot])->resource;
}

const berth_policy *berth_state_policy(const berth_state *state) { return &state->policy; }

const berth_jobs *berth_stopping_jobs(const berth_state *state) { return &state->stopping; }

berth_job *berth_find_job(const berth_state *state, berth_job_id id) { return job_table_find(&state->jobs, id); }

berth_job *berth_next_job(const berth_state *state, const berth_job *previous) {
    return previous ? previous->newer : state->oldest;
}

berth_queue *berth_find_queue(const berth_state *state, const char *name) {
    return g_hash_table_lookup(state->queues, name);
}

const berth_flavor *berth_find_flavor(const berth_state *state, const char *name) {
    return state_object(state, BERTH_OBJECT_KIND_FLAVOR, NULL, name);
}

void state_set_executor(berth_state *state, const char *executor) {
    state->executor = executor ? g_string_chunk_insert_const(state->names, executor) : NULL;
}

/* Returns whether they differed. */
static bool set_names(berth_state *state, berth_strings *known, const berth_strings *names) {
    bool same = known->count == names->count;
    for (uint32_t i = 0; same && i < known->count; i++) same = g_str_equal(known->items[i], names->items[i]);
    known->count = names->count;
    known->items = g_renew(const char *, known->items, known->count);
    for (uint32_t i = 0; i < known->count; i++)
        known->items[i] = g_string_chunk_insert_const(state->names, names->items[i]);
    return !same;
}

bool state_set_machine(berth_state *state, const char *machine, const berth_strings *local_executors) {
    const bool has_moved = g_strcmp0(state->machine, machine) != 0;
    state->machine = machine ? g_string_chunk_insert_const(state->names, machine) : NULL;
    return set_names(state, &state->local_executors, local_executors) || has_moved;
}

bool state_set_engines(berth_state *state, const berth_strings *engines) {
    return set_names(state, &state->engines, engines);
}

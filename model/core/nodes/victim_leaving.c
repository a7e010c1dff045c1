/* Looks past the stopping jobs that others have claimed, without a visit to each when there are thousands.
 *
 * Their quota is kept as one sum for each queue. On a node they matter only to a pod that the claims there leave room
 * for, so only on such nodes are they really taken off. */
#include "model/core/state.h"

/* A node that has claims, or claimed jobs. */
typedef struct {
    berth_node *node;
    int64_t places; /* of those */
    guint position;
    berth_amount claimed[]; /* by resource */
} busy_node;

struct leaving_index {
    GHashTable *unsorted;  /* the jobs that are stopping and in neither of the next two */
    GHashTable *claimed;   /* of jobs */
    GHashTable *unclaimed; /* of jobs */
    GHashTable *charges;   /* by queue, a GArray of what its claimed jobs hold of each slot */
    GHashTable *by_node;
    GPtrArray *nodes; /* the same busy_node, for a fast walk */
};

void leaving_index_free(leaving_index *self) {
    g_hash_table_unref(self->unsorted);
    g_hash_table_unref(self->claimed);
    g_hash_table_unref(self->unclaimed);
    g_hash_table_unref(self->charges);
    g_hash_table_unref(self->by_node);
    g_ptr_array_unref(self->nodes);
    g_free(self);
}

static void count_place(const leaving_index *self, berth_node *node, int change) {
    busy_node *found = g_hash_table_lookup(self->by_node, node);
    if (!found) {
        found = g_malloc0(sizeof *found + node->state->nodes.resources.count * sizeof *found->claimed);
        found->node = node;
        found->position = self->nodes->len;
        g_ptr_array_add(self->nodes, found);
        g_hash_table_insert(self->by_node, node, found);
    }
    found->places += change;
    if (found->places) return;
    ((busy_node *)self->nodes->pdata[self->nodes->len - 1])->position = found->position;
    g_ptr_array_remove_index_fast(self->nodes, found->position);
    g_hash_table_remove(self->by_node, node);
}

static void count_places(const leaving_index *self, const grant *given, int change) {
    for (uint32_t i = 0; i < given->place_count; i++) count_place(self, given->places[i].node, change);
}

static void count_claimed(const leaving_index *self, const berth_job *job, int change) {
    const berth_demand *charges = &job->grant->charges;
    GArray *sums = g_hash_table_lookup(self->charges, job->queue);
    if (!sums) g_hash_table_insert(self->charges, job->queue, sums = g_array_new(FALSE, TRUE, sizeof(wide_sum)));
    g_array_set_size(sums, job->queue->cell_count);
    for (uint32_t i = 0; i < charges->count; i++)
        g_array_index(sums, wide_sum, charges->items[i].slot) += change * (wide_sum)charges->items[i].amount;
    count_places(self, job->grant, change);
}

static void unsort(const leaving_index *self, berth_job *job) {
    if (g_hash_table_remove(self->claimed, job)) count_claimed(self, job, -1);
    g_hash_table_remove(self->unclaimed, job);
    g_hash_table_add(self->unsorted, job);
}

static void count_claim(const leaving_index *self, const berth_job *job, int change) {
    const grant *given = job->claim->grant;
    if (change > 0) count_places(self, given, 1);
    for (uint32_t i = 0; i < given->taken.count; i++) {
        const spot *each = &given->taken.items[i];
        busy_node *there = g_hash_table_lookup(self->by_node, each->node);
        if (each->device == NO_DEVICE)
            there->claimed[each->resource] = berth_add(there->claimed[each->resource], change * each->amount);
    }
    if (change < 0) count_places(self, given, -1);
    for (uint32_t i = 0; i < job->claim->terms->victims.count; i++) {
        berth_job *victim = berth_find_job(job->state, job->claim->terms->victims.items[i]);
        if (victim && victim->status == BERTH_JOB_STATE_STOPPING) unsort(self, victim);
    }
}

void leaving_index_note(const leaving_index *self, berth_job *job, int change) {
    if (job->claim) count_claim(self, job, change);
    if (job->status != BERTH_JOB_STATE_STOPPING) return;
    unsort(self, job);
    if (change < 0) g_hash_table_remove(self->unsorted, job);
}

static leaving_index *index_new(const berth_state *state) {
    leaving_index *self = g_new(leaving_index, 1);
    *self = (leaving_index){.unsorted = g_hash_table_new(NULL, NULL),
                            .claimed = g_hash_table_new(NULL, NULL),
                            .unclaimed = g_hash_table_new(NULL, NULL),
                            .charges = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                            .by_node = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            .nodes = g_ptr_array_new()};
    for (uint32_t i = 0; i < state->stopping.count; i++) g_hash_table_add(self->unsorted, state->stopping.items[i]);
    for (uint32_t i = 0; i < state->claimants.count; i++) count_claim(self, state->claimants.items[i], 1);
    return self;
}

static gboolean sort(void *job, G_GNUC_UNUSED void *same, void *index) {
    const leaving_index *self = index;
    bool claimed = berth_job_is_claimed(job);
    g_hash_table_add(claimed ? self->claimed : self->unclaimed, job);
    if (claimed) count_claimed(self, job, 1);
    return TRUE;
}

static void lower_to_pod(const berth_state *state, berth_amount *least, const berth_pod *pod) {
    for (berth_resource resource = 0; resource < (berth_resource)state->nodes.resources.count; resource++) {
        berth_amount amount = 0;
        for (uint32_t i = 0; i < pod->needs.count; i++)
            if (pod->needs.items[i].resource == resource) amount = pod->needs.items[i].amount;
        least[resource] = MIN(least[resource], amount);
    }
}

/* By resource, the least that any pod of the searches needs. NULL if one of them is about quota alone. */
static const berth_amount *least_needs(const berth_state *state, const berth_search_list *searches,
                                       berth_arena *arena) {
    berth_amount *least = berth_alloc(arena, (state->nodes.resources.count + 1) * sizeof *least);
    for (uint32_t i = 0; i < state->nodes.resources.count; i++) least[i] = INT64_MAX;
    for (uint32_t i = 0; i < searches->count; i++) {
        const berth_job *job = berth_find_job(state, searches->items[i]->job);
        const berth_assignment_list *given = &searches->items[i]->pod_sets;
        if (!job || !given->count) return NULL;
        const berth_job_spec *spec = berth_job_wants(job);
        for (uint32_t k = 0; k < MIN(given->count, spec->pod_sets.count); k++) {
            berth_pod pod = berth_pod_of(state, spec, spec->pod_sets.items[k], given->items[k], arena);
            if (pod.backed.count) lower_to_pod(state, least, &pod);
        }
    }
    return least;
}

static bool claims_leave_room(const busy_node *there, const berth_amount *least) {
    for (uint32_t i = 0; there->node->spec && i < there->node->state->nodes.resources.count; i++)
        if (least[i] && there->node->capacity[i] - there->claimed[i] < least[i]) return false;
    return there->node->spec;
}

static void clear_node(const berth_node *node) {
    for (uint32_t i = 0; i < node->jobs.count; i++)
        if (berth_job_is_claimed(node->jobs.items[i])) berth_trial_remove(node->jobs.items[i]);
}

static void clear_under_claim(const berth_job *job) {
    for (uint32_t i = 0; job && job->claim && i < job->claim->grant->place_count; i++)
        clear_node(job->claim->grant->places[i].node);
}

/* A claim that is lifted, or that its own job's search is about to lift, keeps nothing off its nodes. */
static void clear_nodes(const leaving_index *self, berth_state *state, const berth_search_list *searches,
                        const berth_amount *least) {
    for (guint i = state->trial->len; i-- > 0;) clear_under_claim(g_array_index(state->trial, trial_step, i).job);
    for (uint32_t i = 0; i < searches->count; i++) clear_under_claim(berth_find_job(state, searches->items[i]->job));
    for (guint i = 0; i < self->nodes->len; i++)
        if (claims_leave_room(self->nodes->pdata[i], least)) clear_node(((busy_node *)self->nodes->pdata[i])->node);
}

/* The sums include those that are off already, whose quota is therefore put back first. */
static void release_the_rest(const leaving_index *self, berth_state *state, berth_arena *arena) {
    g_autoptr(GHashTable) gone = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < state->trial->len; i++) {
        berth_job *job = g_array_index(state->trial, trial_step, i).job;
        if (job && job->removed && g_hash_table_contains(self->claimed, job) && g_hash_table_add(gone, job))
            berth_trial_hold(job->queue, &job->grant->charges);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->charges);
    for (void *queue = NULL, *data = NULL; g_hash_table_iter_next(&each, &queue, &data);) {
        const GArray *sums = data;
        berth_demand sum = {0};
        for (guint slot = 0; slot < sums->len; slot++) {
            berth_amount amount = (berth_amount)MIN(g_array_index(sums, wide_sum, slot), INT64_MAX);
            if (amount) BERTH_PUSH(arena, sum, (berth_portion){(berth_slot)slot, amount});
        }
        berth_trial_release(queue, &sum);
    }
}

static berth_departures remove_by_index(berth_state *state, const berth_search_list *searches,
                                        const berth_amount *least, berth_arena *arena) {
    if (!state->nodes.victims.leaving) state->nodes.victims.leaving = index_new(state);
    leaving_index *self = state->nodes.victims.leaving;
    g_hash_table_foreach_remove(self->unsorted, sort, self);
    berth_departures found = {.any_claimed = g_hash_table_size(self->claimed), .in_part = true};
    clear_nodes(self, state, searches, least);
    release_the_rest(self, state, arena);
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->unclaimed);
    for (void *job = NULL; g_hash_table_iter_next(&each, &job, NULL);)
        if (!berth_trial_is_removed(job)) BERTH_PUSH(arena, found.unclaimed, job);
    return found;
}

static berth_departures remove_each(const berth_state *state, berth_arena *arena) {
    berth_departures found = {0};
    for (uint32_t i = 0; i < state->stopping.count; i++) {
        berth_job *job = state->stopping.items[i];
        if (berth_job_is_claimed(job)) {
            berth_trial_remove(job);
            found.any_claimed = true;
        } else if (!berth_trial_is_removed(job)) {
            BERTH_PUSH(arena, found.unclaimed, job);
        }
    }
    return found;
}

static int by_id(const void *a, const void *b) {
    berth_job_id x = (*(berth_job *const *)a)->id, y = (*(berth_job *const *)b)->id;
    return (x > y) - (x < y);
}

berth_departures berth_trial_remove_claimed(berth_state *state, const berth_search_list *searches, berth_arena *arena) {
    const berth_amount *least = state->stopping.count > FEW_STOPPING ? least_needs(state, searches, arena) : NULL;
    berth_departures found = least ? remove_by_index(state, searches, least, arena) : remove_each(state, arena);
    if (found.unclaimed.count) qsort((void *)found.unclaimed.items, found.unclaimed.count, sizeof(berth_job *), by_id);
    return found;
}

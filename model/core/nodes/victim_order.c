/* Each queue's admitted jobs in the order in which they are evicted, so that a search reads only those that it takes.
 * There is one tree for each slot that a search has contested, and protected jobs are in none. */
#include "model/core/state.h"

static int victim_order(gconstpointer a, gconstpointer b) {
    const berth_job *x = a, *y = b;
    bool leaving = x->status == BERTH_JOB_STATE_STOPPING;
    if (leaving != (y->status == BERTH_JOB_STATE_STOPPING)) return leaving ? -1 : 1;
    if (x->priority != y->priority) return x->priority < y->priority ? -1 : 1;
    if (x->rare != y->rare && x->rare->cost != y->rare->cost) return x->rare->cost < y->rare->cost ? -1 : 1;
    if (x->admitted != y->admitted) return x->admitted > y->admitted ? -1 : 1;
    return (x->id > y->id) - (x->id < y->id);
}

static bool is_exposed(const berth_job *job) {
    return job->status == BERTH_JOB_STATE_STOPPING || !job_is_protected(job);
}

static void order_free(void *order) {
    if (order) g_tree_destroy(order);
}

static GTree *order_new(const berth_queue *queue, berth_slot slot) {
    GTree *order = g_tree_new(victim_order);
    for (uint32_t i = 0; i < queue->running.count; i++) {
        berth_job *job = queue->running.items[i];
        for (uint32_t k = 0; k < job->grant->charges.count; k++)
            if (job->grant->charges.items[k].slot == slot && is_exposed(job)) g_tree_insert(order, job, NULL);
    }
    return order;
}

static GTree *order_of(const berth_queue *queue, berth_slot slot) {
    victim_indexes *self = &queue->state->nodes.victims;
    if (!self->orders) self->orders = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    GPtrArray *by_slot = g_hash_table_lookup(self->orders, queue);
    if (!by_slot)
        g_hash_table_insert(self->orders, (void *)queue, by_slot = g_ptr_array_new_with_free_func(order_free));
    if ((guint)slot >= by_slot->len) g_ptr_array_set_size(by_slot, slot + 1);
    if (!by_slot->pdata[slot]) by_slot->pdata[slot] = order_new(queue, slot);
    return by_slot->pdata[slot];
}

static void note(berth_job *job, int change) {
    const victim_indexes *self = &job->state->nodes.victims;
    const grant *given = self->nodes || self->orders || self->leaving ? job_charge(job) : NULL;
    if (!given) return;
    if (self->leaving) leaving_index_note(self->leaving, job, change);
    if (self->nodes) clearing_index_note(self->nodes, job, change);
    const GPtrArray *by_slot = self->orders && job->queue ? g_hash_table_lookup(self->orders, job->queue) : NULL;
    if (!by_slot || !is_exposed(job)) return;
    for (uint32_t i = 0; i < given->charges.count; i++) {
        guint slot = (guint)given->charges.items[i].slot;
        GTree *order = slot < by_slot->len ? by_slot->pdata[slot] : NULL;
        if (order && change > 0) g_tree_insert(order, job, NULL);
        if (order && change < 0) g_tree_remove(order, job);
    }
}

void victims_leave(berth_job *job) { note(job, -1); }

void victims_enter(berth_job *job) { note(job, 1); }

void victims_forget(victim_indexes *self) {
    g_clear_pointer(&self->orders, g_hash_table_unref);
    g_clear_pointer(&self->leaving, leaving_index_free);
    g_clear_pointer(&self->nodes, clearing_index_free);
}

static GTreeNode *start_of(GTree *order, bool stopping, const berth_job *previous) {
    static const berth_job before_the_running = {.priority = INT64_MIN, .admitted = INT64_MAX};
    return previous || !stopping ? g_tree_upper_bound(order, previous ? previous : &before_the_running)
                                 : g_tree_node_first(order);
}

berth_job *berth_next_victim(const berth_job *waiting, const berth_queue *queue, const berth_demand *slots,
                             bool stopping, const berth_job *previous) {
    if (!queue->running.count || eviction_policy(waiting, queue) == BERTH_PREEMPTION_NEVER) return NULL;
    berth_optional ceiling = berth_victim_ceiling(waiting, queue);
    berth_job *best = NULL;
    for (uint32_t i = 0; i < slots->count; i++)
        for (GTreeNode *at = start_of(order_of(queue, slots->items[i].slot), stopping, previous); at;
             at = g_tree_node_next(at)) {
            berth_job *job = g_tree_node_key(at);
            bool too_high = job->status != BERTH_JOB_STATE_STOPPING && (!ceiling.set || job->priority > ceiling.value);
            if (too_high || (best && victim_order(job, best) >= 0)) break;
            if (berth_trial_is_removed(job) || !berth_may_evict(waiting, job)) continue;
            best = job;
            break;
        }
    return best;
}

berth_nodes berth_job_nodes(const berth_job *job, berth_arena *arena) {
    uint32_t places = job->queue ? job->grant->place_count : 0;
    g_autoptr(GHashTable) seen = places > 1 ? g_hash_table_new(NULL, NULL) : NULL;
    berth_nodes nodes = {0};
    for (uint32_t i = 0; i < places; i++) {
        berth_node *node = job->grant->places[i].node;
        if (node->spec && (!seen || g_hash_table_add(seen, node))) BERTH_PUSH(arena, nodes, node);
    }
    return nodes;
}

void berth_job_holdings(const berth_job *job, const berth_node *node, const berth_pod *pod, berth_amount *held) {
    const spots *taken = &job->grant->taken;
    for (uint32_t i = 0; i < taken->count; i++) {
        if (taken->items[i].node != node || taken->items[i].device != NO_DEVICE) continue;
        for (uint32_t k = 0; k < pod->needs.count; k++)
            if (pod->needs.items[k].resource == taken->items[i].resource)
                held[k] = berth_add(held[k], taken->items[i].amount);
    }
}

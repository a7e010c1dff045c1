/* What an attempt was given, and its charge on a queue. */
#include "model/state.h"

berth_amount pods_request(const berth_pod_set *pods, int64_t count, const char *resource) {
    if (g_str_equal(resource, "pods")) return count;
    const berth_amount *each = berth_amount_of(&pods->requests, resource);
    return each ? berth_multiply(*each, count) : 0;
}

static grant *grant_new(uint32_t pod_sets, uint32_t items) {
    grant *self =
        g_malloc(sizeof *self + pod_sets * sizeof(int64_t) + items * (sizeof(grant_item) + sizeof(berth_portion)));
    *self = (grant){.pod_sets = pod_sets, .counts = (int64_t *)(self + 1)};
    self->items = (grant_item *)(self->counts + pod_sets);
    self->charges = (berth_demand){(berth_portion *)(self->items + items), 0, items};
    return self;
}

void grant_set(berth_job *job, const char *queue, const berth_assignment_list *pod_sets) {
    uint32_t items = 0;
    for (uint32_t i = 0; i < pod_sets->count; i++) items += pod_sets->items[i]->flavors.count;
    grant *self = grant_new(pod_sets->count, items);
    self->queue = g_string_chunk_insert_const(job->state->names, queue);
    for (uint32_t i = 0; i < pod_sets->count; i++) {
        const berth_assignment *given = pod_sets->items[i];
        self->counts[i] = given->count;
        self->stated |= given->usage.count > 0;
        for (uint32_t k = 0; k < given->flavors.count; k++) {
            const char *resource = given->flavors.items[k].name;
            const berth_amount *stated = berth_amount_of(&given->usage, resource);
            grant_item *item = &self->items[self->item_count++];
            *item = (grant_item){i, state_slot(job->state, given->flavors.items[k].value, resource), 0};
            if (!given->usage.count)
                item->amount = pods_request(job->shape->spec->pod_sets.items[i], given->count, resource);
            else if (stated)
                item->amount = *stated;
            berth_demand_add(&self->charges, item->slot, item->amount, NULL);
        }
    }
    g_free(job->grant);
    job->grant = self;
}

void grant_charge(berth_job *job, berth_queue *queue) {
    berth_jobs *running = &queue->running;
    if (running->count == running->capacity) {
        running->capacity = MAX(16, 2 * running->capacity);
        running->items = g_renew(berth_job *, running->items, running->capacity);
    }
    job->queue = queue;
    job->running_index = running->count;
    running->items[running->count++] = job;
    quota_charge_all(queue, &job->grant->charges, 1);
}

void grant_release(berth_job *job) {
    berth_jobs *running = &job->queue->running;
    berth_job *moved = running->items[--running->count];
    running->items[job->running_index] = moved;
    moved->running_index = job->running_index;
    quota_charge_all(job->queue, &job->grant->charges, -1);
    line_wake(g_steal_pointer(&job->queue));
}

const berth_demand *berth_job_charges(const berth_job *job) {
    static const berth_demand none;
    return job->queue ? &job->grant->charges : &none;
}

berth_assignment_list berth_job_assignments(const berth_job *job, berth_arena *arena) {
    const grant *self = job->grant;
    berth_assignment_list pod_sets = {0};
    for (uint32_t i = 0, k = 0; self && i < self->pod_sets; i++) {
        berth_assignment *given = BERTH_ADD(arena, pod_sets);
        given->count = self->counts[i];
        for (; k < self->item_count && self->items[k].pod_set == i; k++) {
            const slot_name *name = job->state->slots->pdata[self->items[k].slot];
            BERTH_PUSH(arena, given->flavors, (berth_label){name->resource, name->flavor});
            if (self->stated)
                BERTH_PUSH(arena, given->usage, (berth_named_amount){name->resource, self->items[k].amount});
        }
    }
    return pod_sets;
}

/* What an attempt or a claim was given, and its charge on a queue and on nodes. */
#include "model/core/spending/spending.h"

berth_amount pods_request(const berth_pod_set *pods, int64_t count, const char *resource) {
    if (g_str_equal(resource, "pods")) return count;
    const berth_amount *each = berth_amount_of(&pods->requests, resource);
    return each ? berth_multiply(*each, count) : 0;
}

static grant *grant_alloc(const berth_assignment_list *pod_sets) {
    size_t items = 0, places = 0, devices = 0;
    for (uint32_t i = 0; i < pod_sets->count; i++) {
        const berth_assignment *given = pod_sets->items[i];
        items += given->flavors.count;
        places += given->places.count;
        for (uint32_t k = 0; k < given->places.count; k++) devices += given->places.items[k]->devices.count;
    }
    grant *self = g_malloc(sizeof *self + (pod_sets->count + devices) * sizeof(int64_t) +
                           items * (sizeof(grant_item) + sizeof(berth_portion)) + places * sizeof(grant_place));
    *self = (grant){.pod_sets = pod_sets->count, .counts = (int64_t *)(self + 1)};
    self->items = (grant_item *)(self->counts + pod_sets->count + devices);
    self->places = (grant_place *)(self->items + items);
    self->charges = (berth_demand){(berth_portion *)(self->places + places), 0, (uint32_t)items};
    return self;
}

static void add_items(grant *self, const berth_job *job, uint32_t pod_set, const berth_assignment *given) {
    self->counts[pod_set] = given->count;
    self->stated |= given->usage.count > 0;
    for (uint32_t k = 0; k < given->flavors.count; k++) {
        const char *resource = given->flavors.items[k].name;
        const berth_amount *stated = berth_amount_of(&given->usage, resource);
        grant_item *item = &self->items[self->item_count++];
        *item = (grant_item){pod_set, state_slot(job->state, given->flavors.items[k].value, resource), 0};
        if (!given->usage.count)
            item->amount = pods_request(berth_job_wants(job)->pod_sets.items[pod_set], given->count, resource);
        else if (stated)
            item->amount = *stated;
        berth_demand_add(&self->charges, item->slot, item->amount, NULL);
    }
}

grant *grant_new(const berth_job *job, const char *queue, const berth_assignment_list *pod_sets) {
    grant *self = grant_alloc(pod_sets);
    int64_t *devices = self->counts + pod_sets->count;
    self->queue = g_string_chunk_insert_const(job->state->names, queue);
    for (uint32_t i = 0; i < pod_sets->count; i++) {
        add_items(self, job, i, pod_sets->items[i]);
        for (uint32_t k = 0; k < pod_sets->items[i]->places.count; k++) {
            const berth_place *place = pod_sets->items[i]->places.items[k];
            self->places[self->place_count++] =
                (grant_place){nodes_named(job->state, place->node), i, place->devices.count, devices};
            for (uint32_t d = 0; d < place->devices.count; d++) *devices++ = place->devices.items[d];
        }
    }
    return self;
}

void grant_free(grant *self) {
    if (self) g_free(self->taken.items);
    g_free(self);
}

berth_assignment_list grant_describe(const grant *self, const berth_state *state, berth_arena *arena) {
    berth_assignment_list pod_sets = {0};
    for (uint32_t i = 0, k = 0, p = 0; self && i < self->pod_sets; i++) {
        berth_assignment *given = BERTH_ADD(arena, pod_sets);
        given->count = self->counts[i];
        for (; k < self->item_count && self->items[k].pod_set == i; k++) {
            const slot_name *name = state->slots->pdata[self->items[k].slot];
            BERTH_PUSH(arena, given->flavors, (berth_label){name->resource, name->flavor});
            if (self->stated)
                BERTH_PUSH(arena, given->usage, (berth_named_amount){name->resource, self->items[k].amount});
        }
        for (; p < self->place_count && self->places[p].pod_set == i; p++)
            *BERTH_ADD(arena, given->places) =
                (berth_place){.node = self->places[p].node->name,
                              .devices = {self->places[p].devices, self->places[p].device_count, 0}};
    }
    return pod_sets;
}

void jobs_push(berth_jobs *list, berth_job *job) {
    if (list->count == list->capacity) {
        list->capacity = MAX(4, 2 * list->capacity);
        list->items = g_renew(berth_job *, list->items, list->capacity);
    }
    list->items[list->count++] = job;
}

void jobs_remove(berth_jobs *list, const berth_job *job) {
    for (uint32_t i = list->count; i-- > 0;) {
        if (list->items[i] != job) continue;
        list->items[i] = list->items[--list->count];
        return;
    }
}

void grant_shift(const grant *self, int sign) {
    quota_charge_all(self->charged, &self->charges, sign);
    pinned_shift(self, sign);
    for (uint32_t i = 0; i < self->taken.count; i++) spot_charge(&self->taken.items[i], sign);
}

static void take_spots(berth_job *job, const grant *self) {
    for (uint32_t i = 0; i < self->taken.count; i++) spot_charge(&self->taken.items[i], 1);
    for (uint32_t i = 0; job_holds_quota(job) && i < self->place_count; i++) {
        berth_jobs *there = &self->places[i].node->jobs;
        if (!there->count || there->items[there->count - 1] != job) jobs_push(there, job);
    }
}

static berth_pod pod_of_grant(const berth_job *job, const grant *self, uint32_t pod_set, berth_arena *arena) {
    const berth_job_spec *spec = berth_job_wants(job);
    berth_assignment *given = berth_alloc(arena, sizeof *given);
    given->flavors.items = berth_alloc(arena, self->item_count * sizeof(berth_label));
    for (uint32_t i = 0; i < self->item_count; i++) {
        const slot_name *name = job->state->slots->pdata[self->items[i].slot];
        if (self->items[i].pod_set == pod_set)
            given->flavors.items[given->flavors.count++] = (berth_label){name->resource, name->flavor};
    }
    return berth_pod_of(job->state, spec, spec->pod_sets.items[pod_set], given, arena);
}

/* As spots_of, without finding each node by its name again. */
static spots spots_of_grant(const berth_job *job, const grant *self, berth_arena *arena) {
    spots taken = {0};
    berth_pod pod = {0};
    for (uint32_t i = 0; i < self->place_count; i++) {
        const grant_place *place = &self->places[i];
        if (!i || place->pod_set != place[-1].pod_set) pod = pod_of_grant(job, self, place->pod_set, arena);
        if (place->node->spec)
            spots_add_pod(&taken, place->node, &pod, &(berth_integers){place->devices, place->device_count, 0}, arena);
    }
    return taken;
}

void grant_settle(berth_job *job) {
    grant *self = job_charge(job);
    if (!self->place_count) return;
    berth_arena *arena = job->state->scratch;
    const spots taken = spots_of_grant(job, self, arena);
    g_free(self->taken.items);
    self->taken = (spots){g_memdup2(taken.items, taken.count * sizeof(spot)), taken.count, 0};
    berth_arena_clear(arena);
    take_spots(job, self);
}

void grant_charge(berth_job *job, berth_queue *queue) {
    job->queue = job->grant->charged = queue;
    job->shape->admitted++;
    job->running_index = queue->running.count;
    jobs_push(&queue->running, job);
    quota_charge_all(queue, &job->grant->charges, 1);
    job->grant->pins = job->shape->lane->spec->non_preemptible && !job->rare->unpinned;
    pinned_shift(job->grant, 1);
    past_use_change(queue, &job->grant->charges, 1);
    job->grant->taken.count ? take_spots(job, job->grant) : grant_settle(job); /* A copy comes with its spots. */
    spending_charge(job);
    if (job->grant->place_count) line_touch_nodes(job->state, false);
}

void grant_release(berth_job *job) {
    grant *self = job->grant;
    berth_jobs *running = &job->queue->running;
    berth_job *moved = running->items[--running->count];
    running->items[job->running_index] = moved;
    moved->running_index = job->running_index;
    spending_release(job);
    grant_shift(self, -1);
    past_use_change(job->queue, &self->charges, -1);
    for (uint32_t i = 0; i < self->place_count; i++) {
        berth_node *node = self->places[i].node;
        jobs_remove(&node->jobs, job);
        if (node->instance) node->instance->idle_since = job->state->time;
    }
    g_clear_pointer(&self->taken.items, g_free);
    self->taken.count = 0;
    JOB_SET_RARE(job, protected_until, 0);
    JOB_SET_RARE(job, unpinned, false);
    loan_end(job);
    if (!--job->shape->admitted && job->shape->spec) g_hash_table_add(job->state->spelled, job->shape);
    line_wake(g_steal_pointer(&job->queue));
    if (self->place_count) line_touch_nodes(job->state, true);
}

const berth_demand *berth_job_charges(const berth_job *job) {
    static const berth_demand none;
    return job->queue ? &job->grant->charges : &none;
}

berth_assignment_list berth_job_assignments(const berth_job *job, berth_arena *arena) {
    return grant_describe(job->grant, job->state, arena);
}

/* A job that cannot be evicted pins its quota. A queue may pin only what it owns, so that whatever it borrows can be
 * taken back. */
#include "model/core/state.h"

void pinned_shift(const grant *held, int sign) {
    for (uint32_t i = 0; held->pins && i < held->charges.count; i++) {
        cell *own = &held->charged->cells[held->charges.items[i].slot];
        own->pinned = berth_add(own->pinned, sign * held->charges.items[i].amount);
    }
}

static bool any_guarantees(const berth_queue *queue, const char *resource) {
    bool any = queue->parent && berth_amount_of(&queue->spec->guaranteed, resource);
    for (uint32_t i = 0; !any && i < queue->children.count; i++)
        any = any_guarantees(queue->children.items[i], resource);
    return any;
}

/* A guarantee says nothing of the resources that it omits, and nobody is owed one that no guarantee names. */
berth_amount pinned_most(const berth_queue *queue, berth_slot slot) {
    const berth_queue_spec *spec = queue->spec;
    if (!queue->parent) return BERTH_UNLIMITED;
    if (!spec->elastic) return berth_quota(queue, slot);
    const char *resource = berth_slot_resource(queue->state, slot);
    const bool is_owed = spec->guaranteed.count ? berth_amount_of(&spec->guaranteed, resource) != NULL
                                                : any_guarantees(queue->tree->root, resource);
    return is_owed ? berth_quota(queue, slot) : BERTH_UNLIMITED;
}

berth_amount berth_job_allowance(const berth_job *job, berth_slot slot) {
    if (!job->shape->lane->spec->non_preemptible) return BERTH_UNLIMITED;
    const berth_queue *queue = berth_job_queue(job);
    const berth_amount most = pinned_most(queue, slot);
    return most == BERTH_UNLIMITED ? most : MAX(0, most - queue->cells[slot].pinned);
}

const berth_portion *pinned_excess(const berth_job *job, const berth_demand *demand) {
    for (uint32_t i = 0; job->shape->lane->spec->non_preemptible && i < demand->count; i++)
        if (demand->items[i].amount > berth_job_allowance(job, demand->items[i].slot)) return &demand->items[i];
    return NULL;
}

const char *pinned_text(const berth_job *job, berth_portion need, berth_arena *arena) {
    const berth_queue *queue = berth_job_queue(job);
    const char *resource = berth_slot_resource(job->state, need.slot);
    const berth_amount most = pinned_most(queue, need.slot);
    const char *text = berth_format(
        arena, "needs %s %s, but a non-preemptible job may not borrow, and the queue's own quota is %s",
        berth_amount_text(arena, resource, need.amount), resource, berth_amount_text(arena, resource, most));
    return need.amount > most ? text
                              : berth_format(arena, "%s, of which such jobs hold %s", text,
                                             berth_amount_text(arena, resource, queue->cells[need.slot].pinned));
}

const berth_job *pinned_booking(const passer *who, const berth_demand *demand, berth_arena *arena) {
    const berth_booked *booked = &job_home(who->job)->booked;
    berth_demand needed;
    berth_error gone;
    if (!who->job->shape->lane->spec->non_preemptible || !booked->job ||
        !booked->job->shape->lane->spec->non_preemptible || !booking_binds(booked, who) ||
        berth_job_demand(booked->job, &booked->booking->pod_sets, arena, &needed, &gone))
        return NULL;
    for (uint32_t i = 0; i < demand->count; i++) {
        const berth_portion taken = demand->items[i];
        berth_amount kept = berth_demand_of(&needed, taken.slot);
        for (uint32_t k = 0; kept > 0 && k < booked->booking->awaits.count; k++) {
            const berth_job *job = berth_find_job(who->job->state, booked->booking->awaits.items[k]);
            const grant *held = job && !job->removed ? job_charge(job) : NULL;
            if (held && held->pins && held->charged == job_home(who->job))
                kept -= berth_demand_of(&held->charges, taken.slot);
        }
        if (taken.amount && kept > 0 && berth_add(taken.amount, kept) > berth_job_allowance(who->job, taken.slot))
            return booked->job;
    }
    return NULL;
}

/* What all kinds of search share: what is contested, and when enough victims have gone. */
#include "search.h"

bool search_counts(const search *s, const berth_queue *queue, berth_slot slot) {
    const berth_queue_spec *config = berth_queue_config(queue);
    return !s->pod_sets.count || !config->elastic || !config->guaranteed.count ||
           berth_amount_of(&config->guaranteed, berth_slot_resource(s->state, slot));
}

bool search_is_over(const search *s, const berth_queue *queue) {
    for (uint32_t i = 0; i < s->contested.count; i++) {
        berth_slot slot = s->contested.items[i].slot;
        if (berth_usage(queue, slot) > berth_quota(queue, slot) && search_counts(s, queue, slot)) return true;
    }
    return false;
}

bool search_is_booked_away(const search *s, const berth_job *job) {
    return berth_is_booked_away(job, s->job, s->level, s->now);
}

bool search_fits(const search *s, bool may_borrow) {
    for (uint32_t i = 0; !may_borrow && i < s->need.count; i++) {
        berth_portion need = s->need.items[i];
        if (berth_add(berth_usage(s->queue, need.slot), need.amount) > berth_quota(s->queue, need.slot)) return false;
    }
    return berth_fits(s->queue, &s->need);
}

static bool is_within_own_limit(const search *s, bool may_borrow) {
    for (uint32_t i = 0; i < s->need.count; i++) {
        berth_portion need = s->need.items[i];
        berth_amount limit =
            berth_add(berth_quota(s->queue, need.slot), may_borrow ? berth_borrowing_limit(s->queue, need.slot) : 0);
        if (need.amount && berth_add(berth_usage(s->queue, need.slot), need.amount) > limit) return false;
    }
    return true;
}

bool search_might_fit(const search *s, bool may_borrow) {
    size_t mark = berth_trial_mark(s->state);
    bool within = false;
    for (berth_job *job = NULL; !(within = is_within_own_limit(s, may_borrow)); berth_trial_remove(job)) {
        job = berth_next_victim(s->job, s->queue, &s->need, !s->pod_sets.count, job);
        if (!job) break;
    }
    berth_trial_undo(s->state, mark);
    return within;
}

void search_remove(search *s, const candidate *victim) {
    berth_trial_remove(victim->job);
    BERTH_PUSH(s->arena, s->victims, *victim);
}

void search_trim(search *s, bool may_borrow) {
    candidate *victims = s->victims.items;
    for (uint32_t i = s->victims.count - 1; i-- > 0;) {
        berth_trial_restore(victims[i].job);
        if (!search_fits(s, may_borrow)) berth_trial_remove(victims[i].job);
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < s->victims.count; i++)
        if (berth_trial_is_removed(victims[i].job)) victims[kept++] = victims[i];
    s->victims.count = kept;
}

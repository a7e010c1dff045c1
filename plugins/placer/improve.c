/* Moves each admitted job to the places that a policy prefers, or leaves it where it is.
 *
 * While one job is moved, everything else that the round has given out stays occupied. So the old places of the jobs
 * after it remain free for them, and the ledger accepts any mixture of moved and unmoved jobs. */
#include "improve.h"

#include <berth/timeline.h>
#include <berth/topology.h>
#include <glib.h>

typedef struct {
    berth_state *state;
    berth_arena *arena;
    const berth_placing *how;
    berth_time now;
    berth_bookings bookings;
} round_view;

/* NULL if the decisions are wrong about it. Refusing them is the ledger's business. */
static berth_job *waiting_job(const berth_state *state, berth_job_id id) {
    berth_job *job = berth_find_job(state, id);
    return job && berth_job_status(job) == BERTH_JOB_STATE_PENDING && berth_job_queue(job) ? job : NULL;
}

static void occupy(const round_view *self, berth_job_id id, const berth_assignment_list *pod_sets) {
    const berth_job *job = waiting_job(self->state, id);
    if (job) berth_trial_shift(job, pod_sets, 1, self->arena);
}

/* As they will be once the round is committed: a queue's new booking replaces its old one. */
static berth_bookings bookings_after(const round_view *self, const berth_round_decisions *decisions) {
    berth_bookings before = berth_all_bookings(self->state, self->arena), after = {0};
    g_autoptr(GHashTable) replaced = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < decisions->deferrals.count; i++) {
        const berth_deferral *deferral = decisions->deferrals.items[i];
        berth_job *job = deferral->booking ? waiting_job(self->state, deferral->job) : NULL;
        if (job && g_hash_table_add(replaced, berth_job_queue(job)))
            BERTH_PUSH(self->arena, after, (berth_booked){job, deferral->booking});
    }
    for (uint32_t i = 0; i < decisions->admissions.count; i++) {
        const berth_job *job = waiting_job(self->state, decisions->admissions.items[i]->job);
        if (job && berth_job_booking(job)) g_hash_table_add(replaced, berth_job_queue(job));
    }
    for (uint32_t i = 0; i < before.count; i++)
        if (!g_hash_table_contains(replaced, berth_job_queue(before.items[i].job)))
            BERTH_PUSH(self->arena, after, before.items[i]);
    return after;
}

static bool is_placed(const berth_assignment_list *pod_sets) {
    bool any = false;
    for (uint32_t i = 0; i < pod_sets->count; i++) {
        const berth_assignment *given = pod_sets->items[i];
        if (given->places.count && given->places.count != given->count) return false;
        any |= given->places.count > 0;
    }
    return any;
}

static bool is_in_one_domain(const berth_state *state, const berth_assignment_list *pod_sets, const char *label) {
    const char *domain = NULL;
    for (uint32_t i = 0; i < pod_sets->count; i++)
        for (uint32_t k = 0; k < pod_sets->items[i]->places.count; k++) {
            const berth_node *node = berth_find_node(state, pod_sets->items[i]->places.items[k]->node);
            const char *value = node ? berth_label_of(&berth_node_config(node)->labels, label) : NULL;
            if (!value || (domain && !g_str_equal(value, domain))) return false;
            domain = value;
        }
    return true;
}

static bool loses_topology(const round_view *self, const berth_job *job, const berth_assignment_list *old,
                           const berth_assignment_list *moved) {
    const berth_levels *levels = berth_job_levels(job, old);
    if (levels) return berth_places_depth(levels, moved) < berth_places_depth(levels, old);
    const char *label = berth_job_wants(job)->topology;
    return label && is_in_one_domain(self->state, old, label) && !is_in_one_domain(self->state, moved, label);
}

static bool is_same_place(const berth_place *a, const berth_place *b) {
    for (uint32_t i = 0; a->devices.count == b->devices.count && i < a->devices.count; i++)
        if (a->devices.items[i] != b->devices.items[i]) return false;
    return a->devices.count == b->devices.count && g_str_equal(a->node, b->node);
}

/* Whether the policy would choose these very places even if no room were booked. That is the usual case, and is much
 * cheaper to find out than what the bookings keep. */
static bool is_best_anyway(const round_view *self, const berth_job *job, const berth_assignment_list *pod_sets) {
    berth_assignment_list best;
    size_t mark = berth_trial_mark(self->state);
    bool same = berth_place_job(job, pod_sets, self->how, self->arena, &best) && best.count == pod_sets->count;
    berth_trial_undo(self->state, mark);
    for (uint32_t i = 0; same && i < best.count; i++) {
        const berth_place_list *fresh = &best.items[i]->places, *old = &pod_sets->items[i]->places;
        same = fresh->count == old->count;
        for (uint32_t k = 0; same && k < old->count; k++) same = is_same_place(fresh->items[k], old->items[k]);
    }
    return same;
}

static void move(const round_view *self, const berth_job *job, berth_assignment_list *pod_sets) {
    berth_assignment_list moved;
    size_t mark = berth_trial_mark(self->state);
    berth_trial_reserve(&self->bookings, job, self->now, self->arena);
    if (berth_place_job(job, pod_sets, self->how, self->arena, &moved) && !loses_topology(self, job, pod_sets, &moved))
        *pod_sets = moved;
    berth_trial_undo(self->state, mark);
}

static void improve(const round_view *self, const berth_job *job, berth_assignment_list *pod_sets) {
    berth_trial_shift(job, pod_sets, -1, self->arena);
    if (!self->bookings.count || !is_best_anyway(self, job, pod_sets)) move(self, job, pod_sets);
    berth_trial_shift(job, pod_sets, 1, self->arena);
}

/* Packed places would crowd the nodes that the first jobs choose among, so all are given out anew. No room is booked
 * or claimed in such a round. Changes nothing unless every job of the group finds places. */
static bool place_afresh(const round_view *self, const berth_integers *group, const berth_admission_list *all) {
    const size_t mark = berth_trial_mark(self->state);
    berth_assignment_list *fresh = berth_alloc(self->arena, group->count * sizeof *fresh);
    for (uint32_t i = 0; i < group->count; i++) {
        const berth_admission *admission = all->items[group->items[i]];
        const berth_assignment_list *old = &admission->pod_sets;
        const berth_job *job = waiting_job(self->state, admission->job);
        fresh[i] = *old;
        if (!job || !is_placed(old)) continue;
        if (!berth_place_job(job, old, self->how, self->arena, &fresh[i]) ||
            loses_topology(self, job, old, &fresh[i])) {
            berth_trial_undo(self->state, mark);
            return false;
        }
    }
    for (uint32_t i = 0; i < group->count; i++) all->items[group->items[i]]->pod_sets = fresh[i];
    return true;
}

static void improve_each(round_view *self, const berth_round_decisions *decisions, const berth_admission_list *some) {
    self->bookings = bookings_after(self, decisions);
    for (uint32_t i = 0; i < some->count; i++) occupy(self, some->items[i]->job, &some->items[i]->pod_sets);
    for (uint32_t i = 0; i < decisions->evictions.count; i++)
        occupy(self, decisions->evictions.items[i]->by, &decisions->evictions.items[i]->pod_sets);
    for (uint32_t i = 0; i < some->count; i++) {
        berth_admission *admission = some->items[i];
        berth_job *job = waiting_job(self->state, admission->job);
        if (!job) continue;
        /* No earlier, since the ledger still counts this claim when it checks the admissions before. */
        berth_trial_remove(job);
        if (is_placed(&admission->pod_sets)) improve(self, job, &admission->pod_sets);
    }
}

berth_admission_list improve_places(berth_state *state, const berth_round_decisions *decisions,
                                    const berth_placing *how, berth_arena *arena) {
    round_view self = {.state = state, .arena = arena, .how = how, .now = decisions->stamp->now};
    berth_admission_list all = {0}, left = {0};
    if (!decisions->admissions.count) return all;
    for (uint32_t i = 0; i < decisions->admissions.count; i++) *BERTH_ADD(arena, all) = *decisions->admissions.items[i];
    const berth_admission_groups groups =
        decisions->packed ? berth_group_admissions(state, &all, arena) : (berth_admission_groups){0};
    for (uint32_t i = 0; i < groups.count; i++) {
        if (place_afresh(&self, &groups.items[i], &all)) continue;
        for (uint32_t k = 0; k < groups.items[i].count; k++)
            BERTH_PUSH(arena, left, all.items[groups.items[i].items[k]]);
    }
    if (!decisions->packed || left.count) improve_each(&self, decisions, decisions->packed ? &left : &all);
    return all;
}

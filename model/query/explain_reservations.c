/* What reservations and shares have to do with a job's wait. */
#include "model/query/explain_reservations.h"

static bool fits_but_for_reservations(const candidate *tried, bool if_empty) {
    const subject *self = tried->about;
    const size_t mark = berth_trial_mark(self->state);
    self->state->nodes.view = RESERVATIONS_IGNORED;
    const bool fits = if_empty
                          ? berth_could_place(self->job, tried->pod_sets, self->arena)
                          : berth_place_job(self->job, tried->pod_sets, NULL, self->arena, &(berth_assignment_list){0});
    self->state->nodes.view = RESERVATIONS_BIND;
    berth_trial_undo(self->state, mark);
    return fits;
}

static const char *remedy_for(const subject *self, const berth_reservation *bar) {
    enum { SECOND = 1000 };
    const berth_job_spec *spec = berth_job_wants(self->job);
    const berth_time left = reservation_time_left(self->state, bar, spec) / SECOND * SECOND;
    const char *remedy = bar->end ? "wait for the reservation to end" : "wait for the reservation to be cancelled";
    if (left <= 0) return remedy;
    return berth_format(self->arena, "%s; or give it a time limit under %s", remedy,
                        berth_duration_text(self->arena, left));
}

bool explain_reservation(const candidate *tried, const berth_pod *pod, berth_verdict *verdict, bool lasting) {
    const subject *self = tried->about;
    const berth_reservation *bar = reservation_in_the_way(self->state, pod);
    if (!bar || !fits_but_for_reservations(tried, lasting)) return false;
    verdict->limit = "reservation";
    verdict->detail = reservation_obstacle(self->state, bar, pod->spec, self->arena);
    verdict->remedy = remedy_for(self, bar);
    return true;
}

typedef const berth_reservation *node_question(const berth_node *node, const berth_job_spec *spec);

/* The answer for the forecast's nodes that starts first, or last. */
static const berth_reservation *among_places(const subject *self, node_question *ask, bool last) {
    const berth_reservation *found = NULL;
    for (uint32_t i = 0; i < self->forecast.pod_sets.count; i++) {
        const berth_place_list *places = &self->forecast.pod_sets.items[i]->places;
        for (uint32_t k = 0; k < places->count; k++) {
            const berth_node *node = berth_find_node(self->state, places->items[k]->node);
            const berth_reservation *each = node ? ask(node, berth_job_wants(self->job)) : NULL;
            if (each && (!found || reservation_precedes(each, found) != last)) found = each;
        }
    }
    return found;
}

void explain_note_reservations(const subject *self, berth_strings *notes) {
    if (!reservations_exist(self->state)) return;
    const berth_reservation *awaited = among_places(self, node_barred_by, true);
    state_foresee(self->state, MAX(self->now, self->forecast.start), false);
    const berth_reservation *lender = among_places(self, node_lent_by, false);
    state_foresee(self->state, self->now, false);
    if (awaited)
        BERTH_PUSH(self->arena, *notes,
                   berth_format(self->arena, "it waits for nodes that are %s", reservation_text(awaited, self->arena)));
    if (lender)
        BERTH_PUSH(self->arena, *notes,
                   berth_format(self->arena, "unless it ends first, it would be evicted from nodes that are %s",
                                reservation_text(lender, self->arena)));
}

bool explain_is_low_for_now(const subject *self, const char *flavor, const berth_verdict *verdict) {
    if (!flavor || !verdict->resource) return false;
    const berth_portion need = {berth_find_slot(self->state, flavor, verdict->resource), verdict->needed};
    const bool pins = berth_job_wants(self->job)->non_preemptible;
    if (need.slot == BERTH_NO_SLOT) return false;
    const bool is_short =
        need.amount > berth_top(self->queue, need.slot) || (pins && need.amount > pinned_most(self->queue, need.slot));
    return is_short && shares_could_allow(self->queue, need, pins);
}

const char *explain_capacity_doubt(const subject *self, const berth_verdict_list *verdicts) {
    for (uint32_t i = 0; i < verdicts->count; i++) {
        if (g_str_equal(verdicts->items[i]->limit, "reservation")) return "it waits for a reservation to be cancelled";
        if (explain_is_low_for_now(self, verdicts->items[i]->flavor, verdicts->items[i]))
            return "its quota is a share of what the nodes in service have, which is too little for now";
    }
    return NULL;
}

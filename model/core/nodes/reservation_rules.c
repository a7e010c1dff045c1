/* Which jobs a reserved node takes. Time only ever closes a node until a reservation ends, which is an event, and a
 * shorter time limit never does. The bounds of a round rely on both. */
#include "base/strings.h"
#include "model/core/state.h"

enum {
    USUAL_GRACE_MS = 30 * 1000,     /* the executors' default, for a job that states none */
    STOPPING_MS = 1000,             /* for the kill, and the report of it */
    LEAST_LOAN_MS = 10 * 60 * 1000, /* room that is reserved for sooner is not lent */
};

static bool has_member(const berth_reservation *self, const berth_queue *queue, const char *user) {
    if (user && strings_have(&self->users, user)) return true;
    for (; queue; queue = queue->parent)
        if (strings_have(queue->is_cohort ? &self->cohorts : &self->queues, queue->spec->name)) return true;
    return false;
}

bool reservation_is_for(const berth_reservation *self, const berth_job *job) {
    return has_member(self, job->queue, job->user);
}

static bool has_waiting(const berth_reservation *self, const berth_job *job) {
    return has_member(self, job_home(job), job->shape->lane->spec->owner);
}

berth_strings reservations_in_places(const berth_job *waiting, const berth_assignment_list *pod_sets, berth_time by,
                                     berth_arena *arena) {
    berth_strings names = {0};
    for (uint32_t i = 0; i < pod_sets->count; i++)
        for (uint32_t k = 0; k < pod_sets->items[i]->places.count; k++) {
            const berth_node *node = berth_find_node(waiting->state, pod_sets->items[i]->places.items[k]->node);
            for (uint32_t r = 0; node && r < node->calendar.count && node->calendar.items[r]->start < by; r++) {
                const berth_reservation *each = node->calendar.items[r];
                if (!each->maintenance && !strings_have(&names, each->name) && !has_waiting(each, waiting))
                    BERTH_PUSH(arena, names, each->name);
            }
        }
    return names;
}

bool reservations_favour(const berth_strings *names, const berth_job *waiting) {
    for (uint32_t i = 0; i < names->count; i++) {
        const berth_reservation *each = records_get(waiting->state->nodes.reservations, names->items[i]);
        if (each && each->started && has_waiting(each, waiting)) return true;
    }
    return false;
}

berth_time reservation_lead(const berth_job_spec *spec) {
    return berth_add(spec->grace.set ? spec->grace.value : USUAL_GRACE_MS, STOPPING_MS);
}

const berth_reservation *reservation_ahead_of(const berth_job *job) {
    const berth_reservation *first = NULL;
    for (uint32_t i = 0; i < job->grant->place_count; i++) {
        const node_calendar *calendar = &job->grant->places[i].node->calendar;
        for (uint32_t k = 0; k < calendar->count && (!first || calendar->items[k]->start < first->start); k++)
            if (!reservation_is_for(calendar->items[k], job)) first = calendar->items[k];
    }
    return first;
}

bool reservation_cuts_short(berth_time start, const berth_job *job, berth_time now) {
    const berth_time end = job_end_from(job, job->started ? job->started : now);
    return job->status != BERTH_JOB_STATE_STOPPING && berth_add(end, reservation_lead(job->shape->lane->spec)) > start;
}

static const berth_queue *queue_of(const berth_state *state, const berth_job_spec *spec) {
    bool stopped = false;
    return spec ? spec_queue(state, spec, &stopped) : NULL;
}

static bool is_over(const berth_state *state, const berth_reservation *self) {
    return self->end && (self->end <= state->now || state->nodes.view == RESERVATIONS_OUTWAITED);
}

/* The next that is for others. A pod of no queue stands for any, and has none. */
static const berth_reservation *next_for_others(const berth_node *node, const berth_queue *queue,
                                                const berth_job_spec *spec) {
    for (uint32_t i = 0; queue && node->state->nodes.view != RESERVATIONS_IGNORED && i < node->calendar.count; i++) {
        const berth_reservation *each = node->calendar.items[i];
        if (!is_over(node->state, each) && !has_member(each, queue, spec->owner)) return each;
    }
    return NULL;
}

berth_time reservation_time_left(const berth_state *state, const berth_reservation *self, const berth_job_spec *spec) {
    return self->started ? -1 : berth_add(self->start - state->now, -reservation_lead(spec));
}

static bool ends_within(const berth_job_spec *spec, berth_time span) {
    return spec->time_limit && spec->time_limit <= span;
}

const berth_reservation *node_barred_by(const berth_node *node, const berth_job_spec *spec) {
    if (!node->calendar.count) return NULL;
    const berth_queue *queue = queue_of(node->state, spec);
    const berth_reservation *next = next_for_others(node, queue, spec);
    if (!next) return NULL;
    const berth_time left = reservation_time_left(node->state, next, spec);
    const bool may_borrow = !spec->non_preemptible && left >= MAX(LEAST_LOAN_MS, queue->spec->min_runtime);
    return may_borrow || ends_within(spec, left) ? NULL : next;
}

const berth_reservation *node_lent_by(const berth_node *node, const berth_job_spec *spec) {
    const berth_reservation *next = next_for_others(node, queue_of(node->state, spec), spec);
    return next && !ends_within(spec, reservation_time_left(node->state, next, spec)) ? next : NULL;
}

enum { RESERVED_FOR_IT, RESERVED_NOT, RESERVED_FOR_OTHERS, RESERVED_RANKS };

static int rank_of(const berth_node *node, const berth_job_spec *spec) {
    for (uint32_t i = 0; i < node->calendar.count && node->calendar.items[i]->start <= node->state->now; i++)
        if (!is_over(node->state, node->calendar.items[i]) &&
            has_member(node->calendar.items[i], queue_of(node->state, spec), spec->owner))
            return RESERVED_FOR_IT;
    return node_lent_by(node, spec) ? RESERVED_FOR_OTHERS : RESERVED_NOT;
}

int node_cost_for(const berth_node *node, const berth_job_spec *spec) {
    return node_cost(node) * RESERVED_RANKS + (node->calendar.count && spec ? rank_of(node, spec) : RESERVED_NOT);
}

const berth_reservation *node_maintenance(const berth_node *node) {
    const berth_state *state = node->state;
    for (uint32_t i = 0; i < node->calendar.count; i++) {
        const berth_reservation *each = node->calendar.items[i];
        const bool is_on = state->foreseeing ? each->start <= state->now && !is_over(state, each) : each->started;
        if (is_on && each->maintenance) return each;
    }
    return NULL;
}

static bool would_take(const node_family *family, const berth_pod *pod) {
    node_table *nodes = &((berth_node *)family->members.head->data)->state->nodes;
    const reservation_view view = nodes->view;
    nodes->view = RESERVATIONS_IGNORED;
    const bool suits = node_kind_suits(family->members.head->data, pod);
    nodes->view = view;
    for (const GList *each = family->members.head; suits && each; each = each->next)
        if (berth_node_room(each->data, pod, true) && node_selected(each->data, pod->set)) return true;
    return false;
}

const berth_reservation *reservation_in_the_way(berth_state *state, const berth_pod *pod) {
    const berth_reservation *first = NULL;
    for (guint i = 0; reservations_exist(state) && i < state->nodes.families->len; i++) {
        const node_family *family = state->nodes.families->pdata[i];
        const berth_reservation *bar = node_barred_by(family->members.head->data, pod->spec);
        if (bar && (!first || reservation_precedes(bar, first)) && would_take(family, pod)) first = bar;
    }
    return first;
}

const char *reservation_text(const berth_reservation *self, berth_arena *arena) {
    return berth_format(arena, "reserved for %s from %s%s%s (reservation %s%s%s)",
                        self->maintenance ? "maintenance" : "a team", time_text(arena, self->start),
                        self->end ? " until " : "", self->end ? time_text(arena, self->end) : "", self->name,
                        self->reason ? ": " : "", self->reason ? self->reason : "");
}

const char *reservation_obstacle(const berth_state *state, const berth_reservation *self, const berth_job_spec *spec,
                                 berth_arena *arena) {
    const char *why = self->start <= state->now ? ""
                      : spec->non_preemptible   ? ", and it could neither end nor be evicted before that"
                                              : ", and it could not end before that, which is too soon to borrow them";
    return berth_format(arena, "nodes that it needs are %s%s", reservation_text(self, arena), why);
}

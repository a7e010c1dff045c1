/* Reservations: nodes that are kept for a team, or for maintenance, between two dates.
 * docs/operators/reservations.md has the rules. */
#pragma once

#include <berth/nodes.h>
#include <glib.h>

/* By start, and then by name. */
typedef BERTH_LIST(const berth_reservation *) node_calendar;

/* What a question takes the reservations for. No event sets or reads it. */
typedef enum {
    RESERVATIONS_BIND,
    RESERVATIONS_OUTWAITED, /* any that has an end is over */
    RESERVATIONS_IGNORED,
} reservation_view;

static inline berth_time reservation_end(const berth_reservation *self) { return self->end ? self->end : BERTH_NEVER; }

static inline bool reservation_precedes(const berth_reservation *a, const berth_reservation *b) {
    return a->start != b->start ? a->start < b->start : g_strcmp0(a->name, b->name) < 0;
}

/* reservation.c */
void reservations_apply(berth_state *state, const berth_event_reservation_changed *event);
/* Before the nodes are built. */
void reservations_restore(berth_state *state, const berth_reservation_list *all);
/* By name. The items are the state's. */
berth_reservation_list reservations_list(const berth_state *state, berth_arena *arena);
bool reservations_exist(const berth_state *state);
/* The first end after that time, or BERTH_NEVER. */
berth_time reservations_next_end(const berth_state *state, berth_time after);
/* The last end that is fixed, or 0. */
berth_time reservations_last_end(const berth_state *state);

/* reservation_rules.c */
/* Whether the admitted job is of the reservation's team. */
bool reservation_is_for(const berth_reservation *self, const berth_job *job);
/* Those of other teams on the nodes of these places that start before `by`, by name. */
berth_strings reservations_in_places(const berth_job *waiting, const berth_assignment_list *pod_sets, berth_time by,
                                     berth_arena *arena);
/* Whether one of them is under way for the waiting job's team. */
bool reservations_favour(const berth_strings *names, const berth_job *waiting);
/* How long before a reservation a job must be told to stop. */
berth_time reservation_lead(const berth_job_spec *spec);
/* The first reservation for which an admitted job would have to leave its nodes, or NULL. */
const berth_reservation *reservation_ahead_of(const berth_job *job);
/* Whether the admitted job would have to be evicted for one that starts then. */
bool reservation_cuts_short(berth_time start, const berth_job *job, berth_time now);
/* For how long a job that starts now could run before it would be told to stop. */
berth_time reservation_time_left(const berth_state *state, const berth_reservation *self, const berth_job_spec *spec);
/* The reservation that keeps a job which would start now off the node, or NULL. */
const berth_reservation *node_barred_by(const berth_node *node, const berth_job_spec *spec);
/* The one for which it would be evicted from there, or NULL. */
const berth_reservation *node_lent_by(const berth_node *node, const berth_job_spec *spec);
/* As node_cost. Among nodes that are equal in that, those of the job's team cost least, and those that are lent most.
 */
int node_cost_for(const berth_node *node, const berth_job_spec *spec);
/* The maintenance under way, at the time that the state foresees if any, or NULL. */
const berth_reservation *node_maintenance(const berth_node *node);
/* The earliest that keeps the pod off nodes which would otherwise suit it, or NULL. */
const berth_reservation *reservation_in_the_way(berth_state *state, const berth_pod *pod);
/* "reserved for maintenance from ... until ... (reservation x: why)" */
const char *reservation_text(const berth_reservation *self, berth_arena *arena);
/* Why it keeps such a job out. */
const char *reservation_obstacle(const berth_state *state, const berth_reservation *self, const berth_job_spec *spec,
                                 berth_arena *arena);

/* Keeps the reservations, and each node's calendar of them. Nodes with the same calendar stay in one family, so the
 * rules cost a search for room no more than taints do. */
#include "model/core/state.h"

static void calendar_add(node_calendar *self, const berth_reservation *entry) {
    uint32_t at = self->count++;
    self->items = g_renew(const berth_reservation *, self->items, self->count);
    for (; at && reservation_precedes(entry, self->items[at - 1]); at--) self->items[at] = self->items[at - 1];
    self->items[at] = entry;
}

static void calendar_remove(node_calendar *self, const berth_reservation *entry) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < self->count; i++)
        if (self->items[i] != entry) self->items[kept++] = self->items[i];
    self->count = kept;
}

/* A node need not be defined: an engine may yet report it. */
static void enter_on_nodes(berth_state *state, const berth_reservation *entry, bool present) {
    for (uint32_t i = 0; entry && i < entry->nodes.count; i++) {
        berth_node *node = nodes_named(state, entry->nodes.items[i]);
        kinds_leave(node);
        (present ? calendar_add : calendar_remove)(&node->calendar, entry);
        kinds_enter(node);
    }
}

static void put(berth_state *state, const berth_reservation *entry) {
    GTree *all = state->nodes.reservations;
    enter_on_nodes(state, records_get(all, entry->name), false);
    enter_on_nodes(state, records_put(all, g_strdup(entry->name), &codec_reservation, entry), true);
}

static bool any_names_users(const berth_state *state) {
    GTree *all = state->nodes.reservations;
    for (GTreeNode *at = g_tree_node_first(all); at; at = g_tree_node_next(at))
        if (((const berth_reservation *)records_get(all, g_tree_node_key(at)))->users.count) return true;
    return false;
}

/* A node judges a job by its lane's spec, which names the user only while something needs that. */
static void follow_users(berth_state *state) {
    if (state->nodes.reserved_by_user == any_names_users(state)) return;
    state->nodes.reserved_by_user = !state->nodes.reserved_by_user;
    layout_build(state);
    bounds_name_owners(state);
}

void reservations_apply(berth_state *state, const berth_event_reservation_changed *event) {
    if (event->reservation) {
        put(state, event->reservation);
    } else {
        enter_on_nodes(state, records_get(state->nodes.reservations, event->name), false);
        g_tree_remove(state->nodes.reservations, event->name);
    }
    timelines_free(state);
    follow_users(state);
    for (guint i = 0; i < state->booked->len; i++)
        if (((berth_queue *)state->booked->pdata[i])->tree->on_nodes) booking_spoil(state->booked->pdata[i]);
    nodes_announce(state);
}

void reservations_restore(berth_state *state, const berth_reservation_list *all) {
    for (uint32_t i = 0; i < all->count; i++) put(state, all->items[i]);
    state->nodes.reserved_by_user = any_names_users(state);
}

berth_reservation_list reservations_list(const berth_state *state, berth_arena *arena) {
    berth_reservation_list all = {0};
    records_list(state->nodes.reservations, &all, arena);
    return all;
}

bool reservations_exist(const berth_state *state) { return g_tree_nnodes(state->nodes.reservations); }

berth_time reservations_next_end(const berth_state *state, berth_time after) {
    GTree *all = state->nodes.reservations;
    berth_time next = BERTH_NEVER;
    for (GTreeNode *at = g_tree_node_first(all); at; at = g_tree_node_next(at)) {
        const berth_time end = reservation_end(records_get(all, g_tree_node_key(at)));
        if (end > after) next = MIN(next, end);
    }
    return next;
}

berth_time reservations_last_end(const berth_state *state) {
    GTree *all = state->nodes.reservations;
    berth_time last = 0;
    for (GTreeNode *at = g_tree_node_first(all); at; at = g_tree_node_next(at))
        last = MAX(last, ((const berth_reservation *)records_get(all, g_tree_node_key(at)))->end);
    return last;
}

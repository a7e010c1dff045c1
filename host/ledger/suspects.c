/* Drains a node that fails one job after another. Most failures are the job's own, so the node gets the benefit of the
 * doubt, and no run of bad jobs can take a cluster out of service. */
#include "host/ledger/rules.h"

#include <inttypes.h>

/* One user's failures alone may well be that user's mistakes, so it takes this many more of those. */
enum { MORE_IN_DOUBT = 2 };

static bool has_since_succeeded(const berth_state *state, const berth_strike *strike) {
    const berth_job *job = berth_find_job(state, strike->job);
    return job && job->status == BERTH_JOB_STATE_SUCCEEDED;
}

static bool fails_elsewhere(const berth_state *state, const char *user, const char *node) {
    for (GTreeNode *at = g_tree_node_first(state->strikes); at; at = g_tree_node_next(at)) {
        const berth_strikes *there = records_get(state->strikes, g_tree_node_key(at));
        const berth_node *other = berth_find_node(state, there->node);
        if (!other || berth_node_status(other) != BERTH_NODE_STATE_READY || g_str_equal(there->node, node)) continue;
        for (uint32_t i = 0; i < there->all.count; i++)
            if (g_str_equal(there->all.items[i]->user, user) && !has_since_succeeded(state, there->all.items[i]))
                return true;
    }
    return false;
}

static bool has_earlier_relative(const berth_strike_list *all, uint32_t index) {
    for (uint32_t i = 0; i < index; i++)
        if (all->items[i]->family == all->items[index]->family) return true;
    return false;
}

/* How many failures speak against the node, or 0 if those are too few. A job that went on to succeed elsewhere always
 * does. Otherwise the jobs of one submission count as one, and those of a user who fails elsewhere too as none. Nor
 * does one that never ran count, since it is most likely misspelt. */
static int64_t weigh(const ledger *self, const berth_strikes *against) {
    const char *user = NULL;
    int64_t count = 0;
    bool is_borne_out = false;
    for (uint32_t i = 0; i < against->all.count; i++) {
        const berth_strike *each = against->all.items[i];
        const bool is_proof = has_since_succeeded(self->state, each);
        if (!is_proof && (each->unstarted || has_earlier_relative(&against->all, i) ||
                          fails_elsewhere(self->state, each->user, against->node)))
            continue;
        is_borne_out |= is_proof || (user && !g_str_equal(user, each->user));
        user = each->user;
        count++;
    }
    return count >= self->settings->max_node_failures + (is_borne_out ? 0 : MORE_IN_DOUBT) ? count : 0;
}

/* Whether each of its flavors would still have half of its nodes ready. */
static bool can_be_spared(const ledger *self, const berth_node *node) {
    for (uint32_t i = 0; i < self->state->nodes.flavors.count; i++) {
        const berth_nodes *all = berth_flavor_nodes(self->state, self->state->nodes.flavors.items[i]->name);
        uint32_t others = 0;
        bool backs = false;
        for (uint32_t k = 0; k < all->count; k++) {
            backs |= all->items[k] == node;
            others += all->items[k] != node && berth_node_status(all->items[k]) == BERTH_NODE_STATE_READY;
        }
        if (backs && 2 * others < all->count) return false;
    }
    return true;
}

void suspects_review(ledger *self, const char *name) {
    const berth_strikes *against = records_get(self->state->strikes, name);
    const berth_node *node = against ? berth_find_node(self->state, name) : NULL;
    if (!node || !self->settings->max_node_failures || against->all.count < self->settings->max_node_failures ||
        berth_node_status(node) != BERTH_NODE_STATE_READY)
        return;
    const int64_t count = weigh(self, against);
    if (!count || !can_be_spared(self, node)) return;
    const char *own_name = node->name;
    berth_error ignored;
    ledger_change_nodes(
        self,
        &(berth_request_node_change){.nodes = {&own_name, 1, 0},
                                     .state = BERTH_NODE_STATE_DRAINED,
                                     .reason = berth_format(self->scratch,
                                                            "it failed %" PRId64
                                                            " different jobs in a row, the last of them job %" PRId64,
                                                            count, against->all.items[against->all.count - 1]->job)},
        &ignored);
}

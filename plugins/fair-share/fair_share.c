/* Says whose turn comes first in a round, by the order that the policy names. Keeps nothing between rounds. */
#include "orders.h"

static const berth_ordering *const orderings[] = {
    [BERTH_ORDER_PRIORITY] = &by_level,
    [BERTH_ORDER_FAIR_SHARING] = &by_borrowing,
    [BERTH_ORDER_GUARANTEE] = &by_guarantee,
    [BERTH_ORDER_HISTORY] = &by_history,
};

static const berth_ordering *ordering_of(const berth_plugin *self) {
    return orderings[berth_state_policy(berth_replica(self))->order];
}

static int on_open(berth_plugin *self, const berth_round_open *open, berth_error *err) {
    return berth_visit_heads(self, ordering_of(self), open, err);
}

static int on_proposals(berth_plugin *self, const berth_round_proposals *proposals, berth_error *err) {
    return berth_visit_proposals(self, ordering_of(self), proposals, err);
}

BERTH_PLUGIN(.name = "fair-share", .provides = BERTH_PROVIDES_ORDER, .kind = BERTH_PLUGIN_KIND_DECIDES,
             .handlers = BERTH_HANDLERS(BERTH_ON(round_open, on_open), BERTH_ON(round_proposals, on_proposals)));

/* Says whose turn comes first in a round, by the order that the policy names. Keeps nothing between rounds. */
#include "orders.h"

#include <berth/plugin.h>

static const berth_ordering *const orderings[] = {
    [BERTH_ORDER_PRIORITY] = &by_level,
    [BERTH_ORDER_FAIR_SHARING] = &by_borrowing,
    [BERTH_ORDER_GUARANTEE] = &by_guarantee,
    [BERTH_ORDER_HISTORY] = &by_history,
};

static int on_open(berth_plugin *self, const berth_round_open *open, berth_error *err) {
    berth_outgoing next = berth_visitor_open(berth_data(self), berth_replica(self), open);
    return berth_publish(self, next.topic, next.body, err);
}

static int on_proposals(berth_plugin *self, const berth_round_proposals *proposals, berth_error *err) {
    const berth_ordering *ordering = orderings[berth_state_policy(berth_replica(self))->order];
    berth_outgoing next;
    if (berth_visitor_take(berth_data(self), ordering, proposals, &next, err)) return -1;
    return next.topic == BERTH_NO_TOPIC ? 0 : berth_publish(self, next.topic, next.body, err);
}

static int start(berth_plugin *self, berth_error *err) {
    (void)err;
    berth_set_data(self, berth_visitor_new());
    return 0;
}

static int synced(berth_plugin *self, berth_error *err) {
    (void)err;
    berth_visitor_reset(berth_data(self));
    return 0;
}

static void stop(berth_plugin *self) { berth_visitor_free(berth_data(self)); }

BERTH_PLUGIN(.name = "fair-share", .kind = BERTH_PLUGIN_KIND_DECIDES, .start = start, .stop = stop, .synced = synced,
             .handlers = BERTH_HANDLERS(BERTH_ON(round_open, on_open), BERTH_ON(round_proposals, on_proposals)));

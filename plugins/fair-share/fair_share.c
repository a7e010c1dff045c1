/* Says whose turn comes first in a round: the head that borrows least or, under fair sharing, the one whose branch
 * of the tree would have the lowest share. Keeps nothing between rounds. */
#include <berth/plugin.h>
#include <berth/visit.h>

static int compare_levels(const berth_bid *a, const berth_bid *b) {
    if (a->proposal->level != b->proposal->level) return a->proposal->level < b->proposal->level ? -1 : 1;
    return berth_bid_compare(a, b);
}

static void judge_share(berth_bid *bid, const berth_queue *child) {
    for (uint32_t i = 0; i < bid->demand.count; i++) {
        berth_portion portion = bid->demand.items[i];
        if (portion.amount && berth_usage(child, portion.slot) > berth_quota(child, portion.slot)) bid->over = true;
    }
    bid->share = berth_queue_share(child);
}

static int compare_shares(const berth_bid *a, const berth_bid *b) {
    if (a->over != b->over) return a->over ? 1 : -1;
    int result = berth_share_compare(a->share, b->share);
    return result ? result : berth_bid_compare(a, b);
}

static const berth_ordering orderings[] = {
    [BERTH_ORDER_PRIORITY] = {.compare = compare_levels},
    [BERTH_ORDER_FAIR_SHARING] = {.compare = compare_shares, .judge = judge_share},
};

static int on_open(berth_plugin *self, const berth_round_open *open, berth_error *err) {
    berth_outgoing next = berth_visitor_open(berth_data(self), berth_replica(self), open);
    return berth_publish(self, next.topic, next.body, err);
}

static int on_proposals(berth_plugin *self, const berth_round_proposals *proposals, berth_error *err) {
    const berth_ordering *ordering = &orderings[berth_state_policy(berth_replica(self))->order];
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

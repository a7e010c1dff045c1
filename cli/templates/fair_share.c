/* Stands in for fair-share: of the queues' first jobs, the one with the shortest time limit goes first.
 * Keeps nothing between rounds, so it can be replaced between any two. */
#include <berth/visit.h>

static int64_t time_limit(const berth_bid *bid) {
    int64_t limit = berth_job_wants(bid->job)->time_limit;
    return limit ? limit : INT64_MAX;
}

/* The policy. Negative if `a` goes first, positive if `b` does. */
static int compare(const berth_bid *a, const berth_bid *b) {
    if (time_limit(a) != time_limit(b)) return time_limit(a) < time_limit(b) ? -1 : 1;
    return berth_bid_compare(a, b);
}

static const berth_ordering ordering = {.compare = compare};

static int on_proposals(berth_plugin *self, const berth_round_proposals *proposals, berth_error *err) {
    return berth_visit_proposals(self, &ordering, proposals, err);
}

BERTH_PLUGIN(.name = "@NAME@", .kind = BERTH_PLUGIN_KIND_DECIDES,
             .handlers = BERTH_HANDLERS(BERTH_ON(round_open, berth_visit_open),
                                        BERTH_ON(round_proposals, on_proposals)));

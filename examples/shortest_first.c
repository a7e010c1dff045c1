/* Stands in for fair-share. Of the heads that borrow equally, the one with the shortest time limit goes first, and one
 * without a limit last. Each queue's own line keeps its order. Keeps nothing between rounds. */
#include <berth/visit.h>

static berth_time time_limit(const berth_bid *bid) {
    berth_time limit = berth_job_wants(bid->job)->time_limit;
    return limit ? limit : INT64_MAX;
}

/* Borrowing counts first, or a short job could take the quota that its owner is about to use. */
static int compare(const berth_bid *a, const berth_bid *b) {
    if (a->proposal->level != b->proposal->level) return a->proposal->level < b->proposal->level ? -1 : 1;
    if (time_limit(a) != time_limit(b)) return time_limit(a) < time_limit(b) ? -1 : 1;
    return berth_bid_compare(a, b);
}

static const berth_ordering shortest_first = {.compare = compare};

static int on_open(berth_plugin *self, const berth_round_open *open, berth_error *err) {
    return berth_visit_heads(self, &shortest_first, open, err);
}

static int on_proposals(berth_plugin *self, const berth_round_proposals *proposals, berth_error *err) {
    return berth_visit_proposals(self, &shortest_first, proposals, err);
}

BERTH_PLUGIN(.name = "shortest-first", .kind = BERTH_PLUGIN_KIND_DECIDES,
             .handlers = BERTH_HANDLERS(BERTH_ON(round_open, on_open), BERTH_ON(round_proposals, on_proposals)));

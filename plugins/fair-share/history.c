/* The order by past use. A branch within its own quota goes first whatever its past, so history decides only who
 * gets what is lent. No time passes within a round, so present use tells equal pasts apart. */
#include "orders.h"

static void judge(berth_bid *bid, const berth_queue *child) {
    bid->over = exceeds_quota(bid, child);
    bid->share = berth_history_share(child, bid->now);
}

/* Trees share no quota, but may want the same nodes. */
static berth_share past_of(const berth_bid *bid) {
    return bid->branch ? bid->share : berth_history_share(berth_queue_root(bid->queue), bid->now);
}

static int compare(const berth_bid *a, const berth_bid *b) {
    if (a->over != b->over) return a->over ? 1 : -1;
    int result = berth_share_compare(past_of(a), past_of(b));
    if (!result && a->branch) result = berth_share_compare(berth_queue_share(a->branch), berth_queue_share(b->branch));
    return result ? result : berth_bid_compare(a, b);
}

const berth_ordering by_history = {.compare = compare, .judge = judge, .keeps_turn = true};

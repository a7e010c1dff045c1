/* Kueue's two orders: the head that borrows least or, under fair sharing, the one whose branch of the tree would have
 * the lowest share. */
#include "orders.h"

static int compare_levels(const berth_bid *a, const berth_bid *b) {
    if (a->proposal->level != b->proposal->level) return a->proposal->level < b->proposal->level ? -1 : 1;
    return berth_bid_compare(a, b);
}

bool exceeds_quota(const berth_bid *bid, const berth_queue *branch) {
    for (uint32_t i = 0; i < bid->demand.count; i++) {
        berth_portion portion = bid->demand.items[i];
        if (portion.amount && berth_usage(branch, portion.slot) > berth_quota(branch, portion.slot)) return true;
    }
    return false;
}

static void judge_share(berth_bid *bid, const berth_queue *child) {
    bid->over = exceeds_quota(bid, child);
    bid->share = berth_queue_share(child);
}

static int compare_shares(const berth_bid *a, const berth_bid *b) {
    if (a->over != b->over) return a->over ? 1 : -1;
    int result = berth_share_compare(a->share, b->share);
    return result ? result : berth_bid_compare(a, b);
}

const berth_ordering by_level = {.compare = compare_levels};
const berth_ordering by_borrowing = {.compare = compare_shares, .judge = judge_share};

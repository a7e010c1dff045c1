/* The part of a round that every ordering plugin shares: naming the heads, visiting their proposals one by one, and
 * writing the decisions. The plugin says only whose turn comes first. docs/admission.md has the rules.
 *
 * The order is a tournament. A queue puts forward its bid, a cohort the best of those that its children put forward,
 * and the best of the roots' is visited. Then the matches on that bid's way up are played again. */
#ifndef BERTH_VISIT_H
#define BERTH_VISIT_H

#include <berth/plugin.h>

/* A head and its proposal. */
typedef struct {
    berth_job *job;
    berth_queue *queue;
    const berth_proposal *proposal;
    berth_demand demand;
    /* What the ordering's `judge` made of it for the present match. Both are 0 in a match between trees. */
    bool over;
    berth_share share;
    const berth_queue *branch; /* the queue or cohort that puts it forward; NULL in a match between trees */
    berth_time now;            /* of the round */
    berth_arena *arena;        /* lasts as long as the round */
    int64_t rank;              /* for `judge` to use as it likes; 0 in a match between trees */
} berth_bid;

typedef struct {
    /* Negative if `a` goes first, positive if `b` does. On 0 the lower job id does. */
    int (*compare)(const berth_bid *a, const berth_bid *b);
    /* Unless NULL, sets `over` and `share` for the bid as `child` puts it forward: its queue, or a cohort above that.
     * The round's holds and the bid's own demand count as used. The result is kept until the next visit below `child`,
     * so it must not depend on usage elsewhere. */
    void (*judge)(berth_bid *bid, const berth_queue *child);
    /* A round takes one head from each queue. With this set, a bid that has been admitted stays in the tournament for
     * its queue's next job. If it wins again, the tree's other bids are left for the next round, so they cannot pass
     * that job. */
    bool keeps_turn;
    void *reserved[8];
} berth_ordering;

/* Higher priority first, then the earlier place in line. */
BERTH_API int berth_bid_compare(const berth_bid *a, const berth_bid *b);

/* The handler of round.open: publishes the heads, or the decisions if there are none. A job that is parked is a head
 * only if it might start or evict. */
BERTH_API int berth_visit_open(berth_plugin *self, const berth_round_open *open, berth_error *err);
/* The same, for a handler that knows its ordering. Of the parked jobs that want the same room, only those that would
 * get it become heads, which saves much where queues are many. The bids that it compares for that have provisional
 * proposals, with no victims or places. The round may also go on to admit the jobs behind heads whose proposals are
 * `general`; a plugin that must see every job clears that flag. */
BERTH_API int berth_visit_heads(berth_plugin *self, const berth_ordering *ordering, const berth_round_open *open,
                                berth_error *err);
/* For the handler of round.proposals: visits as far as it can, and publishes the decisions or the head of a redo.
 * `ordering` must outlive the round. */
BERTH_API int berth_visit_proposals(berth_plugin *self, const berth_ordering *ordering,
                                    const berth_round_proposals *proposals, berth_error *err);

#endif

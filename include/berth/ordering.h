/* What an ordering plugin compares. berth/visit.h runs its round.
 *
 * The order is a tournament. A queue puts forward its bid, a cohort the best of those that its children put forward,
 * and the best of the roots' is visited. Then the matches on that bid's way up are played again. */
#ifndef BERTH_ORDERING_H
#define BERTH_ORDERING_H

#include <berth/model.h>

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

#endif

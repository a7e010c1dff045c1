/* The part of a round that every ordering plugin shares: naming the heads, visiting their proposals one by one, and
 * writing the decisions. The plugin says only whose turn comes first. docs/admission.md has the rules and an example.
 *
 * The order is a tournament. A queue puts forward its bid, a cohort the best of those that its children put forward,
 * and the best of the roots' is visited. Then the matches on that bid's way up are played again. */
#ifndef BERTH_VISIT_H
#define BERTH_VISIT_H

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
} berth_ordering;

/* Higher priority first, then the earlier place in line. */
BERTH_API int berth_bid_compare(const berth_bid *a, const berth_bid *b);

/* A message for the plugin to publish, valid until the handler returns. BERTH_NO_TOPIC means that there is none. */
typedef struct {
    berth_topic topic;
    const void *body;
} berth_outgoing;

/* Keeps a round between the plugin's handlers. It holds nothing that outlasts the round. */
typedef struct berth_visitor berth_visitor;

BERTH_API berth_visitor *berth_visitor_new(void);
BERTH_API void berth_visitor_free(berth_visitor *visitor);
/* Forgets the round under way. Call it when the replica has been replaced. */
BERTH_API void berth_visitor_reset(berth_visitor *visitor);
/* Starts a round in place of any other. Returns its heads, or empty decisions if there are none. */
BERTH_API berth_outgoing berth_visitor_open(berth_visitor *visitor, berth_state *state, const berth_round_open *open);
/* Visits as far as it can. `next` is the decisions, the head of a redo, or nothing if these proposals are not the
 * awaited ones. Fails, and forgets the round, if they make no sense. `ordering` must outlive the round. */
BERTH_API int berth_visitor_take(berth_visitor *visitor, const berth_ordering *ordering,
                                 const berth_round_proposals *proposals, berth_outgoing *next, berth_error *err);

#endif

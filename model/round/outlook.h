/* Whether a waiting job could start, worked out from bounds and with no stage's help.
 *
 * Each test is made on a least_need, and so serves for one job or for a whole branch of a lane. It never fails a job
 * that the rules would let start or evict. For a job of one pod set and one resource group, the test of fit is exact.
 * Trial changes count, and none is left behind. */
#pragma once

#include "model/core/core.h"

/* One flavor that a part may get. */
typedef struct {
    const char *flavor;
    bool suits;
    berth_assignment given; /* the part's resources on this flavor, for the fewest pods that the job can start with */
    berth_slot *slots;      /* of those resources */
    /* A cache, for the outlook of that number: the pod, whose amounts say which of those resources each need is. */
    uint64_t pod_for;
    berth_pod pod;
} lane_way;

/* What one pod set asks of one resource group. */
typedef struct {
    uint32_t pod_set, resources;
    int32_t *dims; /* where each of them is in a need's amounts, or COUNTS_PODS */
    BERTH_LIST(lane_way) ways;
} lane_part;

enum { COUNTS_PODS = -1, USUAL_RESOURCES = 6 };

/* The ways in which a lane's queue could serve its jobs. */
struct lane_ways {
    bool refused; /* for their namespace or a fault */
    BERTH_LIST(lane_part) parts;
    BERTH_LIST(uint32_t) uncovered; /* the dims of which the queue has no quota */
};

/* What is worked out once for many tests. It holds until the next event. */
typedef struct outlook {
    berth_state *state;
    berth_arena *arena;
    berth_time now;
    berth_bookings bookings;
    struct queue_notes **notes; /* by a queue's number; the last is of all the trees that use nodes */
    uint64_t number;            /* tells it from any other on this state */
    berth_amount *sketch;       /* room for a copy of a node's use */
    uint32_t sketch_size;
    int64_t passings;     /* how many tests against the bookings it has served, which are the dear ones */
    uint64_t clearances;  /* how many tests of eviction it has served */
    berth_queues exposed; /* room for those that could lose jobs in the test at hand */
} outlook;

/* A child of a cohort that borrows. */
typedef struct {
    berth_queue *queue;
    berth_share share;
} borrower;

typedef BERTH_LIST(borrower) borrowers;

/* What the jobs in a queue's line would take of a slot, if they all went there. */
typedef struct {
    berth_slot slot;
    berth_amount all;
    berth_amount least, least_new; /* no more than any of them, and than any that has not been parked */
} want;

/* No more than the first part of any job in a line would take on one flavor. */
typedef struct {
    const char *flavor;
    berth_demand demand;
} line_floor;

struct line_summary {
    bool is_settled;   /* every job is parked, has no claim, and asks for something */
    int64_t priority;  /* of the first */
    berth_time oldest; /* queue time */
    BERTH_LIST(want) wants;
    BERTH_LIST(line_floor) floors;
};

/* Each part is worked out when it is first needed. */
typedef struct queue_notes {
    bool has_rivals, has_keeps, has_borrowers, has_lowest, has_eldest, has_leaving;
    /* Of a tree, or of all that use nodes: */
    berth_bookings rivals;
    keeps keeps;
    bool leaving;     /* a job is stopping whose room nobody has claimed */
    bool has_given;   /* the round has given out room, */
    bool has_changed; /* or that or changed a booking */
    uint32_t parks;   /* how many new jobs it has passed over */
    /* Of a queue or a cohort: */
    borrowers borrowers;             /* of a cohort, the highest share first */
    int64_t lowest;                  /* the lowest priority among the queue's admitted jobs */
    const berth_job *eldest;         /* of those */
    uint64_t narrow_for;             /* the last test of eviction in which its share led by less than the margin */
    bool knows_starter, has_starter; /* a job in its line that fits */
    bool on_loan;                    /* is how the round's head would start */
    berth_demand granted;            /* in this round, to jobs of its line */
    struct water *water;             /* of a tree, by slot */
} queue_notes;

/* A need, tried on one flavor for one part. */
typedef struct {
    outlook *at;
    const least_need *need;
    berth_queue *queue;
    const lane_part *part;
    const lane_way *way;
    berth_demand demand;
    bool has_pod;
    berth_pod pod;
    const keeps *keeps; /* unless NULL, what they keep from `who` is not free */
    passer who;
    berth_portion portions[USUAL_RESOURCES]; /* spare a search of a long line from allocating for each test */
    berth_need needs[USUAL_RESOURCES];
} probe;

/* How many pods the nodes counted so far have room for. */
typedef struct {
    probe *tried;
    int64_t most; /* in one domain, if the pods must keep to one */
    GHashTable *domains;
} room_count;

typedef enum {
    HEED_ROOM, /* quota and nodes */
    HEED_BOOKINGS,
    HEED_RIVALS,
} heed;

/* ways.c */
const lane_ways *ways_of(const berth_job *job);
/* The fewest pods of the set with which the job can start. */
int64_t pods_fewest(const berth_pod_set *pods);
bool job_can_shrink(const berth_job *job);
/* Whether it suits, and the budgets could pay for it. */
bool way_is_open(const least_need *need, const lane_part *part, const lane_way *way);
/* Whether the need is for a resource of which the queue has no quota. */
bool need_is_uncovered(const least_need *need);
/* Whether it is of a job that a stage has turned away for a cause that the bounds do not know. */
bool need_was_refused(const least_need *need);

/* summary.c */
const line_summary *summary_of(const berth_queue *queue);
/* Less what the round has given the queue's jobs. */
want want_of(const outlook *at, const berth_queue *queue, berth_slot slot);
/* Whether any job in the line might start or evict, to judge by quota. */
bool line_might_move(outlook *at, const berth_queue *queue);

/* outlook.c */
outlook outlook_new(berth_state *state, berth_time now, berth_arena *arena);
queue_notes *notes_of(outlook *at, const berth_queue *queue);
/* The notes that the queue shares with all that can want the same room. */
queue_notes *shared_notes_of(outlook *at, const berth_queue *queue);
const berth_bookings *rival_bookings(outlook *at, const berth_queue *queue);
const keeps *rival_keeps(outlook *at, const berth_queue *queue);
/* Call when `bookings` has changed. */
void outlook_rebook(outlook *at, const berth_queue *queue);

void probe_begin(probe *self, outlook *at, const least_need *need, const lane_part *part, const lane_way *way);
/* It has no `backed` flavor if the way is quota only. */
const berth_pod *probe_pod(probe *self);
int probe_level(const probe *self);
passer probe_passer(const probe *self, int level);
/* From now on the probe leaves the bookings their room. Their quota is held as a trial change. Returns the first
 * that keeps anything from it. */
const berth_booked *probe_heed_bookings(probe *self, int level);
/* A copy of the node whose use may be changed. It lasts until the next is made. */
berth_node probe_sketch(probe *self, const berth_node *node);
void sketch_charge(berth_node *sketch, const spot *where, int sign);
/* Adds room for that many pods on the node. Returns whether there is enough. */
bool room_count_add(room_count *self, const berth_node *node, int64_t pods);
/* Adds the room that is free now. */
bool room_count_free(room_count *self);
void room_count_clear(room_count *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(room_count, room_count_clear)
bool probe_has_nodes(probe *self);
/* Whether it would fit if nothing else were admitted. */
bool probe_could_ever_fit(probe *self);
/* What keeps it from starting now, or BERTH_CAUSE_OTHER if nothing that it heeds does. `obstacle` is then the job that
 * is booked, or the rival. */
berth_cause probe_obstacle(probe *self, heed what, const berth_job **obstacle);

typedef bool probe_test(probe *self, void *context);
/* Whether each part has a way that suits it and passes. `chosen`, unless NULL, gets the first such of each part. */
bool need_passes(outlook *at, const least_need *need, probe_test *test, void *context, const lane_way **chosen);
bool need_fits(outlook *at, const least_need *need, heed what, const lane_way **chosen);
bool job_could_ever_fit(const berth_job *job, berth_arena *arena);

/* outlook_evict.c */
/* Whether use of the slot counts against the queue. On nodes, a guarantee says nothing of resources that it omits. */
bool slot_counts(const berth_queue *queue, berth_slot slot);
bool queue_may_evict(const berth_queue *queue);
/* Notes who borrows in the tree, as must be done before trial changes that are not to count there. */
void note_borrowers(outlook *at, const berth_queue *root);
/* Whether each part fits, or might with the jobs gone that its queue's policy lets it evict. */
bool need_might_evict(outlook *at, const least_need *need, heed what, const lane_way **chosen);
/* Whether the queue might have a right to evict for this demand, or for a larger one. */
bool demand_might_evict(outlook *at, const berth_queue *queue, const berth_demand *demand);

/* rivals.c */
/* On quota alone, Kueue's strategies know no rivals. */
bool queue_heeds_rivals(const berth_queue *queue, bool on_nodes);
/* The first in line of a queue whose jobs would at once take back what `job` borrowed for the demand, or NULL. */
const berth_job *rival_of(outlook *at, const berth_job *job, const berth_demand *demand);
/* The same for a job that would have to evict first. */
const berth_job *rival_of_evictor(outlook *at, const berth_job *job, const berth_demand *demand);

/* ceiling.c */
/* The most of the slot that the queue can use without the other queues' waiting jobs taking some of it back, or
 * BERTH_UNLIMITED. */
berth_amount ceiling_of(outlook *at, const berth_queue *queue, berth_slot slot);
/* Whether a booking could hold for the need: its flavor has not too many, and it would not be evicted at once. */
bool need_is_bookable(outlook *at, const least_need *need);

/* reason.c */
/* What keeps a waiting job from starting as things are, or BERTH_CAUSE_OTHER if the bounds know of nothing. `reason`,
 * unless NULL, is then set to the same in words. */
berth_cause job_obstacle(outlook *at, const berth_job *job, const char **reason);
/* For a cause that a job or a booking gives. */
const char *obstacle_text(berth_cause cause, const berth_job *obstacle, berth_arena *arena);

/* What jobs ask for, and the lines in which they wait.
 *
 * A queue's line is made of lanes. A lane holds the jobs that differ only in their amounts and times, as a tree in the
 * order of the line in which each branch knows the least that any of its jobs asks for. So a search for a job that
 * could use some room leaves out every branch whose least is too much. */
#pragma once

#include <berth/model.h>
#include <glib.h>

__extension__ typedef __int128 wide_sum __attribute__((aligned(8)));

typedef struct twins twins;
typedef struct lane_ways lane_ways;
typedef struct lane_bounds lane_bounds;
typedef struct line_summary line_summary;

typedef struct {
    GString *encoded;
    berth_arena *arena;
    berth_job_spec *spec; /* of its jobs, but for the amounts and times, which mean nothing */
    uint32_t dims;        /* how many requests its pod sets have in all */
    berth_queue *queue;   /* NULL if its local queue leads to none */
    bool stopped;         /* its local queue is */
    bool listed;          /* among its queue's lanes, as it is while it has jobs that may get a turn */
    int64_t shapes, pending;
    int64_t open_ended; /* how many of its jobs in line have no time limit */
    twins *root, *first;
    wide_sum *sums;  /* of the amounts of its jobs in line */
    lane_ways *ways; /* a cache that goes with the layout */
    berth_arena *ways_arena;
    const lane_bounds *bounds; /* another, which bounds.c keeps */
    berth_arena *bounds_arena;
} lane;

/* A job_spec in short, shared by all the jobs that have it. */
typedef struct {
    lane *lane;
    berth_job_spec *spec; /* in full, or NULL until it is asked for; one allocation */
    uint32_t jobs, admitted;
    berth_time time_limit, duration;
    berth_amount amounts[]; /* the requests of each pod set in turn */
} shape;

/* The waiting jobs of one shape, priority and hooks' `order`, in order. They fare alike, so they are parked as one. */
struct twins {
    shape *shape;
    int64_t priority, order;
    berth_job *first, *last;
    berth_job *finger; /* the latest to join, near which the next is likely to belong */
    lane *lane;        /* its shape's; a job with a claim has no twins, and is in its queue's lane of claims */
    int64_t parked;    /* the seq at which it was, or 0 */
    uint32_t size;
    berth_cause cause; /* of that */
    twins *left, *right;
    /* The least of each in the branch that it heads: */
    int64_t least_parked;
    berth_time least_limit, least_queued;
    berth_amount least[];
};

/* No more than any job of a branch asks for, or what one job does. */
typedef struct {
    const lane *lane;
    const berth_amount *amounts;
    berth_time limit; /* BERTH_NEVER for none. In a lane of claims, 0 once the victims have stopped. */
    int64_t parked;
    const berth_job *job; /* goes before all the others, in this lane */
    bool on_loan;         /* it would take booked room so */
    bool exact;           /* it stands for that job alone */
} least_need;

/* Must hold for a branch if it holds for any of its jobs. */
typedef bool line_test(void *context, const least_need *need);

/* A part of a line. Either end may be NULL, and neither belongs to it. */
typedef struct {
    const berth_job *after, *before;
} line_span;

/* Whether a job whose turn came to this waits for a change. */
static inline bool turn_rests(berth_turn outcome) { return outcome == BERTH_TURN_PARK || outcome == BERTH_TURN_BLOCK; }

static inline berth_amount lane_sum(const lane *self, uint32_t dim) {
    return (berth_amount)MIN(self->sums[dim], INT64_MAX);
}

/* shape.c */
GHashTable *lanes_new(void);
GHashTable *shapes_new(void);
shape *shape_take(berth_state *state, const berth_job_spec *spec);
void shape_drop(berth_state *state, shape *self);
/* The spec in full, which lasts until the next event, or as long as a job of this shape holds quota. */
const berth_job_spec *shape_spec(berth_state *state, shape *self);
/* The same for one use, which leaves nothing in the state. */
berth_job_spec *shape_describe(const shape *self, berth_arena *arena);
/* Frees the specs that are no longer promised to anyone, once they are `many`. */
void shapes_trim(berth_state *state, guint many);
/* The queue that a spec leads to, or NULL, and whether the local queue on the way is stopped. */
berth_queue *spec_queue(const berth_state *state, const berth_job_spec *spec, bool *stopped);

/* lane.c */
/* Whatever orders a group or goes into its least may change only while it is out of its lane. */
void lane_insert(twins *group);
void lane_remove(twins *group);
least_need need_of(const berth_job *job);
/* The first job of the first group within the span and its bounds for which the test holds, or NULL. */
berth_job *lane_find(const lane *self, line_span span, line_test *test, void *context);

/* line.c */
GHashTable *twins_new(void);
/* Puts a pending job in line, unless it is held, backing off or dependent. */
void line_join(berth_job *job);
void line_leave(berth_job *job);
/* A `seq` of 0 makes them as new. */
void line_park(twins *group, int64_t seq, berth_cause cause);
/* Takes all lanes out of their queues, and puts them where the new layout says. */
void line_dissolve(berth_state *state);
void line_form(berth_state *state);
bool line_goes_before(const berth_job *a, const berth_job *b);
berth_line_place line_place_of(const berth_job *job);
/* Whether the job is in the line of an active queue, parked or not, and within its bounds. */
bool line_has(const berth_job *job);
/* Whether it has been parked since its tree was last woken. */
bool line_is_parked(const berth_job *job);
/* Parked or not. The queue must have a lane. */
berth_job *line_first(const berth_queue *queue);
/* As lane_find, in all the lanes of a queue. */
berth_job *line_find(const berth_queue *queue, line_span span, line_test *test, void *context);
/* Gives the queue's tree a turn in the next round. Waking says that its parked jobs may fare better. The queue may be
 * NULL. */
void line_touch(berth_queue *queue);
void line_wake(berth_queue *queue);
/* Touches or wakes every tree that uses nodes. */
void line_touch_nodes(berth_state *state, bool wake);

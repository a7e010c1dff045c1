/* One run of a full cluster: a real host with its plugins on a virtual clock, and the checks that watch it. */
#pragma once

#include "host/plugins/hosted.h"
#include "host/serve/host.h"

#include <inttypes.h>

/* What has been promised to a waiting job, and what has been recorded of it. */
typedef struct {
    berth_time promised_at;             /* when */
    berth_time promised;                /* the booked start that it can rely on, or 0 */
    bool excused;                       /* something has happened since that may delay it */
    berth_event_job_deferred *deferral; /* its latest event, if that is a deferral */
} record;

typedef struct {
    const char *fault; /* that the run brings about, to show that the checks notice; or "" */
    GRand *dice;
    berth_arena *arena;
    host_options options;
    host *host;
    berth_state *before;        /* the state without the event at hand */
    BERTH_LIST(record) records; /* by id, from 1 */
    int64_t rearranged;         /* the seq of the latest admission, claim or booking */
    int step;
    struct {
        int64_t turns, searches, held_back, promises, kept, deferrals, evictions, late_evictions;
    } tally;
} run;

static inline record *record_of(const run *self, berth_job_id id) { return &self->records.items[id - 1]; }
static inline int roll(run *self, uint32_t sides) { return g_rand_int_range(self->dice, 0, (gint32)sides); }
static inline bool has_fault(const run *self, const char *name) { return g_str_equal(self->fault, name); }

/* watch.c */
/* Ends the program. */
G_GNUC_PRINTF(2, 3) _Noreturn void fail(const run *self, const char *format, ...);
void watch_event(void *context, berth_topic topic, const void *body);
/* Checks every waiting job. No round may be due. */
void watch_quiet(run *self);

/* drive.c */
void drive_open(run *self, const char *config);
void drive_close(run *self);
/* Plays an executor that starts and stops jobs at once, and runs rounds until none is due. */
void drive_settle(run *self);
/* Moves the clock to the next end of a job or timer. */
void drive_advance(run *self);

/* rulings.c */
void rulings_draw(run *self);

/* starts.c */
/* Fails if the job has room on any of its queue's flavors, and would delay no booking there. */
void starts_check(run *self, berth_job *job);

/* evictions.c */
/* Fails if the stages, asked about this job alone, find victims whose room it may have, unless the job only
 * waits for its next turn. */
void evictions_check(run *self, berth_job *job);

/* promises.c */
void promises_note(run *self, berth_topic topic, const void *body);
/* Fails if the job still waits at the time that it was promised. */
void promises_check(const run *self, const berth_job *job);

/* deferrals.c */
/* Fails on a deferral that tells nothing new. */
void deferrals_note(run *self, berth_topic topic, const void *body);

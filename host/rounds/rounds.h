/* Rounds, as the host drives them: it asks the stages through the hub, and hands on their decisions. */
#pragma once

#include "formats/input/input.h"
#include "host/hub/hub.h"

typedef struct {
    hub *hub;
    const host_settings *settings;
    /* Gets the result of each round, as of the time of its stamp, and changes the hub's state by it. */
    void (*decide)(void *context, const berth_round_decisions *decisions);
    /* Gets a job that a stage fails on, and a plugin that fails on too many. No round is open then. */
    void (*sideline)(void *context, berth_job_id job, const char *reason);
    void (*give_up_on)(void *context, const char *post);
    void *context;
    bool takes_one_cycle;

    berth_stamp stamp;
    bool open;
    bool is_overtaken; /* the state may have changed under the open try, which can now only fail or be run again */
    berth_time opened_at, longest; /* the latter is how long a try has lately been seen to take */
    int failures;                  /* in a row */
    const char *culprit;           /* the plugin at which they failed, */
    char *fault;                   /* and why; both NULL while rounds end well */
    struct inquest *inquest;
    struct shadows *shadows;
    const berth_round_decisions *unplaced; /* while the placer has them */
    struct placing *placing;               /* likewise */
    berth_arena *arena;                    /* holds those, and all else of a try */
    bool skips_placer;                     /* it has failed this round, and the decisions have places that work */
    struct seating *seating;
    struct relay *relay;
    struct division *division; /* NULL while no stage before the placer has replicas */
    int64_t since;             /* the state that the last completed round saw */
    GTree *scans;
    bool scanning; /* the last round has moved one of them on */
    int64_t completed;
    berth_time deadline; /* by the monotonic clock: of the open round or, if not 0, of the pause after a failed one */
} rounds;

/* The caller has filled in the fields up to `takes_one_cycle`. */
void rounds_init(rounds *self);
void rounds_close(rounds *self);
bool rounds_due(const rounds *self);
void rounds_open(rounds *self, berth_time now);
/* Passes on a stage's message, and ends the round if it is the result. */
int rounds_take(rounds *self, peer *from, wire_message *message, berth_error *err);
/* Gives up the open round, which a stage has failed, and pauses before its next try. */
void rounds_fail(rounds *self, const peer *from, const char *message);
/* Whether the state must stay as it is. */
static inline bool rounds_hold_state(const rounds *self) { return self->open && !self->is_overtaken; }
/* How long a change should still wait for the open round, before it sets `is_overtaken`. */
berth_time rounds_until_overtaken(const rounds *self);
/* How long until rounds_expire has work. */
berth_time rounds_patience(const rounds *self);
/* Ends a pause that is over, or gives up the open round if it has taken too long or lost a plugin. True if it gave up.
 */
bool rounds_expire(rounds *self);

/* remarks.c */
/* What the latest messages of rounds have said of a job. */
berth_remark_list rounds_trace(const rounds *self, const berth_request_job_trace *request, berth_arena *arena);

/* shadows.c */
struct shadows *shadows_new(void);
void shadows_free(struct shadows *self);
void shadows_take(struct shadows *self, peer *from, wire_message *message);
void shadows_take_fault(struct shadows *self, const peer *from, const char *message);
bool shadows_have_work(const rounds *self);
/* Does a millisecond of it. */
void shadows_compare(rounds *self);
void shadows_reset(struct shadows *self, const char *post);
berth_reply_shadow shadows_report(const struct shadows *self, const char *post, berth_arena *arena);

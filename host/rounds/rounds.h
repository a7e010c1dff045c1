/* Rounds, as the host drives them: it asks the stages through the hub, and hands on their decisions. */
#pragma once

#include "formats/input/input.h"
#include "host/hub/hub.h"

typedef struct {
    hub *hub;
    const host_settings *settings;
    /* Gets the result of each round, as of the time of its stamp, and changes the hub's state by it. */
    void (*decide)(void *context, const berth_round_decisions *decisions);
    void *context;
    bool takes_one_cycle;

    berth_stamp stamp;
    bool open;
    const berth_round_decisions *unplaced; /* while the placer has them */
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
/* Also true if the open round has lost a plugin. Opening then replaces it with its next try. */
bool rounds_due(const rounds *self);
void rounds_open(rounds *self, berth_time now);
/* Passes on a stage's message, and ends the round if it is the result. */
int rounds_take(rounds *self, const peer *from, wire_message *message, berth_error *err);
/* Gives up the open round, which a stage has failed, and pauses before its next try. */
void rounds_fail(rounds *self);
/* How long until rounds_expire has work. */
berth_time rounds_patience(const rounds *self);
/* Ends a pause that is over, or gives up the open round if it has taken too long or lost a plugin. True if it gave up.
 */
bool rounds_expire(rounds *self);

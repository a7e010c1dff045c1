/* Rounds, as the host drives them. */
#pragma once

#include "host/rounds/division.h"
#include "host/rounds/relay.h"

typedef struct host host;

typedef struct {
    berth_stamp stamp;
    bool open;
    bool takes_one_cycle;
    const berth_round_decisions *unplaced; /* while the placer has them */
    berth_arena *arena;                    /* holds those */
    bool skips_placer;                     /* it has failed this round, and the decisions have places that work */
    crew *crew;
    relay *relay;
    division *division; /* NULL while no stage before the placer has replicas */
    int64_t since;      /* the state that the last completed round saw */
    GTree *scans;
    bool scanning; /* the last round has moved one of them on */
    int64_t completed;
    berth_time deadline; /* by the monotonic clock: of the open round or, if not 0, of the pause after a failed one */
} rounds;

/* Also true if the open round has lost a plugin. Opening then replaces it with its next try. */
bool rounds_due(const host *self);
void rounds_open(host *self);
/* Passes on a stage's message, and ends the round if it is the result. */
int rounds_take(host *self, const peer *from, wire_message *message, berth_error *err);
/* Gives up the open round, which a stage has failed, and pauses before its next try. */
void rounds_fail(host *self);
/* Gives up the open round if it has taken too long or lost a plugin. True if it did. */
bool rounds_expire(host *self);
/* A topic of rounds that no plugin handles, or BERTH_NO_TOPIC. */
berth_topic rounds_missing_stage(const host *self);
void rounds_close(host *self);

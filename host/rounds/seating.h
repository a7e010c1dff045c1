/* The plugins that take part in a try of a round. */
#pragma once

#include "host/hub/hub.h"

typedef enum { STAGE_ORDER, STAGE_ASSIGN, STAGE_PREEMPT, STAGE_PLACE, STAGES } stage;

/* A replica's part in one stage. A plugin that serves two stages has a seat in each. */
typedef struct {
    channel *channel;
    const char *post; /* interned */
    uint32_t index;   /* among the seats of its stage */
    bool owes;        /* it has been asked, and has not answered */
    uint32_t awaits;  /* answers to its own questions */
    gint64 told_at;   /* in microseconds: when it was sent the message that it works on, or 0 */
    GQueue backlog;   /* for the relay; the seating only empties it */
} seat;

typedef struct seating seating;

seating *seating_new(hub *bus);
void seating_free(seating *self);
/* The topic that asks the stage. */
berth_topic seating_topic(stage which);
/* Seats the stage's replicas, which is done once in a try. Returns how many could serve, seated or not. */
uint32_t seating_gather(seating *self, stage which);
void seating_dismiss(seating *self);
uint32_t seating_size(const seating *self, stage which);
/* Counting goes round, so any number will do. The stage must have a seat. */
seat *seating_seat(const seating *self, stage which, uint64_t number);
/* NULL if the plugin has no seat in the stage. */
seat *seating_find(const seating *self, stage which, const peer *plugin);
void seating_ask(seating *self, seat *to, berth_topic topic, GBytes *body);
/* Sends it the answer to a question of its own. */
void seating_tell(seating *self, seat *to, berth_topic topic, GBytes *body);
/* Whether one that owes an answer has left the bus or joined it anew. */
bool seating_is_broken(const seating *self);
/* The plugin is passed over until then, by the monotonic clock, if others can serve. */
void seating_suspect(seating *self, const seat *culprit, berth_time until);
/* Suspects those who hold up the stage. Returns whether a plugin that is not suspected could serve it. */
bool seating_blame(seating *self, stage which, berth_time until);
/* Whether every replica of the stage has answered a heartbeat since then, by the monotonic clock. */
bool seating_is_alive(const seating *self, stage which, berth_time since);
/* The plugin has been heard from. */
void seating_trust(seating *self, const peer *plugin);

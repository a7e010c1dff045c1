/* What client.c and leader.c share. */
#pragma once

#include "bus/client/client.h"
#include "bus/client/survey.h"

struct client {
    berth_arena *arena;
    const char *state_dir;
    BERTH_LIST(endpoint) endpoints; /* none for the host of the state directory */
    uint32_t current;               /* the one that `link` leads to, or last did */
    host_link link;

    /* With several endpoints: */
    berth_time patience;
    host_survey *survey;     /* while it looks for the leader */
    int64_t epoch;           /* of the current host if it leads, or 0 */
    berth_time settled_till; /* if it follows: until when reads go to it without a new search */
    bool has_said_stale;
};

/* client.c */
/* Sends the request on the link, which is open, and waits for the answer. */
void *client_exchange(client *self, berth_topic topic, GBytes *request, berth_arena *arena, berth_error *err);

/* leader.c */
/* client_request, for several endpoints. */
void *leader_request(client *self, berth_topic topic, const void *body, GBytes *request, berth_arena *arena,
                     berth_error *err);
/* Waits until the link has news. False if another host leads first, or none does for the client's patience. */
bool leader_await(client *self);

/* repeats.c */
bool request_only_reads(berth_topic topic);
/* Whether sending it twice leaves the same state as sending it once. */
bool request_may_be_repeated(berth_topic topic, const void *body);

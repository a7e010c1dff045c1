/* Asks several hosts for their status, all at once and again and again, so that one that is silent delays no other. */
#pragma once

#include "bus/client/link.h"

/* What is known of one address. */
typedef struct {
    endpoint where;
    const berth_reply_status *status; /* NULL if it has failed, or its next answer is awaited */
    berth_error failure;              /* has a code if the last try failed */
    bool has_spoken;                  /* it has answered or failed at least once */
    berth_time led_at;                /* when it last claimed to lead, or else when the survey began */
    host_link link;
    bool is_asked;
    berth_time ask_at;
    berth_arena *arena;
} sighting;

typedef struct {
    sighting *hosts;
    uint32_t count;
    berth_time began; /* by monotonic_now */
} host_survey;

/* The endpoints' texts must outlive it. */
host_survey *survey_new(const endpoint *endpoints, uint32_t count);
void survey_free(host_survey *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(host_survey, survey_free)

/* Asks those whose turn it is, and takes the answers. It waits at most `timeout`, and only until there is news, which
 * may be of `also`. That may be NULL. */
void survey_step(host_survey *self, berth_time timeout, const host_link *also);
/* Of the hosts that follow, or of those that claim to lead, the one that knows the latest history. NULL if none. */
sighting *survey_best(const host_survey *self, bool following);
bool survey_is_complete(const host_survey *self);
/* Fails with what each address has said, or with the refusal of one if that is why. */
int survey_fail(const host_survey *self, berth_error *err);

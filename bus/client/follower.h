/* Follows the host's events: each one once and in order, whatever the socket drops and however often the host
 * restarts. */
#pragma once

#include "bus/client.h"

typedef struct follower follower;

/* Follows the topics that start with `prefix`, from the event `from`. The client must outlive the follower. */
follower *follower_new(client *host, const char *prefix, int64_t from, berth_error *err);
void follower_free(follower *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(follower, follower_free)

/* Returns 1 with an event that lasts until the next call, 0 once `timeout` has passed (it may be BERTH_NEVER), or -1.
 * History that is needed and is no longer kept fails with the code "expired". */
int follower_next(follower *self, berth_time timeout, berth_event *event, berth_error *err);

/* How many event topics start with `prefix`. */
int follower_count_topics(const char *prefix);

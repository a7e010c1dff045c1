/* The answers that `berth jobs`, `explain`, `queues`, `nodes`, `fleet status` and `usage` print, made from a plugin's
 * own copy of the state at no cost to the host, and any message as JSON. */
#ifndef BERTH_QUERY_H
#define BERTH_QUERY_H

#include <berth/model.h>

/* The reply that the host would give at the time `now` to a request.job.list, job.explain (but no dry run), queue.list,
 * node.list, fleet.list or usage.read. It lives in the arena and points into the state, so it is valid until the next
 * event. It can take time in proportion to the jobs or nodes held. */
BERTH_API const void *berth_query(berth_state *state, berth_topic topic, const void *request, berth_time now,
                                  berth_arena *arena, berth_error *err);

/* The same, narrowed as the host does for a submitter. `only_user` is that of a reply.identity, and may be NULL. Both
 * also answer request.budget.list and request.queue.sample. */
BERTH_API const void *berth_query_for(const char *only_user, berth_state *state, berth_topic topic, const void *request,
                                      berth_time now, berth_arena *arena, berth_error *err);

/* What `berth usage --by BY -o csv` prints. `by` may be NULL. */
BERTH_API const char *berth_usage_csv(const berth_reply_usage *usage, const char *by, berth_arena *arena,
                                      berth_error *err);

/* The `topic` and the `body` of a request.login.relay or request.login.vouch. */
BERTH_API const char *berth_topic_name(berth_topic topic);
BERTH_API const char *berth_relayed_body(berth_arena *arena, berth_topic topic, const void *request);

/* One line of ASCII, with the keys and units of `-o json`. */
BERTH_API const char *berth_json(berth_arena *arena, berth_topic topic, const void *message);

#endif

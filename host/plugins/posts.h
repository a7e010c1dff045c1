/* Which of the plugins that act may do so. Those of one name share a post, as do all executors; one holds it, and the
 * others stand by. */
#pragma once

#include "host/serve/call.h"

void holders_open(roster *all);
void holders_close(roster *all);
/* Says whether a plugin that acts and is about to join must stand by. Fails if it must and cannot. */
int holders_admit(host *self, channel *from, const char *name, const berth_request_plugin_join *request, bool *standby,
                  berth_error *err);
/* Frees the posts whose holders are sure to have stopped, and appoints standbys to them. */
void holders_tend(host *self);
/* Has the holder of an arriving member's post make way, and keeps the post for such members until holders_release. */
void holders_reserve(host *self, const peer *heir);
void holders_release(host *self);
void holders_resign(host *self, int64_t term);
/* Refuses all that a peer sends, though it is off the bus, until it joins again. */
void holders_fence(const roster *all, const peer *silent);
/* Fails if the request comes from a plugin that acts but does not hold its post, and is not about its membership. */
int holders_check(const host *self, const channel *from, berth_topic topic, berth_error *err);
